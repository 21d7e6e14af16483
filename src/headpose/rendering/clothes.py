"""Clothes: painted on the bust, with a collar, a scarf or a lowered hood that stands off it."""

import numpy as np
from numpy.random import Generator

from headpose.rendering.atlas import COLUMNS, HEIGHT, SIDE, TORSO
from headpose.rendering.paint import coat, fabric, pick, ramp
from headpose.rendering.surface import Surface, sheet, tube

NECK_Z = -0.3  # of the neck's axis


def dress(rng: Generator, texture: np.ndarray) -> list[Surface]:
    """Paint a shirt on the bust's texture, and perhaps a jacket over it. Return what goes round the neck."""
    height = HEIGHT[TORSO]
    layers = pick(rng, [(0.05, 0), (0.6, 1), (0.35, 2)])
    neckwear = pick(rng, [(0.5, None), (0.32, _collar), (0.18, _roll)]) if layers else None
    for layer in range(layers):
        dip = 0.45 + 1.1 * rng.random() ** 2 + 1.2 * layer
        neckline = rng.uniform(-1.05 if neckwear else -1.4, -0.95) - dip * ramp(
            SIDE, 2.4 - layer, 0
        ) ** rng.uniform(1, 2)
        cloth = fabric(rng, (len(height), COLUMNS // 3))
        below = neckline - height
        texture[:, TORSO] *= 1 - 0.5 * ramp(np.abs(below), 0.08, 0)  # the hem's shadow
        coat(texture[:, TORSO], cloth.repeat(3, axis=2), ramp(below, 0, 0.03))
    return neckwear(rng, cloth[:, :24].copy()) if neckwear else []


def _collar(rng: Generator, cloth: np.ndarray) -> list[Surface]:
    gap = rng.uniform(0.05, 0.7)
    around = np.linspace(gap, 2 * np.pi - gap, 19)
    top = rng.uniform(-1.05, -0.75) - 0.55 * np.cos(around / 2) ** 2 - 0.25 * np.cos(around / 2) ** 12
    radius = rng.uniform(0.6, 0.7) + np.array([[0], [0.07], [rng.uniform(0.15, 0.35)]])
    y = top - np.array([[0], [0.05], [rng.uniform(0.35, 0.55)]])
    grid = np.array([radius * np.sin(around), y, NECK_Z + 1.08 * radius * np.cos(around)])
    return sheet(grid, cloth, on_torso=0.9, slack=0.1).with_lining()


def _roll(rng: Generator, cloth: np.ndarray) -> list[Surface]:
    """Make a scarf, or a hood that lies on the back."""
    around = np.linspace(-0.15, 2 * np.pi + 0.15, 19)
    behind = np.sin(around / 2) ** 2
    thickness = rng.uniform(0.08, 0.25) + rng.uniform(0, 0.25) * behind + rng.normal(0, 0.015, around.shape)
    radius = 0.5 + 0.8 * thickness
    y = rng.uniform(-1.75, -1.5) + 0.4 * behind
    path = np.array([radius * np.sin(around), y, NECK_Z + 1.1 * radius * np.cos(around)])
    return [sheet(tube(path, thickness, side=(0, 1, 0), flatness=1.3), cloth, on_torso=0.9)]
