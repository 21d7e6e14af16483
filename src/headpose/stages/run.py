"""Run one piece of work. `headpose stage`, a pool's worker and a pod all come here."""

import gc
import logging
import sys
import time
from contextlib import suppress
from importlib import import_module

from headpose.errors import Diverged, HeadposeError, UsageError, suggest
from headpose.stages import timings
from headpose.stages.divergence import Note, drop_note, leave_note, note_before
from headpose.stages.table import STAGES, names
from headpose.stages.work import Work
from headpose.storage.files import write_json
from headpose.study.params import load_plan, load_study
from headpose.study.plan import Plan
from headpose.study.project import Project

log = logging.getLogger(__name__)


def run(project: Project, work: Work, alone: bool = True) -> str | None:
    """Return what the stage has to tell the user. `alone` says that the process has no other work."""
    if work.stage not in STAGES:
        raise UsageError(f'No stage "{work.stage}". {suggest(work.stage, STAGES)}')
    if work.stage == "plan":
        return import_module("headpose.stages.plan").plan(project, load_study(project.params))
    stage, plan = STAGES[work.stage], load_plan(project)
    if work.name in (known := names(stage, plan.study)):
        return run_job(project, plan, work, alone) if work.is_job else timed(project, plan, work, alone)
    if stage.over != "dataset" or work.name not in plan.study.datasets:
        raise UsageError(f'The plan has no {stage.over} "{work.name}". {suggest(work.name, known)}')
    for out in map(project.root.joinpath, work.outs):  # no job uses it, so it need not exist
        write_json(out if out.suffix else out / "unused.json", {})
    return None


def call(project: Project, plan: Plan, work: Work) -> str | None:
    gc.disable()  # loading torch makes no garbage, and looking for some takes a fifth of the time
    try:
        function = getattr(import_module(f"headpose.stages.{work.stage}"), work.stage)
    finally:
        gc.enable()
    return function(project, plan, work.name) if work.name else function(project, plan)


def timed(project: Project, plan: Plan, work: Work, alone: bool) -> str | None:
    first, started = f"headpose.stages.{work.stage}" not in sys.modules, time.monotonic()
    said = call(project, plan, work)
    start: timings.Start | None = "cold" if first and alone else "warm"
    if first and not alone and work.stage not in ("export", "evaluate"):
        start = None  # a worker had some of its libraries to load
    with suppress(OSError):  # a pod has only the files that its stage reads
        timings.record(project, plan.study, work, time.monotonic() - started, start)
    return said


def call_or_note(project: Project, plan: Plan, work: Work, alone: bool) -> str | None:
    """A training that diverges has succeeded, and so have the job's stages after it."""
    drop_note(project, work)
    if note := note_before(project, work):
        leave_note(project, work, note)
        return None
    try:
        return timed(project, plan, work, alone)
    except Diverged as error:
        from headpose.training.checkpoints import Checkpoints, checkpoint_location

        log.warning(f"{work.name} diverged: {error}")
        leave_note(project, work, Note(fingerprint=(key := work.key_in(project)), cause=str(error)))
        Checkpoints(checkpoint_location(project, key)).clear()
        return None


def run_job(project: Project, plan: Plan, work: Work, alone: bool) -> str | None:
    """DVC stops at a failed stage, so a failed job itself writes the report that marks it."""
    project.failure(work.name).unlink(missing_ok=True)
    try:
        settings = (job := plan.study.job(work.name)).settings
        if settings.plugins:
            from headpose.stages.plan import plugin_hashes

            if plugin_hashes(project, settings) != plan.plugins[job.arm]:
                raise HeadposeError("its .py files have changed since the run began. Start it again.")
        return call_or_note(project, plan, work, alone)
    except Exception as error:
        if not (expected := isinstance(error, HeadposeError | OSError)):
            log.exception("")  # a fault in the user's own network or loss, or in ours
        cause = str(error) if expected else f"{type(error).__name__}: {error}"
        message = record_failure(project, work, cause)
        if alone:
            with suppress(HeadposeError, OSError):
                call(project, plan, Work("report"))
        raise HeadposeError(message) from None


def record_failure(project: Project, work: Work, cause: str) -> str:
    """Leave the cause for the report, and return the message."""
    with suppress(OSError):
        key = Work("train", work.name).key_in(project)
        write_json(project.failure(work.name), {"key": key, "cause": cause})
    return f"Job {work.name} failed: {cause}"
