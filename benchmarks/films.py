"""Short films whose truth is known, for the tracker's benchmark and its tests."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from headpose.geometry.crop import Box, Crop
from headpose.inference.pose import Pose
from headpose.inference.tracker import Tracker

RATE, WIDTH, HEIGHT = 30, 480, 240
MIDDLE = HEIGHT / 2


class Head(NamedTuple):
    """A picture that is two face sizes wide, with the face in its middle."""

    image: np.ndarray
    cover: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, box: Box, size: int = 64) -> "Head":
        down, across = np.mgrid[-1 : 1 : 2j * size, -1 : 1 : 2j * size]
        cover = (8 * (1 - np.hypot(across / 0.8, (down + 0.08) / 0.92))).clip(0, 1)
        return cls(Crop(2 * size, 2, 0)(image, box), cover[..., None].astype(np.float32))


class Shot(NamedTuple):
    image: np.ndarray
    heads: dict[str, float]  # the column of each head that is there, hidden or not


Film = Iterator[Shot]


def shoot(room: np.ndarray, *layers: tuple[Head, float]) -> np.ndarray:
    """Paste heads at their columns, the last in front."""
    canvas = cv2.resize(room, (WIDTH, HEIGHT)).astype(np.float32)
    for (image, cover), column in layers:
        side = len(image)
        left, top = round(column - side / 2), round(MIDDLE - side / 2)
        part = slice(max(-left, 0), max(min(WIDTH - left, side), 0))
        place = canvas[top : top + side, max(left, 0) : max(left + side, 0)]
        place += cover[:, part] * (image[:, part] - place)
    return canvas.astype(np.uint8)


def crossing(room: np.ndarray, front: Head, back: Head, seconds: float, back_stands: bool = False) -> Film:
    for column in np.linspace(70, WIDTH - 70, round(seconds * RATE)):
        other = WIDTH / 2 if back_stands else WIDTH - column
        yield Shot(shoot(room, (back, other), (front, column)), {"front": column, "back": other})


def passing_thing(room: np.ndarray, head: Head, thing: Head, walks: bool = False, stays: bool = True) -> Film:
    """A thing hides the head for about half a second. Unless the head `stays`, it is gone by then."""
    for number in range(3 * RATE):
        column = WIDTH / 2 + (number - 1.5 * RATE) * 2 * walks
        heads = {"head": column} if stays or number < 1.5 * RATE else {}
        passing = WIDTH / 2 - (number - 1.5 * RATE) * 7
        yield Shot(shoot(room, *[(head, column)] * len(heads), (thing, passing)), heads)


def leaving(room: np.ndarray, head: Head, how: str) -> Film:
    """After a second, the head is gone: by a `cut`, a `fade`, or a `walk` out of the picture."""
    for number in range(4 * RATE):
        since = max(number - RATE, 0)
        column = WIDTH / 2 + 10 * since * (how == "walk")
        left = {"cut": since == 0, "fade": max(1 - since / 20, 0), "walk": column < WIDTH + 20}[how]
        yield Shot(
            shoot(room, (Head(head.image, head.cover * left), column)), {"head": column} if left else {}
        )


def arriving(room: np.ndarray, head: Head, frame: int, host: Head | None = None) -> Film:
    for number in range(frame + round(1.2 * RATE)):
        heads = ({"host": 120} if host else {}) | ({"guest": 340} if number >= frame else {})
        layers = [(host if name == "host" else head, column) for name, column in heads.items()]
        yield Shot(shoot(room, *layers), heads)


def turning(portrait: Callable[[float], np.ndarray], step: float) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the frames of a full turn, each with its yaw."""
    for yaw in [0.0] * 5 + np.arange(0, 360 + step, step).tolist():
        yield portrait(yaw), yaw


def watch(tracker: Tracker, images: Iterable[np.ndarray]) -> list[list[Pose]]:
    """Track frames, with a sensor's noise."""
    poses, random = [], np.random.default_rng(0)
    for number, image in enumerate(images):
        noisy = cv2.add(image, random.integers(0, 10, image.shape, np.uint8))
        poses.append(tracker(noisy, number / RATE, color="rgb"))
    return poses


def numbers(tracker: Tracker, film: Film) -> list[dict[str, int]]:
    """Return, for each frame, the track on each head. A track that is on none is a "ghost"."""
    shots, frames = list(film), []
    for shot, poses in zip(shots, watch(tracker, (shot.image for shot in shots)), strict=True):
        frames.append({})
        for pose in poses:
            x, y, width, height = pose.box
            gaps = {
                name: np.hypot(x + width / 2 - at, y + height / 2 - MIDDLE) for name, at in shot.heads.items()
            }
            nearest = min(gaps, key=gaps.__getitem__, default=None)
            frames[-1][nearest if nearest and gaps[nearest] < 50 else "ghost"] = pose.track
    return frames
