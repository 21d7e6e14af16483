"""Tell a real difference between two variants from noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, fdtrc, stdtrit

LEVEL, POWER = 0.05, 0.8


class Difference(NamedTuple):
    """All but the mean is NaN for one person."""

    mean: float
    margin: float  # half of the 95% interval
    p: float  # the chance of so large a difference between variants that do not differ
    detectable: float  # a true difference that is found four times in five, if the variances are exact
    people: int


class Variance(NamedTuple):
    value: float
    freedom: float


def difference(variant: np.ndarray, baseline: np.ndarray, subjects: np.ndarray) -> Difference:
    """Compare errors of shape (seeds, faces) on the same faces, by a quasi-F test.

    People and seeds are both samples, and one person's frames are not independent. The variance over
    people and that over seeds both hold the noise of one seed on one person, so that joins the other side:
    F = (mean² + noise) / (people + seeds). The interval holds the differences that the test accepts.
    """
    _, person, faces = np.unique(subjects, return_inverse=True, return_counts=True)
    shares = faces / faces.sum()
    sides = [np.stack([np.bincount(person, seed) / faces for seed in each]) for each in (variant, baseline)]
    gaps = sides[0].mean(axis=0) - sides[1].mean(axis=0)
    mean = float(gaps @ shares)
    if len(faces) < 2:
        return Difference(mean, np.nan, np.nan, np.nan, len(faces))
    repeated = [each for each in sides if len(each) > 1]
    people = over_people(gaps, shares)
    seeds = total([Variance((each @ shares).var(ddof=1) / len(each), len(each) - 1) for each in repeated])
    noise = total([seed_on_person(each, shares) for each in repeated])
    spread = total([people, seeds])
    if not spread.value:
        return Difference(mean, 0.0, float(mean == 0), 0.0, len(faces))
    # Two or three people often agree by chance, and would then lend the test the seeds' freedom.
    freedom = min(spread.freedom, 3 * people.freedom)

    def p_of(gap: np.ndarray) -> np.ndarray:
        signal = gap**2 + noise.value
        return fdtrc(signal**2 / (gap**4 + noise.value**2 / noise.freedom), freedom, signal / spread.value)

    widest = stdtrit(freedom, 1 - LEVEL / 2) * np.sqrt(spread.value)  # if the noise were none
    tried = np.linspace(0.001, 1, 1000) * widest
    margin = float(np.max(tried[p_of(tried) >= LEVEL * (1 - 1e-9)], initial=tried[0]))
    deviation = np.sqrt(max(spread.value - noise.value, people.value, seeds.value))
    understated = np.sqrt(freedom / chdtri(freedom, 0.5))  # a deviation from few samples is mostly too low
    detectable = float((margin + stdtrit(freedom, POWER) * deviation) * understated)
    return Difference(mean, margin, float(p_of(np.array(mean))) if mean else 1.0, detectable, len(faces))


def over_people(means: np.ndarray, shares: np.ndarray) -> Variance:
    """Return the jackknife's variance of a mean over faces. Unequal shares count as fewer people."""
    moves = shares * (means - means @ shares) / (1 - shares)  # of the mean, when one person is left out
    return Variance((moves**2).sum() * (1 - 1 / len(shares)), max(1 / (shares**2).sum() - 1, 1))


def seed_on_person(errors: np.ndarray, shares: np.ndarray) -> Variance:
    """Return the mean's variance from what neither seed nor person explains. Shape: (seeds, people)."""
    parts, seeds = [over_people(each, shares) for each in errors - errors.mean(axis=0)], len(errors)
    return Variance(sum(part.value for part in parts) / seeds / (seeds - 1), (seeds - 1) * parts[0].freedom)


def total(parts: Sequence[Variance]) -> Variance:
    """Add independent variances, with Satterthwaite's degrees of freedom."""
    value = sum(part.value for part in parts)
    return Variance(value, value**2 / sum(part.value**2 / part.freedom for part in parts) if value else 1)


def stand_together(differences: Sequence[Difference]) -> list[bool]:
    """Say which differences stand after Holm's correction, which allows for how many were tried."""
    chances = np.array([each.p for each in differences])
    ranked = np.sort(chances[~np.isnan(chances)])
    failed = ranked[ranked >= LEVEL / np.arange(len(ranked), 0, -1)]
    return (chances < failed.min(initial=LEVEL)).tolist()
