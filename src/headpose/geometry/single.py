"""What `rotations` and `crop` do for arrays, for one head at a time.

On video, NumPy's overhead for such small arrays would cost half as much as the network.
"""

import math

import cv2
import numpy as np

from headpose.geometry import rotations
from headpose.geometry.crop import Window


def project(matrix: np.ndarray) -> np.ndarray:
    _, u, vt = cv2.SVDecomp(matrix)
    nearest = u.dot(vt)
    return nearest if cv2.determinant(nearest) > 0 else rotations.project(matrix)


def geodesic(a: np.ndarray, b: np.ndarray) -> float:
    return math.degrees(2 * math.asin(min(cv2.norm(a, b) / math.sqrt(8), 1)))


def to_euler(rotation: np.ndarray) -> list[float]:
    (xx, xy, xz), (_, _, yz), (_, _, zz) = rotation.tolist()
    cos_yaw, pitch, roll = math.hypot(xx, xy), math.atan2(yz, zz), math.atan2(-xy, xx)
    if cos_yaw < 1e-6 or abs(pitch) + abs(roll) > math.pi:
        return rotations.to_euler(rotation).tolist()
    return [math.degrees(math.atan2(xz, cos_yaw)), math.degrees(pitch), math.degrees(roll)]


def bounds(points: np.ndarray) -> tuple[float, float, float, float]:
    across, down = points.T.tolist()
    left, top = min(across), min(down)
    return left, top, max(across) - left, max(down) - top


def window_around(points: np.ndarray, turn: float) -> Window:
    cosine, sine = math.cos(turn), math.sin(turn)
    x, y, size, _ = Window.of(bounds(points.dot([[cosine, -sine], [sine, cosine]])))
    return Window(cosine * x - sine * y, sine * x + cosine * y, max(size, 1.0), turn)
