"""A pinhole camera with square pixels, whose axis meets the picture's centre."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from headpose.geometry.face import MEAN_FACE

FACE_SCALE = 1.018  # a real face's landmarks over the mean face's: fitted to BIWI's training people


def fov_fault(fov: float) -> str | None:
    return None if 1 <= fov < 180 else "a field of view is in degrees, from 1 to under 180"


class Camera(NamedTuple):
    focal: float  # pixels
    x: float
    y: float

    @classmethod
    def of(cls, fov: float, shape: Sequence[int]) -> "Camera":
        """Return the camera with this horizontal field of view in degrees, for images of this shape."""
        return cls(shape[1] / 2 / math.tan(math.radians(fov) / 2), shape[1] / 2, shape[0] / 2)

    def turned_to(self, x: float, y: float) -> tuple[np.ndarray, np.ndarray]:
        """Turn the camera the shortest way to face a pixel, which keeps its place and scale in the picture.

        Return the rotation from the turned camera's axes to this one's, and the homography of the pixels.
        """
        reach = math.hypot(x - self.x, y - self.y, self.focal)
        a, b, c = (x - self.x) / reach, (y - self.y) / reach, self.focal / reach
        k = 1 / (1 + c)
        rotation = np.array([[1 - k * a * a, -k * a * b, a], [-k * a * b, 1 - k * b * b, b], [-a, -b, c]])
        to_pixels = np.array([[self.focal, 0, self.x], [0, self.focal, self.y], [0, 0, 1]])
        return rotation, to_pixels @ rotation @ np.array([[1, 0, -x], [0, 1, -y], [0, 0, reach]])

    def head_centre(self, landmarks: np.ndarray, rotation: np.ndarray) -> np.ndarray:
        """Return where the mean face in this rotation gives these landmarks, in millimetres.

        A point P + t lies on its ray r if t_xy − r t_z = r P_z − P_xy, which is solved by least squares.
        """
        rays, points = (landmarks - [self.x, self.y]) / self.focal, FACE_SCALE * MEAN_FACE @ rotation.T
        offsets, spread = rays * points[:, 2:] - points[:, :2], rays - rays.mean(axis=0)
        depth = -(spread * offsets).sum() / (spread * spread).sum()
        return np.append((offsets + rays * depth).mean(axis=0), depth)


def through(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Map points. Shape: (n, 2)."""
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return mapped[:, :2] / mapped[:, 2:]
