"""Find the heads of known tracks again in a new frame."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from headpose.geometry.crop import Window
from headpose.inference import framing
from headpose.inference.finder import SURE, Candidate, Face, Finder
from headpose.inference.framing import apart
from headpose.inference.mtcnn import FOUND
from headpose.inference.refinement import Care, Sighting, consensus
from headpose.inference.track import MOVED, Track

# MTCNN is asked about a head that claims to face the camera, and may deny it for only so long.
FACING, VOUCHED, ASK_AFTER, PATIENCE = 0.6, 0.3, 0.5, 1.2  # a cosine, a score, and seconds
SAME_HEAD = 0.4  # face sizes between two windows


class Follower:
    def __init__(self, finder: Finder) -> None:
        self.finder = finder
        self.foreseen: dict[tuple[float, Window], Sighting] = {}  # by time

    def foresee(self, tracks: Sequence[Track], frames: Sequence[tuple[np.ndarray, float]]) -> None:
        """Take the looks of several frames at once, in half the time. This changes no result."""
        if self.finder.reader.graph.frames_itself:
            views = {
                (time, window): (image, window)
                for image, time in frames
                for window in (
                    track.expected(time) for track in tracks if track.visible and not track.is_averted
                )
            }
            self.foreseen = dict(
                zip(views, self.finder.reader.look([*views.values()], self.finder.fov), strict=True)
            )

    def __call__(self, tracks: Sequence[Track], image: np.ndarray, time: float) -> dict[Track, Face]:
        """Return the tracks whose heads are where they were expected. One head goes to one track."""
        windows = {track: window for track in tracks if is_inside(window := track.expected(time), image)}
        faces = dict[Track, Face]()
        if self.finder.reader.graph.frames_itself:
            plain = iter(self.look(image, time, [windows[each] for each in windows if not each.is_averted]))
            for track, window in windows.items():
                seen = self.look_closely(track, image, window) if track.is_averted else next(plain)
                if track.continues(seen, time) and self.is_believed(track, seen, image, time):
                    faces[track] = Face.of(seen, seen.presence)
                elif seen.facing > 0 and track.is_like(seen):
                    windows[track] = seen.window
        if lost := {track: window for track, window in windows.items() if track not in faces}:
            faces |= self.reframed(lost, image, time)

        def claim(track: Track) -> tuple[bool, float]:
            return track.number is None, track.mismatch(faces[track].sighting, time)

        beaten = {
            max(a, b, key=claim)
            for a, b in combinations(faces, 2)
            if apart(faces[a].sighting.window, faces[b].sighting.window) < SAME_HEAD
        }
        return {track: face for track, face in faces.items() if track not in beaten}

    def look_closely(self, track: Track, image: np.ndarray, window: Window) -> Sighting:
        """A hidden face's window and its pose mislead each other, so it gets a second look, in a mirror."""
        reader, looks = self.finder.reader, []
        for mirrored in False, reader.mirrors:
            (seen,) = reader.look([(image, window)], self.finder.fov, mirrored)
            looks.append(seen := track.resized(seen))
            window = seen.window
        return consensus(looks)._replace(window=window)

    def look(self, image: np.ndarray, time: float, windows: list[Window]) -> list[Sighting]:
        reader, fov = self.finder.reader, self.finder.fov
        known = [self.foreseen.pop((time, window), None) for window in windows]
        unseen = [(image, window) for window, seen in zip(windows, known, strict=True) if seen is None]
        fresh = iter(reader.look(unseen, fov))
        first = [seen or next(fresh) for seen in known]
        return reader.refine([(image, window) for window in windows], fov, lambda _: Care(MOVED, 2), first)

    def reframed(self, lost: dict[Track, Window], image: np.ndarray, time: float) -> dict[Track, Face]:
        """MTCNN's last network frames a head that the pose network has lost, or cannot frame at all."""
        answers = map(Candidate._make, framing.checked(self.finder.detector, image, [*lost.values()]))
        found = {track: answer for track, answer in zip(lost, answers, strict=True) if answer.score > FOUND}
        for track, answer in found.items():
            track.vouch(answer.score, time)
        return dict(zip(found, self.finder.read(image, [*found.values()]), strict=True))

    def is_believed(self, track: Track, seen: Sighting, image: np.ndarray, time: float) -> bool:
        """The network's presence is too trusting on real clutter, so MTCNN must vouch for what it can see.

        Only a head of which MTCNN has once been sure may turn away from it.
        """
        is_proven, waited = track.best_score > SURE, time - track.vouched
        if track.number is not None:
            if is_proven and seen.facing < FACING:
                track.vouched = max(track.vouched, time - ASK_AFTER)
                return True
            if waited < ASK_AFTER:
                return True
        ((_, score),) = framing.checked(self.finder.detector, image, [seen.window])
        if score > (VOUCHED if is_proven else FOUND):
            track.vouch(score, time)
            return True
        return track.number is not None and waited < PATIENCE


def is_inside(window: Window, image: np.ndarray) -> bool:
    return 0 <= window.x <= image.shape[1] and 0 <= window.y <= image.shape[0]
