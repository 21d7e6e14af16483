"""One head over time: where it is going, what it looks like, and its steadied pose."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from headpose.geometry import single
from headpose.geometry.crop import Window
from headpose.inference.finder import PRESENT, Face
from headpose.inference.framing import apart
from headpose.inference.refinement import Sighting

# Seconds over which a track's speed and looks are averaged. Beside another head, which may drag its window
# along, it trusts what it knew.
RECENT, RECENT_IN_A_CROWD = 0.15, 1.0
JUMP, SPIN = 25.0, 300.0  # degrees by which a pose may differ from the last, and more for each second between
LEAP = 0.45  # face sizes by which a head may miss its expected window
SWELL, RESIZED = 1.12, 1.4  # factors by which a window, and a face, may be off the average size
AVERTED, GUESS = 0.2, 0.1  # the cosine below which a face is hidden, and the weight that its size then has
MOVED = 0.15  # face sizes by which a head may be off its window before it gets a second look
CHANGED = 0.3  # in looks, from 0 for the same to 1 for unrelated
STRAY = 2.0  # face sizes a second by which a hidden head may leave its course
# A new pose weighs STEADY when the head is still, which lags under two frames, and 1 from FAST degrees on.
STEADY, FAST = 0.38, 15.0


class Course(NamedTuple):
    start: Window
    velocity: complex  # x + iy, in pixels a second
    time: float

    def at(self, time: float) -> Window:
        (x, y, size, turn), step = self.start, self.velocity * (time - self.time)
        return Window(x + step.real, y + step.imag, size, turn)


class Track:
    def __init__(self, face: Face, time: float) -> None:
        self.face, self.visible = face, True
        self.number: int | None = None  # given once the face is confirmed
        self.born = self.seen = self.vouched = time
        self.scores = [face.confidence]  # MTCNN's, while it has no number
        self.best_score = face.confidence
        # Averages over its recent past. A place is x + iy, in pixels.
        self.place, self.velocity, self.size = complex(*self.window[:2]), 0j, face.sighting.face_size
        self.looks = face.sighting.thumbnail.copy()
        self.rotation: np.ndarray | None = None  # as last smoothed
        self.centre: np.ndarray | None = None
        self.take_aim()

    @property
    def window(self) -> Window:
        return self.face.sighting.window

    @property
    def is_averted(self) -> bool:
        return self.visible and self.face.sighting.facing < AVERTED

    def take_aim(self) -> None:
        """Plan the next windows. Their size is held, or they would shrink onto part of a half-hidden head."""
        x, y, size, turn = self.window
        usual = self.size * self.face.sighting.spread
        self.aim = Course(
            Window(x, y, min(max(size, usual / SWELL), usual * SWELL), turn), self.velocity, self.seen
        )

    def course(self, time: float) -> Window:
        start = Window(
            self.place.real, self.place.imag, self.size * self.face.sighting.spread, self.window.turn
        )
        return Course(start, self.velocity, self.seen).at(time)

    def expected(self, time: float) -> Window:
        return self.aim.at(time) if self.visible else self.course(time)

    def vouch(self, score: float, time: float) -> None:
        self.vouched, self.best_score = time, max(score, self.best_score)
        if self.number is None:
            self.scores.append(score)

    def resized(self, seen: Sighting) -> Sighting:
        """Hold the size of a head that turns away: in a tight window it looks smaller, and less turned."""
        size = self.size * seen.spread * (seen.face_size / self.size) ** GUESS
        return seen._replace(window=seen.window._replace(size=size)) if seen.facing < AVERTED else seen

    def is_like(self, seen: Sighting) -> bool:
        """Say whether a sighting is of a head of this size."""
        return seen.presence > PRESENT and 1 / RESIZED < seen.face_size / self.size < RESIZED

    def continues(self, seen: Sighting, time: float) -> bool:
        """Say whether a sighting follows from the last one without a jump."""
        last, expected = self.face.sighting, self.expected(time)
        return (
            self.is_like(seen)
            and math.dist(expected[:2], seen.window[:2]) < LEAP * expected.size
            and single.geodesic(last.rotation, seen.rotation) < JUMP + SPIN * min(time - self.seen, 0.2)
            and unlike(last.thumbnail if self.visible else self.looks, seen.thumbnail)
            < CHANGED * (1 + self.is_averted)
        )

    def mismatch(self, seen: Sighting, time: float) -> float:
        """Return how badly a sighting fits this head, to choose among tracks."""
        off_course = min(apart(self.course(time), seen.window), 0.5 + apart(self.window, seen.window))
        return off_course + 2 * unlike(self.looks, seen.thumbnail)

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
            self.size += (1 - kept) * (face.sighting.face_size - self.size)
            cv2.accumulateWeighted(face.sighting.thumbnail, self.looks, 1 - kept)
        if not self.visible:
            self.rotation = self.centre = None  # a pose starts afresh after a gap
        is_off = not self.visible or self.aim.at(time).distance(face.sighting.window) > MOVED
        self.face, self.seen, self.visible = face, time, True
        if is_off or self.is_averted:
            self.take_aim()

    def smoothed(
        self, rotation: np.ndarray, centre: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Blend matrices and project the blend, which has no trouble at ±180° or in profile."""
        if self.rotation is not None:
            weight = STEADY + (1 - STEADY) * min(single.geodesic(self.rotation, rotation) / FAST, 1) ** 2
            rotation = single.project(cv2.addWeighted(rotation, weight, self.rotation, 1 - weight, 0))
        if self.centre is not None and centre is not None:
            centre = self.centre + STEADY * (centre - self.centre)
        self.rotation, self.centre = rotation.copy(), centre
        return rotation, centre


def unlike(a: np.ndarray, b: np.ndarray) -> float:
    """Return 1 less the correlation of two thumbnails, which a change of light leaves as it is."""
    return 1 - cv2.compareHist(a, b, cv2.HISTCMP_CORREL)
