"""What the grid's jobs left on disk."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import pandas as pd

from headpose.errors import HeadposeError
from headpose.geometry.metrics import METRICS
from headpose.inference.card import Card
from headpose.study.config import Job, Study
from headpose.study.project import Project

COLUMNS = ["protocol", "variant", "seed", "dataset", "n", "coverage", *METRICS, "people"]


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


@dataclass(frozen=True)
class Results:
    project: Project
    study: Study
    done: list[Result]
    unfinished: dict[str, str]  # from a job's name to why

    def of(self, protocol: str | None = None, variant: str | None = None) -> list[Result]:
        return [
            result
            for result in self.done
            if protocol in (None, result.job.protocol) and variant in (None, result.job.variant)
        ]

    def test_sets(self) -> list[tuple[str, str]]:
        """Return each protocol and test set that has results."""
        protocols = [name for name in self.study.grid.protocols if self.of(name)]
        return [(name, dataset) for name in protocols for dataset in self.study.protocols[name].test]

    def best(self, protocol: str) -> Result:
        """Return the best seed of the variant with the best mean. Validation chooses, never a test set."""
        variants = filter(None, (self.of(protocol, variant) for variant in self.study.grid.variants))
        seeds = min(variants, key=lambda seeds: fmean(each.card.validation_geodesic for each in seeds))
        return min(seeds, key=lambda each: each.card.validation_geodesic)

    def better_start(self, protocol: str) -> Result | None:
        """Return the job whose starting model is the best, if no training has beaten that."""
        tuned = [each for each in self.of(protocol) if each.starting_validation is not None]
        start = min(tuned, key=lambda each: each.starting_validation or 0, default=None)
        unbeaten = start and (start.starting_validation or 0) <= self.best(protocol).card.validation_geodesic
        return start if unbeaten else None

    def table(self) -> pd.DataFrame:
        rows = [
            result.job.model_dump(exclude={"settings"}) | {"dataset": dataset} | scores
            for result in self.done
            for dataset, scores in result.scores.items()
        ]
        return pd.DataFrame(rows, columns=COLUMNS)

    def require_all(self) -> None:
        if self.unfinished:
            lines = [f"  {job} {why}" for job, why in self.unfinished.items()]
            raise HeadposeError(
                "\n".join(["These jobs have no result. `dvc repro` runs them again.", *lines])
            )
