"""What is behind a head: walls, rooms, leaves and lights, more or less out of focus."""

import cv2
import numpy as np
from numpy.random import Generator

from headpose.rendering.paint import any_rgb, bent, filled, fractal, from_bytes, lettering, noise, pick

SIDE = 96  # backdrops are painted at this size


def backdrop(rng: Generator, size: int) -> np.ndarray:
    """Return a random backdrop. Shape: (3, size, size)."""
    palette = any_rgb(rng, 6)
    canvas = filled((SIDE, SIDE), palette[0])
    roughness = pick(rng, SCENES)(rng, canvas, palette)
    if rng.random() < 0.35:
        canvas = bent(rng, canvas)
    shading = np.exp(roughness * fractal(rng, (SIDE, SIDE)) + 0.2 * noise(rng, (SIDE, SIDE), 64))
    light = from_bytes(canvas) * (shading * pick(rng, [(0.06, 0.1), (0.59, 1.2), (0.35, 2.0)]))
    blur = 0.3 + 3 * rng.random() ** 2.5
    return np.array(
        [
            cv2.resize(cv2.GaussianBlur(channel, (2 * int(2 * blur) + 3,) * 2, blur), (size, size))
            for channel in light
        ]
    )


def over(figure: np.ndarray, behind: np.ndarray) -> np.ndarray:
    """Lay a canvas's layers over a backdrop. Shapes: (4, H, W), (3, H, W) → (3, H, W)."""
    return figure[:3] + behind * (1 - figure[3])


def _wall(rng: Generator, canvas: np.ndarray, palette: np.ndarray) -> float:
    """Paint a pale wall, with the edge of a door or a board."""
    palette = rng.uniform(110, 215) + 0.25 * (palette - 128)
    canvas[:] = filled((SIDE, SIDE), palette[0])
    _shapes(rng, canvas, palette, int(rng.integers(4)), slant=rng.normal(0, 3), smallest=0.15)
    return 0.08 * rng.random()


def _room(rng: Generator, canvas: np.ndarray, palette: np.ndarray) -> float:
    """Paint furniture, shelves and signs, along the same axes."""
    slant = rng.laplace(0, 8)
    _shapes(rng, canvas, palette, int(rng.integers(5, 30)), slant, smallest=0.02)
    if rng.random() < 0.35:
        for place in range(0, SIDE, rng.integers(5, 40)):
            cv2.line(canvas, (0, place), (SIDE, place + int(2 * slant)), palette[1].tolist())
    if rng.random() < 0.25:
        for place in range(0, SIDE, rng.integers(5, 40)):
            cv2.line(canvas, (place, 0), (place - int(2 * slant), SIDE), palette[1].tolist())
    if rng.random() < 0.3:
        lettering(rng, canvas, palette[2])
    return 0.3 * rng.random() ** 2


def _leaves(rng: Generator, canvas: np.ndarray, palette: np.ndarray) -> float:
    """Heap shapes of every size, which have the statistics of a photograph."""
    _shapes(rng, canvas, palette, int(rng.integers(10, 50)), slant=None, smallest=0.03)
    return 0.5 * rng.random()


def _nature(rng: Generator, canvas: np.ndarray, palette: np.ndarray) -> float:
    """Paint trees, rock or clouds."""
    if rng.random() < 0.5:
        palette = np.array([70, 95, 50]) * rng.lognormal(0, 0.4, (6, 1)) + 0.2 * (palette - 128)
    patches = (2 + rng.uniform(0.3, 1.5) * fractal(rng, (SIDE, SIDE))).clip(0, 5).astype(np.intp)
    canvas[:] = palette.clip(0, 255).astype(np.uint8).take(patches, axis=0)
    return rng.uniform(0.2, 0.7)


def _lights(rng: Generator, canvas: np.ndarray, palette: np.ndarray) -> float:
    """Paint lamps in the dark."""
    canvas //= 4
    for x, y, radius in rng.integers([0, 0, 2], [SIDE, SIDE, 12], (rng.integers(14), 3)).tolist():
        cv2.circle(canvas, (x, y), radius, (rng.choice(palette) * 1.6).tolist(), cv2.FILLED)
    return 0.3 * rng.random()


def _shapes(
    rng: Generator, canvas: np.ndarray, palette: np.ndarray, count: int, slant: float | None, smallest: float
) -> None:
    """Paint boxes at one slant, or without a slant, boxes and ovals at any. The largest come first."""
    extents = SIDE * smallest ** (np.linspace(0, 0.8, count)[:, None] + rng.uniform(-0.2, 0.4, (count, 2)))
    slants = rng.uniform(0, 180, count) if slant is None else np.full(count, slant)
    colours = palette[rng.integers(len(palette), size=count)] * rng.uniform(0.7, 1.2, (count, 1))
    shapes = zip(rng.uniform(0, SIDE, (count, 2)).tolist(), extents.tolist(), slants.tolist(), strict=True)
    for number, (colour, shape) in enumerate(zip(colours.tolist(), shapes, strict=True)):
        if slant is None and number % 3:
            cv2.ellipse(canvas, shape, colour, cv2.FILLED)
        else:
            cv2.fillConvexPoly(canvas, cv2.boxPoints(shape).astype(np.int32), colour)


SCENES = [(0.25, _wall), (0.3, _room), (0.22, _leaves), (0.15, _nature), (0.08, _lights)]
