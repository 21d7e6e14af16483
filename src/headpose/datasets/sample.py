"""The one schema that every format is read into."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from headpose.geometry.crop import Box, Crop

THUMBNAIL = Crop(size=12, scale=1.0, lift=0)  # by which near-duplicates are found

# Why a sample is dropped
UNREADABLE, NO_FACE, OUT_OF_RANGE, REPEATED = "unreadable", "no face", "outside the protocol", "repeated"


class Label(NamedTuple):
    angles: tuple[float, ...]  # yaw, pitch, roll
    box: Box | None = None
    head: tuple[float, float] | None = None  # where the labelled head is, in a frame with no box
    landmarks: np.ndarray | None = None  # those of `geometry.face`, in pixels


class Sample(NamedTuple):
    name: str  # the image's path within the dataset
    image: str
    label_file: str
    origin: str  # where a message about the label should point
    read_label: Callable[[], Label]  # runs in a worker; raises ValueError or OSError for a bad label
    subject: str
    split: str = ""  # train, validation or test, where the dataset says so
    held_out: bool = False  # a test face, should the dataset be on both sides of a protocol


class Listing(NamedTuple):
    kind: str  # 300w_lp, aflw2000, biwi, csv or rendered
    samples: list[Sample]
    angle_limit: float | None = None  # the published protocols drop faces beyond it
    has_subjects: bool = True
