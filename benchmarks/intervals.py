"""How often the report's interval calls two simulated variants different.

Usage: python benchmarks/intervals.py [STUDIES]
"""

import sys
from typing import NamedTuple

import numpy as np

from headpose.evaluation.statistics import difference


class Simulation(NamedTuple):
    """The standard deviations are in degrees, and of what two equally good variants do not share."""

    people: int
    faces: int  # of a typical person; some have three times as many as others
    seeds: int
    by_seed: float = 0.15
    by_person: float = 0.3
    by_both: float = 0.3

    def studies(self, count: int, gap: float = 0.0) -> list:
        """Return the differences that `count` studies find, when the true one is `gap`."""
        random, found = np.random.default_rng(0), []
        for _ in range(count):
            faces = np.ceil(self.faces * random.uniform(0.5, 1.5, self.people)).astype(int)
            subjects = np.repeat(np.arange(self.people), faces)
            hardness = random.lognormal(1.4, 0.6, len(subjects))  # skewed, and the same for both
            variant, baseline = (self.errors(random, subjects, hardness) for _ in range(2))
            found.append(difference(variant + gap, baseline, subjects))
        return found

    def errors(self, random: np.random.Generator, subjects: np.ndarray, hardness: np.ndarray) -> np.ndarray:
        offsets = (
            random.normal(0, self.by_seed, (self.seeds, 1))
            + random.normal(0, self.by_person, self.people)
            + random.normal(0, self.by_both, (self.seeds, self.people))
        )
        return hardness * random.gamma(8, 1 / 8, (self.seeds, len(subjects))) + offsets[:, subjects]


SIMULATIONS = {
    "3 seeds, 300 people": Simulation(300, 4, 3),
    "3 seeds, 24 people": Simulation(24, 50, 3),
    "3 seeds, 8 people": Simulation(8, 100, 3),
    "3 seeds, 4 people": Simulation(4, 100, 3),
    "3 seeds, 3 people": Simulation(3, 100, 3),
    "3 seeds, 2 people": Simulation(2, 100, 3),
    "3 seeds that differ by 1°, 8 people": Simulation(8, 100, 3, by_seed=1),
    "3 seeds that do not differ, 4 people": Simulation(4, 100, 3, by_seed=0, by_both=0),
    "3 seeds that do not differ, 2 people": Simulation(2, 100, 3, by_seed=0, by_both=0),
    "3 seeds, 100 people, only each face's noise": Simulation(100, 4, 3, 0, 0, 0),
    "2 seeds, 24 people": Simulation(24, 50, 2),
    "5 seeds, 24 people": Simulation(24, 50, 5),
    "1 seed, 4 people: are these two models different?": Simulation(4, 100, 1, by_seed=0),
    "1 seed, 300 people: are these two models different?": Simulation(300, 4, 1, by_seed=0),
    "1 seed, 300 people: are the two recipes different?": Simulation(300, 4, 1),
}


def called_different(differences: list) -> float:
    return float(np.mean([abs(each.mean) > each.margin for each in differences]))


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 4000
    print("| Study | Called different | Would see | Found, if that is true |\n|---|--:|--:|--:|")
    for name, simulation in SIMULATIONS.items():
        same = simulation.studies(count)
        gap = float(np.median([each.detectable for each in same]))
        found = called_different(simulation.studies(count // 4, gap))
        print(f"| {name} | {called_different(same):.1%} | {gap:.2f}° | {found:.0%} |")
