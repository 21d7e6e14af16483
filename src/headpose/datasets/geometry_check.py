"""Catch labels in the wrong units, or with flipped or swapped axes, by what the built-in model sees."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

from headpose.datasets.sightings import FaceReader, rotations_of
from headpose.geometry import rotations
from headpose.geometry.rotations import AXES
from headpose.study.dataset import Angles

SAMPLE = 400
MOUNT_LIMIT = 12  # degrees, which catches 15; on one person, the model itself can be off by 8
LEVEL = 70  # degrees; nearer a profile, Euler angles say little
RADIANS = "The angles all lie within ±2π, so they look like radians."


def faults(prepared: Path, labels: pd.DataFrame, declared: Angles) -> list[str]:
    """Return a line, with the fix, for each way in which the labels contradict the faces."""
    faces = labels[labels.dropped == ""]
    faces = faces.iloc[:: max(len(faces) // SAMPLE, 1)]
    sightings = FaceReader().estimate(prepared, faces)
    seen, true = rotations.to_euler(rotations_of(sightings)), faces[AXES].to_numpy()
    present = np.array([each.presence for each in sightings]) > 0.5
    usable = present & (np.abs(seen) < LEVEL).all(axis=1)
    return compare(seen[usable], true[usable], declared)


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
        causes.append(f"The labels' {' and '.join(wrong)} go against the faces: a flipped or swapped axis.")
    if not changes and strength.any() and len(seen) >= 10:
        turns = rotations.from_euler(labels) @ rotations.from_euler(seen).mT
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
