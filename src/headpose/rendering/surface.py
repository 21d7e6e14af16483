"""A textured mesh, ready to be posed and lit."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Surface:
    points: np.ndarray  # (3, N)
    quads: np.ndarray  # (4, Q), anticlockwise from the side that shows
    texels: np.ndarray  # (2, N): each vertex's column and row in the texture
    texture: np.ndarray  # (3, H, W)
    opacity: np.ndarray | None = None  # (H, W)
    tint: np.ndarray | float = 1.0  # (3, N), multiplies the texture
    gloss: np.ndarray | float = 0.0  # (N,)
    on_torso: np.ndarray | float = 0.0  # (N,): 0 turns with the head, 1 with the shoulders
    exposure: np.ndarray | None = None  # (directions, N): how much light arrives from each direction


def sheet(points: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mesh a grid of points (3, rows, columns) under a texture of `shape`. Return points, quads, texels."""
    _, rows, columns = points.shape
    index = np.arange(rows * columns).reshape(rows, columns)
    quads = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]])
    texels = np.array([index % columns * shape[1] / (columns - 1), index // columns * shape[0] / (rows - 1)])
    return points.reshape(3, -1).astype(np.float32), quads.reshape(4, -1), texels.reshape(2, -1)
