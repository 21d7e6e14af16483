"""Turn samples into rows of the label table, each with the pixels around its face."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from headpose.datasets import shards
from headpose.datasets.sample import NO_FACE, OUT_OF_RANGE, THUMBNAIL, UNREADABLE, Label, Sample
from headpose.errors import cause
from headpose.geometry.boxes import box_fault
from headpose.geometry.crop import BOX, STORED_SCALE, Box, square
from headpose.geometry.rotations import AXES
from headpose.inference import framing
from headpose.inference.mtcnn import MTCNN
from headpose.storage import images
from headpose.storage.files import digest
from headpose.study.dataset import Dataset


class Dropped(Exception):
    """Arguments: the reason, and a detail that names the file."""


@cache
def detector(folder: Path) -> MTCNN:
    return MTCNN(folder, threads=1)


@dataclass(frozen=True)
class Extractor:
    detector_folder: Path
    dataset: Dataset
    angle_limit: float | None

    def __call__(self, samples: Sequence[Sample]) -> list[dict]:
        cv2.setNumThreads(1)  # there is a worker on every core
        return [self.row(sample) for sample in samples]

    def row(self, sample: Sample) -> dict:
        row = {key: getattr(sample, key) for key in ("name", "origin", "subject", "split", "held_out")}
        try:
            label = self.read_label(sample)
            row |= dict(zip(AXES, label.angles, strict=True))
            data, image = read_image(sample)
            box = self.find_box(sample, label, image)
        except Dropped as dropped:
            return row | {"dropped": dropped.args[0], "detail": dropped.args[1]}
        pixels, left, top = surroundings(data, image, box)
        row |= dict(zip(BOX, map(float, box), strict=True))
        if label.landmarks is not None:
            row["landmarks"] = shards.pack_landmarks(label.landmarks)
        row["thumbnail"] = THUMBNAIL(image, box).tobytes()
        return row | {"dropped": "", "digest": digest(data), "left": left, "top": top, "pixels": pixels}

    def read_label(self, sample: Sample) -> Label:
        try:
            label = sample.read_label()
        except (ValueError, OSError) as error:
            raise Dropped(UNREADABLE, f"{sample.origin}: {cause(error)}") from None
        if not np.isfinite(label.angles).all():
            raise Dropped(UNREADABLE, f"{sample.origin}: an angle is not a number")
        if self.angle_limit and max(map(abs, label.angles)) > self.angle_limit:
            raise Dropped(OUT_OF_RANGE, f"{sample.origin}: an angle is beyond ±{self.angle_limit:g}°")
        return label

    def find_box(self, sample: Sample, label: Label, image: np.ndarray) -> Box:
        if label.box is not None:
            if fault := box_fault(label.box, image.shape):
                raise Dropped(UNREADABLE, f"{sample.origin}: {fault}")
            return label.box
        mtcnn = detector(self.detector_folder)
        if label.head:
            box = framing.face_at(mtcnn, image, label.head)
        else:
            box = framing.main_face(mtcnn, image, self.dataset.cropped, self.dataset.region)
        if box is None:
            raise Dropped(NO_FACE, f"{sample.name}: MTCNN found no face")
        return box


def read_image(sample: Sample) -> tuple[bytes, np.ndarray]:
    try:
        data = Path(sample.image).read_bytes()
        return data, images.decode(data)
    except (ValueError, OSError) as error:
        raise Dropped(UNREADABLE, f"{sample.name}: {cause(error)}") from None


def surroundings(data: bytes, image: np.ndarray, box: Box) -> tuple[bytes, int, int]:
    """Return the source pixels around a face, without loss, and the position of their corner."""
    x, y, side = square(box, STORED_SCALE)
    left, top = max(math.floor(x) - 1, 0), max(math.floor(y) - 1, 0)
    region = image[top : math.ceil(y + side) + 1, left : math.ceil(x + side) + 1]
    if len(data) <= region.nbytes // 2 or region.shape == image.shape:  # a PNG would be no smaller
        return data, 0, 0
    return images.encode(region, ".png"), left, top
