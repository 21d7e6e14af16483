"""Look at a head through a window, and let a self-framing network choose a better one."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from headpose.geometry.camera import Camera, through
from headpose.geometry.crop import View, Window
from headpose.geometry.face import widening
from headpose.inference import pixels
from headpose.inference.card import GRAPH, Card
from headpose.inference.graph import Estimates, PoseGraph

MOST_LOOKS = 5
SETTLED = 0.06  # face sizes by which a window may still move
REACH = 0.8  # sizes of the first window; further off, it has found another head or none
LEANING = 0.5  # the least length of the head's down axis in the image that says which way is down
LIGHT = 200e6  # multiply-accumulates; a lighter network is quickest with a core for each batch
SHARE = 2  # the fewest faces that are worth another core


class Sighting(NamedTuple):
    """What one look gives. A network that does not frame itself has no landmarks or presence."""

    rotation: np.ndarray  # (3, 3): in the camera's axes if its lens is known, else along the line of sight
    expected_error: float
    window: Window  # where to look next
    facing: float  # the cosine of the angle between the nose and the line of sight
    thumbnail: np.ndarray  # (8, 8, 3), of the crop
    landmarks: np.ndarray | None = None  # (LANDMARKS, 2), in the image's pixels
    presence: float = 1.0


class PoseReader:
    """A model folder's network, with its crop. `fov` is the images' horizontal field of view, in degrees."""

    def __init__(self, folder: Path, threads: int = 0) -> None:
        self.card = Card.load(folder)
        is_light = self.card.multiply_accumulates < LIGHT
        self.graph = PoseGraph(self.card.verified(folder, GRAPH), 1 if is_light else threads)
        self.cores = (threads or cv2.getNumberOfCPUs()) if is_light else 1
        self.helpers = ThreadPoolExecutor(self.cores)

    def look(self, views: Sequence[View], fov: float | None = None) -> list[Sighting]:
        if not views:
            return []
        step = max(math.ceil(len(views) / self.cores), SHARE)
        others = [
            self.helpers.submit(self.read, views[i : i + step], fov) for i in range(step, len(views), step)
        ]
        return self.read(views[:step], fov) + [sighting for part in others for sighting in part.result()]

    def read(self, views: Sequence[View], fov: float | None) -> list[Sighting]:
        """With a known lens, each head is seen as by a camera that is turned to face it."""
        turned = [
            (None, None) if fov is None else Camera.of(fov, image.shape).turned_to(window.x, window.y)
            for image, window in views
        ]
        faces = [
            pixels.lit(pixels.cut(image, self.card.crop, window, lens))
            for (image, window), (_, lens) in zip(views, turned, strict=True)
        ]
        seen, sightings = self.graph(np.array(faces)), []
        for index, ((_, window), (axes, lens)) in enumerate(zip(views, turned, strict=True)):
            sighting = self.sighting(window, faces[index], seen, index)
            sightings.append(sighting if axes is None or lens is None else turned_back(sighting, axes, lens))
        return sightings

    def sighting(self, window: Window, face: np.ndarray, seen: Estimates, index: int) -> Sighting:
        """Bring an answer from the crop's frame into the image's."""
        rotation, landmarks, presence = window.rotation @ seen.rotations[index], None, 1.0
        if self.graph.frames_itself:
            landmarks, presence = (
                self.card.crop.to_image(seen.landmarks[index], window),
                seen.presence.item(index),
            )
            right, down = rotation[:2, 1].tolist()
            turn = math.atan2(-right, down) if math.hypot(right, down) > LEANING else window.turn
            window = Window.around(landmarks, turn)
            window = window._replace(size=window.size * float(widening(rotation[2, 2])))
        error, thumbnail = (
            seen.expected_errors.item(index),
            cv2.resize(face, (8, 8), interpolation=cv2.INTER_AREA),
        )
        return Sighting(
            self.card.offset.added(rotation),
            error,
            window,
            rotation.item(2, 2),
            thumbnail,
            landmarks,
            presence,
        )

    def refine(
        self, views: Sequence[View], fov: float | None = None, settled: float = SETTLED, least: float = 0.0
    ) -> list[Sighting]:
        """Look again through each window that the network moves, until it stays.

        A window is left once its presence is under `least`. One that strays keeps its first sighting.
        """
        first = self.look(views, fov)
        sightings, windows = first.copy(), {index: window for index, (_, window) in enumerate(views)}
        for _ in range(MOST_LOOKS - 1):
            windows = {
                index: sightings[index].window
                for index, last in windows.items()
                if last.distance(sightings[index].window) > settled and sightings[index].presence >= least
            }
            again = self.look([(views[index][0], window) for index, window in windows.items()], fov)
            for index, sighting in zip(windows, again, strict=True):
                sightings[index] = sighting
        return [
            early if math.dist(start[:2], last.window[:2]) > REACH * start.size else last
            for (_, start), early, last in zip(views, first, sightings, strict=True)
        ]


def turned_back(seen: Sighting, axes: np.ndarray, lens: np.ndarray) -> Sighting:
    """Bring a sighting from the turned camera's frame into the real one's."""
    ((x, y),) = through(lens, np.array([seen.window[:2]])).tolist()
    landmarks = None if seen.landmarks is None else through(lens, seen.landmarks)
    return seen._replace(
        rotation=axes @ seen.rotation, window=seen.window._replace(x=x, y=y), landmarks=landmarks
    )
