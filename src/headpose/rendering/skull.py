"""Grids that fit a person's skull, for hair and hats. Rows run from a pole, and columns around it."""

from functools import cache

import numpy as np
from scipy.spatial import KDTree

from headpose.geometry.rotations import from_euler
from headpose.rendering.mesh import bust
from headpose.rendering.paint import ramp
from headpose.rendering.person import Person
from headpose.rendering.raster import unit

AROUND = np.linspace(-np.pi, np.pi, 33)  # radians from the nose
CROWN = np.array([0, 0.25, 0])[:, None, None]  # the centre of the skull
STEP = 12  # degrees between rows
HANGING_ROWS = 8


def cap(person: Person, pole: int, reach: int = 180) -> np.ndarray:
    """Return the skull within `reach` degrees of a pole that is `pole` degrees behind its top."""
    rays, ids = _rays(pole, reach)
    return CROWN + rays * np.linalg.norm(person.points[:, ids] - CROWN[..., None], axis=0).mean(axis=-1)


def drape(person: Person, thickness: float, length: float, flare: float) -> np.ndarray:
    """Return a shell that covers the top of the skull, and hangs from there over the back and chest."""
    dome = cap(person, pole=0, reach=84)
    dome = dome + unit(dome - CROWN) * thickness
    dome[2] -= (
        0.3 * ramp(dome[1], dome[1].max() - 0.4, dome[1].max() + 0.1) ** 2
    )  # the whorl is behind the top
    drop = np.linspace(0, 1, HANGING_ROWS + 1)[1:, None] ** 1.3 * (length + 0.35)
    x, y, z = dome[:, -1]
    width = 1 + 0.05 * np.tanh(4 * drop) + flare * np.tanh(drop)
    behind = 0.3 * ramp(drop, 1.2, 2.4) * ramp(z, 0, -0.5) + 0.15 * np.sin(1.7 * drop.clip(0, 1.8)) * z.clip(
        None, 0
    )
    return np.concatenate([dome, [x * width, y - drop, z * np.minimum(width, 1.04) - behind]], axis=1)


def hanging(points: np.ndarray) -> np.ndarray:
    """Return how far hanging hair or cloth follows the shoulders. Shape: (3, N) → (N,)."""
    return 0.9 * ramp(points[1] + 0.35 * points[2].clip(0), -0.3, -1.9)


@cache
def _rays(pole: int, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a grid of directions from the skull's centre, and the four vertices nearest to each."""
    mesh = bust()
    outer = mesh.regions["skin"] & ~mesh.regions["ears"] & ~mesh.regions["inside-mouth"]
    _, y, z = mesh.points
    skull = np.flatnonzero(outer & (y > -1.1) & ((y > 0.15) | (z < 0.45)))
    down, around = np.meshgrid(np.radians(np.arange(0, reach + 1, STEP)), AROUND, indexing="ij")
    rays = np.stack([np.sin(down) * np.sin(around), np.cos(down), np.sin(down) * np.cos(around)], axis=-1)
    rays = rays @ from_euler([0, pole, 0]).T
    nearest = KDTree(unit(mesh.points[:, skull] - CROWN[:, 0]).T).query(rays, k=4)[1]
    return rays.transpose(2, 0, 1), skull[nearest]
