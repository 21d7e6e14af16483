"""Each arm against its baseline, on one test set."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from headpose.evaluation.report.standings import Entry, Standings
from headpose.evaluation.statistics import Difference, difference, stand_together


@dataclass(frozen=True)
class Comparison:
    entry: Entry
    baseline: Entry
    geodesic: Difference
    mae: Difference
    stands: bool  # after allowing for the other comparisons on its test set
    leads: bool  # the report opens on it

    @property
    def direction(self) -> Literal["better", "worse", "within noise", "unknown"]:
        if np.isnan(self.geodesic.margin):
            return "unknown"
        if abs(self.geodesic.mean) <= self.geodesic.margin:
            return "within noise"
        return "better" if self.geodesic.mean < 0 else "worse"

    @property
    def differs(self) -> bool:
        return self.direction in ("better", "worse")

    @property
    def one_seed(self) -> bool:
        return min(len(self.entry.done), len(self.baseline.done)) == 1

    @property
    def verdict(self) -> str:
        return f"probably {self.direction}" if self.differs and not self.stands else self.direction


def compare(standings: Standings, dataset: str) -> list[Comparison]:
    leading = leading_pairs(standings)
    pairs = list(dict.fromkeys([*leading, *baseline_pairs(standings)]))
    subjects = standings.faces(dataset).subject.factorize()[0]

    def differences(metric: str) -> list[Difference]:
        errors = {each: each.of_each_face(dataset, metric) for each in standings.ranked}
        return [difference(errors[entry], errors[baseline], subjects) for entry, baseline in pairs]

    geodesic = differences("geodesic")
    stand = stand_together(geodesic[: len(leading)]) + stand_together(geodesic)[len(leading) :]
    found = zip(pairs, geodesic, differences("mae"), stand, strict=True)
    return [Comparison(*pair, turn, mae, stands, pair in leading) for pair, turn, mae, stands in found]


def baseline_pairs(standings: Standings) -> list[tuple[Entry, Entry]]:
    """Where a swept baseline has no result, the first of its variant's arms that has one stands in."""
    scored, pairs = standings.in_order(standings.ranked), []
    for entry in scored:
        baseline = standings.entries[standings.results.study.baseline_of(entry.arm.name) or entry.arm.name]
        others = (each for each in scored if each.arm.variant == baseline.arm.variant)
        if (rival := baseline if baseline.done else next(others, entry)) is not entry:
            pairs.append((entry, rival))
    return pairs


def leading_pairs(standings: Standings) -> list[tuple[Entry, Entry]]:
    """Variants meet each at its best swept values, which is fair to both. A lone one compares its own."""
    chosen, first = standings.chosen, standings.results.study.grid.variants[0]
    if len(chosen) == 1:
        return [pair for pair in baseline_pairs(standings) if pair[0] in standings.leaders]
    pairs = (
        (entry, chosen.get(entry.arm.settings.baseline or first, entry))
        for entry in standings.in_order(chosen.values())
    )
    return [(entry, baseline) for entry, baseline in pairs if entry is not baseline]
