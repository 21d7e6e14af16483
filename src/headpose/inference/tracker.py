"""Follow faces from frame to frame, and steady their poses."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from headpose.geometry import rotations
from headpose.inference.framing import centers, face_boxes
from headpose.inference.mtcnn import MTCNN, THRESHOLDS, Detections

# A detection this sure is a face at once. A doubtful one, such as a skull printed on a shirt,
# must stay likely for a while.
SURE, LIKELY, PROBATION = 0.995, 0.9, 0.25  # scores, and seconds
MEMORY = 1.0  # seconds for which a face that is hidden or turned away keeps its number
SAME_FACE = 0.6  # face sizes between two centres
# A new pose weighs STEADY when the head is still, which lags under two frames, and 1 from FAST degrees on.
STEADY, FAST = 0.38, 15.0


@dataclass(eq=False)
class Track:
    box: np.ndarray
    since: float
    seen: float
    window: np.ndarray | None = None  # MTCNN's own box, where it looks next
    number: int | None = None  # given once the face is confirmed
    rotation: np.ndarray | None = None

    def smooth(self, rotation: np.ndarray) -> np.ndarray:
        """Blend matrices and project the blend, which has no trouble at ±180° or in profile."""
        if self.rotation is not None:
            weight = STEADY + (1 - STEADY) * min(rotations.geodesic(self.rotation, rotation) / FAST, 1) ** 2
            rotation = rotations.project(weight * rotation + (1 - weight) * self.rotation)
        self.rotation = rotation
        return rotation


class Tracker:
    """Between full detections, only MTCNN's last network runs, once on each face."""

    def __init__(self, detector: MTCNN) -> None:
        self.detector = detector
        self.tracks: list[Track] = []
        self.numbers = count()

    def follow(self, image: np.ndarray, time: float, detected: Detections | None) -> list[Track]:
        """Return the confirmed tracks that are in this frame."""
        self.forget(time)
        updated = self.match(face_boxes(detected), time) if detected else []
        sightings = list(zip(updated, detected.boxes, detected.scores, strict=True)) if detected else []
        for track in [track for track in self.tracks if track not in updated and track.window is not None]:
            refined = self.detector.refine(image, np.array([track.window]))
            if len(refined.scores) and refined.scores[0] > THRESHOLDS[2]:
                box = face_boxes(refined)[0]
                if all(distance(box, other.box) > SAME_FACE / 2 for other, *_ in sightings):  # not merged
                    track.box, track.seen = box, time
                    sightings.append((track, refined.boxes[0], refined.scores[0]))
        for track, window, score in sightings:
            track.window = window
            if track.number is None and score < LIKELY:
                self.tracks.remove(track)
            elif track.number is None and (score > SURE or time - track.since >= PROBATION):
                track.number = next(self.numbers)
        return self.visible([track for track, *_ in sightings])

    def follow_boxes(self, boxes: np.ndarray, time: float) -> list[Track]:
        """Number the boxes of the user's own detector."""
        self.forget(time)
        tracks = self.match(boxes, time)
        for track in tracks:
            if track.number is None:
                track.number = next(self.numbers)
        return self.visible(tracks)

    def forget(self, time: float) -> None:
        self.tracks = [track for track in self.tracks if time - track.seen <= MEMORY]

    def match(self, boxes: np.ndarray, time: float) -> list[Track]:
        """Give each box the nearest free track, or a new one."""
        pairs = [
            (distance(box, track.box), index, track)
            for index, box in enumerate(boxes)
            for track in self.tracks
        ]
        owners: dict[int, Track] = {}
        for gap, index, track in sorted(pairs, key=lambda pair: pair[0]):
            if (
                gap < SAME_FACE + 2 * (time - track.seen)
                and index not in owners
                and track not in owners.values()
            ):
                owners[index] = track  # the longer a face was unseen, the further it may have moved
        for index, box in enumerate(boxes):
            if index not in owners:
                self.tracks.append(owners.setdefault(index, Track(box, since=time, seen=time)))
            owners[index].box, owners[index].seen = box, time
        return [owners[index] for index in range(len(boxes))]

    def visible(self, seen: list[Track]) -> list[Track]:
        """Drop the unconfirmed that were missed, and let a pose start afresh after a gap."""
        self.tracks = [track for track in self.tracks if track in seen or track.number is not None]
        for track in self.tracks:
            if track not in seen:
                track.rotation = None
        return sorted(
            (track for track in seen if track.number is not None), key=lambda track: track.number or 0
        )


def distance(a: np.ndarray, b: np.ndarray) -> float:
    """Return how far apart two boxes are in place and size, in sizes of the smaller."""
    first, second = centers(np.array([a, b]))
    return float((np.hypot(*(first - second)) + abs(a[2] - b[2]) / 2) / min(a[2], b[2]))
