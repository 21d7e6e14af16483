"""Follow heads from frame to frame, with one look at each and a search of the whole frame now and then."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import combinations, compress, count
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from headpose.geometry import rotations
from headpose.geometry.crop import Window
from headpose.inference import framing
from headpose.inference.arrays import Color, as_boxes, as_rgb
from headpose.inference.finder import PRESENT, Candidate, Face, Finder
from headpose.inference.mtcnn import FOUND
from headpose.inference.pose import Pose, head_centre, poses_of
from headpose.inference.refinement import Sighting
from headpose.inference.track import Track, apart
from headpose.storage.parallel import read_ahead

if TYPE_CHECKING:
    from headpose.inference.video import Frame, Video, Webcam

ROUTINE, EAGER = 0.85, 0.15  # seconds between searches: always, and while no head is seen or one is missed
SMALLEST_SHARE = 1 / 16  # of a frame's shorter side
# A face this sure gets its number at once. A doubtful one, such as a skull printed on a shirt, must first
# stay likely for a while.
CERTAIN, LIKELY, PROBATION = 0.995, 0.85, 0.09  # confidences, and seconds
MEMORY = 1.5  # seconds for which a hidden head keeps its number
# MTCNN is asked about a head that claims to face the camera, and may deny it for only so long.
FACING, VOUCHED, ASK_AFTER, PATIENCE = 0.6, 0.3, 0.5, 1.2  # a cosine, a score, and seconds
SAME_HEAD, CROWDED = 0.4, 1.2  # face sizes between two windows
MOVED = 0.15  # face sizes by which a head may be off its window before it gets a second look
PIXELS_AHEAD, MOST_AHEAD = 16 * 1920 * 1080, 24  # decoded in advance, to hide a search; and frames


class TrackedFrame(NamedTuple):
    number: int
    time: float  # seconds
    poses: list[Pose]
    image: np.ndarray  # RGB


class Tracker:
    def __init__(self, finder: Finder, smooth: bool, cropped: bool, main_face: bool) -> None:
        self.finder, self.smooth, self.cropped, self.main_face = finder, smooth, cropped, main_face
        self.tracks: list[Track] = []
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
        frames: Iterator = (
            (frame, None if boxes else self.routine_search(frame.image, frame.time)) for frame in video
        )
        ahead = 0 if video.live else min(PIXELS_AHEAD // max(video.pixels, 1), MOST_AHEAD)
        with closing(read_ahead(frames, ahead)) as prepared:
            for frame, found in prepared:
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
        self.time = time
        self.tracks = [track for track in self.tracks if track.visible or time - track.seen <= MEMORY]
        if boxes is not None:
            faces = self.assign(self.finder.in_boxes([(image, box) for box in boxes]), self.tracks)
        elif self.cropped:
            (face,) = self.finder.main_face(image, cropped=True)
            faces = {self.tracks[0]: face} if self.tracks else self.assign([face], [])
        else:
            faces = self.follow(image)
            faces |= self.assign(self.search(image, found, faces), [t for t in self.tracks if t not in faces])
        self.update(faces, trusted=boxes is not None or self.cropped)
        return self.poses(image)

    def follow(self, image: np.ndarray) -> dict[Track, Face]:
        """Return the tracks whose heads are where they were expected. One head goes to one track."""
        held = {
            track: seen
            for track, seen in zip(self.tracks, self.observe(image), strict=True)
            if self.holds(track, seen, image)
        }

        def claim(track: Track) -> tuple[bool, float]:
            return track.number is None, track.mismatch(held[track], self.time)

        beaten = {
            max(pair, key=claim)
            for pair in combinations(held, 2)
            if apart(held[pair[0]].window, held[pair[1]].window) < SAME_HEAD
        }
        return {track: Face.of(seen, seen.presence) for track, seen in held.items() if track not in beaten}

    def observe(self, image: np.ndarray) -> list[Sighting]:
        """Look where each track is expected. O-Net frames a network that cannot do so itself."""
        finder, windows = self.finder, [track.expected(self.time) for track in self.tracks]
        if finder.reader.graph.frames_itself:
            return finder.reader.refine([(image, each) for each in windows], finder.fov, MOVED, PRESENT)
        framed = framing.checked(finder.detector, image, windows)
        sightings = finder.reader.look([(image, finder.first_window(each)) for each, _ in framed], finder.fov)
        return [seen._replace(presence=score) for seen, (_, score) in zip(sightings, framed, strict=True)]

    def holds(self, track: Track, seen: Sighting, image: np.ndarray) -> bool:
        """Say whether a sighting is of the track's head. Presence alone is too trusting on real clutter."""
        (height, width), (x, y, _, _) = image.shape[:2], seen.window
        if not (0 <= x <= width and 0 <= y <= height and seen.presence > PRESENT):
            return False
        if seen.landmarks is None:
            track.scores += [seen.presence] * (track.number is None)
            return seen.presence > FOUND
        continues, unvouched = track.continues(seen, self.time), self.time - track.vouched
        if continues and track.number is not None and (unvouched < ASK_AFTER or seen.facing < FACING):
            track.vouched = max(track.vouched, self.time - ASK_AFTER)  # turned away, it cannot be blamed
            return True
        ((_, score),) = framing.checked(self.finder.detector, image, [seen.window])
        track.scores += [(score + seen.presence) / 2] * (track.number is None)
        if score > (VOUCHED if continues else FOUND):
            track.vouched = self.time
            return True
        return continues and unvouched < PATIENCE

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

        faces = self.finder.confirm(image, [each for each in found if is_new(each.window)])
        if not known and self.time >= self.searched_turned + ROUTINE:
            faces, self.searched_turned = (
                self.finder.with_turned(image, faces, self.smallest(image)),
                self.time,
            )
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
                owners[index], track.vouched = track, self.time
        for index, face in enumerate(faces):
            if index not in owners:
                self.tracks.append(owners.setdefault(index, Track(face, self.time)))
        return {owners[index]: face for index, face in enumerate(faces)}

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
        tracks = [track for track in self.tracks if track.visible and track.number is not None]
        if self.finder.region:
            boxes = np.reshape([track.face.box for track in tracks], (-1, 4))
            tracks = list(compress(tracks, framing.in_region(boxes, image, self.finder.region)))
        if not tracks:
            return []
        tracks.sort(key=lambda track: track.number or 0)
        centres = [head_centre(track.face, self.finder.fov, image.shape) for track in tracks]
        if self.smooth:
            matrices = rotations.project(
                np.array(
                    [
                        track.blend(track.face.sighting.rotation, at)
                        for track, at in zip(tracks, centres, strict=True)
                    ]
                )
            )
            centres = [track.centre for track in tracks]
            for track, matrix in zip(tracks, matrices, strict=True):
                track.rotation = matrix.copy()
        else:
            matrices = np.array([track.face.sighting.rotation for track in tracks])
        poses = poses_of(
            [track.face for track in tracks], [track.number or 0 for track in tracks], matrices, centres
        )
        return [max(poses, key=lambda pose: pose.box[2] * pose.box[3])] if self.main_face else poses
