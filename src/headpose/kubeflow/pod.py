"""What a Kubeflow component calls. A task ends as the command line does: with a message and a status."""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

from headpose.errors import HeadposeError
from headpose.process import guarded
from headpose.study.project import Project

OWN = "HEADPOSE_"
STORE_SETTINGS = ["AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION"]
STORE_KEYS = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
MESSAGE = "HEADPOSE_OUTCOME"  # a file for the termination message, in place of Kubernetes'


def plan(snapshot: str, data_version: str, settings: str) -> str:
    def work(project: Project) -> str:
        from headpose.kubeflow import tasks

        return tasks.plan(project, snapshot, data_version, settings)

    return in_scratch_project(work)


def run(stage: str, name: str, run: str, **artifacts: Any) -> None:
    def work(project: Project) -> None:
        from headpose.kubeflow.artifacts import show
        from headpose.kubeflow.tasks import Task
        from headpose.stages.work import Work

        if said := Task(project, piece := Work(stage, name), run).run():
            print(said)
            leave_message(said)
        show(project, piece, artifacts)

    in_scratch_project(work)


def in_scratch_project[Result](work: Callable[[Project], Result]) -> Result:
    """`work` imports what it needs itself, since libraries read their settings as they load."""
    results = []
    adopt_store_settings()

    def explained() -> None:
        try:
            with tempfile.TemporaryDirectory(prefix="headpose-") as root, chdir(root):
                results.append(work(Project(Path.cwd())))
        except (HeadposeError, OSError) as error:
            leave_message(str(error))
            raise

    if status := guarded(explained):
        sys.exit(status)
    return results[0]


def adopt_store_settings() -> None:
    """A pod has our store's settings under our own names, since Kubeflow's launcher reads AWS's."""
    ours = {name: os.environ[OWN + name] for name in STORE_SETTINGS + STORE_KEYS if OWN + name in os.environ}
    if "AWS_ACCESS_KEY_ID" in ours:
        os.environ.pop("AWS_SESSION_TOKEN", None)
    os.environ |= ours


def leave_message(text: str) -> None:
    if (path := Path(os.environ.get(MESSAGE, "/dev/termination-log"))).is_file():
        with suppress(OSError):
            path.write_text(text, encoding="utf-8")
