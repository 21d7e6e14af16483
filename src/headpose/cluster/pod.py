"""What a Kubeflow component calls. A task ends as the command line does: with a message and a status."""

import sys
from collections.abc import Callable

from headpose.cli import guarded
from headpose.cluster.outcome import leave_message
from headpose.errors import HeadposeError


def plan(snapshot: str) -> str:
    generation = ""

    def work() -> None:
        from headpose.cluster import tasks
        from headpose.cluster.shelf import Shelf
        from headpose.cluster.snapshot import Snapshot
        from headpose.cluster.workspace import scratch_workspace

        nonlocal generation
        with scratch_workspace(Shelf(), Snapshot.model_validate_json(snapshot)) as space:
            generation = tasks.plan(space)

    run_or_exit(work)
    return generation


def run(stage: str, key: str, *arguments: object) -> None:
    def work() -> None:
        from headpose.cluster import tasks
        from headpose.cluster.workspace import planned_workspace

        with planned_workspace(key) as space:
            getattr(tasks, stage)(space, *arguments)

    run_or_exit(work)


def run_or_exit(work: Callable[[], None]) -> None:
    """`work` imports what it needs itself, since libraries read their settings as they load."""

    def explained() -> None:
        try:
            work()
        except (HeadposeError, OSError) as error:
            leave_message(str(error))
            raise

    if status := guarded(explained):
        sys.exit(status)
