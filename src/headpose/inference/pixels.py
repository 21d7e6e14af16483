"""What the networks are shown of an image: a square cut from it, and more light where it is dark."""

import math

import cv2
import numpy as np

from headpose.geometry.crop import Crop, Window

DIM, LIT = 64, 128  # levels of a picture's brightest tenth: below which it is lit, and at most to which
MOST_GAIN = 16
SAMPLES = 16  # along each side, to judge the light
SPARSEST = 1.45  # source pixels to one of the crop's, beyond which it would alias


def cut(image: np.ndarray, crop: Crop, window: Window, lens: np.ndarray | None = None) -> np.ndarray:
    """Return what `crop.cut` does, several times as fast, and through a homography if `lens` gives one."""
    axes, centre = crop.placement(window)
    (a, b), (c, d) = axes.tolist()
    (x, y), side = centre.tolist(), crop.scale * window.size
    halvings = min(math.ceil(math.log2(side / crop.size / SPARSEST)), min(image.shape[:2]).bit_length() - 1)
    left, top, shrink = 0, 0, 2 ** max(halvings, 0)
    if shrink > 1:
        reach = abs(a) + abs(b) if lens is None else 2.5 * side
        (left, right), (top, bottom) = (
            span(x, reach, image.shape[1], shrink),
            span(y, reach, image.shape[0], shrink),
        )
        image = image[top:bottom, left:right]
        for _ in range(halvings):
            image = cv2.resize(image, None, fx=0.5, fy=0.5)
    step, first = 2 / crop.size, 1 / crop.size - 1  # OpenCV's pixels are at whole numbers
    to_image = [
        [a * step, b * step, x + (a + b) * first],
        [c * step, d * step, y + (c + d) * first],
        [0, 0, 1],
    ]
    to_part = np.array([[1, 0, -left - shrink / 2], [0, 1, -top - shrink / 2], [0, 0, shrink]])
    matrix = (to_part if lens is None else to_part.dot(lens)).dot(to_image)
    return cv2.warpPerspective(
        image, matrix, (crop.size, crop.size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )


def span(centre: float, reach: float, length: int, unit: int) -> tuple[int, int]:
    """Return the part of a side that is within reach, in whole units, and at least one."""
    start = min(max(int((centre - reach) / unit) - 1, 0), length // unit - 1)
    return unit * start, unit * max(min(int((centre + reach) / unit) + 2, length // unit), start + 1)


def gain(image: np.ndarray) -> float:
    """Return the factor that would light a dark picture, or 1. It sets in smoothly, or poses would jump."""
    samples = cv2.resize(image, (SAMPLES, SAMPLES), interpolation=cv2.INTER_NEAREST).ravel()
    samples.partition(rank := samples.size * 9 // 10)
    level = max(samples.item(rank), 1)
    return min((DIM / level) ** 2, LIT / level, MOST_GAIN) if level < DIM else 1


def lit(image: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(image, alpha=factor) if (factor := gain(image)) > 1 else image
