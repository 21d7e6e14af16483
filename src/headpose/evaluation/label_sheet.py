"""A sheet of faces with their labels' axes, to check by eye."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from headpose.datasets import shards
from headpose.geometry.crop import Crop
from headpose.geometry.rotations import AXES
from headpose.inference.drawing import draw_axes

COLUMNS, SHEET_FACES = 8, 24
FACE = 96  # pixels
VIEW = Crop(size=2 * FACE, scale=2, lift=0)


def label_sheet(prepared: Path, labels: pd.DataFrame) -> np.ndarray:
    """Return a row of faces for each angle, from its least value to its greatest."""
    ranks = np.linspace(0, len(labels) - 1, COLUMNS).astype(int)
    chosen = labels.loc[np.concatenate([labels[axis].sort_values().index[ranks] for axis in AXES])]
    unique = labels.loc[sorted(set(chosen.index))]
    faces = np.concatenate(list(shards.read_faces(prepared, unique, VIEW)))[
        unique.index.get_indexer(chosen.index)
    ]
    for number, (face, matrix) in enumerate(zip(faces, shards.matrices(chosen), strict=True)):
        axis = AXES[number // COLUMNS]
        draw_axes(face, matrix, (FACE / 2, FACE / 2, FACE, FACE))
        face[:22] //= 3
        caption = f"{axis} {chosen[axis].iloc[number]:+.0f}"
        cv2.putText(face, caption, (6, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 1, cv2.LINE_AA)
    return np.vstack([np.hstack(row) for row in faces.reshape(len(AXES), COLUMNS, *faces.shape[1:])])
