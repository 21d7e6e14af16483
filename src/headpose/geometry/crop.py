"""The crop that training, evaluation and prediction share.

A face box is x, y, width, height around the 68 facial landmarks: eyebrows to chin, and ear to ear.
Coordinates are continuous, so the image's first pixel covers 0 to 1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

type Box = Sequence[float] | np.ndarray

BOX = ["x", "y", "width", "height"]
STORED_SCALE = 3.2  # prepared data keeps this many face sizes of pixels around each face


def face_size(box: Box) -> float:
    """Return the geometric mean of the sides: detectors agree on it better than on either side."""
    return math.sqrt(box[2] * box[3])


def square(box: Box, scale: float, lift: float = 0.0) -> tuple[float, float, float]:
    """Return the left, top and side of a square of `scale` face sizes around the box."""
    x, y, width, height = map(float, box)
    size = face_size(box)
    return x + (width - scale * size) / 2, y + (height - scale * size) / 2 - lift * size, scale * size


def bounds(points: np.ndarray) -> np.ndarray:
    """Return the box around points. Shape: (n, 2) → (4,)."""
    return np.concatenate([points.min(axis=0), np.ptp(points, axis=0)])


class Window(NamedTuple):
    """Where a face is: the centre and size of its box, in axes turned clockwise by `turn` radians."""

    x: float
    y: float
    size: float
    turn: float = 0.0

    @classmethod
    def of(cls, box: Box, turn: float = 0.0) -> "Window":
        x, y, width, height = map(float, box)
        return cls(x + width / 2, y + height / 2, face_size(box), turn)

    @classmethod
    def around(cls, points: np.ndarray, turn: float) -> "Window":
        cosine, sine = math.cos(turn), math.sin(turn)
        x, y, size, _ = cls.of(bounds(points @ [[cosine, -sine], [sine, cosine]]).tolist())
        return cls(cosine * x - sine * y, sine * x + cosine * y, max(size, 1.0), turn)

    @property
    def rotation(self) -> np.ndarray:
        """Rz(turn), which takes a pose in the window to the pose in the image."""
        cosine, sine = math.cos(self.turn), math.sin(self.turn)
        return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])

    def distance(self, other: "Window") -> float:
        """Return about how far the box's edges move from this window to another, in face sizes."""
        moved = math.hypot(self.x - other.x, self.y - other.y) + abs(self.size - other.size) / 2
        return moved / min(self.size, other.size) + abs(math.sin((self.turn - other.turn) / 2)) / 2


View = tuple[np.ndarray, Window]  # an RGB image, and where to look


@dataclass(frozen=True)
class Crop:
    size: int  # pixels
    scale: float  # face sizes
    lift: float  # face sizes

    def widened(self, factor: float) -> "Crop":
        """Return this crop with a border around it, at the same resolution."""
        size = self.size + 2 * math.ceil(self.size * (factor - 1) / 2)
        return Crop(size, self.scale * size / self.size, self.lift)

    def __call__(self, image: np.ndarray, box: Box) -> np.ndarray:
        return self.cut(image, Window.of(box))

    def cut(self, image: np.ndarray, window: Window) -> np.ndarray:
        """Cut the face out, to a fraction of a pixel, with black beyond the image's edge."""
        import cv2  # the config uses this class, and must load quickly

        fine = self.size * min(math.ceil(self.scale * window.size / self.size), 4)  # averaged: no aliasing
        axes, centre = self.placement(window)
        first = centre + axes.sum(axis=1) * (1 / fine - 1) - 0.5  # OpenCV's pixels are at whole numbers
        to_source = np.column_stack([axes * (2 / fine), first])
        face = cv2.warpAffine(image, to_source, (fine, fine), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        return cv2.resize(face, (self.size, self.size), interpolation=cv2.INTER_AREA)

    def placement(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Return the crop's half sides, as two columns, and its centre, in the image."""
        cosine, sine = window.size * math.cos(window.turn), window.size * math.sin(window.turn)
        centre = np.array([window.x + self.lift * sine, window.y - self.lift * cosine])
        return np.array([[cosine, -sine], [sine, cosine]]) * (self.scale / 2), centre

    def to_image(self, points: np.ndarray, window: Window) -> np.ndarray:
        """Take points from the crop, which spans −1 to 1, to the image. Shape: (n, 2)."""
        axes, centre = self.placement(window)
        return points @ axes.T + centre

    def from_image(self, points: np.ndarray, window: Window) -> np.ndarray:
        axes, centre = self.placement(window)
        return (points - centre) @ axes / (self.scale * window.size / 2) ** 2
