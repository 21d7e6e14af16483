"""What `compile`, `run` and `submit` do."""

import logging
import os
import tempfile
import time
from pathlib import Path

from headpose.cluster import capture
from headpose.cluster.snapshot import Snapshot
from headpose.errors import UsageError
from headpose.project import Project
from pipelines.cluster import Cluster, load_cluster
from pipelines.dag import compile_pipeline

log = logging.getLogger("headpose.pipelines")


def compile(project: Project, params: Path, cluster: Cluster, out: Path) -> None:
    compile_pipeline(snapshot_for(project, params, cluster, capture.tracked_if_possible), cluster, out)
    print(out)


def run(project: Project, params: Path, cluster: Cluster) -> None:
    from pipelines.local import run_locally

    here = Cluster(retries=0)  # kfp.local would retry any failure
    snapshot = capture.capture(project, params, "local", capture.on_disk_if_possible)
    compile_pipeline(snapshot, here, pipeline := project.cache / "kubeflow" / "pipeline.yaml")
    print(run_locally(project, snapshot, pipeline))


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
    from pipelines.server import Server

    server = Server(
        host, namespace, secret(token_file, "KUBEFLOW_TOKEN"), secret(cookie_file, "KUBEFLOW_COOKIE"), ca
    )
    snapshot = snapshot_for(project, params, cluster, capture.pushed)
    capture.check_choices(project, snapshot)
    client, name = server.connect(), snapshot.study.name
    with tempfile.TemporaryDirectory() as scratch:
        compile_pipeline(snapshot, cluster, pipeline := Path(scratch) / "pipeline.yaml")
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


def snapshot_for(project: Project, params: Path, cluster: Cluster, locate: capture.Locate) -> Snapshot:
    snapshot = capture.capture(project, params, cluster.image, locate)
    if "@sha256:" not in cluster.image:
        log.warning(
            f"warning: {cluster.image} is a tag, so the cache will not notice new libraries behind it. "
            "Give --image NAME@sha256:DIGEST."
        )
    return snapshot


def secret(file: Path | None, variable: str) -> str | None:
    """Read a credential from a file or the environment. On a command line, other users could see it."""
    if file and not file.is_file():
        raise UsageError("A token or a cookie is read from a file, and the one named does not exist.")
    text = (file.read_text(errors="replace") if file else os.environ.get(variable, "")).strip()
    if not (text.isascii() and text.isprintable()):
        raise UsageError(f"{file or variable} should hold one line of plain text.")
    return text or None
