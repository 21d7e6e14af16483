"""What other models add to the labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from headpose.datasets import shards
from headpose.evaluation.scoring import Scorer, rotations_of
from headpose.geometry import rotations

AGREEMENT = 30  # degrees


def distilled_labels(teacher: Path, prepared: Path, labels: pd.DataFrame) -> np.ndarray:
    """Move each label halfway to the teacher's answer. It is asked once, on its own crop."""
    answers = rotations_of(Scorer(teacher).estimate(prepared, labels))
    return rotations.project(shards.matrices(labels) + answers)


def with_landmarks(model: Path, prepared: Path, labels: pd.DataFrame) -> pd.DataFrame:
    """Let a self-framing model mark the faces that have no landmarks, where it agrees with their pose.

    Fine-tuning then keeps the model's own framing, whatever kind of box the dataset has.
    """
    scorer, unmarked = Scorer(model), labels[labels.landmarks.isna()]
    if unmarked.empty or not scorer.graph.frames_itself:
        return labels
    sightings = scorer.estimate(prepared, unmarked)
    points = np.array([each.landmarks for each in sightings]) + unmarked[["left", "top"]].to_numpy()[:, None]
    marks = pd.Series(map(shards.pack_landmarks, points), unmarked.index)
    agrees = rotations.geodesic(rotations_of(sightings), shards.matrices(unmarked)) < AGREEMENT
    return labels.assign(landmarks=labels.landmarks.fillna(marks[agrees]))
