"""A dataset's labels against the built-in model: a list of disagreements, and a sheet to check by eye."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from headpose.datasets import shards
from headpose.datasets.sightings import FaceReader, rotations_of
from headpose.geometry import rotations
from headpose.geometry.crop import Crop
from headpose.geometry.offset import Offset
from headpose.geometry.rotations import AXES
from headpose.inference.drawing import draw_axes

COLUMNS, DOUBTED = 8, 16  # faces in a row of the sheet, and in its last rows
FACE = 96  # pixels
VIEW = Crop(size=2 * FACE, scale=2, lift=0)
BOX = (FACE / 2, FACE / 2, FACE, FACE)
SEEN = [f"seen_{axis}" for axis in AXES]


def disagreements(prepared: Path, labels: pd.DataFrame) -> pd.DataFrame:
    """Return each row with what the model sees, the worst first. A constant offset is forgiven.

    A disagreement counts in expected errors: where the model is unsure, it says little of the label.
    """
    sightings, true = FaceReader().estimate(prepared, labels), shards.matrices(labels)
    seen = Offset.between(rotations_of(sightings), true).added(rotations_of(sightings))
    table = labels[["origin", "name", *AXES]].rename(columns={"origin": "label", "name": "image"})
    table[SEEN] = rotations.to_euler(seen)
    table["disagreement"] = rotations.geodesic(seen, true)
    table["expected_error"] = [each.expected_error for each in sightings]
    return table.iloc[np.argsort(-table.disagreement / table.expected_error, kind="stable")].round(1)


def label_sheet(prepared: Path, labels: pd.DataFrame, judged: pd.DataFrame) -> np.ndarray:
    """Return a row of faces for each angle, from its least value to its greatest, then the most doubted."""
    ranks = np.linspace(0, len(labels) - 1, COLUMNS).astype(int)
    spread = [(row, axis) for axis in AXES for row in labels[axis].sort_values().index[ranks]]
    shown = labels.loc[sorted({*(row for row, _ in spread), *judged.index[:DOUBTED]})]
    faces = dict(
        zip(shown.index, np.concatenate(list(shards.read_faces(prepared, shown, VIEW))), strict=True)
    )

    def tile(row: int, caption: str) -> np.ndarray:
        face = faces[row].copy()
        draw_axes(face, shards.matrices(labels.loc[[row]])[0], BOX)
        face[:22] //= 3
        cv2.putText(face, caption, (6, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255), 1, cv2.LINE_AA)
        return face

    tiles = [tile(row, f"{axis} {labels.at[row, axis]:+.0f}") for row, axis in spread]
    for rank, (row, about) in enumerate(judged[:DOUBTED].iterrows(), 1):
        tiles.append(tile(row, f"doubt {rank}: off by {about.disagreement:.0f}"))
        draw_axes(tiles[-1], rotations.from_euler(about[SEEN].to_numpy(float)), BOX, pale=True)
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % COLUMNS)
    return np.vstack([np.hstack(tiles[first : first + COLUMNS]) for first in range(0, len(tiles), COLUMNS)])
