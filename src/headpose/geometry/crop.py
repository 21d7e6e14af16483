"""The crop that training, evaluation and prediction share.

A face box is x, y, width, height around the 68 facial landmarks: eyebrows to chin, and ear to ear.
Coordinates are continuous, so the image's first pixel covers 0 to 1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Box = Sequence[float] | np.ndarray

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
        """Cut the face out, to a fraction of a pixel, with black beyond the image's edge."""
        import cv2  # the config uses this class, and must load quickly

        left, top, side = square(box, self.scale, self.lift)
        fine = self.size * min(math.ceil(side / self.size), 4)  # sample finely, then average: no aliasing
        step = side / fine
        to_source = np.array([[step, 0, left + step / 2 - 0.5], [0, step, top + step / 2 - 0.5]])
        face = cv2.warpAffine(image, to_source, (fine, fine), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        return cv2.resize(face, (self.size, self.size), interpolation=cv2.INTER_AREA)
