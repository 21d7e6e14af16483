"""Catch labels in the wrong units, or with flipped or swapped axes, by the look of the faces."""

import tempfile
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

from headpose.datasets import shards
from headpose.geometry import rotations
from headpose.geometry.crop import Crop
from headpose.geometry.rotations import AXES
from headpose.inference.mtcnn import MTCNN
from headpose.inference.mtcnn_graphs import write_graphs
from headpose.study.dataset import Angles

SAMPLE = 400
VIEW = Crop(size=96, scale=2, lift=0)
# Where MTCNN puts the eyes, nose and mouth corners, in about millimetres: a least-squares fit to 300W-LP,
# BIWI's training people and rendered heads. On those, its pitch is this share of the true one.
FIVE_POINTS = np.array([[-32, -35, 8], [32, -35, 8], [0, -1, -23], [-27, 35, 4], [27, 35, 4]])
PITCH_SHARE = 0.7
MOUNT_LIMIT = 18  # degrees; on one person, the landmarks themselves can be off by 12
RADIANS = "The angles all lie within ±2π, so they look like radians."


def faults(prepared: Path, labels: pd.DataFrame, declared: Angles) -> list[str]:
    """Return a line, with the fix, for each way in which the labels contradict the faces."""
    faces = labels[labels.dropped == ""]
    faces = faces.iloc[:: max(len(faces) // SAMPLE, 1)]
    seen, true = seen_angles(prepared, faces), faces[AXES].to_numpy()
    usable = ~np.isnan(seen[:, 0]) & (np.abs(true[:, 0]) < 75)
    return compare(seen[usable], true[usable], declared)


def seen_angles(prepared: Path, faces: pd.DataFrame) -> np.ndarray:
    """Return rough angles from MTCNN's five landmarks, and NaN where it sees no face."""
    with tempfile.TemporaryDirectory() as graphs:
        write_graphs(Path(graphs))
        detector = MTCNN(Path(graphs))
    found = [
        each
        for batch in shards.read_faces(prepared, faces, VIEW)
        for each in detector.detect(list(batch), 36)
    ]
    rough = [from_landmarks(each.landmarks[0]) if len(each.scores) else np.full(3, np.nan) for each in found]
    return np.reshape(rough, (-1, 3))


def from_landmarks(points: np.ndarray) -> np.ndarray:
    """Fit an affine camera to the mean face, and return the angles of the nearest rotation."""
    rows = np.linalg.lstsq(FIVE_POINTS - FIVE_POINTS.mean(axis=0), points - points.mean(axis=0))[0].T
    return rotations.folded_euler(rotations.project(np.vstack([rows, np.zeros(3)]))) / [1, PITCH_SHARE, 1]


def compare(seen: np.ndarray, labels: np.ndarray, declared: Angles) -> list[str]:
    if len(seen) < 8:
        return []
    correlation = np.nan_to_num(pd.DataFrame(np.hstack([seen, labels])).corr().to_numpy()[:3, 3:])
    clear = max(np.tanh(4.5 / np.sqrt(len(seen) - 3)), 0.4)  # more than chance gives, by Fisher's z
    strength = np.where(np.abs(correlation) > clear, np.abs(correlation), 0)
    bias = 0.2 * np.eye(3)  # a swap must be clearly better than the declared order
    columns = max(permutations(range(3)), key=lambda order: (strength + bias)[range(3), order].sum())
    axes = [
        flipped(declared.axes[column]) if correlation[axis, column] < -clear else declared.axes[column]
        for axis, column in enumerate(columns)
    ]
    changes: dict = {}
    causes = []
    if declared.units == "degrees" and np.abs(labels).max() <= 2 * np.pi and seen.std(axis=0).max() > 10:
        changes["units"] = "radians"
        causes.append(RADIANS)
    if axes != declared.axes:
        changes["axes"] = axes
        wrong = [name for name, new, old in zip(AXES, axes, declared.axes, strict=True) if new != old]
        causes.append(
            f"The labels' {' and '.join(wrong)} go against the faces' landmarks: a flipped or swapped axis."
        )
    frontal = np.abs(seen[:, 0]) < 45  # a limit on pitch would pull the estimate towards the labels' mean
    if not changes and strength.any() and frontal.sum() >= 10:
        turns = rotations.from_euler(labels[frontal]) @ rotations.from_euler(seen[frontal]).mT
        if rotations.geodesic(offset := rotations.project(turns.mean(axis=0)), np.eye(3)) > MOUNT_LIMIT:
            mount = declared.convention.from_camera(offset).round(2 * (declared.units == "radians"))
            changes["mount"] = (mount + 0.0).tolist()  # without -0.0
            causes.append(
                "Faces that look at the camera are labelled as turned, so the labels are in another frame, "
                "such as a car's. The mount below is a rough estimate: measure it if you can."
            )
    if not changes:
        return []
    fix = declared.model_dump(exclude_defaults=True) | changes
    line = ", ".join(f"{key}: {value}" for key, value in fix.items()).replace("'", "")
    return [*causes, f"Add this line to the dataset in params.yaml:  angles: {{{line}}}"]


def flipped(axis: str) -> str:
    return axis[1:] if axis.startswith("-") else f"-{axis}"
