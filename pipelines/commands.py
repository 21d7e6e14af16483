"""What `compile`, `run` and `submit` do."""

import logging
import os
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from headpose.errors import UsageError
from headpose.kubeflow.capture import capture
from headpose.stages.plan import check_variant
from headpose.study.params import load_study
from headpose.study.project import Project
from pipelines.cluster import Cluster, load_cluster
from pipelines.dag import compile_pipeline

log = logging.getLogger("headpose.pipelines")


def compile(project: Project, params: Path, cluster: Cluster, out: Path) -> None:
    warn_of_tag(cluster)
    compile_pipeline(load_study(params), capture(project, params, "compile"), cluster, out)
    print(out)


def run(project: Project, params: Path, cluster: Cluster) -> None:
    from pipelines.local import run_locally

    here = Cluster(retries=0)  # kfp.local would retry any failure
    pipeline = project.cache / "kubeflow" / "pipeline.yaml"
    compile_pipeline(load_study(params), capture(project, params, "run"), here, pipeline)
    print(run_locally(project, pipeline))


def submit(
    project: Project,
    params: Path,
    cluster: Cluster,
    host: str,
    namespace: str | None,
    experiment: str | None,
    token_file: Path | None,
    cookie_file: Path | None,
    ca: Path | None,
    wait: bool,
) -> None:
    from headpose.kubeflow.api import Server

    server = Server(
        host, namespace, secret(token_file, "KUBEFLOW_TOKEN"), secret(cookie_file, "KUBEFLOW_COOKIE"), ca
    )
    study, snapshot = load_study(params), capture(project, params, "submit")
    warn_of_tag(cluster)
    with chdir(project.root):
        for variant, settings in study.used_variants.items():
            check_variant(project, variant, settings)
    client, name = server.connect(), study.name
    with tempfile.TemporaryDirectory() as scratch:
        compile_pipeline(study, snapshot, cluster, pipeline := Path(scratch) / "pipeline.yaml")
        title = f"{name} {time.strftime('%Y-%m-%d %H:%M')}"
        run_id = server.start(client, pipeline, experiment or name, title, cluster.service_account)
    print(server.url(run_id), flush=True)
    if wait:
        server.wait(client, run_id)


def dispatch(
    command: str,
    project: Path | None,
    params: Path | None,
    cluster: Path | None = None,
    cpu: bool = False,
    **options: object,
) -> None:
    """Read what the three commands share. `cluster.yaml` is looked for beside `params.yaml`."""
    found = Project((project or (params.parent if params else Path())).absolute())
    if cluster and not cluster.is_file():
        raise UsageError(f"--cluster: there is no file {cluster}.")
    if cluster is None and (found.root / "cluster.yaml").is_file():
        cluster = found.root / "cluster.yaml"
    changes = {
        key: value for key in ("image", "parallelism") if (value := options.pop(key, None)) is not None
    }
    settings = load_cluster(cluster, changes)
    if cpu:
        settings = settings.model_copy(
            update={"training": settings.training.model_copy(update={"gpu": None})}
        )
    globals()[command](found, (params or found.params).absolute(), settings, **options)


def warn_of_tag(cluster: Cluster) -> None:
    if "@sha256:" not in cluster.image:
        log.warning(
            f"warning: {cluster.image} is a tag, so two pods of one run may get different code. "
            "Give --image NAME@sha256:DIGEST."
        )


def secret(file: Path | None, variable: str) -> str | None:
    """Read a credential from a file or the environment. On a command line, other users could see it."""
    if file and not file.is_file():
        raise UsageError("A token or a cookie is read from a file, and the one named does not exist.")
    text = (file.read_text(errors="replace") if file else os.environ.get(variable, "")).strip()
    if not (text.isascii() and text.isprintable()):
        raise UsageError(f"{file or variable} should hold one line of plain text.")
    return text or None
