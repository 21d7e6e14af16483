"""What a teacher adds to the labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from headpose.datasets import shards
from headpose.evaluation.scoring import Scorer
from headpose.geometry import rotations


def distilled_labels(teacher: Path, prepared: Path, labels: pd.DataFrame) -> np.ndarray:
    """Move each label halfway to the teacher's answer. It is asked once, on its own crop."""
    return rotations.project(shards.matrices(labels) + Scorer(teacher).estimate(prepared, labels).rotations)
