"""From images and videos to the pose of each face."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from headpose.inference.arrays import Color, Image, as_boxes, as_rgb
from headpose.inference.finder import Finder
from headpose.inference.framing import Region
from headpose.inference.graph import loading
from headpose.inference.mtcnn import MTCNN, NETWORKS
from headpose.inference.pose import Pose, head_centre
from headpose.inference.refinement import PoseReader
from headpose.inference.sources import Source
from headpose.inference.tracker import TrackedFrame, Tracker


class Estimator:
    def __init__(self, folder: Path, threads: int = 0) -> None:
        """Load a model folder. `threads` bounds the cores that one call uses; 0 is all of them."""
        self.reader = PoseReader(folder, threads)
        self.card, self.graph = self.reader.card, self.reader.graph
        for name in NETWORKS:
            self.card.verified(folder, f"{name}.onnx")
        with loading(folder):
            self.detector = MTCNN(folder, threads)

    def __call__(self, image: Image, *, boxes: ArrayLike | None = None, **options: Any) -> list[Pose]:
        """Return a pose for each face of an image: a path, encoded bytes, or an array with its `color`.

        `boxes` (x, y, width, height) replace the detector. The other options are those of `batch`.
        """
        return self.batch([image], boxes=[boxes], **options)[0]

    def batch(
        self,
        pictures: Sequence[Image],
        *,
        color: Color | None = None,
        boxes: Sequence[ArrayLike | None] | None = None,
        cropped: bool = False,
        fov: float | None = None,
        main_face: bool = False,
        region: Region | None = None,
        min_face: float | None = None,
    ) -> list[list[Pose]]:
        """Return the poses in each of several images, which may differ in size.

        `cropped` says that each image is one face. `fov` is the camera's horizontal field of view in degrees.
        """
        finder, rgb = self.finder(fov, region, min_face), [as_rgb(picture, color) for picture in pictures]
        given = [
            None if own is None else as_boxes(own, image.shape)
            for image, own in zip(rgb, [None] * len(rgb) if boxes is None else boxes, strict=True)
        ]
        pairs = [
            (image, box) for image, own in zip(rgb, given, strict=True) if own is not None for box in own
        ]
        in_boxes, poses = iter(finder.in_boxes(pairs)), []
        for image, own in zip(rgb, given, strict=True):
            if own is not None:
                faces = list(islice(in_boxes, len(own)))
            else:
                faces = finder.main_face(image, cropped) if cropped or main_face else finder.all_faces(image)
            poses.append(
                [
                    Pose.of(face, number, face.sighting.rotation, head_centre(face, fov, image.shape))
                    for number, face in enumerate(faces)
                ]
            )
        return poses

    def tracker(
        self,
        *,
        fov: float | None = None,
        smooth: bool = True,
        cropped: bool = False,
        main_face: bool = False,
        region: Region | None = None,
        min_face: float | None = None,
    ) -> Tracker:
        """Return a function from each frame and its time to its poses, for frames that the caller reads."""
        return Tracker(self.finder(fov, region, min_face), smooth, cropped, main_face)

    def track(self, source: str | Path | int, **options: Any) -> Iterator[TrackedFrame]:
        """Yield each frame of a file, a stream's URL or a camera's number. The options are `tracker`'s.

        Damaged frames are skipped, and named in a warning at the end.
        """
        from headpose.inference.video import open_video  # photos do without PyAV

        tracker = self.tracker(**options)
        with closing(open_video(source)) as video:
            yield from tracker.play(video)
        if video.damage:
            warnings.warn(f"{Source.of(str(source)).name}: {video.damage}", stacklevel=2)

    def finder(self, fov: float | None, region: Region | None, min_face: float | None) -> Finder:
        return Finder(self.reader, self.detector, fov, region, min_face)
