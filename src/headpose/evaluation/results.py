"""What the grid's jobs left on disk."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

import pandas as pd

from headpose.errors import HeadposeError
from headpose.geometry.metrics import METRICS
from headpose.inference.card import Card
from headpose.study.config import Job, Study
from headpose.study.project import Project
from headpose.study.sweep import spell, swept_settings

COLUMNS = ["protocol", "variant", "seed", "dataset", "n", "coverage", *METRICS, "people", "arm", "diverged"]


@dataclass(frozen=True)
class Result:
    project: Project
    job: Job
    card: Card
    latency_ms: float
    scores: dict[str, dict[str, float]]  # by test set
    starting_scores: dict[str, dict[str, float]]  # of the model that was fine-tuned, if any
    starting_validation: float | None  # its geodesic error

    @cached_property
    def history(self) -> pd.DataFrame:
        return pd.read_csv(self.project.history(self.job.name))

    @cached_property
    def all_predictions(self) -> pd.DataFrame:
        text = dict.fromkeys(["dataset", "name", "subject"], "str")
        path = self.project.evaluation(self.job.name) / "predictions.csv"
        return pd.read_csv(path, dtype=text, keep_default_na=False)

    def predictions(self, dataset: str) -> pd.DataFrame:
        return self.all_predictions[self.all_predictions.dataset == dataset].reset_index(drop=True)


class Divergence(NamedTuple):
    """A job whose training diverged. That is its result: it has no model and no scores."""

    job: Job
    fingerprint: str  # the key of its training
    cause: str


@dataclass(frozen=True)
class Results:
    project: Project
    study: Study
    done: list[Result]
    unfinished: dict[str, str]  # from a job's name to why
    diverged: list[Divergence] = field(default_factory=list)

    def of(
        self, protocol: str | None = None, variant: str | None = None, arm: str | None = None
    ) -> list[Result]:
        return [each for each in self.done if matches(each.job, protocol, variant, arm)]

    def diverged_of(
        self, protocol: str | None = None, variant: str | None = None, arm: str | None = None
    ) -> list[Divergence]:
        return [each for each in self.diverged if matches(each.job, protocol, variant, arm)]

    def test_sets(self) -> list[tuple[str, str]]:
        """Return each protocol and test set that has results."""
        protocols = [name for name in self.study.grid.protocols if self.of(name)]
        return [(name, dataset) for name in protocols for dataset in self.study.protocols[name].test]

    def best(self, protocol: str) -> Result:
        """Return the best seed of the arm with the best mean. Validation chooses, never a test set.

        The mean of the seeds that survived flatters an arm, so those with the fewest diverged come first.
        """
        diverged = Counter(each.job.arm for each in self.diverged_of(protocol))
        errors = defaultdict[str, list[float]](list)
        for each in self.of(protocol):
            errors[each.job.arm].append(each.card.validation_geodesic)
        best = min(errors, key=lambda arm: (diverged[arm], fmean(errors[arm])))
        return min(self.of(protocol, arm=best), key=lambda each: each.card.validation_geodesic)

    def better_start(self, protocol: str) -> Result | None:
        """Return the job whose starting model is the best, if no training has beaten that."""
        tuned = [each for each in self.of(protocol) if each.starting_validation is not None]
        start = min(tuned, key=lambda each: each.starting_validation or 0, default=None)
        unbeaten = start and (start.starting_validation or 0) <= self.best(protocol).card.validation_geodesic
        return start if unbeaten else None

    def table(self) -> pd.DataFrame:
        """Return a row for each job and test set, then a column for each swept setting."""
        scores = {each.job.name: each.scores for each in self.done}
        for job, *_ in self.diverged:
            scores[job.name] = {name: {"diverged": True} for name in self.study.protocols[job.protocol].test}
        rows = [
            job.model_dump(include={*COLUMNS})
            | {setting: as_cell(value) for setting, value in job.swept.items()}
            | {"dataset": dataset, "diverged": False}
            | figures
            for job in self.study.jobs
            for dataset, figures in scores.get(job.name, {}).items()
        ]
        table = pd.DataFrame(rows, columns=[*COLUMNS, *swept_settings(self.study.grid.sweep)])
        return table.astype({"n": "Int64", "people": "Int64"})

    def require_all(self) -> None:
        if self.unfinished:
            lines = [f"  {job} {why}" for job, why in self.unfinished.items()]
            raise HeadposeError(
                "\n".join(["These jobs have no result. `dvc repro` runs them again.", *lines])
            )


def matches(job: Job, protocol: str | None, variant: str | None, arm: str | None) -> bool:
    return protocol in (None, job.protocol) and variant in (None, job.variant) and arm in (None, job.arm)


def as_cell(value: Any) -> Any:
    return spell(value) if isinstance(value, list) else value
