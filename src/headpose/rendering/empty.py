"""What a crop holds when it has lost its head: a room, cloth, a chest, a hand or something round."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from headpose.geometry.rotations import from_euler
from headpose.rendering import clothes, hands, light, skin
from headpose.rendering.backdrop import backdrop, over
from headpose.rendering.canvas import Camera, Canvas
from headpose.rendering.mesh import bust
from headpose.rendering.paint import any_colour, any_side, coat, fabric, fractal, pick, ramp
from headpose.rendering.surface import Surface

WIDTH = 1.75  # decimetres: 1.3 face sizes


def headless(rng: Generator, size: int) -> np.ndarray:
    """Return a picture in linear light. Shape: (3, size, size)."""
    kinds = [(0.5, backdrop), (0.25, _cloth), (0.13, _round_thing), (0.07, _chest), (0.05, _hand)]
    return pick(rng, kinds)(rng, size)


def _cloth(rng: Generator, size: int) -> np.ndarray:
    side = int(rng.integers(48, 112))
    return np.array([cv2.resize(channel, (size, size)) for channel in fabric(rng, (side, side))])


def _round_thing(rng: Generator, size: int) -> np.ndarray:
    """Paint a ball, a lamp or a clock, or something dark and squarish, such as a bag or a chair's back."""
    steps = np.linspace(-1, 1, size, dtype=np.float32)
    left, top, width, height = rng.uniform([-0.4, -0.4, 0.4, 0.4], [0.4, 0.4, 1, 1]).tolist()
    dark = rng.random() < 0.4
    x, y = (steps - left) / width, (steps[:, None] - top) / (height if dark else width)
    squareness = int(rng.integers(3, 7)) if dark else 2
    outward = np.abs(x) ** squareness + np.abs(y) ** squareness
    shading = 0.3 + (0.7 * np.sqrt(ramp(outward, 1, 0)) + rng.normal(0, 0.3) * x - 0.3 * y).clip(0)
    if dark and rng.random() < 0.7:
        colour = _cloth(rng, size)
    else:
        colour = 0.08 + any_colour(rng) if rng.random() < 0.7 else skin.skin_colour(rng, rng.random())
        shading *= np.exp(0.2 * rng.random() * cv2.resize(fractal(rng, (96, 96)), (size, size)))
    image = backdrop(rng, size)
    coat(image, colour * shading * (0.2 if dark else 1), ramp(outward, 1.04, 0.96))
    return image


def _chest(rng: Generator, size: int) -> np.ndarray:
    body = skin.bare_bust(skin.skin_colour(rng, rng.random() ** 2))
    clothes.dress(rng, body.texture)
    ids, quads = _torso()
    torso = Surface(body.points[:, ids], quads, body.texels[:, ids], body.texture)
    target = rng.uniform([-1.5, -2.8, 0], [1.5, -2.1, 0])
    return _picture(rng, size, torso, target, yaw=rng.normal(180 * (rng.random() < 0.3), 30))


def _hand(rng: Generator, size: int) -> np.ndarray:
    along, back = rng.normal([0, 1, 0], [0.7, 0.5, 0.2]), rng.normal(0, [0.6, 0.2, 1])
    hand = hands.hand(rng, skin.skin_colour(rng, rng.random() ** 2), np.zeros(3), along, back, any_side(rng))
    return _picture(rng, size, replace(hand, slack=0), rng.normal(0, 0.25, 3), yaw=0)


def _picture(rng: Generator, size: int, surface: Surface, target: np.ndarray, yaw: float) -> np.ndarray:
    rotation = (from_euler([yaw, *rng.normal(0, 8, 2)]) * [1, -1, -1]).astype(np.float32)
    camera = Camera(
        rotation, target.astype(np.float32)[:, None], 30, size / WIDTH * rng.uniform(0.7, 1.1), size
    )
    canvas = Canvas(camera, light.random_lighting(rng, light.DAYLIGHT, rotation.T, -rotation.T[:, 2:]))
    canvas.draw(surface)
    return over(canvas.finish(), backdrop(rng, size))


@cache
def _torso() -> tuple[np.ndarray, np.ndarray]:
    """Return the bust's vertices below the chin, and their quads."""
    mesh = bust()
    below = mesh.quads[:, mesh.points[1, mesh.quads].max(axis=0) < -1.2]
    ids, quads = np.unique(below.ravel(), return_inverse=True)
    return ids, quads.reshape(4, -1)
