"""What the networks are shown of an image: a square cut from it, and more light where it is dark."""

import math

import cv2
import numpy as np

from headpose.geometry.crop import Crop, Window

LIT = 100  # the level that the brightest tenth of a picture should reach
MOST_GAIN = 16
SAMPLES = 16  # along each side, to judge the light
SPARSEST = 1.45  # source pixels to one of the crop's, beyond which it would alias


def cut(image: np.ndarray, crop: Crop, window: Window, lens: np.ndarray | None = None) -> np.ndarray:
    """Return what `crop.cut` does, several times as fast, and through a homography if `lens` gives one."""
    ((a, b), (c, d)), (x, y) = (part.tolist() for part in crop.placement(window))
    step, shrink = 2 / crop.size, 1
    first, side = step / 2 - 1, crop.scale * window.size
    matrix = np.array(
        [[a * step, b * step, x + (a + b) * first], [c * step, d * step, y + (c + d) * first], [0, 0, 1]]
    )
    left = top = 0
    halvings = math.ceil(math.log2(side / crop.size / SPARSEST))
    if (halvings := min(halvings, min(image.shape[:2]).bit_length() - 1)) > 0:
        shrink, reach = 2**halvings, (abs(a) + abs(b) if lens is None else 2.5 * side)
        (left, right), (top, bottom) = (
            span(centre, reach, length, shrink)
            for centre, length in [(x, image.shape[1]), (y, image.shape[0])]
        )
        image = image[top:bottom, left:right]
        for _ in range(halvings):
            image = cv2.resize(image, None, fx=0.5, fy=0.5)
    # OpenCV's pixels are at whole numbers.
    to_part = np.array([[1, 0, -left - shrink / 2], [0, 1, -top - shrink / 2], [0, 0, shrink]])
    matrix = to_part @ (matrix if lens is None else lens @ matrix)
    return cv2.warpPerspective(
        image, matrix, (crop.size, crop.size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )


def span(centre: float, reach: float, length: int, unit: int) -> tuple[int, int]:
    """Return the part of a side that is within reach, in whole units, and at least one."""
    start = min(max(int((centre - reach) / unit) - 1, 0), length // unit - 1)
    return unit * start, unit * max(min(int((centre + reach) / unit) + 2, length // unit), start + 1)


def gain(image: np.ndarray) -> float:
    """Return the factor that would light a dark picture, or 1."""
    samples = cv2.resize(image, (SAMPLES, SAMPLES), interpolation=cv2.INTER_NEAREST).ravel()
    samples.partition(rank := samples.size * 9 // 10)
    return min(max(LIT / max(samples.item(rank), 1), 1), MOST_GAIN)


def lit(image: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(image, alpha=factor) if (factor := gain(image)) > 1 else image
