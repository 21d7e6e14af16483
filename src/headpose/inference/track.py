"""One head over time: where it is going, what it looks like, and its steadied pose."""

import math

import cv2
import numpy as np

from headpose.geometry.crop import Window
from headpose.inference.finder import Face
from headpose.inference.refinement import Sighting

# Seconds over which a track's speed and looks are averaged. Beside another head, which may drag its window
# along, it trusts what it knew.
RECENT, RECENT_IN_A_CROWD = 0.15, 1.0
JUMP, SPIN = 25.0, 300.0  # degrees by which a pose may differ from the last, and more for each second between
LEAP = 0.45  # face sizes by which a head may miss its expected window
CHANGED = 0.3  # in looks, from 0 for the same to 1 for unrelated
STRAY = 2.0  # face sizes a second by which a hidden head may leave its course
# A new pose weighs STEADY when the head is still, which lags under two frames, and 1 from FAST degrees on.
STEADY, FAST = 0.38, 15.0


class Track:
    def __init__(self, face: Face, time: float) -> None:
        self.face = face
        self.number: int | None = None  # given once the face is confirmed
        self.born = self.seen = self.vouched = time
        self.visible, self.scores = True, [face.confidence]  # while it has no number
        self.place, self.velocity = complex(*face.sighting.window[:2]), 0j  # averaged; x + iy in pixels
        self.looks = face.sighting.thumbnail.astype(np.float32)
        self.rotation: np.ndarray | None = None
        self.centre: np.ndarray | None = None

    @property
    def window(self) -> Window:
        return self.face.sighting.window

    def expected(self, time: float) -> Window:
        """Return where to look. A hidden head is taken to hold its course."""
        x, y, size, turn = self.window
        place = (complex(x, y) if self.visible else self.place) + self.velocity * (time - self.seen)
        return Window(place.real, place.imag, size, turn)

    def continues(self, seen: Sighting, time: float) -> bool:
        """Say whether a sighting follows from the last one without a jump."""
        last = self.face.sighting
        return (
            apart(self.expected(time), seen.window) < LEAP
            and angle(last.rotation, seen.rotation) < JUMP + SPIN * min(time - self.seen, 0.2)
            and unlike(last.thumbnail if self.visible else self.looks, seen.thumbnail) < CHANGED
        )

    def mismatch(self, seen: Sighting, time: float) -> float:
        """Return how badly a sighting fits this head, to choose among tracks."""
        course = self.place + self.velocity * (time - self.seen)
        off_course = apart(Window(course.real, course.imag, self.window.size), seen.window)
        return min(off_course, 0.5 + apart(self.window, seen.window)) + 2 * unlike(self.looks, seen.thumbnail)

    def reaches(self, window: Window, time: float) -> bool:
        gap = min(apart(self.expected(time), window), apart(self.window, window))
        return gap < 2 * LEAP + STRAY * (time - self.seen)

    def update(self, face: Face, time: float, crowded: bool) -> None:
        """Move on by an alpha-beta filter, whose gains follow from the time that has passed."""
        if (elapsed := time - self.seen) > 0:
            recent = min(RECENT_IN_A_CROWD if crowded else RECENT, (time - self.born) / 2)
            kept = math.exp(-elapsed / recent)
            course = self.place + self.velocity * elapsed
            surprise = complex(*face.sighting.window[:2]) - course
            self.place = course + (1 - kept**2) * surprise
            self.velocity += (1 - kept) ** 2 * surprise / elapsed
            cv2.accumulateWeighted(face.sighting.thumbnail, self.looks, 1 - kept)
        if not self.visible:
            self.rotation = self.centre = None  # a pose starts afresh after a gap
        self.face, self.seen, self.visible = face, time, True

    def blend(self, rotation: np.ndarray, centre: np.ndarray | None) -> np.ndarray:
        """Steady the centre, and return a blend of matrices, which has no trouble at ±180° or in profile."""
        self.centre = centre if self.centre is None else self.centre + STEADY * (centre - self.centre)
        if self.rotation is None:
            return rotation
        weight = STEADY + (1 - STEADY) * min(angle(self.rotation, rotation) / FAST, 1) ** 2
        return self.rotation + weight * (rotation - self.rotation)


def apart(a: Window, b: Window) -> float:
    """Return how far apart two windows are in place and size, in sizes of the smaller."""
    return (math.hypot(a.x - b.x, a.y - b.y) + abs(a.size - b.size) / 2) / min(a.size, b.size)


def angle(a: np.ndarray, b: np.ndarray) -> float:
    """Return `rotations.geodesic` of one pair, less exactly and in a tenth of its time."""
    return math.degrees(math.acos(min(max((float(np.vdot(a, b)) - 1) / 2, -1), 1)))


def unlike(a: np.ndarray, b: np.ndarray) -> float:
    """Return 1 less the correlation of two thumbnails, which a change of light leaves as it is."""
    first, second = (each.astype(np.float32).ravel() for each in (a, b))
    return 1 - cv2.compareHist(first, second, cv2.HISTCMP_CORREL)
