"""What other models add to the labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from headpose.datasets import shards
from headpose.datasets.sightings import FaceReader, rotations_of
from headpose.geometry import rotations
from headpose.inference.refinement import Sighting

AGREEMENT = 30  # degrees


def distilled_labels(teacher: Path, prepared: Path, labels: pd.DataFrame) -> np.ndarray:
    """Move each label halfway to the teacher's answer. It is asked once, on its own crop."""
    answers = rotations_of(FaceReader(teacher).estimate(prepared, labels))
    return rotations.project(shards.matrices(labels) + answers)


def with_landmarks(labels: pd.DataFrame, sightings: list[Sighting]) -> pd.DataFrame:
    """Give a self-framing model's landmarks to the faces that have none, where it agrees with their pose.

    Fine-tuning then keeps the model's own framing, whatever kind of box the dataset has.
    """
    agrees = rotations.geodesic(rotations_of(sightings), shards.matrices(labels)) < AGREEMENT
    marks = {
        row: shards.pack_landmarks(each.landmarks + corner)
        for row, each, corner in zip(labels.index, sightings, labels[["left", "top"]].to_numpy(), strict=True)
        if each.landmarks is not None
    }
    return labels.assign(landmarks=labels.landmarks.fillna(pd.Series(marks, labels.index, object)[agrees]))
