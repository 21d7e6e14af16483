"""Faces decoded once, into a file that jobs share."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from headpose.datasets import shards
from headpose.geometry.crop import Crop
from headpose.storage.files import atomically
from headpose.storage.progress import progress


@dataclass(frozen=True)
class DecodedFaces:
    """A file of raw crops, one after another."""

    path: Path
    size: int
    rotations: np.ndarray
    landmarks: np.ndarray | None = None  # from −1 to 1 across the crop


def decode_once(prepared: Path, labels: pd.DataFrame, crop: Crop, path: Path) -> DecodedFaces:
    with FileLock(path.with_suffix(".lock")):
        if not path.exists() or path.stat().st_size != len(labels) * crop.size**2 * 3:
            for leftover in path.parent.glob(f".{path.name}.*"):  # of a killed run
                leftover.unlink()
            with (
                atomically(path) as partial,
                partial.open("wb") as file,
                progress(f"decode {prepared.name}", len(labels), "faces") as bar,
            ):
                for batch in shards.read_faces(prepared, labels, crop):
                    file.write(batch.data)
                    bar.update(len(batch))
    return DecodedFaces(path, crop.size, shards.matrices(labels))
