"""The faces of one source, image or video, under the options of `predict`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from headpose.inference import framing
from headpose.inference.estimator import Estimator, Pose
from headpose.inference.mtcnn import Detections
from headpose.inference.sources import GivenBoxes, Source
from headpose.inference.tracker import Tracker
from headpose.storage import images
from headpose.storage.parallel import read_ahead

if TYPE_CHECKING:
    from headpose.inference.video import Camera, Frame, Video

DETECT_EVERY = 0.23  # seconds of video
SMALLEST_SHARE = 1 / 16  # of a frame's shorter side
FRAMES_AHEAD = 8  # enough to hide one detection

Poses = dict[int, Pose]  # by track


@dataclass(frozen=True)
class Predictor:
    estimator: Estimator
    boxes: GivenBoxes | None = None
    cropped: bool = False
    main_face: bool = False
    region: framing.Region | None = None
    min_face: float | None = None
    smooth: bool = True

    def image(self, source: Source) -> tuple[np.ndarray, Poses]:
        image = images.decode(Path(source.name).read_bytes())
        boxes = self.boxes(source, 0, image.shape) if self.boxes else self.find(image)
        return image, dict(enumerate(self.estimator(image, color="rgb", boxes=boxes)))

    def find(self, image: np.ndarray) -> np.ndarray:
        return self.estimator.find(image, self.cropped, self.main_face, self.region, self.min_face)

    def video(self, source: Source, video: "Video | Camera") -> Iterator[tuple["Frame", Poses]]:
        """One thread decodes and now and then detects, while this one tracks and estimates."""
        tracker = Tracker(self.estimator.detector)
        for frame, detected in read_ahead(self.with_detections(video), 0 if video.live else FRAMES_AHEAD):
            if self.boxes or self.cropped:
                given = (
                    self.boxes(source, frame.number, frame.image.shape)
                    if self.boxes
                    else self.find(frame.image)
                )
                tracks = tracker.follow_boxes(given, frame.time)
            else:
                tracks = tracker.follow(frame.image, frame.time, detected)
                tracks = [
                    each for each in tracks if framing.in_region(each.box[None], frame.image, self.region)[0]
                ]
                tracks = sorted(tracks, key=lambda each: each.box[2])[-1:] if self.main_face else tracks
            estimates = self.estimator.estimate([(frame.image, track.box) for track in tracks])
            poses = {
                track.number or 0: Pose.of(track.smooth(matrix) if self.smooth else matrix, error, track.box)
                for track, matrix, error in zip(tracks, *estimates[:2], strict=True)
            }
            yield frame, poses

    def with_detections(self, video: "Video | Camera") -> Iterator[tuple["Frame", Detections | None]]:
        due = 0.0
        for frame in video:
            if self.boxes or self.cropped or frame.time < due:
                yield frame, None
                continue
            due = frame.time + DETECT_EVERY
            smallest = self.min_face or max(
                SMALLEST_SHARE * min(frame.image.shape[:2]), framing.SMALLEST_FACE
            )
            yield frame, self.estimator.detector.detect([frame.image], smallest)[0]
