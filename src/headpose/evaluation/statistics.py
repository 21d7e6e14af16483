"""Tell a real difference between two variants from noise."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

RESAMPLES = 2000


class Difference(NamedTuple):
    mean: float
    margin: float  # half of the 95% interval; NaN for one person
    people: int


def difference(variant: np.ndarray, baseline: np.ndarray, subjects: np.ndarray) -> Difference:
    """Compare errors of shape (seeds, faces) on the same faces.

    One person's frames are not independent, so whole people are resampled. The variance between
    seeds is added where there are several. Student's t widens the interval for few of either.
    """
    gaps = variant.mean(axis=0) - baseline.mean(axis=0)
    _, person = np.unique(subjects, return_inverse=True)
    sums, counts = np.bincount(person, gaps), np.bincount(person)
    people, mean = len(counts), float(gaps.mean())
    if people < 2:
        return Difference(mean, np.nan, people)
    random = np.random.default_rng(0)
    draws = (random.integers(people, size=people) for _ in range(RESAMPLES))
    resampled = np.var([sums[draw].sum() / counts[draw].sum() for draw in draws]) * people / (people - 1)
    terms = [(resampled, people - 1)]  # variances, with their degrees of freedom
    terms += [
        (each.mean(axis=1).var(ddof=1) / len(each), len(each) - 1)
        for each in (variant, baseline)
        if len(each) > 1
    ]
    if not (variance := sum(term for term, _ in terms)):
        return Difference(mean, 0.0, people)
    freedom = variance**2 / sum(term**2 / degrees for term, degrees in terms)  # Welch and Satterthwaite
    return Difference(mean, float(stdtrit(freedom, 0.975) * np.sqrt(variance)), people)
