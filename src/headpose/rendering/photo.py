"""What a camera does to light: its lens, its sensor, and the processing after it."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from headpose.rendering.paint import noise, pick

LARGEST = 256  # the side of a picture, in pixels
WHITEST = 2.5  # the sensor clips at this much light
LEVELS = np.linspace(0, 1, 256) ** 2 * WHITEST  # the light of each raw level
LUMA = np.array([0.3, 0.6, 0.1])


def develop(rng: Generator, light: np.ndarray, size: int, grey: bool = False) -> np.ndarray:
    """Turn linear light into a clean 8-bit RGB picture. Shape: (3, H, W) → (size, size, 3)."""
    flare = 0.012 * rng.random() ** 2
    uneven = np.exp(0.25 * rng.random() * noise(rng, light.shape[1:], 64))
    image = cv2.GaussianBlur(cv2.merge(list(light * uneven + flare)), (3, 3), rng.uniform(0.35, 0.6))
    image = cv2.resize(image, (size, size))

    saturation = 0 if rng.random() < 0.09 or grey else rng.uniform(0.7, 1.25)
    cast = rng.laplace(0, [0.11, 0.035]) @ [[0.6, 0, -1.2], [0.5, -1, 0.8]]  # warm or cold, pink or green
    mixing = saturation * np.eye(3) + (1 - saturation) * LUMA
    if saturation or not (grey or rng.random() < 0.75):  # some grey pictures are toned
        mixing *= np.exp(cast)[:, None]
    exposure = np.exp(rng.normal(-0.3, 0.3)) * pick(rng, [(0.92, 1.0), (0.05, 0.35), (0.03, 1.8)])
    image = cv2.transform(image, mixing * exposure / WHITEST)
    raw = cv2.convertScaleAbs(cv2.sqrt(np.maximum(image, 0, out=image)), alpha=255)
    return cv2.LUT(raw, _tone_curve(rng))


def degrade(rng: Generator, picture: np.ndarray, face: float) -> np.ndarray:
    """Add the faults of real pictures. `face` is the size of a face in this one, in pixels."""
    size = len(picture)
    if rng.random() < 0.07:
        picture = cv2.filter2D(picture, -1, _streak(rng, face))
    if rng.random() < 0.08:  # glare, or a soft focus
        picture = cv2.addWeighted(picture, 0.7, cv2.blur(picture, (size // 8,) * 2), 0.35, rng.uniform(0, 30))
    if rng.random() < 0.25:  # a small face, down to 12 pixels
        small = round(size * (12 / face) ** (rng.random() ** 1.6))
        picture = cv2.resize(picture, (small, small), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.35:
        sharpening = rng.uniform(0.3, 1.3)
        blurred = cv2.GaussianBlur(picture, (5, 5), rng.uniform(0.8, 2))
        picture = cv2.addWeighted(picture, 1 + sharpening, blurred, -sharpening, 0)
    top, left = rng.integers(LARGEST, size=2)
    grain = _grain(coloured=rng.random() < 0.5)[top : top + len(picture), left : left + len(picture)]
    strength = 0.03 + 0.4 * rng.random() ** 5
    picture = cv2.addWeighted(picture, 1, grain, strength, -128 * strength)
    if rng.random() < 0.3:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25 if len(picture) == size else 55, 85))]
        picture = np.asarray(cv2.imdecode(cv2.imencode(".jpg", picture, quality)[1], cv2.IMREAD_COLOR))
    picture = cv2.resize(
        picture, (size, size), interpolation=pick(rng, [(2, cv2.INTER_LINEAR), (1, cv2.INTER_CUBIC)])
    )
    for _ in range(pick(rng, [(0.87, 0), (0.1, 1), (0.03, 2)])):  # a crop is black beyond the image's edge
        np.rot90(picture, rng.integers(4))[: max(round(size / 2 - face * rng.uniform(0.4, 1)), 0)] = 0
    return picture


def _tone_curve(rng: Generator) -> np.ndarray:
    knee = rng.uniform(0.05, 0.7)  # highlights roll off
    levels = (LEVELS * (1 + 0.8 * knee) / (1 + knee * LEVELS)).clip(0, 1) ** (1 / rng.uniform(1.6, 2.3))
    levels += rng.uniform(-0.05, 0.85) * (levels**2 * (3 - 2 * levels) - levels)  # contrast
    black = 0.12 * rng.random() ** 6
    return (255 * (black + (1 - black) * levels)).round().astype(np.uint8)


def _streak(rng: Generator, face: float) -> np.ndarray:
    """Return the kernel of a blur by motion."""
    reach = max(round(face * rng.uniform(0.02, 0.07)), 1)
    turn = rng.normal(0, 0.9)
    x, y = round(reach * np.cos(turn)), round(reach * np.sin(turn))
    kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
    cv2.line(kernel, (reach - x, reach - y), (reach + x, reach + y), 1)
    return kernel / kernel.sum()


@cache
def _grain(coloured: bool) -> np.ndarray:
    """Return sensor noise around the level 128."""
    grain = np.random.default_rng(0).normal(128, 30, (2 * LARGEST, 2 * LARGEST, 3 if coloured else 1))
    return np.tile(grain.clip(0, 255).astype(np.uint8), 1 if coloured else 3)
