"""What is worn on the head: hats, hoods, scarves, glasses, masks and headphones."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from headpose.rendering.paint import any_colour, fabric, linear, noise, pick, plain, ramp
from headpose.rendering.person import Person
from headpose.rendering.raster import unit
from headpose.rendering.skull import AROUND, CROWN, cap, drape, hanging
from headpose.rendering.surface import Surface, ball, sheet, tube


def hat(rng: Generator, person: Person) -> list[Surface]:
    """Make a beanie, a peaked cap, a hat with a brim or a helmet, worn at a slant."""
    crown = cap(person, pole=pick(rng, [(1, 0), (2, 12), (1, 24)]), reach=84)
    kind = pick(rng, [(0.3, "beanie"), (0.38, "cap"), (0.2, "brim"), (0.12, "helmet")])
    thickness = rng.uniform(0.22, 0.35) if kind == "helmet" else rng.uniform(0.1, 0.18)
    crown = crown + unit(crown - CROWN) * thickness
    crown[1] += rng.uniform(0, 0.3) * ramp(crown[1], 0.4, 1.1) + rng.normal(0, 0.05) * crown[0]
    peak = rng.normal(np.pi * (rng.random() < 0.15), 0.1)  # some face backwards
    reach = np.full_like(AROUND, rng.uniform(0.3, 0.8) if kind == "brim" else 0.02)
    if kind == "cap":
        reach = 0.7 * np.cos(AROUND - peak).clip(0) ** 1.2
    droop = rng.normal(-0.05, 0.2) - 0.35 * np.sin(AROUND) ** 2 * (kind == "cap")
    brim = crown[:, -1] + reach * np.array([np.sin(AROUND), droop, np.cos(AROUND)])
    grid = np.concatenate([crown, crown[:, -1:] - 0.001, brim[:, None]], axis=1)
    gloss = 0.5 if kind == "helmet" else 0.01
    return sheet(grid, fabric(rng, (64, 160)), gloss=gloss, slack=0.08).with_lining()


def hood(rng: Generator, person: Person) -> list[Surface]:
    """Make a loose hood or a close headscarf, open at the face."""
    loose = rng.random() ** 2
    grid = drape(person, 0.08 + 0.25 * loose, length=2.2, flare=rng.uniform(-0.12, 0.1))
    grid[2] -= 0.35 * ramp(grid[1], -0.6, -1.3) * grid[2].clip(0)  # in under the chin
    grid[:, 1:, 1:-1] += rng.normal(0, 0.012, grid[:, 1:, 1:-1].shape)
    rows, columns = shape = (96, 192)
    height = np.interp(
        np.linspace(0, 1, rows), np.linspace(0, 1, grid.shape[1]), grid[1, :, len(AROUND) // 2]
    )
    top, bottom = rng.uniform(0.4, 0.7) + 0.2 * loose, -1.1 - loose * rng.uniform(0, 1.5)
    up = np.abs(2 * (height[:, None] - bottom) / (top - bottom) - 1)
    across = np.abs(np.linspace(-np.pi, np.pi, columns)) / rng.uniform(0.9, 1.2)
    opacity = ramp((up**2.5 + across**2.5).astype(np.float32), 0.95, 1.05)
    cloth = sheet(grid, fabric(rng, shape), opacity, slack=0.12)
    return replace(cloth, on_torso=hanging(cloth.points)).with_lining()


def glasses(rng: Generator, person: Person) -> list[Surface]:
    """Paint the frame on a band that runs from ear to ear."""
    temple, front = cap(person, pole=0, reach=96)[0].max() + 0.03, rng.uniform(1.01, 1.07)
    half, hinge = rng.uniform(0.63, 0.7), front - rng.uniform(0.1, 0.22)
    x = np.array([-temple, -temple, -half, 0, half, temple, temple])
    z = np.array([-0.1, 0.45, hinge, front, hinge, 0.45, -0.1])
    y = np.array([[0.3], [-0.4]]) + rng.normal(-0.01, 0.03) + rng.normal(0, 0.05) * (front - z)
    band = np.stack(np.broadcast_arrays(x, y, z + rng.uniform(0, 0.15) * y * (z > 0.5)))

    across = np.abs(np.linspace(-2.1, 2.1, 300, dtype=np.float32))
    up = np.linspace(0.3, -0.4, 56, dtype=np.float32)[:, None]
    dark = rng.random() < 0.28
    width, height = rng.uniform(0.24, 0.29), rng.uniform(0.11, 0.2) + 0.05 * dark
    squareness, rim = rng.uniform(2, 4), 0.005 + 0.03 * rng.random() ** 1.5
    oval = np.abs((across - 0.35) / width) ** squareness + np.abs((up + 0.04) / height) ** squareness
    outward = (oval ** (1 / squareness) - 1) * height
    arms = np.abs(up - 0.04) + (outward < 0) - 0.01 * (across > 0.6)
    frame = ramp(np.minimum(np.abs(outward), arms), rim + 0.008, rim - 0.008)
    if not dark and rng.random() < 0.25:  # no rim below
        frame *= 0.3 + 0.7 * ramp(up, -0.05, 0)
    glare = ramp(noise(rng, frame.shape, 16), 0.6, 1.6) * rng.random() ** 2
    lens = (outward < 0) * np.maximum(rng.uniform(0.75, 1) if dark else rng.uniform(0, 0.15), 0.6 * glare)
    colour = any_colour(rng) * pick(rng, [(0.6, 0.05), (0.4, 0.7)])
    texture = colour * frame + (1 - frame) * (any_colour(rng) * (0.04 if dark else 0.6) + 0.6 * glare)
    spectacles = sheet(band, texture, np.maximum(frame, lens), gloss=0.15 * rng.random())
    return [replace(spectacles, quads=np.hstack([spectacles.quads, spectacles.quads[::-1]]), twins=None)]


def mask(rng: Generator) -> list[Surface]:
    """Make a surgical or cloth mask over the nose, mouth and chin, with straps to the ears."""
    around = np.linspace(-1.55, 1.55, 15)
    top, side = rng.uniform(-0.3, -0.1), ramp(np.abs(around), 0.1, 1.4)
    middle = np.array([[top], [-0.38], [-0.6], [-0.85], [-1.12], [-1.25]])
    y = middle + side**1.5 * (np.linspace(-0.05, -0.55, 6)[:, None] - middle)
    depth = np.array([[1.1], [1.2], [1.17], [1.1], [0.98], [0.65]]) - 0.14 * np.tanh(3 * side)
    width = np.interp(y, [-1.2, -0.7, -0.2], [0.5, 0.69, 0.76])
    grid = np.array([width * np.sin(around), y, depth * np.cos(around)])

    rows, columns = shape = (40, 96)
    down, across = np.linspace(0, 1, rows, dtype=np.float32)[:, None], np.abs(np.linspace(-1, 1, columns))
    pleats = 1 - 0.2 * (down * 5 % 1) + 0.04 * noise(rng, shape, 16, 3)
    surgical = linear(pick(rng, [(3, (150, 195, 225)), (3, (230, 230, 232)), (1, (30, 30, 32))])) * pleats
    opacity = ((across < rng.uniform(0.65, 0.8)) | (np.abs(down - 0.5) > 0.44)).astype(np.float32)
    return [sheet(grid, surgical if rng.random() < 0.8 else fabric(rng, shape), opacity, slack=0.2)]


def headphones(rng: Generator, person: Person) -> list[Surface]:
    colour, radius = plain(any_colour(rng) * pick(rng, [(2, 0.1), (1, 1.0)])), rng.uniform(0.28, 0.45)
    ear = cap(person, pole=0, reach=96)[0].max() + 0.15
    over = np.linspace(-np.pi / 2, np.pi / 2, 13)
    arch = np.array([(ear + 0.08) * np.sin(over), 1.5 * np.abs(np.cos(over)) ** 0.7 - 0.1, 0 * over - 0.05])
    grids = [ball((side * ear, -0.15, -0.05), radius, (0.6, 0, 0)) for side in (-1, 1)]
    grids.append(tube(arch, 0.05, side=(0, 0, 1), flatness=rng.uniform(1.5, 3.5)))
    return [sheet(grid, colour, gloss=0.2, slack=0.1) for grid in grids]
