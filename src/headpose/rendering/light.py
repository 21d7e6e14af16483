"""Random lighting, with soft shadows that are computed once on the mean head."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from headpose.rendering.mesh import bust
from headpose.rendering.raster import normals, rasterise, unit
from headpose.rendering.surface import Surface

DIRECTIONS = 96


@dataclass(frozen=True)
class Lighting:
    directions: np.ndarray  # (3, lamps), in the head's frame, towards the lamps. The first is the key.
    colours: np.ndarray  # (3, lamps)
    ambient: np.ndarray  # (3, 2): the colours of the light from above and from below
    up: np.ndarray  # (3, 1)
    eye: np.ndarray  # (3, 1), towards the camera
    shininess: float
    softness: float  # of the key lamp's shadows
    background: float  # how brightly it is lit
    infrared: bool

    def shade(self, surface: Surface, normal: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the vertices' diffuse light (3, N), their highlights, and the key lamp's share (N,)."""
        lit, open_sky = 1.0, 0.85
        if surface.exposure is not None:
            lit = surface.exposure[(self.directions.T @ _sphere()).argmax(axis=1)]
            open_sky = surface.exposure[-1]
        wrap = 0.05 * self.softness
        direct = np.maximum(self.directions.T @ normal + wrap, 0) * lit / (1 + wrap)
        sky = 0.5 + 0.5 * self.up.T @ normal
        diffuse = self.colours @ direct + self.ambient @ (np.vstack([sky, 1 - sky]) * open_sky) + 1e-4
        keyed = self.colours[1, 0] * direct[0] / diffuse[1]
        if surface.flesh is not None:  # red light seeps into the shade
            diffuse[0] += surface.flesh * np.maximum(0.35 * np.sqrt(diffuse[0]) - 0.35 * diffuse[0], 0)

        halfway = unit(self.directions + self.eye).T
        if surface.flow is None:
            mirrored = np.exp(self.shininess * np.maximum(halfway @ normal - 1, -1)) * lit
            grazing = (1 - np.abs(self.eye.T @ normal)[0]) ** 2
            highlight = (self.colours[1] @ mirrored) * (1 + 3 * grazing) + 0.4 * grazing**2 * diffuse[1]
        else:  # strands shine in a band across them
            highlight = self.colours[1] @ (np.exp(-self.shininess * (halfway @ surface.flow) ** 2) * direct)
        return diffuse, highlight, keyed

    def reflectance(self, albedo: np.ndarray) -> np.ndarray:
        """Return how much of this light a colour reflects. In infrared, skin, hair and dyes are all pale."""
        return np.tile(0.8 * np.sqrt(albedo[0]), (3, 1)) if self.infrared else albedo


class Lamps(NamedTuple):
    """A kind of lighting. Directions are in the room: x right, y down, z away from the camera."""

    key: tuple[float, float, float]  # the mean direction
    spread: tuple[float, float, float]
    ambient: tuple[float, float]  # its range, where the key lamp gives 1
    softness: tuple[float, float]
    rim: float = 0.8  # the greatest power of a lamp behind
    tinge: float = 0.08  # how far the lamps' colours differ
    background: float = 1.0
    infrared: bool = False


DAYLIGHT = Lamps((0, -0.45, -0.7), (0.75, 0.45, 0.3), (0.1, 0.7), (1.5, 4))
KINDS = [
    (0.36, DAYLIGHT),
    (0.17, Lamps((0, -1, -0.35), (0.5, 0.3, 0.4), (0.3, 1.4), (2, 4))),  # a ceiling's lamps, or clouds
    (0.13, Lamps((0, -0.7, -0.5), (0.7, 0.35, 0.4), (0.08, 0.45), (0.4, 1))),  # the sun
    (0.10, Lamps((0, -0.15, -0.5), (1.2, 0.4, 0.3), (0.02, 0.25), (1, 4), background=0.5)),  # a window
    (0.10, Lamps((0, -0.12, -1), (0.1, 0.1, 0), (0.05, 0.5), (0.4, 1), background=0.4)),  # a flash
    (0.05, Lamps((0, -0.4, 0.6), (0.8, 0.3, 0.3), (0.1, 0.5), (0.5, 2), rim=2, background=3)),  # backlight
    (
        0.04,
        Lamps((0, -0.3, -0.5), (1, 0.7, 0.4), (0.05, 0.3), (0.4, 2), 3, tinge=0.7, background=0.3),
    ),  # a stage
    (0.02, Lamps((0, 0.6, -0.7), (0.5, 0.3, 0.2), (0.1, 0.6), (2, 4), background=0.4)),  # a screen below
    (0.03, Lamps((0, 0.1, -1), (0.2, 0.2, 0), (0.02, 0.1), (0.4, 1), 0, 0, 0.08, infrared=True)),
]


def random_lighting(rng: Generator, lamps: Lamps, to_head: np.ndarray, eye: np.ndarray) -> Lighting:
    """Place a key, a fill and a rim light. `to_head` turns the room's axes into the head's."""
    key = rng.normal(lamps.key, lamps.spread)
    fill = rng.normal([0, 0, -1], 0.5)
    rim = rng.normal([0, -0.4, 0.6], [1, 0.5, 0.3])
    directions = to_head @ unit(np.array([key, fill, rim]).T)
    ambient = rng.uniform(*lamps.ambient)
    powers = [1, 0.45 * rng.random() ** 4, 2 * lamps.rim * rng.random() ** 3]
    powers += [1.2 * ambient, ambient * rng.uniform(0.1, 0.7)]
    hues = np.outer([1, 0, -1.2], rng.normal(0, 1, 5)) + rng.normal(0, 0.3 + lamps.tinge, (3, 5))
    colours = powers * np.exp(lamps.tinge * hues)
    # Expose for the side that the camera sees.
    colours /= colours.mean(axis=0) @ [*(0.18 * (1 + eye.T @ directions)[0] ** 2 + 0.03), 0.45, 0.45]
    return Lighting(
        directions.astype(np.float32),
        colours[:, :3].astype(np.float32),
        colours[:, 3:].astype(np.float32),
        up=-to_head[:, 1:2].astype(np.float32),
        eye=eye,
        shininess=rng.uniform(10, 50),
        softness=rng.uniform(*lamps.softness),
        background=lamps.background,
        infrared=lamps.infrared,
    )


@cache
def bust_exposure() -> np.ndarray:
    """Return how far each vertex is out of shadow: a row for each direction, then one for ambient light."""
    mesh, size = bust(), 200
    normal = normals(mesh.points, mesh.quads, mesh.ids.searchsorted(mesh.ids))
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
    softness = np.exp(40 * (_sphere().T @ _sphere() - 1))
    facing = (_sphere().T @ normal).clip(0) + 1e-3
    soft = softness @ (lit * facing) / (softness @ facing)
    ambient = (lit * facing).sum(axis=0) / facing.sum(axis=0)
    return np.vstack([soft, ambient**2], dtype=np.float32)


@cache
def _sphere() -> np.ndarray:
    """Return evenly spread directions, along a Fibonacci spiral. Shape: (3, DIRECTIONS)."""
    y = np.linspace(-0.99, 0.99, DIRECTIONS)
    turn, radius = np.arange(DIRECTIONS) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - y**2)
    return np.array([radius * np.sin(turn), y, radius * np.cos(turn)], np.float32)
