"""Look at a head through a window, and let a self-framing network choose a better one."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from headpose.geometry.crop import View, Window
from headpose.inference.card import GRAPH, Card
from headpose.inference.graph import PoseGraph

MOST_LOOKS = 5
SETTLED = 0.06  # face sizes by which a window may still move
LEANING = 0.5  # the least length of the head's down axis in the image that says which way is down


class Sighting(NamedTuple):
    """What one look gives. A network that does not frame itself has no landmarks or presence."""

    rotation: np.ndarray  # (3, 3), in the image's axes
    expected_error: float
    window: Window  # where to look next
    landmarks: np.ndarray | None = None  # (LANDMARKS, 2), in the image's pixels
    presence: float | None = None


class PoseReader:
    """A model folder's network, with its crop."""

    def __init__(self, folder: Path, threads: int = 0) -> None:
        self.card = Card.load(folder)
        self.graph = PoseGraph(self.card.verified(folder, GRAPH), threads)

    def look(self, views: Sequence[View]) -> list[Sighting]:
        if not views:
            return []
        faces = np.array([self.card.crop.cut(*view) for view in views])
        answers = zip(*self.graph(faces)[: 4 if self.graph.frames_itself else 2], strict=True)
        return [self.sighting(window, *answer) for (_, window), answer in zip(views, answers, strict=True)]

    def sighting(
        self,
        window: Window,
        rotation: np.ndarray,
        error: float,
        landmarks: np.ndarray | None = None,
        presence: float = 1.0,
    ) -> Sighting:
        """Bring an answer from the crop's frame into the image's."""
        rotation = window.rotation @ rotation
        if landmarks is None:
            return Sighting(self.card.offset.added(rotation), float(error), window)
        landmarks = self.card.crop.to_image(landmarks, window)
        right, down = rotation[:2, 1].tolist()
        turn = math.atan2(-right, down) if math.hypot(right, down) > LEANING else window.turn
        rotation, window = self.card.offset.added(rotation), Window.around(landmarks, turn)
        return Sighting(rotation, float(error), window, landmarks, float(presence))

    def refine(self, views: Sequence[View]) -> list[Sighting]:
        """Look again through each window that the network moves, until it stays."""
        sightings = self.look(views)
        windows = {index: window for index, (_, window) in enumerate(views)}
        for _ in range(MOST_LOOKS - 1):
            windows = {
                index: sightings[index].window
                for index, last in windows.items()
                if last.distance(sightings[index].window) > SETTLED
            }
            again = self.look([(views[index][0], window) for index, window in windows.items()])
            for index, sighting in zip(windows, again, strict=True):
                sightings[index] = sighting
        return sightings
