"""Random poses: how the head, the shoulders and the room are turned before the camera.

All are rotations in the labels' convention, so the identity stands upright and faces the camera.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from headpose.geometry.rotations import from_euler
from headpose.rendering.paint import pick

Turns = Literal["front", "full"]

FRONT_LIMITS = np.array([89.9, 45, 35])  # of yaw, pitch and roll
NECK_LIMITS = np.array([70, 45, 32])
NECKS_TRIED = 24


class Pose(NamedTuple):
    head: np.ndarray
    torso: np.ndarray
    room: np.ndarray  # light falls from the room's top, and hair towards its floor


def random_pose(rng: Generator, turns: Turns) -> Pose:
    head, room = pick(rng, KINDS[turns])(rng)
    return Pose(room @ head, room @ _torso_under(rng, head), room)


def upright_pose(head: np.ndarray) -> Pose:
    """Turn the whole person with the head, in a level room."""
    return Pose(head, head, np.eye(3))


def _torso_under(rng: Generator, head: np.ndarray) -> np.ndarray:
    """Try turns of the neck, and favour those that leave the torso upright and towards the camera."""
    necks = from_euler(rng.normal([0, 2, 0], [32, 20, 12], (NECKS_TRIED, 3)).clip(-NECK_LIMITS, NECK_LIMITS))
    torsos = head @ necks.mT
    upright = torsos[:, 1, 1] - 0.12 * torsos[:, 1, 2]  # people lean forward a little
    towards = torsos[:, 2, 2].clip(0)
    return torsos[np.argmax(rng.uniform(6, 40) * upright + 2.5 * towards + rng.gumbel(size=NECKS_TRIED))]


def _front(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    yaw = rng.uniform(-90, 90) if rng.random() < 0.55 else rng.normal(0, 22)
    widest = FRONT_LIMITS[1:]
    tilt = rng.normal([-4, 0], [13, 10]) if rng.random() < 0.6 else rng.uniform(-widest, widest)
    angles = np.clip([yaw, *tilt], -FRONT_LIMITS, FRONT_LIMITS)
    room = from_euler([0, rng.normal(0.3 * angles[1], 6), rng.normal(0.2 * angles[2], 3)])
    return room.T @ from_euler(angles), room


def _nodding(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Nod at any yaw up to a full profile. There, small Euler angles hold no nod at all."""
    nod = rng.normal(-5, 15) if rng.random() < 0.6 else rng.uniform(-55, 50)
    return _head(rng, rng.uniform(-90, 90), nod), from_euler([0, *rng.normal([-2, 0], [10, 5])])


def _behind(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Look away, mostly from a camera above, as in a classroom or a street.

    Few heads are just past a profile, so that a network in doubt takes a face to be just short of one.
    """
    head = _head(rng, 90 + 180 * rng.beta(1.6, 1.6), rng.normal(-8, 15))
    return head, from_euler([0, *rng.normal([-12, 0], [17, 6])])


def _steep(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Seen from far above or below. From below, the neck does more, or the chest would hide the face."""
    if rng.random() < 0.65:
        return _head(rng, _any_yaw(rng), rng.normal(-10, 14)), from_euler([0, rng.uniform(-70, -30), 0])
    return _head(rng, rng.normal(0, 45), rng.uniform(10, 42)), from_euler([0, rng.uniform(20, 42), 0])


def _rolled(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    head = _head(rng, _any_yaw(rng), rng.normal(0, 18))
    roll = rng.uniform(-180, 180) if rng.random() < 0.7 else rng.uniform(-90, 90)
    return head, from_euler([0, 0, roll]) @ from_euler([0, rng.normal(0, 16), 0])


def _any_yaw(rng: Generator) -> float:
    return rng.uniform(-180, 180) if rng.random() < 0.4 else rng.normal(0, 40)


def _head(rng: Generator, yaw: float, nod: float) -> np.ndarray:
    """Turn about the room's vertical, then nod and tilt about the head's own axes."""
    return from_euler([yaw, 0, 0]) @ from_euler([0, nod, rng.normal(0, 10)])


# Each kind's share, and what draws its head in the room, and the room before the camera.
KINDS: dict[Turns, list[tuple[float, Callable[[Generator], tuple[np.ndarray, np.ndarray]]]]] = {
    "front": [(1.0, _front)],
    "full": [(0.58, _front), (0.19, _nodding), (0.15, _behind), (0.04, _steep), (0.04, _rolled)],
}
