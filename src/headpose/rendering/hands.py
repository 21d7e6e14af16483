"""Hands, and the things that they hold before a face."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from headpose.rendering.mesh import body
from headpose.rendering.paint import any_colour, any_side, fabric, pick, plain, ramp
from headpose.rendering.raster import unit
from headpose.rendering.surface import Surface, sheet, tube

# On the person's left: where a hand's knuckles are, where its fingers point, and where its back faces.
TOUCHES = [
    (0.25, [(0.1, -1.3, 1.0), (0, 1, 0.4), (0.3, -0.3, 1)]),  # under the chin
    (0.30, [(0.78, -0.75, 0.55), (0.15, 1, -0.3), (1, -0.2, 0.5)]),  # on the cheek
    (0.17, [(0.3, -0.9, 1.25), (-0.7, 0.8, 0.1), (0.3, 0, 1)]),  # over the mouth
    (0.10, [(0.7, 0.6, 0.95), (-1, 0.4, 0.3), (0.5, 0.5, 1)]),  # on the forehead
    (0.08, [(1.0, 0.2, 0.2), (-0.1, 1, -0.4), (1, 0.2, 0)]),  # in the hair
    (0.10, [(1.0, -0.9, 1.6), (0, 1, 0), (0, 0, -1)]),  # waving
]
# Each thing's radii, and how far along it they are.
THINGS: list[tuple[float, list[tuple[float, ...]]]] = [
    (0.40, [(0, 0.06, 0.16, 0.3, 0.44, 0.52, 2.4), (0, 0.15, 0.23, 0.26, 0.21, 0.15, 0.12)]),  # a microphone
    (0.25, [(0, 0.001, 0.02, 1.0, 1.1, 1.101), (0, 0.38, 0.4, 0.32, 0.3, 0)]),  # a cup
    (0.15, [(0, 0.01, 0.3, 0.7, 2.2), (0, 0.12, 0.13, 0.32, 0.32)]),  # a bottle
    (0.20, [(0, 0.01, 0.5, 1.3), (0, 0.04, 0.04, 0.04)]),  # a pen, a straw or a cigarette
]


class Hand(NamedTuple):
    """A left hand and forearm. From the middle knuckle, y runs along the fingers and z out of their backs."""

    points: np.ndarray  # (3, N)
    quads: np.ndarray  # (4, Q)
    finger: np.ndarray  # (N,): the nearest, with 0 for the thumb
    joints: np.ndarray  # (3, 5 fingers, 4), from the knuckle to the tip


def in_the_way(rng: Generator, skin: np.ndarray) -> list[Surface]:
    """Return a hand on the face, or something held to the mouth or the ear."""
    side = any_side(rng)
    if rng.random() < 0.62:
        place, along, back = rng.normal(pick(rng, TOUCHES), [[0.1], [0.25], [0.25]])
        return [hand(rng, skin, place, along, back, side)]
    if rng.random() < 0.2:  # a phone
        top, along = rng.normal([(0.9, 0.1, 0), (-0.15, -1, 0.7)], 0.06)
        path = top[:, None] + np.outer(unit(along), [0, 0.01, 0.1, 1.3, 1.39, 1.4])
        grid = tube(path * [[side], [1], [1]], [0, 0.3, 0.35, 0.35, 0.3, 0], flatness=0.2)
        phone = sheet(grid, plain(0.3 * any_colour(rng)), gloss=0.3, slack=0.1)
        return [phone, hand(rng, skin, np.array([1.1, -0.7, 0.45]), -along, np.array([1, 0, 0.2]), side)]
    tip, along = rng.normal([(0, -0.78, 1.25), (0, -0.9, 0.6)], [[0.14], [0.4]])
    steps, radii = pick(rng, THINGS)
    grid = tube(tip[:, None] + np.outer(unit(along), steps), radii)
    thing = sheet(grid, fabric(rng, (32, 32)) * pick(rng, [(1, 0.15), (1, 1.0)]), gloss=0.3 * rng.random())
    if rng.random() < 0.5:
        return [thing]
    grip = (tip + unit(along)) * [side, 1, 1] + [0.35, 0, 0.2]
    return [thing, hand(rng, skin, grip, np.array([-0.6, 0.6, 0.4]), np.array([1, 0, 0.6]), side)]


def hand(
    rng: Generator, skin: np.ndarray, place: np.ndarray, along: np.ndarray, back: np.ndarray, side: int
) -> Surface:
    """Curl the fingers of a left hand and put it in place. A `side` of −1 mirrors it all."""
    rest = _hand()
    x, y, z = rest.points
    knuckle, tip = rest.joints[:, rest.finger, 0], rest.joints[:, rest.finger, 3]
    x = x - rng.uniform(0.3, 1) * (tip[0] - knuckle[0]) * ((y - knuckle[1]) / (tip[1] - knuckle[1])).clip(
        0
    ) * (rest.finger > 0)
    curls = (rng.uniform(-0.2, 1.1) + rng.normal(0, 0.15, 5)) * [0, rng.random() < 0.8, 1, 1, 1]
    side_view = y + 1j * z
    for joint in (2, 1, 0):
        pivot = rest.joints[:, rest.finger, joint]
        centre, bend = pivot[1] + 1j * pivot[2], curls[rest.finger] * ramp(y - pivot[1], -0.08, 0.08)
        side_view = centre + (side_view - centre) * np.exp(-1j * bend)

    across = unit(np.cross(along, back))
    axes = np.array([across, unit(along), np.cross(across, unit(along))]).T * rng.uniform(0.9, 1.1)
    points = (axes @ [x, side_view.real, side_view.imag] + place[:, None]) * [[side], [1], [1]]
    flush = 1 - rng.uniform(0, 0.25) * ramp(y, -0.3, 0.7)
    return Surface(
        points.astype(np.float32),
        rest.quads[::side],
        np.zeros((2, len(x)), np.float32),
        plain(skin * rng.uniform(0.7, 1)),
        tint=np.array([np.ones_like(flush), flush, flush]) * rng.normal(1, 0.04, len(x)),
        gloss=0.08,
        flesh=np.ones_like(y),
        slack=0.1,
    )


@cache
def _hand() -> Hand:
    whole = body()
    joints = np.array([[whole.joint(f"l-finger-{f}-{j}") for j in range(1, 5)] for f in range(1, 6)])
    origin = joints[2, 0]
    along = unit(origin - whole.joint("l-hand"))
    back = unit(np.cross(joints[1, 0] - joints[4, 0], along))
    axes = np.array([np.cross(along, back), along, back])

    corners = whole.groups["body"][:, ::2]
    on_arm = (whole.points[corners, 0] > whole.joint("l-elbow")[0] - 0.3).all(axis=1)
    ids, quads = np.unique(corners[on_arm].ravel(), return_inverse=True)
    points, joints = (whole.points[ids] - origin) @ axes.T, (joints - origin) @ axes.T
    bones = np.concatenate([joints, (joints[:, 1:] + joints[:, :-1]) / 2], axis=1)
    finger = np.linalg.norm(points[:, None, None] - bones, axis=-1).min(axis=2).argmin(axis=1)
    return Hand(points.T.astype(np.float32), quads.reshape(-1, 4).T.copy(), finger, joints.transpose(2, 0, 1))
