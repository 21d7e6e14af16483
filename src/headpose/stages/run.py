"""Run one piece of work. `headpose stage` and a pod both come here."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from headpose.errors import Diverged, HeadposeError, UsageError, suggest
from headpose.stages.divergence import Note, drop_note, leave_note, note_before
from headpose.stages.table import STAGES, names
from headpose.stages.work import Work
from headpose.storage.files import write_json
from headpose.study.params import load_plan, load_study
from headpose.study.plan import Plan
from headpose.study.project import Project

log = logging.getLogger(__name__)


def run(project: Project, work: Work) -> str | None:
    """Return what the stage has to tell the user."""
    if work.stage not in STAGES:
        raise UsageError(f'No stage "{work.stage}". {suggest(work.stage, STAGES)}')
    if work.stage == "plan":
        return import_module("headpose.stages.plan").plan(project, load_study(project.params))
    stage, plan = STAGES[work.stage], load_plan(project)
    if work.name in (known := names(stage, plan.study)):
        return run_job(project, plan, work) if stage.over == "job" else call(project, plan, work)
    if stage.over != "dataset" or work.name not in plan.study.datasets:
        raise UsageError(f'The plan has no {stage.over} "{work.name}". {suggest(work.name, known)}')
    for out in map(project.root.joinpath, work.outs):  # no job uses it, so it need not exist
        write_json(out if out.suffix else out / "unused.json", {})
    return None


def call(project: Project, plan: Plan, work: Work) -> str | None:
    function = getattr(import_module(f"headpose.stages.{work.stage}"), work.stage)
    return function(project, plan, work.name) if work.name else function(project, plan)


@dataclass(frozen=True)
class ArmProject(Project):
    """`train` and `export` ask for their variant's extra faces, and get their arm's."""

    arm: str = ""

    def manifest(self, protocol: str, side: str) -> Path:
        own = side == f"extra/{self.arm.partition('-')[0]}"
        return super().manifest(protocol, f"extra/{self.arm}" if own else side)


def call_or_note(project: Project, plan: Plan, work: Work) -> str | None:
    """A training that diverges has succeeded, and so have the job's stages after it."""
    drop_note(project, work)
    if note := note_before(project, work):
        leave_note(project, work, note)
        return None
    try:
        return call(project, plan, work)
    except Diverged as error:
        from headpose.training.checkpoints import Checkpoints, checkpoint_location

        log.warning(f"{work.name} diverged: {error}")
        leave_note(project, work, Note(fingerprint=(key := work.key_in(project)), cause=str(error)))
        Checkpoints(checkpoint_location(project, key)).clear()
        return None


def run_job(project: Project, plan: Plan, work: Work) -> str | None:
    """DVC stops at a failed stage, so a failed job itself writes the report that marks it."""
    project.failure(work.name).unlink(missing_ok=True)
    try:
        settings = (job := plan.study.job(work.name)).settings
        if settings.plugins:
            from headpose.stages.plan import plugin_hashes

            if plugin_hashes(project, settings) != plan.plugins[job.arm]:
                raise HeadposeError("its .py files have changed since the run began. Start it again.")
        return call_or_note(ArmProject(project.root, project.fetch, job.arm), plan, work)
    except Exception as error:
        if not (expected := isinstance(error, HeadposeError | OSError)):
            log.exception("")  # a fault in the user's own network or loss, or in ours
        cause = str(error) if expected else f"{type(error).__name__}: {error}"
        with suppress(HeadposeError, OSError):
            key = Work("train", work.name).key_in(project)
            write_json(project.failure(work.name), {"key": key, "cause": cause})
            call(project, plan, Work("report"))
        raise HeadposeError(f"Job {work.name} failed: {cause}") from None
