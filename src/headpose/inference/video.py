"""Read a video file or a camera frame by frame, and write one."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np


class Frame(NamedTuple):
    number: int
    time: float  # seconds
    image: np.ndarray  # RGB, upright


class Video:
    """Raises ValueError where it cannot be read."""

    def __init__(self, source: Path | int) -> None:
        self.live = isinstance(source, int)
        if isinstance(source, int):
            self.capture = cv2.VideoCapture(source)
        else:
            self.capture = cv2.VideoCapture(str(source.absolute()), cv2.CAP_FFMPEG)
        if not self.capture.isOpened():
            raise ValueError("no such camera" if self.live else "not an image or a video that can be read")
        self.capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self.rate = rate if 0 < (rate := self.capture.get(cv2.CAP_PROP_FPS)) <= 1000 else 30.0
        self.length = max(int(self.capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)  # an estimate; 0 if unknown

    def __iter__(self) -> Iterator[Frame]:
        opened, moment = time.monotonic(), -1 / self.rate
        try:
            for number in count():
                found, image = self.capture.read()
                if not found:
                    break
                stamp = (
                    time.monotonic() - opened if self.live else self.capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                )
                moment = stamp if stamp > moment else moment + 1 / self.rate  # some streams have no times
                yield Frame(number, moment, cv2.cvtColor(image, cv2.COLOR_BGR2RGB, image))
        finally:
            self.capture.release()
        if number == 0:
            raise ValueError("the video has no frame that can be read")
        if moment + 1 < 0.9 * self.length / self.rate:
            raise ValueError(f"the video breaks off after {moment:.1f} of {self.length / self.rate:.1f} s")


@contextmanager
def video_writer(path: Path, rate: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that adds an RGB frame to an MP4 file, which gets its name once it is whole."""
    writer, partial, written = cv2.VideoWriter(), path.absolute().with_suffix(".partial.mp4"), 0
    path.parent.mkdir(parents=True, exist_ok=True)
    fault = OSError(f"{path} cannot be written. The disk may be full.")

    def write(image: np.ndarray) -> None:
        nonlocal written
        size, codec = image.shape[1::-1], cv2.VideoWriter.fourcc(*"mp4v")
        opened = writer.isOpened() or writer.open(str(partial), codec, rate, size)
        if not (opened and writer.write(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))):
            raise fault
        written += 1

    try:
        yield write
    finally:
        writer.release()
    if written:
        if cv2.VideoCapture(str(partial)).get(cv2.CAP_PROP_FRAME_COUNT) != written:  # OpenCV does not tell
            raise fault
        partial.replace(path)
