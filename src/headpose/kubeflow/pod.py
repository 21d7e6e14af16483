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

MESSAGE = "HEADPOSE_OUTCOME"  # a file for the termination message, in place of Kubernetes'


def plan(snapshot: str) -> str:
    def work(project: Project) -> str:
        from headpose.kubeflow import tasks

        return tasks.plan(project, snapshot)

    return in_scratch_project(work)


def run(stage: str, name: str, run: str, **artifacts: Any) -> None:
    def work(project: Project) -> None:
        from headpose.kubeflow.artifacts import show
        from headpose.kubeflow.tasks import Task
        from headpose.stages.work import Work

        if said := Task(project, Work(stage, name), run).run():
            print(said)
            leave_message(said)
        show(project, name, artifacts)

    in_scratch_project(work)


def in_scratch_project[Result](work: Callable[[Project], Result]) -> Result:
    """`work` imports what it needs itself, since libraries read their settings as they load."""
    results = []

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


def leave_message(text: str) -> None:
    if (path := Path(os.environ.get(MESSAGE, "/dev/termination-log"))).is_file():
        with suppress(OSError):
            path.write_text(text, encoding="utf-8")
