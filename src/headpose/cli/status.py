"""`headpose status`: a forecast, in words."""

import tempfile
from collections import defaultdict
from pathlib import Path

from headpose.stages import costs, shares
from headpose.stages.costs import Faces
from headpose.stages.dvc_yaml import is_stale
from headpose.stages.forecast import Forecast, Pending
from headpose.stages.timings import Part, Start, Timings, parts_of, side_by_side
from headpose.stages.view import duration
from headpose.stages.work import Work
from headpose.study.config import Study, split_name
from headpose.study.project import Project

ALWAYS = [Pending(Work(stage), "", Faces()) for stage in ("plan", "publish")]


def status(project: Project, study: Study, jobs: int) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        forecast = Forecast(project, study, Path(scratch))
    pending, estimate = list(forecast.pending.values()), Estimate(study, Timings(project))
    stale = is_stale(project, study)
    notes = [
        "`dvc repro` would stop, since dvc.yaml does not list today's sweep. `headpose run` renews it."
    ] * stale
    if restored := len(forecast.restored):
        notes.append(f"DVC would restore {counted(restored, 'stage')} from its cache.")
    if not pending:
        return "\n".join(["Nothing to run: every job has its result.", *notes])
    trained = sum(each.work.stage == "train" for each in pending)
    times = {
        "dvc repro": estimate.by_dvc(pending),
        f"headpose run{f' --jobs {jobs}' * (jobs > 1)}": estimate.by_pool(pending, jobs),
    }
    total = ", or ".join(f"{duration(seconds)} with `{command}`" for command, seconds in times.items())
    summary = f"{trained} of {counted(len(study.jobs), 'job')} would train. In all, about {total}."
    return "\n".join([*table(pending, estimate), "", summary, *estimate.doubts(pending), *notes])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def table(pending: list[Pending], estimate: Estimate) -> list[str]:
    """A job is one line, with the cause of its first stage. Seeds that have the same share theirs."""
    groups = defaultdict[tuple[str, str, str], list[Pending]](list)
    first: dict[str, Pending] = {}
    for each in pending:
        if each.work.is_job:
            lead = first.setdefault(each.work.name, each)
            groups[lead.work.stage, "-".join(split_name(each.work.name)[:2]), why(lead)].append(each)
        else:
            groups[*each.work, each.why].append(each)
    rows = [("Stage", "For", "Time", "Why")]
    for (stage, name, cause), members in groups.items():
        if members[0].work.is_job:
            names = {each.work.name for each in members}
            name = f"{name}, {len(names)} seeds" if len(names) > 1 else names.pop()
        rows.append(
            (stage, name, duration(sum(estimate.seconds(each, "cold", 1) for each in members)), cause)
        )
    stage_width, name_width, time_width = (max(len(row[column]) for row in rows) for column in range(3))
    return [
        f"{stage:{stage_width}}  {name:{name_width}}  {time:>{time_width}}  {cause}"
        for stage, name, time, cause in rows
    ]


def why(pending: Pending) -> str:
    return f"it resumes at {pending.trained:.0%}" if pending.trained else pending.why


class Estimate:
    def __init__(self, study: Study, timings: Timings) -> None:
        self.study, self.timings = study, timings

    def parts(self, pending: Pending, start: Start, jobs: int) -> list[Part]:
        own, *training = parts_of(self.study, pending.work, pending.faces, start, shares.threads(jobs))
        return [own, *(part._replace(usual=part.usual * (1 - pending.trained)) for part in training)]

    def seconds(self, pending: Pending, start: Start, jobs: int) -> float:
        return self.timings.seconds(self.parts(pending, start, jobs))

    def by_dvc(self, pending: list[Pending]) -> float:
        between = costs.DVC_STAGE + costs.DVC_LOCK * len(self.study.jobs)
        return sum(self.seconds(each, "cold", 1) + between for each in pending + ALWAYS)

    def by_pool(self, pending: list[Pending], jobs: int) -> float:
        """A worker loads training's libraries once, and most of the others with them."""
        alone, of_jobs = 0.0, defaultdict[str, float](float)
        for each in pending + ALWAYS:
            if each.work.is_job:
                start: Start = "cold" if len(of_jobs) < jobs and each.work.name not in of_jobs else "warm"
                of_jobs[each.work.name] += self.seconds(each, start, jobs)
            else:
                alone += self.seconds(each, "warm", 1)
        return alone + side_by_side(of_jobs.values(), jobs) + costs.DVC_STAGE * 2

    def doubts(self, pending: list[Pending]) -> list[str]:
        parts = [part for each in pending for part in self.parts(each, "cold", 1) if part.is_training]
        if any(self.timings.likeness(part) == 0 for part in parts):
            return ["This is a rough guess, until a job has trained on this machine."]
        unseen = sorted({part.traits[1] for part in parts if self.timings.likeness(part) == 1})
        return [f"The times of {', '.join(unseen)} are scaled from those of another network."] * bool(unseen)
