"""What makes a render a photograph: clutter behind and before the head, and the camera's response."""

import cv2
import numpy as np
from numpy.random import Generator

from headpose.rendering.paint import any_colour, coat, noise


def backdrop(rng: Generator, size: int) -> np.ndarray:
    """Return overlapping shapes, more or less out of focus. Shape: (3, size, size)."""
    count, half = int(24 * rng.random() ** 2), size // 2
    ground, *colours = any_colour(rng, count + 1).reshape(-1, 3) * rng.choice([0.08, 1, 1, 1, 1.4]).item()
    centres, extents = rng.uniform(0, half, (count, 2)), size * 0.02 * 30 ** rng.random((count, 2))
    slants = rng.uniform(-180, 180, count).clip(0)  # half stand upright
    canvas = np.tile(ground, (half, half, 1))
    shapes = zip(centres.tolist(), extents.tolist(), slants.tolist(), strict=True)
    for colour, shape in zip(colours, shapes, strict=True):
        if rng.random() < 0.4:
            cv2.ellipse(canvas, shape, colour.tolist(), cv2.FILLED)
        else:
            cv2.fillConvexPoly(canvas, cv2.boxPoints(shape).astype(np.int32), colour.tolist())
    mottle = 0.5 * rng.random() ** 3 * noise(rng, (half, half), int(rng.choice([2, 3, 6])))
    blurred = cv2.GaussianBlur(canvas, (7, 7), 0.3 + 3 * rng.random() ** 2).transpose(2, 0, 1)
    mottled = blurred * np.exp(mottle + 0.2 * noise(rng, (half, half), 32))
    return np.array([cv2.resize(channel, (size, size)) for channel in mottled])


def occlude(rng: Generator, image: np.ndarray, skin: np.ndarray) -> None:
    """Reach up to the face with the fingers of a hand, or with something held."""
    size = image.shape[1]
    fingers = 4 if rng.random() < 0.65 else 1
    thickness = int(size * (0.06 if fingers > 1 else rng.uniform(0.04, 0.3)))
    colour = skin * rng.uniform(0.5, 1.1) if fingers > 1 else any_colour(rng)
    tip, angle = rng.normal([0.47, 0.68], [0.18, 0.07]) * size + (0, thickness / 2), rng.normal(0, 0.6)
    along, across = np.array([np.sin(angle), np.cos(angle)]), np.array([np.cos(angle), -np.sin(angle)])
    mask = np.zeros((size, size), np.float32)
    for finger in range(fingers):
        start = tip + size * (0.07 * finger * across + rng.uniform(0, 0.04) * along)
        ends = np.array([start, tip + size * (0.1 * across + along)], np.int32)
        cv2.polylines(mask, [ends], False, 1, thickness)
    coat(image, colour * cv2.blur(mask, (7, 7)) ** 2, mask)


def develop(rng: Generator, image: np.ndarray, size: int) -> np.ndarray:
    """Turn linear light into an 8-bit RGB picture. Shape: (3, H, W) → (size, size, 3)."""
    blur = rng.uniform(0.45, 0.8)
    light = np.array([cv2.resize(cv2.GaussianBlur(channel, (3, 3), blur), (size, size)) for channel in image])
    light *= np.exp(0.3 * rng.random() * noise(rng, (size, size), 48))  # light falls unevenly

    saturation = 0 if rng.random() < 0.1 else rng.uniform(0.7, 1.2)
    balance = rng.normal(1, 0.05, 3) * np.exp(rng.laplace(0.03, 0.12) * np.array([0.6, 0, -1.4]))
    mixing = saturation * np.diag(balance) + (1 - saturation) * np.array([0.3, 0.6, 0.1])
    light = np.tensordot(mixing.astype(np.float32), light, 1).clip(1e-5)
    knee = rng.uniform(0, 0.5)  # highlights roll off
    light = light * ((1 + knee) / (1 + knee * light))
    levels = cv2.pow(light.reshape(3, -1), 1 / rng.uniform(1.4, 2.2)).reshape(light.shape)
    grain = 0.015 * rng.random() * noise(rng, (size, size), 1)
    return np.dstack(list((255 * (levels + grain)).clip(0, 255).astype(np.uint8)))
