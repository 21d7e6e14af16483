"""Colours, noise and soft masks: the tools that textures are painted with."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

NOISE_SIZE = 512


def linear(rgb: ArrayLike) -> np.ndarray:
    """Turn an 8-bit colour into linear light. Shape: (..., 3) → (..., 3, 1, 1)."""
    return (np.asarray(rgb, np.float32)[..., None, None] / 255) ** 2.2


def shade_of(rng: Generator, palette: ArrayLike, position: float) -> np.ndarray:
    """Return a colour near `position`, from 0 to 1, along a palette of 8-bit colours."""
    colours = np.array(palette)
    nearness = (1 - np.abs(np.arange(len(colours)) - position * (len(colours) - 1))).clip(0)
    return linear(nearness @ colours * rng.normal(1, 0.025, 3))


def any_colour(rng: Generator, *count: int) -> np.ndarray:
    """Return random colours. Most are muted, as in photographs. Shape: (*count, 3, 1, 1)."""
    grey, vividness = rng.random((2, *count, 1))
    return linear((10 + 220 * grey) * (1 + vividness**2 * rng.uniform(-0.9, 0.3, (*count, 3))))


def noise(rng: Generator, shape: tuple[int, ...], width: float, height: float | None = None) -> np.ndarray:
    """Return smooth noise of deviation 1, whose grains have about this size in texels."""
    top, left = (int(rng.random() * (NOISE_SIZE - side)) for side in shape)
    return _noise_sheet(width, height or width)[top : top + shape[0], left : left + shape[1]]


def ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    """Return 0 at `zero`, 1 at `one`, and a straight line between."""
    return ((values - np.float32(zero)) / np.float32(one - zero)).clip(0, 1)


def coat(image: np.ndarray, colour: np.ndarray, opacity: np.ndarray) -> None:
    """Paint over an image, in place."""
    image += (colour - image) * opacity


def fabric(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Return plain, striped or blotched cloth. Shape: (3, H, W)."""
    cloth = any_colour(rng) * (1 + 0.15 * noise(rng, shape, 6, 16))
    if rng.random() < 0.4:
        width, height = [(3, 64), (64, 3), (6, 6), (24, 24)][rng.integers(4)]
        coat(cloth, any_colour(rng), ramp(noise(rng, shape, width, height), 0.2, 0.5))
    return cloth


@cache
def _noise_sheet(width: float, height: float) -> np.ndarray:
    grains = np.random.default_rng(0).standard_normal((int(NOISE_SIZE / height), int(NOISE_SIZE / width)))
    sheet = cv2.resize(grains.astype(np.float32), (NOISE_SIZE, NOISE_SIZE), interpolation=cv2.INTER_CUBIC)
    return sheet / sheet.std()
