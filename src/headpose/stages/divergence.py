"""A job that diverges has a result: a note, which its stages hand on in place of a model and its scores."""

import shutil
from pathlib import Path
from typing import TypedDict

from headpose.stages.work import Work
from headpose.storage.files import read_json, write_json, write_text
from headpose.study.project import Project

NOTE = "diverged.json"


class Note(TypedDict):
    fingerprint: str  # the key of its training
    cause: str


def note_in(folder: Path) -> Note | None:
    return read_json(folder / NOTE) if (folder / NOTE).exists() else None


def note_before(project: Project, work: Work) -> Note | None:
    """Return the note that an earlier stage of the job has left for this one."""
    return next(filter(None, (note_in(project.root / each) for each in work.deps)), None)


def leave_note(project: Project, work: Work, note: Note) -> None:
    for out in map(project.root.joinpath, work.outs):
        if out == project.history(work.name):
            write_text(out, "epoch,val_geodesic\n")
        else:
            shutil.rmtree(out, ignore_errors=True)
            write_json(out / NOTE, note)


def drop_note(project: Project, work: Work) -> None:
    (project.root / work.outs[0] / NOTE).unlink(missing_ok=True)
