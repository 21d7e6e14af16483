"""What a model sees in prepared faces."""

from pathlib import Path

import numpy as np
import pandas as pd

from headpose.datasets import shards
from headpose.inference.builtin import builtin_folder
from headpose.inference.refinement import PoseReader, Sighting
from headpose.storage.progress import progress


class FaceReader(PoseReader):
    def __init__(self, model: Path | None = None) -> None:
        """Load a model folder, or the built-in model."""
        super().__init__(model or builtin_folder(), threads=1)  # each core has a batch of its own

    def estimate(self, prepared: Path, labels: pd.DataFrame) -> list[Sighting]:
        """Read each face as `predict` would from its box."""
        sightings = []
        with progress(f"read {prepared.name}", len(labels), "faces") as bar:
            for batch in shards.map_faces(prepared, labels, self.from_boxes):
                sightings += batch
                bar.update(len(batch))
        return sightings


def rotations_of(sightings: list[Sighting]) -> np.ndarray:
    return np.reshape([each.rotation for each in sightings], (-1, 3, 3))
