"""Random lighting, with soft shadows that are computed once on the mean head."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from headpose.rendering.mesh import bust
from headpose.rendering.raster import normals, rasterise, unit

DIRECTIONS = 96


@dataclass(frozen=True)
class Lighting:
    directions: np.ndarray  # (3, lamps), in the head's frame, towards the lamps
    colours: np.ndarray  # (3, lamps)
    ambient: float
    eye: np.ndarray  # (3, 1), towards the camera
    shininess: float

    def shade(self, normal: np.ndarray, exposure: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the diffuse light (3, N) and the highlights (N,) on vertices."""
        lit, open_sky = 1.0, 0.8
        if exposure is not None:
            lit, open_sky = exposure[(self.directions.T @ _sphere()).argmax(axis=1)], exposure[-1]
        diffuse = self.colours @ (((self.directions.T @ normal + 0.1) / 1.1).clip(0) * lit)
        mirrored = np.exp(self.shininess * (unit(self.directions + self.eye).T @ normal - 1).clip(-1))
        return diffuse + self.ambient * open_sky, self.colours[1] @ (mirrored * lit)


def random_lighting(rng: Generator, to_head: np.ndarray, eye: np.ndarray) -> Lighting:
    """Place a key, a fill and a rim light. `to_head` turns the room's axes into the head's."""
    key = rng.normal([0, -0.5, -0.7], [0.8, 0.45, 0.3])
    fill = rng.normal([0, -0.1, -1], 0.45)
    rim = rng.normal([0, -0.4, 0.5], [1, 0.5, 0.3])
    directions = to_head @ unit(np.array([key, fill, rim], np.float32).T)
    power = [1, 0.6 * rng.random() ** 3, 1.5 * rng.random() ** 4]
    colours = power * (1 + np.outer([1, 0, -1.2], rng.normal(0, 0.1, 3)))
    ambient = 0.03 + 0.8 * rng.random() ** 2
    gain = rng.uniform(0.7, 1.5) / (0.15 + 0.6 * power[0] + 0.8 * power[1] + 0.8 * ambient)  # auto-exposure
    colours, ambient = (gain * colours).astype(np.float32), gain * ambient
    return Lighting(directions, colours, ambient, eye, rng.uniform(10, 45))


@cache
def bust_exposure() -> np.ndarray:
    """Return how far each vertex is out of shadow: a row for each direction, then one for ambient light."""
    mesh, size = bust(), 200
    normal = normals(mesh.points, mesh.quads)
    lit = []
    for towards in _sphere().T:
        right = unit(np.cross([0, 1, 0], towards))
        view = np.array([right, np.cross(right, towards), -towards], np.float32) * size / 5
        depth = np.full((size, size), np.inf, np.float32)
        shadow = rasterise(view @ mesh.points + size / 2, mesh.quads, depth)
        depth.put(shadow.pixels, shadow.depth)
        screen = view @ (mesh.points + 0.02 * normal) + size / 2
        column, row = screen[:2].round().clip(0, size - 1).astype(int)
        lit.append(screen[2] < depth[row, column] + 1)
    softness = np.exp(25 * (_sphere().T @ _sphere() - 1))
    facing = (_sphere().T @ normal).clip(0) + 1e-3
    soft = softness @ (lit * facing) / (softness @ facing)
    ambient = (lit * facing).sum(axis=0) / facing.sum(axis=0)
    return np.vstack([soft, ambient**1.5], dtype=np.float32)


@cache
def _sphere() -> np.ndarray:
    """Return evenly spread directions, along a Fibonacci spiral. Shape: (3, DIRECTIONS)."""
    y = np.linspace(-0.99, 0.99, DIRECTIONS)
    turn, radius = np.arange(DIRECTIONS) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - y**2)
    return np.array([radius * np.sin(turn), y, radius * np.cos(turn)], np.float32)
