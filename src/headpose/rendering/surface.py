"""A textured mesh, ready to be posed and lit, and the shapes that most are made of."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from headpose.rendering.raster import unit

TUBE_TURN = np.linspace(0, 2 * np.pi, 13)


@dataclass(frozen=True)
class Surface:
    points: np.ndarray  # (3, N)
    quads: np.ndarray  # (4, Q), anticlockwise from the side that shows
    texels: np.ndarray  # (2, N): each vertex's column and row in the texture
    texture: np.ndarray  # (3, H, W)
    opacity: np.ndarray | None = None  # (H, W)
    sheen: np.ndarray | None = None  # (H, W), multiplies the highlights
    tint: np.ndarray | float = 1.0  # (3, N), multiplies the texture
    gloss: np.ndarray | float = 0.0  # (N,)
    on_torso: np.ndarray | float = 0.0  # (N,): 0 turns with the head, 1 with the shoulders
    exposure: np.ndarray | None = None  # (directions, N): how much light arrives from each direction
    twins: np.ndarray | None = None  # (N,): the vertex whose normal each one shares, across a seam
    flow: np.ndarray | None = None  # (3, N): along the strands of hair, whose outline is ragged
    flesh: np.ndarray | None = None  # (N,): how far light scatters below the surface, from 0 to 1
    slack: float = 0.0  # it covers what pokes through it by less than this

    def with_lining(self) -> list["Surface"]:
        """Return the dark inside of a shell, then the shell."""
        return [replace(self, quads=self.quads[::-1], tint=0.45, gloss=0.0, flow=None, slack=0.0), self]


@dataclass(frozen=True)
class Strands:
    """Single hairs, drawn as lines."""

    points: np.ndarray  # (3, strands, steps)
    colour: np.ndarray  # (3, 1, 1)


def sheet(grid: np.ndarray, texture: np.ndarray, opacity: np.ndarray | None = None, **finish: Any) -> Surface:
    """Stretch a texture over a grid of points (3, rows, columns). `finish` gives Surface's other fields."""
    _, rows, columns = grid.shape
    index = np.arange(rows * columns).reshape(rows, columns)
    quads = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]]).reshape(4, -1)
    if opacity is not None:  # clear quads would only cost time
        quads = quads[
            :, cv2.resize(opacity, (columns - 1, rows - 1), interpolation=cv2.INTER_AREA).ravel() > 0
        ]
    steps = np.subtract(texture.shape[:0:-1], 1) / [columns - 1, rows - 1]
    texels = np.array([index % columns * steps[0], index // columns * steps[1]], np.float32).reshape(2, -1)
    if np.allclose(grid[:, :, 0], grid[:, :, -1], rtol=0, atol=0.01):  # it closes on itself
        index[:, -1] = index[:, 0]
    points = grid.reshape(3, -1).astype(np.float32)
    return Surface(points, quads, texels, texture, opacity, twins=index.ravel(), **finish)


def tube(path: np.ndarray, radii: ArrayLike, side: ArrayLike = (1, 0, 0), flatness: float = 1) -> np.ndarray:
    """Return a grid of rings along a path (3, rows). They are `flatness` times as wide towards `side`."""
    along = np.gradient(path, axis=1)
    out = unit(np.cross(np.asarray(side), along, axis=0))
    across = unit(np.cross(along, out, axis=0)) * flatness
    rings = out[..., None] * np.cos(TUBE_TURN) - across[..., None] * np.sin(TUBE_TURN)
    return path[..., None] + rings * np.reshape(radii, (-1, 1))


def ball(centre: ArrayLike, radius: float, axis: ArrayLike = (0, 0, 1)) -> np.ndarray:
    """Return the grid of a sphere, which a short `axis` flattens."""
    down = np.linspace(0, np.pi, 9)
    path = np.reshape(centre, (3, 1)) + radius * np.outer(np.asarray(axis), np.cos(down))
    return tube(path, radius * np.sin(down), side=(0.1, 1, 0.05))
