"""Read what exactly the grid's jobs left. A result of other settings, code or data counts as missing."""

from contextlib import suppress

from headpose.errors import HeadposeError
from headpose.evaluation.results import Divergence, Result, Results
from headpose.inference.card import Card, scored_inputs
from headpose.stages.divergence import note_in
from headpose.stages.work import Work
from headpose.storage.files import read_json
from headpose.study.config import Job, Study
from headpose.study.project import Project


def gather(project: Project, study: Study) -> Results:
    done, diverged, unfinished = [], [], {}
    for job in study.jobs:
        key = Work("train", job.name).key_in(project)
        if result := read_result(project, job, key):
            done.append(result)
        elif (note := note_in(project.evaluation(job.name))) and note["fingerprint"] == key:
            diverged.append(Divergence(job, **note))
        elif (path := project.failure(job.name)).exists() and (failure := read_json(path)).get("key") == key:
            unfinished[job.name] = f"failed: {failure['cause']}"
        else:
            unfinished[job.name] = "is missing: it has not run with today's settings, code and data."
    return Results(project, study, done, unfinished, diverged)


def read_result(project: Project, job: Job, key: str) -> Result | None:
    with suppress(FileNotFoundError, HeadposeError):
        scores, card = (
            read_json(project.evaluation(job.name) / "scores.json"),
            Card.load(project.model(job.name)),
        )
        inputs = scored_inputs(project.model(job.name), project.manifest(job.protocol, "test"))
        if (card.fingerprint, scores.pop("inputs", None)) == (key, inputs):
            return Result(project, job, card, **scores)
    return None
