"""What the commands of `python -m pipelines` do."""

import json
import logging
import os
import re
import tempfile
import time
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from headpose.errors import HeadposeError, UsageError
from headpose.kubeflow import inputs
from headpose.kubeflow.capture import capture
from headpose.kubeflow.snapshot import Snapshot
from headpose.stages.plan import check_arm
from headpose.study.params import load_study, parse_yaml
from headpose.study.project import Project
from pipelines.cluster import Cluster, load_cluster
from pipelines.dag import compile_pipeline
from pipelines.infra import write_build_context
from pipelines.queues import groups_of

DIGEST = re.compile(r"[a-z0-9][a-z0-9._:/-]*(:[\w.-]+)?@sha256:[0-9a-f]{64}")

log = logging.getLogger("headpose.pipelines")


@dataclass(frozen=True)
class Commands:
    project: Project
    params: Path
    cluster: Cluster

    def write(self, command: Literal["compile", "run", "submit"], cluster: Cluster, out: Path) -> Snapshot:
        study, snapshot = load_study(self.params), capture(self.project, self.params, command)
        compile_pipeline(study, snapshot, cluster, groups_of(self.project, study, cluster.parallelism), out)
        return snapshot

    def compile(self, out: Path) -> None:
        self.write("compile", self.cluster, out)
        if fault := image_fault(self.cluster.image):
            log.warning(f"warning: {fault}")
        print(out)

    def run(self, pipeline: Path | None, data_version: str, changes: list[tuple[str, str]]) -> None:
        from pipelines.local import run_locally

        if pipeline is None:  # kfp.local would retry any failure
            command: Any = "compile" if data_version else "run"
            self.write(
                command, Cluster(retries=0), pipeline := self.project.cache / "kubeflow" / "pipeline.yaml"
            )
        print(run_locally(self.project, pipeline, arguments(data_version, changes)))

    def publish_data(self) -> None:
        print(inputs.publish_version(capture(self.project, self.params, "publish")))

    def submit(
        self,
        host: str,
        namespace: str | None,
        experiment: str | None,
        token_file: Path | None,
        cookie_file: Path | None,
        ca: Path | None,
        wait: bool,
        upload: bool,
        schedule: str | None,
        data_version: str,
        changes: list[tuple[str, str]],
    ) -> None:
        from headpose.kubeflow.api import Server, cron_with_seconds

        if wait and (upload or schedule):
            raise UsageError("--upload and --schedule start no run now, so there is none to --wait for.")
        if upload and not schedule and (data_version or changes):
            raise UsageError("--upload starts no run. Give --data-version and --set to the run, in the UI.")
        cron = schedule and cron_with_seconds(schedule)
        server = Server(
            host, namespace, secret(token_file, "KUBEFLOW_TOKEN"), secret(cookie_file, "KUBEFLOW_COOKIE"), ca
        )
        with tempfile.TemporaryDirectory() as scratch:
            snapshot = self.write("submit", self.cluster, pipeline := Path(scratch) / "pipeline.yaml")
            if cron and snapshot.tracked and not data_version:  # a schedule follows what is published
                data_version = inputs.LATEST
            given = arguments(data_version, changes)
            study = inputs.apply(snapshot, **given).study
            with chdir(self.project.root):
                for arm in study.arms.values():
                    check_arm(self.project, arm)
            if fault := image_fault(self.cluster.image):
                raise HeadposeError(fault)
            client, title = server.connect(), f"{study.name} {time.strftime('%Y-%m-%d %H:%M:%S')}"
            run = {"job_name": title, "params": given, "service_account": self.cluster.service_account}
            if upload or cron:
                version = server.upload(client, pipeline, study.name, title)
                print(server.url("pipelines/details/{pipeline_id}/version/{version_id}".format_map(version)))
                if cron:
                    recurring = server.schedule(client, experiment or study.name, cron, **run, **version)
                    print(server.url(f"recurringrun/details/{recurring}"))
                return
            run_id = server.start(
                client, experiment or study.name, pipeline_package_path=str(pipeline), **run
            )
        print(server.url(f"runs/details/{run_id}"), flush=True)
        if wait:
            server.wait(client, run_id)


def dispatch(
    command: str,
    project: Path | None = None,
    params: Path | None = None,
    cluster: Path | None = None,
    cpu: bool = False,
    **options: Any,
) -> None:
    """Read what the commands share. `cluster.yaml` is looked for beside `params.yaml`."""
    if command == "infra":
        write_build_context(options["folder"])
        print(options["folder"])
        return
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
    commands = Commands(found, (params or found.params).absolute(), settings)
    getattr(commands, command.replace("-", "_"))(**options)


def arguments(data_version: str, changes: list[tuple[str, str]]) -> dict[str, str]:
    """Return the pipeline's inputs."""
    settings = {key: parse_yaml(value, f"--set {key}") for key, value in changes}
    return {"data_version": data_version, "settings": json.dumps(settings) if settings else ""}


def image_fault(image: str) -> str | None:
    if DIGEST.fullmatch(image):
        return None
    placeholder = (
        image == Cluster().image or "@" in image or re.search("[A-Z]", image.rpartition(":")[0] or image)
    )
    kind = "a placeholder" if placeholder else "a tag, which may stand for other code in each pod of a run"
    return f"The image {image} is {kind}. Push yours, and give its digest: --image NAME@sha256:DIGEST"


def secret(file: Path | None, variable: str) -> str | None:
    """Read a credential from a file or the environment. On a command line, other users could see it."""
    if file and not file.is_file():
        raise UsageError("A token or a cookie is read from a file, and the one named does not exist.")
    text = (file.read_text(errors="replace") if file else os.environ.get(variable, "")).strip()
    if not (text.isascii() and text.isprintable()):
        raise UsageError(f"{file or variable} should hold one line of plain text.")
    return text or None
