"""The paper's Figure 5: true and predicted axes on typical faces, and on the worst."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from headpose.datasets import shards
from headpose.evaluation.results import Results
from headpose.evaluation.scoring import PREDICTED, TRUE
from headpose.geometry import rotations
from headpose.geometry.crop import Crop
from headpose.inference.drawing import draw_axes
from headpose.storage import images

COUNT = 6
FACE = 128  # pixels
VIEW = Crop(size=2 * FACE, scale=2, lift=0)


class Picture(NamedTuple):
    name: str
    error: float
    jpeg: bytes


def galleries(results: Results) -> dict[str, list[Picture]]:
    """Return rows of pictures by their titles, for the job that validation chose in each protocol."""
    rows = {}
    for protocol, dataset in results.test_sets():
        best, prepared = results.best(protocol), results.project.prepared(dataset)
        ranked, labels = best.predictions(dataset).sort_values("geodesic"), shards.read_labels(prepared)
        middle = max((len(ranked) - COUNT) // 2, 0)
        for kind, chosen in ("Typical", ranked[middle : middle + COUNT]), ("Worst", ranked[-COUNT:]):
            chosen = chosen.sort_values("row")
            faces = np.concatenate(list(shards.read_faces(prepared, labels.loc[chosen.row], VIEW)))
            pictures = [draw(face, row) for face, (_, row) in zip(faces, chosen.iterrows(), strict=True)]
            rows[f"{kind}: {best.job.name} on {dataset}"] = sorted(pictures, key=lambda each: -each.error)
    return rows


def draw(face: np.ndarray, prediction: pd.Series) -> Picture:
    box = (FACE / 2, FACE / 2, FACE, FACE)
    draw_axes(face, rotations.from_euler(prediction[PREDICTED]), box)
    draw_axes(face, rotations.from_euler(prediction[TRUE]), box, pale=True)
    return Picture(prediction["name"], prediction.geodesic, images.encode(face, ".jpg"))
