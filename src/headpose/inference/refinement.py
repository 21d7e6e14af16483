"""Look at a head through a window, and let a self-framing network choose a better one."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from headpose.geometry import single
from headpose.geometry.camera import Camera, through
from headpose.geometry.crop import View, Window
from headpose.geometry.face import MEAN_FACE, widening
from headpose.inference import pixels
from headpose.inference.card import GRAPH, Card
from headpose.inference.graph import Estimates, PoseGraph

REACH = 0.6  # sizes of the first window
CLEAR = 10  # degrees of expected error
SIDE_ON = 0.5  # the cosine of a turn from which a head counts as in profile
TRUST = 4  # the power of its expected error by which a look is weighed
LEANING = 0.5  # the least length of the head's down axis in the image that says which way is down
LIGHT = 200e6  # multiply-accumulates; a lighter network is quickest with a core for each batch
FRONTAL_SIZE = single.window_around(MEAN_FACE[:, :2], 0).size
SHARE = 4  # the fewest faces that are worth another core


class Care(NamedTuple):
    """When to stop looking again at a head."""

    settled: float = 0.06  # face sizes by which its window may still move
    looks: int = 4


class Sighting(NamedTuple):
    """What one look gives. A network that does not frame itself has no landmarks or presence."""

    rotation: np.ndarray  # (3, 3): in the camera's axes if its lens is known, else along the line of sight
    expected_error: float
    window: Window  # where to look next
    aspect: np.ndarray  # the rotation along the line of sight, as the network gives it
    thumbnail: np.ndarray  # the crop's colours at 8 × 8, in a row
    landmarks: np.ndarray | None = None  # (LANDMARKS, 2), in the image's pixels
    presence: float = 1.0
    spread: float = 1.0  # the window's size in this pose, over its size from the front

    @property
    def facing(self) -> float:
        """1 from the front, 0 in profile and −1 from behind."""
        return self.aspect.item(2, 2)

    @property
    def is_clear(self) -> bool:
        """Whether a network that frames itself has made the head out."""
        return self.landmarks is not None and self.expected_error < CLEAR

    @property
    def face_size(self) -> float:
        """A size that stays the same while the head turns."""
        return self.window.size / self.spread


class PoseReader:
    """A model folder's network, with its crop. `fov` is the images' horizontal field of view, in degrees."""

    def __init__(self, folder: Path, threads: int = 0) -> None:
        self.card = Card.load(folder)
        is_light = self.card.multiply_accumulates < LIGHT
        self.graph = PoseGraph(self.card.verified(folder, GRAPH), 1 if is_light else threads)
        self.cores = (threads or cv2.getNumberOfCPUs()) if is_light else 1
        self.mirrors = bool(self.card.job["settings"].get("mirror"))  # it has learnt from mirrored faces
        self.helpers = ThreadPoolExecutor(self.cores)

    def look(self, views: Sequence[View], fov: float | None = None, mirrored: bool = False) -> list[Sighting]:
        if not views:
            return []
        step = math.ceil(len(views) / min(max(len(views) // SHARE, 1), self.cores))
        first, *others = [views[i : i + step] for i in range(0, len(views), step)]
        shared = [self.helpers.submit(self.read, part, fov, mirrored) for part in others]
        return self.read(first, fov, mirrored) + [sighting for part in shared for sighting in part.result()]

    def read(self, views: Sequence[View], fov: float | None, mirrored: bool) -> list[Sighting]:
        """With a known lens, each head is seen as by a camera that is turned to face it."""
        turned = [
            (None, None) if fov is None else Camera.of(fov, image.shape).turned_to(window.x, window.y)
            for image, window in views
        ]
        faces = np.array(
            [
                pixels.lit(self.cut(image, window, lens))
                for (image, window), (_, lens) in zip(views, turned, strict=True)
            ]
        )
        seen, sightings = self.graph.in_a_mirror(faces) if mirrored else self.graph(faces), []
        for index, ((_, window), (axes, lens)) in enumerate(zip(views, turned, strict=True)):
            sighting = self.sighting(window, faces[index], seen, index)
            sightings.append(sighting if axes is None or lens is None else turned_back(sighting, axes, lens))
        return sightings

    def cut(self, image: np.ndarray, window: Window, lens: np.ndarray | None) -> np.ndarray:
        """A network that looks only once gets the very pixels of its training, and others a quicker cut."""
        if self.graph.frames_itself or lens is not None:
            return pixels.cut(image, self.card.crop, window, lens)
        return self.card.crop.cut(image, window)

    def sighting(self, window: Window, face: np.ndarray, seen: Estimates, index: int) -> Sighting:
        """Bring an answer from the crop's frame into the image's."""
        aspect, error = window.rotation.dot(seen.rotations[index]), seen.expected_errors.item(index)
        rotation = self.card.offset.added(aspect)
        thumbnail = cv2.resize(face, (8, 8), interpolation=cv2.INTER_AREA).astype(np.float32).ravel()
        if not self.graph.frames_itself:
            return Sighting(rotation, error, window, aspect, thumbnail)
        landmarks = self.card.crop.to_image(seen.landmarks[index], window)
        right, down = aspect.item(0, 1), aspect.item(1, 1)
        turn = math.atan2(-right, down) if math.hypot(right, down) > LEANING else window.turn
        wider = float(widening(aspect[2, 2])) if aspect.item(2, 2) < 0 else 1
        x, y, size, _ = single.window_around(landmarks, turn)
        spread = wider * single.window_around(MEAN_FACE.dot(aspect[:2].T), turn).size / FRONTAL_SIZE
        window, presence = Window(x, y, wider * size, turn), seen.presence.item(index)
        return Sighting(rotation, error, window, aspect, thumbnail, landmarks, presence, spread)

    def refine(
        self,
        views: Sequence[View],
        fov: float | None = None,
        care: Callable[[Window], Care] = lambda _: Care(),
        first: Sequence[Sighting] | None = None,
    ) -> list[Sighting]:
        """Look again through each window that the network moves, until it stays or strays.

        Every other look is in a mirror, which gives a second opinion at no cost. `first` are the first looks,
        if they have been taken.
        """
        series = [[seen] for seen in first or self.look(views, fov)]
        windows = {index: window for index, (_, window) in enumerate(views)}
        cares = [care(window) for _, window in views]
        for number in count(1):
            windows = {
                index: window
                for index, last in windows.items()
                if number < cares[index].looks
                and last.distance(window := series[index][-1].window) > cares[index].settled
                and not strays(views[index][1], window)
            }
            if not windows:
                break
            again = [(views[index][0], window) for index, window in windows.items()]
            for index, seen in zip(
                windows, self.look(again, fov, self.mirrors and number % 2 == 1), strict=True
            ):
                series[index].append(seen)
        return list(map(consensus, series))

    def from_boxes(self, views: Sequence[View], fov: float | None = None) -> list[Sighting]:
        """Refine boxes of any kind. One around a whole head in profile has the face low and to one side."""
        sightings = self.refine(views, fov)
        if not self.graph.frames_itself:
            return sightings
        unclear = [i for i, seen in enumerate(sightings) if not seen.is_clear or abs(seen.facing) < SIDE_ON]
        sides = [
            self.refine(
                [(views[i][0], face_in_head(views[i][1], side)) for i in unclear],
                fov,
                lambda _: Care(looks=2),
            )
            for side in (-1, 1)
        ]
        for index, *others in zip(unclear, *sides, strict=True):
            sightings[index] = consensus([*others, sightings[index]])
        return sightings


def face_in_head(head: Window, side: int) -> Window:
    return Window(head.x + 0.17 * side * head.size, head.y + 0.12 * head.size, 0.72 * head.size, head.turn)


def consensus(looks: Sequence[Sighting]) -> Sighting:
    """Weigh the looks at one head by how sure each is. The last may have talked itself into a mistake."""
    if len(looks) == 1:
        return looks[0]
    least = min(seen.expected_error for seen in looks)
    weights = [(least / seen.expected_error) ** TRUST if seen.expected_error else 1 for seen in looks]
    rotation = single.project(np.tensordot(weights, [seen.rotation for seen in looks], 1))
    latest = next(seen for seen, weight in zip(looks[::-1], weights[::-1], strict=True) if weight > 0.5)
    return latest._replace(rotation=rotation)


def strays(start: Window, window: Window) -> bool:
    """Say whether a window has left for another head, or for none."""
    return math.dist(start[:2], window[:2]) > REACH * start.size or not 0.45 < window.size / start.size < 2


def turned_back(seen: Sighting, axes: np.ndarray, lens: np.ndarray) -> Sighting:
    """Bring a sighting from the turned camera's frame into the real one's."""
    ((x, y),) = through(lens, np.array([seen.window[:2]])).tolist()
    landmarks = None if seen.landmarks is None else through(lens, seen.landmarks)
    return seen._replace(
        rotation=axes @ seen.rotation, window=seen.window._replace(x=x, y=y), landmarks=landmarks
    )
