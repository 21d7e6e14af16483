"""Between a dataset's own way of writing angles, and rotations in the camera's frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from headpose.geometry import rotations
from headpose.geometry.rotations import AXES


@dataclass(frozen=True)
class Convention:
    units: str = "degrees"
    axes: Sequence[str] = tuple(AXES)  # the columns that hold our yaw, pitch and roll; "-" flips one
    order: str = "xyz"  # of the product: xyz is Rx(−pitch) · Ry(yaw) · Rz(roll)
    mount: Sequence[float] = (0, 0, 0)  # the label of a head that faces the camera squarely

    def to_camera(self, labels: ArrayLike) -> np.ndarray:
        """Return the rotations of labels. Shape: (..., 3) → (..., 3, 3)."""
        return self.compose(self.mount).T @ self.compose(labels)

    def from_camera(self, rotation: np.ndarray) -> np.ndarray:
        """Return rotations as the dataset would label them. Shape: (..., 3, 3) → (..., 3)."""
        relabel = self.relabelling()
        standard = rotations.to_euler(relabel @ self.compose(self.mount) @ rotation @ relabel.T)
        return standard @ np.linalg.inv(self.to_standard()).T

    def compose(self, labels: ArrayLike) -> np.ndarray:
        relabel = self.relabelling()
        return relabel.T @ rotations.from_euler(np.asarray(labels) @ self.to_standard().T) @ relabel

    def relabelling(self) -> np.ndarray:
        """Return the permutation that renames the axes so that the order becomes xyz."""
        return np.eye(3)[["xyz".index(axis) for axis in self.order]]

    def to_standard(self) -> np.ndarray:
        """Return the linear map from a label to yaw, pitch and roll about the renamed axes."""
        pick = np.array(
            [np.eye(3)[AXES.index(name.lstrip("-"))] * (-1 if "-" in name else 1) for name in self.axes]
        )
        about_xyz = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
        relabel = self.relabelling()  # an odd permutation is a reflection, which reverses every turn
        scale = np.degrees(1) if self.units == "radians" else 1
        return scale * round(np.linalg.det(relabel)) * about_xyz.T @ relabel @ about_xyz @ pick
