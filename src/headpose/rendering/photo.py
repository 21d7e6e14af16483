"""What makes a render a photograph: clutter behind and before the head, and the camera's response."""

import cv2
import numpy as np
from numpy.random import Generator

from headpose.rendering.paint import any_colour, coat, noise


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
