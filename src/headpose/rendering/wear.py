"""What sits on the head: hair, hats and glasses."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from headpose.rendering.mesh import bust
from headpose.rendering.paint import any_colour, fabric, noise, ramp, shade_of
from headpose.rendering.person import Person
from headpose.rendering.raster import unit
from headpose.rendering.surface import Surface, sheet

HAIRS = [(22, 20, 20), (34, 27, 24), (56, 40, 31), (88, 60, 42), (135, 88, 52), (225, 190, 140)]
GREYS = [(85, 82, 80), (215, 212, 208)]
AROUND = np.linspace(-np.pi, np.pi, 29)  # radians from the nose
CROWN = np.array([0, 0.25, 0])[:, None, None]  # the centre of the skull
DOME_ROWS, HANGING_ROWS = 8, 7


@dataclass(frozen=True)
class Haircut:
    colour: np.ndarray
    forehead: float  # the height of the hairline above the nose
    length: float  # how far it hangs below the eyes; 0 for hair that follows the scalp
    shaved: bool

    def hairline(self, around: np.ndarray) -> np.ndarray:
        """Return the heights above which hair grows."""
        heights = [self.forehead, self.forehead - 0.03, 0.2, -0.15, -0.15, 0.1, 0.05, -0.5, -0.7]
        angles = [0, 0.7, 1.15, 1.27, 1.36, 1.45, 1.8, 2.2, np.pi]
        return np.interp(np.abs(around), angles, heights).astype(np.float32)


def random_haircut(rng: Generator, person: Person) -> Haircut:
    darkness = 0.7 + 3 * person.pigment
    colour = shade_of(rng, GREYS if person.old else HAIRS, rng.random() ** (1 if person.old else darkness))
    hangs = rng.random() < (0.12 if person.male else 0.75)
    bald = person.male and rng.random() < 0.08 + 0.25 * person.old
    forehead = 2.0 if bald else rng.uniform(0.58, 0.8 + 0.1 * person.male)
    return Haircut(colour, forehead, rng.uniform(0.6, 2.8) * (hangs and not bald), bald)


def random_wear(rng: Generator, person: Person, haircut: Haircut) -> list[Surface]:
    """Return the layers to draw over the bust, innermost first."""
    dome = person.points[:, _dome_ids()].mean(axis=-1)
    has_hat = rng.random() < 0.12
    layers = [_glasses(rng, dome)] if rng.random() < 0.2 else []
    if not haircut.shaved:
        layers += _hair(rng, dome, haircut, 0.04 if has_hat else 0.05 + 0.3 * rng.random() ** 1.5)
    return layers + (_hat(rng, dome) if has_hat else [])


def _hair(rng: Generator, dome: np.ndarray, haircut: Haircut, volume: float) -> list[Surface]:
    """Drape a shell over the skull, and cut the face out of it along ragged strands."""
    shell = dome + unit(dome - CROWN) * (
        0.03 + volume * ramp(dome[1], -0.2, 0.9) + 0.08 * (haircut.length > 0)
    )
    drop = np.linspace(0, 1, HANGING_ROWS + 1)[1:, None] * (haircut.length + 0.5)
    flare = 1 + drop * (rng.uniform(-0.05, 0.3) if haircut.length else -0.25)
    x, y, z = shell[:, -1]
    shell = np.concatenate([shell, [x * flare, y - drop, z * flare.clip(0, 1.05)]], axis=1)
    lumps: Any = rng.normal(0, 0.008 + 0.1 * volume, shell.shape)
    shell[:, 1:, 1:-1] += lumps[:, 1:, 1:-1]

    rows, columns = shape = (80, 192)
    height = cv2.resize(shell[1].astype(np.float32), (columns, rows))
    around = np.linspace(-np.pi, np.pi, columns, dtype=np.float32)
    parting, sweep = rng.normal(0, 0.35), rng.uniform(0, 45)
    row, column = np.indices(shape, np.float32)
    column -= sweep * np.tanh(4 * (around - parting)) * ramp(row, 0, 45)
    column += 5 * rng.random() ** 2 * noise(rng, shape, 12, 8)
    locks = 0.6 * noise(rng, shape, 1.5, 24) + 0.6 * noise(rng, shape, 6, 32)
    strands = cv2.remap(locks, column, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    if rng.random() < 0.15:  # curls
        strands = 0.5 * strands + 0.7 * noise(rng, shape, 3)

    edge = haircut.hairline(around)
    if rng.random() < 0.25:  # a fringe
        fringe = rng.uniform(0.15, 0.5) + rng.normal(0, 0.35) * around
        edge = np.minimum(edge, np.where(np.abs(around) < 1.1, fringe.clip(0.05), 1))
    if haircut.length:
        left, right = np.where(rng.random(2) < 0.25, 1.85, rng.uniform(0.65, 1.3, 2))
        curtain = np.maximum(ramp(around, 0.2 - left, -left - 0.2), ramp(around, right - 0.2, right + 0.2))
        edge = (
            edge
            - rng.uniform(0, 0.4) * ramp(np.abs(around - parting), 0.1, 1.1)
            - curtain**2 * haircut.length
        )
    opacity = ramp(height - edge + (0.05 + 0.15 * ramp(height, 0.3, -1)) * strands, -0.05, 0.05)
    opacity *= ramp(row + 4 * strands, rows, rows - 8)

    texture = haircut.colour * np.exp(rng.uniform(0.3, 0.75) * strands + 0.3 * noise(rng, shape, 24))
    points, quads, texels = sheet(shell, shape)
    on_torso = 0.7 * ramp(points[1], -0.5, -2.2)
    outside = Surface(points, quads, texels, texture, opacity, gloss=0.08 * rng.random(), on_torso=on_torso)
    inside = replace(outside, quads=quads[::-1], tint=0.4, gloss=0.0)
    return [inside, outside] if haircut.length else [outside]


def _hat(rng: Generator, dome: np.ndarray) -> list[Surface]:
    """Make a beanie, a peaked cap or a hat with a brim, worn at a slant."""
    crown = (dome + unit(dome - CROWN) * rng.uniform(0.13, 0.22))[:, :-1]
    crown[1] += (
        rng.uniform(0, 0.25) * (crown[2] - 0.8) + rng.normal(0, 0.06) * crown[0] + rng.uniform(-0.1, 0.1)
    )
    reaches: list[np.ndarray | float] = [0.02, 0.7 * np.cos(AROUND).clip(0) ** 1.5, rng.uniform(0.3, 0.7)]
    reach = reaches[rng.integers(3)]
    brim = crown[:, -1] + reach * np.array([np.sin(AROUND), 0 * AROUND + rng.normal(0, 0.2), np.cos(AROUND)])
    shape = (48, 128)
    points, quads, texels = sheet(np.concatenate([crown, brim[:, None]], axis=1), shape)
    outside = Surface(points, quads, texels, fabric(rng, shape), np.ones(shape, np.float32))
    return [replace(outside, quads=quads[::-1], tint=0.4), outside]


def _glasses(rng: Generator, dome: np.ndarray) -> Surface:
    """Paint the frame on a band that runs from ear to ear."""
    temple = dome[0, -1].max() + 0.04
    x = np.array([-temple, -temple, -0.7, 0, 0.7, temple, temple])
    z = np.array([-0.1, 0.45, 0.95, 1.06, 0.95, 0.45, -0.1])
    band = np.stack(np.broadcast_arrays(x, np.array([[0.3], [-0.4]]) + rng.normal(0, 0.03), z))

    across = np.abs(np.linspace(-2.1, 2.1, 240, dtype=np.float32))
    up = np.linspace(0.3, -0.4, 40, dtype=np.float32)[:, None]
    dark = rng.random() < 0.35
    width, height = rng.uniform(0.24, 0.29), rng.uniform(0.12, 0.2) + 0.05 * dark
    squareness, rim = rng.uniform(2, 4), rng.uniform(0.012, 0.04)
    oval = np.abs((across - 0.36) / width) ** squareness + np.abs((up + 0.04) / height) ** squareness
    outward = (oval ** (1 / squareness) - 1) * height
    frame = ramp(np.minimum(np.abs(outward), np.abs(up - 0.04) + (outward < 0)), rim + 0.008, rim - 0.008)
    lens = (outward < 0) * np.float32(rng.uniform(0.85, 1) if dark else rng.uniform(0, 0.2))
    colour = any_colour(rng) * rng.choice([0.05, 0.5]).item()
    texture = colour * frame + (1 - frame) * any_colour(rng) * (0.05 if dark else 0.6)
    points, quads, texels = sheet(band, frame.shape)
    return Surface(points, quads, texels, texture, np.maximum(frame, lens), gloss=0.1 * rng.random())


@cache
def _dome_ids() -> np.ndarray:
    """Return the four vertices around each node of a grid from the crown down to the brows."""
    mesh = bust()
    skull = np.flatnonzero(mesh.regions["skin"] & ~mesh.regions["ears"] & (mesh.points[1] > 0.1))
    down, around = np.meshgrid(np.linspace(0, np.pi / 2, DOME_ROWS), AROUND, indexing="ij")
    rays = np.stack([np.sin(down) * np.sin(around), np.cos(down), np.sin(down) * np.cos(around)], axis=-1)
    return skull[KDTree(unit(mesh.points[:, skull] - CROWN[:, 0]).T).query(rays, k=4)[1]]
