"""What `headpose run` says of its progress: a line for each finished job, and when the last should end."""

from collections import defaultdict
from datetime import datetime, timedelta

from headpose.inference.card import Card
from headpose.stages import shares
from headpose.stages.costs import Faces
from headpose.stages.divergence import note_in
from headpose.stages.pool import Outcome, Pool
from headpose.stages.table import STAGES
from headpose.stages.timings import Part, Timings, parts_of, side_by_side
from headpose.stages.view import duration
from headpose.stages.work import Work
from headpose.study.config import Study


class Tally:
    def __init__(self, pool: Pool, study: Study) -> None:
        self.project, self.view, self.width, self.study = pool.project, pool.view, len(pool.workers), study
        self.finished = 0
        self.left = defaultdict[str, list[Part]](list)  # by unfinished job
        self.spent = defaultdict[str, float](float)  # seconds, by job

    def expect(self, stale: list[Work]) -> None:
        threads = shares.threads(self.width)
        for work in stale:
            faces = Faces.in_manifests(self.project, self.study.job(work.name))
            self.left[work.name] += parts_of(self.study, work, faces, "warm", threads)
        self.summarize()

    def skip(self, work: Work) -> None:
        """DVC had it done, or in its cache."""
        if work.stage == "evaluate" and work.name in self.spent:
            self.finish(Outcome(work, 0, "", None))
        elif work.stage == "evaluate" and self.left.pop(work.name, False):
            self.view.say(f"{work.name}: restored from DVC's cache.")

    def finish(self, outcome: Outcome) -> None:
        work, job = outcome.work, outcome.work.name
        if not work.is_job:
            if not STAGES[work.stage].always:
                self.view.say(f"{work}: done in {duration(outcome.seconds)}.")
            return
        self.spent[job] += outcome.seconds
        if outcome.failure or work.stage == "evaluate":
            self.left.pop(job, None)
            self.finished += 1
            self.view.say(f"[{self.finished}/{self.count}] {outcome.failure or self.result(job)}")
            self.summarize()

    @property
    def count(self) -> int:
        return self.finished + len(self.left)

    def result(self, job: str) -> str:
        if note_in(self.project.evaluation(job)):
            return f"{job}: diverged."
        error = Card.load(self.project.model(job)).validation_geodesic
        return f"{job}: {error:.2f}° on validation, in {duration(self.spent[job])}."

    def summarize(self) -> None:
        timings = Timings(self.project)
        seconds = side_by_side(map(timings.seconds, self.left.values()), self.width)
        end = datetime.now() + timedelta(seconds=min(seconds, 1e10))
        when = f"{end:%H:%M}" if end.date() == datetime.now().date() else f"{end:%H:%M on %d %b}"
        summary = f"{self.finished} of {self.count} jobs done; the last should end at about {when}."
        self.view.summary = summary if self.left else ""
