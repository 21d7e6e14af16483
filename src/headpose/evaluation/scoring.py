"""Score a model folder on prepared faces. It runs the ONNX file, so the figures are those of what ships."""

import statistics
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

from headpose.datasets import shards
from headpose.datasets.parts import Part, select
from headpose.datasets.sightings import FaceReader, rotations_of
from headpose.geometry import rotations
from headpose.geometry.metrics import METRICS, errors
from headpose.geometry.rotations import AXES

TRUE, PREDICTED = ([f"{kind}_{axis}" for axis in AXES] for kind in ("true", "predicted"))


class Scorer(FaceReader):
    def predict(self, prepared: Path, part: Part) -> pd.DataFrame:
        """Return a row for each face of the part: its name, its angles, and its errors."""
        labels = select(shards.read_labels(prepared), part)
        sightings, true = self.estimate(prepared, labels), labels[AXES].to_numpy()
        predicted, expected = rotations_of(sightings), [each.expected_error for each in sightings]
        angles = pd.DataFrame(np.hstack([true, rotations.to_euler(predicted)]), columns=TRUE + PREDICTED)
        names = labels[["name", "subject"]].reset_index(names="row")
        measured = errors(predicted, shards.matrices(labels), true).assign(expected_error=expected)
        return pd.concat([names, angles, measured], axis=1)

    def latency(self) -> float:
        """Return the median time of the network on one face and one core, in milliseconds."""
        face = np.zeros((1, self.card.crop.size, self.card.crop.size, 3), np.uint8)
        return 1000 * statistics.median(timeit.repeat(lambda: self.graph(face), number=1, repeat=25))


def summarize(predictions: pd.DataFrame, part: Part) -> dict[str, float]:
    """Return the columns of results.csv from `n` on."""
    counts = {"n": len(predictions), "coverage": round(part["faces"] / (part["faces"] + part["missed"]), 4)}
    means = {name: round(float(predictions[name].mean()), 4) for name in METRICS}
    return counts | means | {"people": len(part["subjects"])}
