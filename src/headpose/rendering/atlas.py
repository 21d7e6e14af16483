"""The layout of the bust's texture: a cylinder unrolled around it, above a strip for the eyes and teeth.

The face gets more texels than the rest.
"""

from functools import cache

import numpy as np

from headpose.rendering.mesh import bust
from headpose.rendering.paint import ramp

ROWS, COLUMNS, STRIP = 192, 288, 32
HEIGHT = np.interp(np.arange(ROWS), [0, 24, 124, ROWS - 1], [1.25, 0.5, -1.15, -4]).astype(np.float32)[
    :, None
]
_EVEN = np.linspace(-np.pi, np.pi, COLUMNS, dtype=np.float32)
AROUND = _EVEN - 0.35 * np.sin(_EVEN)  # radians from the nose
SIDE = np.abs(AROUND)


def rows(high: float, low: float) -> slice:
    return slice(*np.searchsorted(-HEIGHT[:, 0], [-high, -low]).tolist())


HEAD, TORSO = rows(2, -1.4), rows(-0.9, -5)


@cache
def texels() -> np.ndarray:
    """Return the column and row of each vertex of the bust. Shape: (2, N)."""
    mesh = bust()
    x, y, z = mesh.points
    level = y - 0.6 * (np.abs(x) - 0.65).clip(0) * ramp(y, -1, -1.4)  # down and out along the shoulders
    around = np.arctan2(x, z + 0.25 * ramp(y, -1.1, -1.6))
    level[mesh.regions["ears"]], around[mesh.regions["ears"]] = -0.2, 0.9  # the cheek, clear of the hair
    column, row = np.interp(around, AROUND, range(COLUMNS)), np.interp(-level, -HEIGHT[:, 0], range(ROWS))
    teeth, eyes = mesh.regions["teeth"], mesh.regions["eyes"]
    row[teeth] = ROWS + STRIP / 2
    on_ball = np.array([x - 0.308 * np.sign(x), 0.004 - y])[:, eyes] / 0.14
    column[eyes], row[eyes] = (on_ball + 1) * (STRIP - 1) / 2 + [[0], [ROWS]]
    return np.array([column, row], np.float32)
