"""A scanline rasteriser with a depth buffer, vectorised over triangles."""

from typing import NamedTuple

import numpy as np

NEXT, PREVIOUS = [1, 2, 0], [2, 0, 1]


class Fragments(NamedTuple):
    """The visible samples of a mesh, one for each covered pixel."""

    pixels: np.ndarray  # (P,) indices into the flattened image
    depth: np.ndarray  # (P,)
    corners: np.ndarray  # (3, P) vertex indices
    weights: np.ndarray  # (3, P) barycentric coordinates

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        """Blend the vertices' values. Shape: (C, N) → (C, P)."""
        # No index wraps, but that mode is the fastest.
        return np.einsum("ckp,kp->cp", values.take(self.corners, axis=1, mode="wrap"), self.weights)


def rasterise(screen: np.ndarray, quads: np.ndarray, depth: np.ndarray) -> Fragments:
    """Sample the anticlockwise quads where they are nearer than the square buffer `depth`.

    `screen` is (3, N): column, row and depth, with pixel centres at whole numbers.
    """
    size = len(depth)
    x, y = screen[:2].take(quads, axis=1)
    facing = (x[3] - x[1]) * (y[2] - y[0]) > (x[2] - x[0]) * (y[3] - y[1]) - 1  # or nearly: a quad can bend
    quads = quads.compress(
        facing & (np.ceil(y.min(axis=0)).clip(0) <= y.max(axis=0).clip(None, size)), axis=1
    )
    triangles = np.hstack([quads[:3], quads[[0, 2, 3]]])
    x, y = screen[:2].take(triangles, axis=1)
    area = (x[2] - x[0]) * (y[1] - y[0]) - (x[1] - x[0]) * (y[2] - y[0])
    top, height = _pixels_between(y.min(axis=0), y.max(axis=0), size)
    drawn = np.flatnonzero((area > 1e-4) & (height > 0))
    triangles, x, y = (array.take(drawn, axis=1) for array in (triangles, x, y))

    # Along a row, a corner's weight is slope · column + offset. The span is where all three are positive.
    triangle, row = _ranges(top[drawn], height[drawn])
    slope, rise = (y[PREVIOUS] - y[NEXT]) / area[drawn], (x[NEXT] - x[PREVIOUS]) / area[drawn]
    base = -slope * x[NEXT] - rise * y[NEXT]
    slope, rise, base = (array.take(triangle, axis=1) for array in (slope, rise, base))
    offset = base + rise * row
    crossing = -offset / (slope + (slope == 0))
    left = (crossing * (slope > 0)).max(axis=0) - 1e-3  # the overlap closes cracks
    right = size + ((crossing - size) * (slope < 0)).min(axis=0) + 1e-3
    span, column = _ranges(*_pixels_between(left, right, size))

    triangles = triangles.take(triangle, axis=1)
    z = screen[2].take(triangles)
    z = (slope * z).sum(axis=0).take(span) * column + (offset * z).sum(axis=0).take(span)
    pixels = (row.take(span) * size + column).astype(np.intp)
    nearest = depth.flatten()
    np.minimum.at(nearest, pixels, z)
    seen = np.flatnonzero(z == nearest.take(pixels))
    span = span[seen]
    weights = slope.take(span, axis=1) * column[seen] + offset.take(span, axis=1)
    return Fragments(pixels[seen], z[seen], triangles.take(span, axis=1), weights)


def normals(points: np.ndarray, quads: np.ndarray, twins: np.ndarray | None = None) -> np.ndarray:
    """Return the vertices' unit normals. Each shares that of its twin, across a seam. Shape: (3, N)."""
    a, b, c, d = points.take(quads, axis=1).swapaxes(0, 1)
    u, v = c - a, d - b
    faces = u[NEXT] * v[PREVIOUS] - u[PREVIOUS] * v[NEXT]  # np.cross takes longer
    corners = (quads if twins is None else twins.take(quads)).ravel()
    sums = np.array([np.bincount(corners, part, points.shape[1]) for part in np.tile(faces, 4)], np.float32)
    return unit(sums if twins is None else sums.take(twins, axis=1))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to length 1. Shape: (3, ...)."""
    return vectors / np.sqrt((vectors**2).sum(axis=0) + 1e-20)


def _pixels_between(low: np.ndarray, high: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first pixel centre of each interval, and their number."""
    first = np.ceil(low).clip(0, size)
    return first, (np.minimum(np.floor(high) + 1, size) - first).clip(0).astype(np.intp)


def _ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join ranges end to end. Return each item's range and its value."""
    owner = np.repeat(np.arange(len(counts)), counts)
    shift = (starts - (counts.cumsum() - counts)).astype(np.float32)
    return owner, np.arange(len(owner), dtype=np.float32) + shift.take(owner)
