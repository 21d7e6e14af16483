"""Groups of faces that stand in for people, where a label file names no subjects.

A face's group follows from its own file's name and from its near-duplicates, and not from its row.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.fft import dctn
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from headpose.datasets.lineage import GROUP
from headpose.datasets.sample import THUMBNAIL

NEAR = 0.3  # the distance between two thumbnails of unit length, under which they are near-duplicates
NEIGHBOURS = 8
FEWEST = 3  # one group for each side
FEWEST_CLIPS, FEWEST_RUNS = 2.5, 4  # counted by their sizes, so that a few stray files change nothing


def group_faces(labels: pd.DataFrame) -> pd.Series:
    """Return a subject for each row: the coarsest grouping by name that looks like people or clips."""
    pairs = near_duplicates(labels)
    first = first_duplicates(labels, pairs)
    for names in by_name(labels):
        inside = names.to_numpy()[pairs[0]] == names.to_numpy()[pairs[1]]
        if len(inside) < 20 or inside.mean() > 0.5:  # else the names cut across the clips
            break
    together = names.iloc[first].set_axis(labels.index)
    one_long_shot = together.value_counts().max() > max(0.6 * len(names), 1.5 * names.value_counts().max())
    return GROUP + labels.split + ":" + (names if one_long_shot or together.nunique() < FEWEST else together)


def by_name(labels: pd.DataFrame) -> Iterator[pd.Series]:
    """Yield the groupings that have enough groups: by folder, by clip, by runs of frames, and by file."""
    path = labels.name.str.replace(r"\.\w+$", "", regex=True)
    folder, parts = path.str.rpartition("/")[0], path.str.extract(r"(?s)^(.*?)(\d*)[^/\d]*$")
    clip, number = parts[0], pd.to_numeric(parts[1].str[-15:]).fillna(0)
    # Runs that lengthen with the frame's number suit a dataset of any size, and never shift as it grows.
    growing = np.log1p(number / 200) // np.log(1.1)
    runs = [
        (clip + "#" + run.astype(int).astype(str), FEWEST_RUNS)
        for run in (growing, number // 50, number // 10)
    ]
    for names, fewest in (folder, FEWEST_CLIPS), (clip, FEWEST_CLIPS), *runs:
        by_pose = fewest == FEWEST_CLIPS and is_sorted_by_pose(names, labels)
        if effective_count(names[labels.split != "test"]) >= fewest and not by_pose:
            yield names
    yield labels.name


def effective_count(names: pd.Series) -> float:
    """Return how many groups of equal size would be as varied (Simpson's index)."""
    return 1 / (names.value_counts(normalize=True) ** 2).sum() if len(names) else 0


def is_sorted_by_pose(names: pd.Series, labels: pd.DataFrame) -> bool:
    """Folders such as left/, front/ and right/ hold poses, and not people."""
    spread = labels.yaw.groupby(names).var().mean()
    return names.nunique() <= 25 and spread < 0.2 * labels.yaw.var()


def near_duplicates(labels: pd.DataFrame) -> np.ndarray:
    """Return pairs of rows, shape (2, n). Neighbours are sought by a thumbnail's coarsest features alone."""
    rows = np.flatnonzero(labels.thumbnail.notna())
    if len(rows) < 2:
        return np.empty((2, 0), int)
    side = THUMBNAIL.size
    pixels = np.frombuffer(b"".join(labels.thumbnail.iloc[rows]), np.uint8).reshape(-1, side, side, 3)
    spectra = dctn(pixels.mean(axis=3, dtype=np.float32), axes=(1, 2), norm="ortho")
    spectra[:, 0, 0] = 0  # brightness and contrast do not count
    spectra /= np.linalg.norm(spectra, axis=(1, 2), keepdims=True) + 1e-6
    coarse = spectra[:, :4, :4].reshape(len(rows), -1)
    _, nearest = KDTree(coarse).query(coarse, NEIGHBOURS + 1, eps=0.5, distance_upper_bound=NEAR, workers=-1)
    first, rank = np.nonzero(nearest < len(rows))
    second, splits = nearest[first, rank], labels.split.to_numpy()[rows]
    near = np.linalg.norm(spectra[first] - spectra[second], axis=(1, 2)) < NEAR
    return rows[np.array([first, second])[:, near & (first != second) & (splits[first] == splits[second])]]


def first_duplicates(labels: pd.DataFrame, pairs: np.ndarray) -> np.ndarray:
    """Return for each row the first, by name, of those that a chain of near-duplicates joins it to."""
    links = coo_array((np.ones(pairs.shape[1]), pairs), shape=(len(labels),) * 2)
    component = connected_components(links, directed=False)[1]
    natural = labels.name.map(lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    order = natural.argsort(kind="stable").to_numpy()
    return order[np.unique(component[order], return_index=True)[1]][component]
