"""Follow heads from frame to frame, with one look at each and a search of the whole frame now and then."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import compress, count
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from headpose.geometry.crop import Window
from headpose.inference import framing
from headpose.inference.arrays import Color, as_boxes, as_rgb
from headpose.inference.finder import SURE, Candidate, Face, Finder
from headpose.inference.follower import SAME_HEAD, Follower
from headpose.inference.framing import apart
from headpose.inference.mtcnn import FOUND
from headpose.inference.pose import Pose, head_centre
from headpose.inference.track import Track
from headpose.storage.parallel import read_ahead

if TYPE_CHECKING:
    from headpose.inference.video import Frame, Video, Webcam

ROUTINE, EAGER = 0.85, 0.15  # seconds between searches: always, and while no head is seen or one is missed
SMALLEST_SHARE = 1 / 16  # of a frame's shorter side
# A face this sure gets its number at once. A doubtful one, such as a skull printed on a shirt, must first
# stay likely for a while.
CERTAIN, LIKELY, PROBATION = 0.995, 0.85, 0.09  # confidences, and seconds
MURKY = 13  # degrees of expected error, from which a face that MTCNN was never sure of is given up
MEMORY = 1.5  # seconds for which a hidden head keeps its number
CROWDED = 1.2  # face sizes between two windows
AIMS = 7.5  # in a second: between them, each track's windows are known in advance
BATCH, BATCHES_AHEAD = 6, 6  # the most frames that are looked at together, and such groups decoded in advance
PIXELS_AHEAD = 16 * 1920 * 1080


class TrackedFrame(NamedTuple):
    number: int
    time: float  # seconds
    poses: list[Pose]
    image: np.ndarray  # RGB


class Tracker:
    def __init__(self, finder: Finder, smooth: bool, cropped: bool, main_face: bool) -> None:
        self.finder, self.smooth, self.cropped, self.main_face = finder, smooth, cropped, main_face
        self.follow, self.tracks = Follower(finder), list[Track]()
        self.numbers = count()
        self.time = self.searched = self.last_routine = self.searched_turned = -math.inf

    def __call__(
        self, image: np.ndarray, time: float, *, color: Color | None = None, boxes: ArrayLike | None = None
    ) -> list[Pose]:
        """Return the poses in the next frame. `time` is in seconds. `boxes` replace the detector."""
        if not (math.isfinite(time) and time >= self.time):
            raise ValueError(
                f"The time {time} does not follow {self.time}. Take a new tracker for a new video."
            )
        image = as_rgb(image, color)
        if boxes is not None:
            return self.step(image, time, boxes=as_boxes(boxes, image.shape))
        return self.step(image, time, self.routine_search(image, time))

    def play(
        self, video: "Video | Webcam", boxes: Callable[["Frame"], np.ndarray] | None = None
    ) -> Generator[TrackedFrame, None, None]:
        """Track a whole video. Another thread decodes and searches ahead, unless it is live."""
        room = PIXELS_AHEAD // max(video.pixels, 1)
        batch = 1 if video.live else min(max(room // 2, 1), BATCH)
        ahead = 0 if video.live else min(max(room // batch - 1, 1), BATCHES_AHEAD)
        searched = (
            [(frame, None if boxes else self.routine_search(frame.image, frame.time)) for frame in group]
            for group in in_periods(video, batch)
        )
        with closing(read_ahead(searched, ahead)) as groups:
            for group in groups:
                if not (boxes or self.cropped):
                    self.advance(group[0][0].time)
                    self.follow.foresee(self.tracks, [(frame.image, frame.time) for frame, _ in group])
                for frame, found in group:
                    poses = self.step(frame.image, frame.time, found, boxes(frame) if boxes else None)
                    yield TrackedFrame(frame.number, frame.time, poses, frame.image)

    def routine_search(self, image: np.ndarray, time: float) -> list[Candidate] | None:
        """Search if it is time to. This depends on no track, so it can run ahead of them."""
        if self.cropped or time < self.last_routine + ROUTINE:
            return None
        self.last_routine = time
        return self.finder.upright(image, self.smallest(image))

    def smallest(self, image: np.ndarray) -> float:
        return self.finder.min_face or max(SMALLEST_SHARE * min(image.shape[:2]), framing.SMALLEST_FACE)

    def step(
        self,
        image: np.ndarray,
        time: float,
        found: list[Candidate] | None = None,
        boxes: np.ndarray | None = None,
    ) -> list[Pose]:
        self.advance(time)
        if boxes is not None:
            faces = self.assign(self.finder.in_boxes([(image, box) for box in boxes]), self.tracks)
        elif self.cropped:
            (face,) = self.finder.main_face(image, cropped=True)
            faces = {self.tracks[0]: face} if self.tracks else self.assign([face], [])
        else:
            faces = self.follow(self.tracks, image, time)
            faces |= self.assign(self.search(image, found, faces), [t for t in self.tracks if t not in faces])
            faces = self.without_murky(faces)
        self.update(faces, trusted=boxes is not None or self.cropped)
        return self.poses(image)

    def advance(self, time: float) -> None:
        self.tracks = [track for track in self.tracks if track.visible or time - track.seen <= MEMORY]
        if self.tracks and period(time) != period(self.time):
            for track in self.tracks:
                track.take_aim()
        self.time = time

    def search(
        self, image: np.ndarray, found: list[Candidate] | None, known: dict[Track, Face]
    ) -> list[Face]:
        """Return the new faces: from a routine search, or from one more when heads are missing."""
        lacking = not known or len(known) < len(self.tracks)
        if found is None and lacking and self.time >= self.searched + EAGER:
            found = self.finder.upright(image, self.smallest(image))
        if found is None:
            return []
        self.searched = self.time

        def is_new(window: Window) -> bool:
            return all(apart(window, face.sighting.window) > 1.5 * SAME_HEAD for face in known.values())

        faces = self.finder.confirm(
            image, [each for each in found if each.score > FOUND and is_new(each.window)]
        )
        if not known and self.time >= self.searched_turned + ROUTINE:
            self.searched_turned = self.time
            faces = self.finder.with_turned(image, faces, self.smallest(image))
        return [face for face in faces if is_new(face.sighting.window)]

    def assign(self, faces: list[Face], free: list[Track]) -> dict[Track, Face]:
        """Give each face the free track that it fits best, or a new one."""
        pairs = [
            (track.mismatch(face.sighting, self.time), index, track)
            for index, face in enumerate(faces)
            for track in free
            if track.reaches(face.sighting.window, self.time)
        ]
        owners: dict[int, Track] = {}
        for _, index, track in sorted(pairs, key=lambda pair: pair[0]):
            if index not in owners and track not in owners.values():
                owners[index] = track
                track.vouch(faces[index].confidence, self.time)
        for index, face in enumerate(faces):
            if index not in owners:
                self.tracks.append(owners.setdefault(index, Track(face, self.time)))
        return {owners[index]: face for index, face in enumerate(faces)}

    def without_murky(self, faces: dict[Track, Face]) -> dict[Track, Face]:
        if not self.finder.reader.graph.frames_itself:
            return faces
        murky = {
            t for t, face in faces.items() if t.best_score < SURE and face.sighting.expected_error > MURKY
        }
        self.tracks = [track for track in self.tracks if track not in murky]
        return {track: face for track, face in faces.items() if track not in murky}

    def update(self, faces: dict[Track, Face], trusted: bool) -> None:
        windows = [face.sighting.window for face in faces.values()]
        windows += [track.expected(self.time) for track in self.tracks if track not in faces]
        for track, face in faces.items():
            near = sum(apart(face.sighting.window, other) < CROWDED for other in windows)
            track.update(face, self.time, crowded=near > 1)
            if track.number is None:
                score, is_due = fmean(track.scores), self.time - track.born >= PROBATION
                if trusted or score > CERTAIN or (is_due and score > LIKELY):
                    track.number = next(self.numbers)
                elif is_due:
                    track.visible = False
        for track in self.tracks:
            track.visible &= track in faces
        self.tracks = [track for track in self.tracks if track.visible or track.number is not None]

    def poses(self, image: np.ndarray) -> list[Pose]:
        poses = []
        for track in self.tracks:
            if track.visible and track.number is not None:
                reading = track.face.sighting.rotation, head_centre(track.face, self.finder.fov, image.shape)
                poses.append(
                    Pose.of(track.face, track.number, *(track.smoothed(*reading) if self.smooth else reading))
                )
        if self.finder.region:
            boxes = np.reshape([pose.box for pose in poses], (-1, 4))
            poses = list(compress(poses, framing.in_region(boxes, image, self.finder.region)))
        if self.main_face:
            return sorted(poses, key=lambda pose: pose.box[2] * pose.box[3])[-1:]
        return sorted(poses, key=lambda pose: pose.track)


def in_periods(frames: Iterable["Frame"], most: int) -> Iterator[list["Frame"]]:
    """Group the frames for which tracks keep their aim. A video that breaks off still gives its last."""
    group: list[Frame] = []
    try:
        for frame in frames:
            if group and period(frame.time) != period(group[0].time):
                yield group
                group = []
            group.append(frame)
            if len(group) == most:
                yield group
                group = []
    except ValueError:
        yield from filter(None, [group])
        raise
    yield from filter(None, [group])


def period(time: float) -> int:
    return math.floor(time * AIMS + 0.01)
