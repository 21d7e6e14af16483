"""Hair: a shell of strands over the skull, with tails, buns and loose hairs."""

from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from headpose.rendering.paint import any_colour, noise, pick, ramp, shade_of
from headpose.rendering.person import Person
from headpose.rendering.raster import unit
from headpose.rendering.skull import CROWN, cap, drape, hanging
from headpose.rendering.surface import Strands, Surface, ball, sheet, tube

Style = Literal["bald", "cropped", "short", "tied", "loose"]

HAIRS = [(24, 23, 25), (36, 30, 28), (56, 42, 34), (90, 63, 45), (140, 98, 62), (228, 196, 148)]
GREYS = [(75, 72, 70), (215, 212, 208)]
MEN: list[tuple[float, Style]] = [
    (0.07, "bald"),
    (0.14, "cropped"),
    (0.68, "short"),
    (0.02, "tied"),
    (0.09, "loose"),
]
WOMEN: list[tuple[float, Style]] = [(0.01, "cropped"), (0.12, "short"), (0.27, "tied"), (0.6, "loose")]
TEXELS = (96, 256)


@dataclass(frozen=True)
class Haircut:
    style: Style
    colour: np.ndarray
    line: tuple[float, ...]  # the hairline's heights, from above the nose to the nape

    def hairline(self, around: np.ndarray) -> np.ndarray:
        """Return the heights above which hair grows, at angles from the nose."""
        angles = [0, 0.35, 0.7, 1.1, 1.27, 1.36, 1.46, 1.8, 2.1, 2.5, np.pi]
        return np.interp(np.abs(around), angles, self.line).astype(np.float32)


def random_haircut(rng: Generator, person: Person) -> Haircut:
    if rng.random() < 1.8 * (person.age - 0.62):
        colour = shade_of(rng, GREYS, rng.random())
    elif rng.random() < 0.025:  # red, or dyed
        colour = shade_of(rng, [(150, 70, 35)], 0) if rng.random() < 0.6 else any_colour(rng)
    else:
        colour = shade_of(rng, HAIRS, rng.random() ** (0.9 + 4 * person.pigment))
    receding = person.male * person.age * rng.random() ** 2
    forehead, burns, nape = (
        rng.uniform(0.56, 0.82) + 0.4 * receding,
        rng.uniform(-0.3, 0),
        rng.uniform(-0.8, -0.45),
    )
    temple = forehead + rng.uniform(-0.14, 0.02) + 0.06 * person.male + 0.15 * receding
    line = (forehead, forehead, temple, rng.uniform(0.15, 0.4), burns, burns, 0.12, 0.08, -0.35, nape, nape)
    return Haircut(pick(rng, MEN if person.male else WOMEN), colour, line)


def grow(rng: Generator, person: Person, haircut: Haircut, covered: bool) -> list[Surface | Strands]:
    """Return the hair that stands off the scalp, innermost first. A hat that covers it presses it flat."""
    if haircut.style in ("bald", "cropped"):
        return []
    curly = rng.random() < 0.1 + 0.25 * person.pigment**2
    volume = 0.03 if covered else 0.08 + (0.24 + 0.3 * curly) * rng.random() ** 1.5
    if haircut.style == "loose":
        return _loose(rng, person, haircut, volume, curly)
    if haircut.style == "tied":
        return _tied(rng, person, haircut, min(volume, rng.uniform(0.05, 0.14)), curly)
    shell = cap(person, pole=pick(rng, [(1, 25), (2, 45)]))
    sides = rng.uniform(0.15, 0.9)
    quiff = rng.uniform(0, 0.6) * ramp(shell[2], 0, 0.7)
    thickness = 0.03 + volume * (
        (1 + quiff) * ramp(shell[1], 0, 1) * (1 - sides) + sides * ramp(shell[1], -0.7, 0.3)
    )
    shell = _tousled(rng, shell + unit(shell - CROWN) * thickness, 0.005 + 0.11 * volume)
    strands = _strands(rng, curly, length=pick(rng, [(1, 6), (1, 12), (1, 24)]))
    around, height = _coordinates(shell)
    edge = _with_fringe(rng, haircut.hairline(around[::2, ::2]), around[::2, ::2], share=0.4)
    above = height - cv2.resize(edge, TEXELS[::-1]) + rng.uniform(0, 0.6) * volume
    opacity = ramp(above + 0.05 * strands, -0.04, 0.05 + (0.3 - 0.3 * sides) * rng.random())
    return [_hair(rng, shell, haircut, strands, opacity), _flyaways(rng, shell[:, :8], haircut, 0.02)]


def _tied(
    rng: Generator, person: Person, haircut: Haircut, volume: float, curly: bool
) -> list[Surface | Strands]:
    """Comb the hair back to a bun or a tail."""
    shell = cap(person, pole=pick(rng, [(1, 45), (2, 75), (2, 105)]))
    shell = _tousled(rng, shell + unit(shell - CROWN) * volume * (0.4 + ramp(shell[1], -0.3, 0.8)), 0.008)
    strands = _strands(rng, curly, length=48)
    around, height = _coordinates(shell)
    edge = _with_fringe(rng, haircut.hairline(around[::2, ::2]), around[::2, ::2], share=0.3)
    opacity = ramp(height - cv2.resize(edge, TEXELS[::-1]) + 0.03 * strands, -0.07, 0.04)
    scalp = _hair(rng, shell, haircut, strands, opacity)

    knot = shell[:, 0, :1]
    outwards = unit(knot - CROWN[:, 0])
    if rng.random() < 0.4:
        radius = rng.uniform(0.28, 0.48)
        grid = ball(knot + 0.5 * radius * outwards, radius, outwards)
    else:
        along = np.linspace(0, 1, 10)
        path = knot + outwards * (rng.uniform(0.25, 0.5) * np.tanh(5 * along) - 0.05)
        path += np.outer(
            [rng.normal(0, 0.3), -rng.uniform(0.9, 2.8), -0.3 * outwards[1, 0] - 0.1], along**1.5
        )
        grid = tube(
            path, rng.uniform(0.2, 0.38) * np.interp(along, [0, 0.1, 0.35, 0.8, 1], [0.5, 0.6, 1, 0.8, 0.2])
        )
    bunch = replace(_hair(rng, grid, haircut, strands[:, :96]), on_torso=hanging(grid.reshape(3, -1)))
    return [scalp, bunch, _flyaways(rng, shell[:, :8], haircut, 0.03)]


def _loose(
    rng: Generator, person: Person, haircut: Haircut, volume: float, curly: bool
) -> list[Surface | Strands]:
    """Let the hair hang, and cut the face out of it along ragged strands."""
    length = rng.uniform(0.6, 1.4) if rng.random() < 0.4 else rng.uniform(1.4, 3.2)
    shell = drape(person, 0.06 + 0.8 * volume, length + 0.3, flare=rng.uniform(-0.1, 0.25))
    shell = _tousled(rng, shell, 0.012 + 0.1 * volume)
    parting = rng.normal(0, 0.35)
    strands = _strands(rng, curly, length=48, parting=parting)
    around, height = np.linspace(-np.pi, np.pi, TEXELS[1], dtype=np.float32), _coordinates(shell)[1]

    left, right = np.where(rng.random(2) < 0.25, 1.85, rng.uniform(0.75, 1.35, 2))  # behind the ear, or not
    curtain = np.maximum(ramp(around, 0.2 - left, -left - 0.2), ramp(around, right - 0.2, right + 0.2))
    edge = _with_fringe(rng, haircut.hairline(around), around, share=0.28)
    edge -= rng.uniform(0, 0.4) * ramp(np.abs(around - parting), 0.1, 1.1)
    edge = np.maximum(edge - curtain**2 * 1.3 * length, -length)
    opacity = ramp(height - edge + (0.04 + 0.14 * ramp(height, 0.3, -1)) * strands, -0.06, 0.06)
    hair = _hair(rng, shell, haircut, strands, opacity)
    hair.texture[:] *= 1 + rng.uniform(-0.2, 1.2) * ramp(height, 0.9, -1) * rng.random()  # lighter ends
    hair = replace(hair, on_torso=hanging(hair.points))
    layers: list[Surface | Strands] = [*hair.with_lining(), _flyaways(rng, shell[:, 1:11], haircut, 0.03)]
    return layers + ([_across_the_face(rng, haircut, parting)] if rng.random() < 0.3 else [])


def _hair(
    rng: Generator, grid: np.ndarray, haircut: Haircut, strands: np.ndarray, opacity: np.ndarray | None = None
) -> Surface:
    contrast = rng.uniform(0.25, 0.6) * strands + 0.22 * noise(rng, strands.shape, 24)
    sheen = np.square(np.maximum(1 + 0.45 * strands, 0))
    gloss = rng.uniform(0.005, 0.05) + 0.25 * rng.random() * float(haircut.colour[1, 0, 0])
    texture = haircut.colour * np.exp(contrast)
    return sheet(grid, texture, opacity, sheen=sheen, gloss=gloss, flow=_flow(grid), slack=0.03)


def _strands(rng: Generator, curly: bool, length: int, parting: float | None = None) -> np.ndarray:
    """Return noise that runs down the shell's rows in locks, swept from a parting or round a whorl."""
    row, column = np.indices(TEXELS, np.float32)
    if parting is None:
        column += rng.normal(0, 25) * np.sqrt(row[:, :1] / TEXELS[0])
    else:
        around = np.linspace(-np.pi, np.pi, TEXELS[1], dtype=np.float32)
        sweep = rng.uniform(10, 55) * np.tanh(5 * (around - parting)) * ramp(np.abs(around), np.pi, 1)
        column -= sweep * ramp(row[:, :1], 0, 50)
    column += (0.5 + 4 * rng.random() ** 2) * noise(rng, TEXELS, 16, 12)
    locks = 0.65 * noise(rng, TEXELS, 1.5, length) + 0.6 * noise(rng, TEXELS, 6, length)
    strands = cv2.remap(locks, column, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return 0.5 * strands + 0.8 * noise(rng, TEXELS, pick(rng, [(1, 1.5), (2, 3)])) if curly else strands


def _with_fringe(rng: Generator, edge: np.ndarray, around: np.ndarray, share: float) -> np.ndarray:
    if rng.random() > share:
        return edge
    fringe = (rng.uniform(0.15, 0.6) + rng.normal(0, 0.25) * around).clip(0.05)
    return np.where(np.abs(around) < 1.15, np.minimum(edge, fringe), edge)


def _coordinates(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each texel's angle from the nose, and its height."""
    steps = np.subtract(grid.shape[:0:-1], 1) / np.subtract(TEXELS[::-1], 1)
    to_grid, flags = np.eye(2, 3) * steps[:, None], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    x, y, z = (cv2.warpAffine(axis, to_grid, TEXELS[::-1], flags=flags) for axis in grid.astype(np.float32))
    return np.arctan2(x, z), y


def _flow(grid: np.ndarray) -> np.ndarray:
    return unit(np.gradient(grid, axis=1)).reshape(3, -1).astype(np.float32)


def _tousled(rng: Generator, shell: np.ndarray, amount: float) -> np.ndarray:
    lumps = np.array([noise(rng, shell.shape[1:], 1.5, 3) for _ in range(3)]) * amount
    lumps[:, 0], lumps[:, :, -1] = 0, lumps[:, :, 0] * (np.arange(shell.shape[1]) > 0)
    return shell + lumps


def _flyaways(rng: Generator, shell: np.ndarray, haircut: Haircut, wildness: float) -> Strands:
    """Let hairs follow the shell for a while, and drift off it."""
    count, steps = int(5 + 90 * rng.random() ** 2), 4
    rows = rng.integers(shell.shape[1] - steps + 1, size=(count, 1)) + np.arange(steps)
    points = shell[:, rows, rng.integers(shell.shape[2], size=(count, 1))]
    points = points[:, (points[2] < 0.45).all(axis=1) | (points[1] > 0.65).all(axis=1)]  # not off the face
    drift = rng.normal(0, wildness, points.shape) + 0.5 * wildness * unit(points - CROWN)
    return Strands(points + drift.cumsum(axis=2), 1.3 * haircut.colour)


def _across_the_face(rng: Generator, haircut: Haircut, parting: float) -> Strands:
    along, count = np.linspace(0, 1, 9), rng.integers(3, 22)
    sweep = rng.normal(rng.choice([-0.7, 0.7]), 0.3) + rng.normal(0, 0.15, (count, 1))
    around = parting + rng.normal(0, 0.1, (count, 1)) + sweep * along**0.7
    y = 0.75 - rng.uniform(0.6, 1.9) * rng.uniform(0.7, 1, (count, 1)) * along**1.3
    radius = np.interp(y, [0.3, 0.75], [1, 0.85])
    return Strands(
        np.array([0.85 * radius * np.sin(around), y, 1.08 * radius * np.cos(around)]), haircut.colour
    )
