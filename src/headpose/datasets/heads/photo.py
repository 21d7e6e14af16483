"""What makes a render a photograph: clutter behind and before the head, and the camera's response."""

import cv2
import numpy as np
from numpy.random import Generator

from headpose.datasets.heads.paint import any_colour, coat, noise


def backdrop(rng: Generator, size: int) -> np.ndarray:
    """Return overlapping shapes, more or less out of focus. Shape: (3, size, size)."""
    canvas = np.full((size // 2, size // 2, 3), any_colour(rng).ravel())
    for _ in range(int(24 * rng.random() ** 2)):
        centre, extent = rng.uniform(0, size / 2, 2), size * 0.02 * 30 ** rng.random(2)
        shape = (centre.tolist(), extent.tolist(), rng.choice([0, rng.uniform(0, 180)]).item())
        colour = any_colour(rng).ravel().tolist()
        if rng.random() < 0.4:
            cv2.ellipse(canvas, shape, colour, cv2.FILLED)
        else:
            cv2.fillConvexPoly(canvas, cv2.boxPoints(shape).astype(np.int32), colour)
    blurred = cv2.resize(cv2.GaussianBlur(canvas, (0, 0), 0.3 + 3 * rng.random() ** 2), (size, size))
    mottle = 0.5 * rng.random() ** 3 * noise(rng, (size, size), int(rng.choice([3, 6, 12])))
    return np.ascontiguousarray(blurred.transpose(2, 0, 1)) * np.exp(
        mottle + 0.2 * noise(rng, (size, size), 64)
    )


def occlude(rng: Generator, image: np.ndarray, skin: np.ndarray) -> None:
    """Reach up to the face with the fingers of a hand, or with something held."""
    size = image.shape[1]
    fingers = rng.choice([1, 4], p=[0.3, 0.7])
    colour = skin * rng.uniform(0.5, 1.1) if fingers > 1 else any_colour(rng)
    tip, angle = rng.normal([0.5, 0.68], [0.16, 0.07]) * size, rng.normal(0, 0.6)
    along, across = np.array([np.sin(angle), np.cos(angle)]), np.array([np.cos(angle), -np.sin(angle)])
    mask = np.zeros((size, size), np.float32)
    for finger in range(fingers):
        start = tip + size * (0.055 * finger * across + rng.uniform(0, 0.1) * along)
        ends = np.array([start, tip + size * (0.08 * across + along)], np.int32)
        cv2.polylines(mask, [ends], False, 1, size // (20 if fingers > 1 else 10))
    coat(image, colour * cv2.blur(mask, (7, 7)) ** 2, mask)


def develop(rng: Generator, image: np.ndarray, size: int) -> np.ndarray:
    """Turn linear light into an 8-bit RGB picture. Shape: (3, H, W) → (size, size, 3)."""
    saturation = 0 if rng.random() < 0.08 else rng.uniform(0.7, 1.2)
    mixing = saturation * np.diag(rng.normal(1, 0.07, 3)) + (1 - saturation) * np.array([0.3, 0.6, 0.1])
    light = cv2.transform(cv2.merge(list(image)), mixing).clip(1e-5)
    knee = rng.uniform(0, 0.5)  # highlights roll off
    levels = np.exp(np.log(light * (1 + knee) / (1 + knee * light)) / rng.uniform(1.5, 2.3)).clip(0, 1)
    small = cv2.resize(cv2.GaussianBlur(levels, (3, 3), rng.uniform(0.4, 0.8)), (size, size))
    grain = 0.015 * rng.random() * noise(rng, (size, size), 1)
    return (255 * (small + grain[..., None]).clip(0, 1)).astype(np.uint8)
