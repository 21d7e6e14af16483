"""How each arm has fared in a protocol. Only validation ranks them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np
import pandas as pd

from headpose.evaluation.results import Result, Results
from headpose.study.sweep import TIE, Arm, spell

MOST_LEADERS = 10  # that a plot can tell apart


@dataclass(frozen=True, eq=False)
class Entry:
    """An arm in one protocol, with its seeds."""

    arm: Arm
    swept: dict[str, str]  # by the sweep's key
    label: str
    done: list[Result]
    diverged: int

    @property
    def validation(self) -> float:
        return fmean(each.card.validation_geodesic for each in self.done)

    @property
    def mark(self) -> str:
        return "†" * bool(self.arm.settings.extra_data or self.arm.settings.models)

    def scores(self, dataset: str, metric: str) -> list[float]:
        return [each.scores[dataset][metric] for each in self.done]

    def of_each_face(self, dataset: str, column: str) -> np.ndarray:
        """Shape: (seeds, faces)."""
        tables = (each.all_predictions for each in self.done)
        return np.stack([table[column].to_numpy()[table.dataset == dataset] for table in tables])

    def starting_errors(self, dataset: str) -> np.ndarray:
        """Return the geodesic errors of the model that it was fine-tuned from. Shape: (1, faces)."""
        first = self.done[0]
        path = first.project.evaluation(first.job.name) / "starting_predictions.csv"
        faces = pd.read_csv(
            path, usecols=["dataset", "geodesic"], dtype={"dataset": "str"}, keep_default_na=False
        )
        return faces.geodesic[faces.dataset == dataset].to_numpy()[None]


@dataclass(frozen=True, eq=False)
class Standings:
    results: Results
    protocol: str

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return {name: self.entry(arm) for name, arm in self.results.study.arms.items()}

    def entry(self, arm: Arm) -> Entry:
        grid = self.results.study.grid
        swept = {key: spell(arm.swept[key.split(TIE)[0]]) for key in grid.sweep}
        values = [f"{key}={value}" for key, value in swept.items() if len(grid.sweep[key]) > 1]
        label = ", ".join(values if values and len(grid.variants) == 1 else [arm.variant, *values])
        diverged = len(self.results.diverged_of(self.protocol, arm=arm.name))
        return Entry(arm, swept, label, self.results.of(self.protocol, arm=arm.name), diverged)

    @property
    def datasets(self) -> list[str]:
        return self.results.study.protocols[self.protocol].test

    @cached_property
    def ranked(self) -> list[Entry]:
        """The arms that have a result, the best first."""
        scored = (each for each in self.entries.values() if each.done)
        return sorted(scored, key=lambda each: (each.diverged, each.validation))

    @cached_property
    def chosen(self) -> dict[str, Entry]:
        """Each variant's best arm."""
        return {each.arm.variant: each for each in reversed(self.ranked)}

    @cached_property
    def leaders(self) -> list[Entry]:
        """The arms to plot, in the grid's order: each variant's best, or the best of the only variant."""
        several = len(self.chosen) > 1
        best = [each for each in self.ranked if not several or each is self.chosen[each.arm.variant]]
        return self.in_order(best[:MOST_LEADERS])

    def name(self, entry: Entry) -> str:
        """Among several variants, each one's best arm goes by the variant's name."""
        stands_for_it = len(self.chosen) > 1 and entry is self.chosen.get(entry.arm.variant)
        return entry.arm.variant if stands_for_it else entry.label

    def in_order(self, entries: Iterable[Entry]) -> list[Entry]:
        wanted = set(entries)
        return [each for each in self.entries.values() if each in wanted]

    def faces(self, dataset: str) -> pd.DataFrame:
        """Return one job's predictions, for what every job shares: the subjects and the labels."""
        return self.ranked[0].done[0].predictions(dataset)

    def counts(self, dataset: str) -> dict[str, float]:
        return self.ranked[0].done[0].scores[dataset]

    def title(self, dataset: str) -> str:
        return f"protocol {self.protocol}, tested on {dataset}"
