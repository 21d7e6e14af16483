"""Rows of poses as CSV or JSON Lines, and drawings."""

import csv
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any, TextIO

import numpy as np

from headpose.geometry.convention import Convention
from headpose.geometry.crop import BOX
from headpose.geometry.rotations import AXES
from headpose.inference.drawing import draw_axes
from headpose.inference.pose import Pose
from headpose.inference.sources import Source
from headpose.storage import images
from headpose.storage.files import atomically

HEAD = ["head_x", "head_y", "head_z"]
COLUMNS = ["source", "frame", "track", *BOX, *AXES, "time", "expected_error", "confidence", *HEAD]
FLUSH_AFTER = 0.004  # seconds: every frame of a camera, and every few of a file
TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape"}

log = logging.getLogger(__name__)


@dataclass
class Pending:
    """An output that is being written, and what its writer says of it in the end."""

    file: TextIO
    finished: bool = False
    worth_keeping: bool = True


@contextmanager
def pending(path: Path) -> Iterator[Pending]:
    """Write to NAME.partial, which replaces an earlier file only when it is finished."""
    if path.exists() and not path.is_file():  # such as a pipe, which has nothing to lose
        with path.open("w", **TEXT) as file:
            yield Pending(file)
        return
    (path := path.resolve()).parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("w", **TEXT) as file:
            yield (output := Pending(file))
        if output.finished or (output.worth_keeping and not path.exists()):
            partial.replace(path)
        elif not output.worth_keeping:
            partial.unlink()
    finally:
        if partial.exists():
            log.warning(f"{path.name} is left as it was. The rows so far are in {partial.name}.")


class Rows:
    def __init__(self, file: TextIO, as_json: bool, convention: Convention | None) -> None:
        self.file, self.convention, self.count = file, convention, 0
        self.flushed = 0.0
        self.table = None if as_json else csv.writer(file, lineterminator="\n")
        if self.table:
            self.table.writerow(COLUMNS)

    def write(self, source: Source, poses: Sequence[Pose], frame: int = 0, time: float | None = None) -> None:
        # A spreadsheet would run "=x.jpg" as a formula. "./=x.jpg" is the same file, and text.
        name = "./" * source.name.startswith(tuple("=+-@\t\r")) + source.name
        for pose in poses:
            angles = (
                self.convention.from_camera(pose.matrix)
                if self.convention
                else [pose.yaw, pose.pitch, pose.roll]
            )
            figures = [round(float(value), 4) for value in (*pose.box, *angles)]
            row = [name, frame, pose.track, *figures, time and round(time, 4), round(pose.expected_error, 2)]
            row += [
                round(pose.confidence, 4),
                *(mm and round(mm, 1) for mm in (pose.head_x, pose.head_y, pose.head_z)),
            ]
            if self.table:
                self.table.writerow(row)
            else:
                print(json.dumps(dict(zip(COLUMNS, row, strict=True))), file=self.file)
        self.count += len(poses)
        if (now := monotonic()) > self.flushed + FLUSH_AFTER:
            self.file.flush()
            self.flushed = now


def drawing_path(source: Source, folder: Path) -> Path:
    """Keep the source's name, and add a suffix where its own cannot be written."""
    suffixes = (".jpg", ".jpeg", ".png") if source.is_image else (".mp4",)
    return folder / (source.label if source.label.lower().endswith(suffixes) else source.label + suffixes[0])


def drawn(image: np.ndarray, poses: Iterable[Pose]) -> np.ndarray:
    canvas = image.copy()
    for pose in poses:
        draw_axes(canvas, pose.matrix, pose.box)
    return canvas


def save_drawing(image: np.ndarray, poses: Iterable[Pose], path: Path) -> None:
    with atomically(path) as partial:
        partial.write_bytes(images.encode(drawn(image, poses), path.suffix))
