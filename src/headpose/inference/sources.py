"""What `predict` is given: images, folders, videos, cameras, and boxes from the user's own detector."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from headpose.errors import HeadposeError
from headpose.geometry.boxes import box_fault
from headpose.geometry.crop import BOX
from headpose.storage.files import as_stored, files_below
from headpose.storage.tables import numbers, read_rows

IMAGES: tuple[str, ...] = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".bmp")
IMAGES += (".tif", ".tiff", ".pgm", ".ppm")
VIDEOS: tuple[str, ...] = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".wmv")
VIDEOS += (".mts", ".m2ts", ".3gp", ".flv", ".ogv", ".gif")
URL = re.compile(r"(https?|rtsps?|rtmps?|rtp|srt|tcp|udp)://", re.IGNORECASE)

log = logging.getLogger(__name__)


def is_url(name: str) -> bool:
    return URL.match(name) is not None


class Source(NamedTuple):
    name: str  # as the user gave it, less a URL's login and query, which may be secret
    label: str  # its path within the folder of drawings
    url: str | None = None

    @classmethod
    def of(cls, given: str) -> "Source":
        if not is_url(given):
            return cls(given, Path(given).name)
        name = re.sub(r"(?<=://)[^/]*@", "", given, count=1).partition("?")[0]
        return cls(name, re.sub(r"[^\w.-]+", "_", name.partition("://")[2]).strip("_."), given)

    @property
    def place(self) -> str | int:
        """A path, a URL, or a camera's number."""
        is_camera = self.name.isdecimal() and not Path(self.name).exists()
        return int(self.name) if is_camera else self.url or self.name

    @property
    def is_absent(self) -> bool:
        return not (self.url or isinstance(self.place, int) or Path(self.name).exists())

    @property
    def is_image(self) -> bool:
        return not self.url and self.name.lower().endswith(IMAGES)


def list_sources(inputs: Sequence[str], drawings: Path | None) -> list[Source]:
    """Expand folders, without our own drawings, and give each source a label of its own."""
    sources, labels = list[Source](), set[str]()
    for given in inputs:
        if not is_url(given) and Path(given).is_dir():
            inside = [name for name in files_below(Path(given)) if name.lower().endswith(IMAGES + VIDEOS)]
            if drawings and (own := os.path.relpath(drawings, given)) != ".":
                inside = [name for name in inside if not Path(name).is_relative_to(own)]
            if not inside:
                raise HeadposeError(f"{given} holds no image or video.")
            found = [Source(os.path.join(given, name), name) for name in inside]  # noqa: PTH118 (keeps "./")
        else:
            found = [Source.of(given)]
        for name, label, url in found:
            label = f"{len(sources)}/{label}" if label.casefold() in labels else label
            labels.add(label.casefold())
            sources.append(Source(name, label, url))
    return sources


class GivenBoxes:
    """A table with source (or image), x, y, width, height and, for video, frame."""

    def __init__(self, path: Path, sources: Sequence[Source]) -> None:
        known = {Path(source.name).resolve(): source.name for source in sources}
        self.path, self.boxes, unused = path, defaultdict[tuple[str, int], dict](dict), []
        for row in read_rows(path, BOX, ["source", "image", "frame"]):
            try:
                if not (name := row.cells.get("source") or row.cells.get("image")):
                    raise ValueError("it names no source or image")
                box, (frame,) = numbers(row, BOX), numbers(row, ["frame"]) if row.cells.get("frame") else (0,)
                if fault := box_fault(box):
                    raise ValueError(fault)
            except ValueError as error:
                raise HeadposeError(
                    f"{path}, row {row.number}: {error}. Fix the row, or delete it."
                ) from None
            places = (
                Path(as_stored(str(folder / name.replace("\\", "/")))).resolve()
                for folder in (Path(), path.parent)
            )
            if source := next((known[place] for place in places if place in known), None):
                self.boxes[source, int(frame)][row.number] = box
            else:
                unused.append(row.number)
        if not self.boxes:
            raise HeadposeError(
                f"{path} names none of the inputs. Write paths as from here, or from its folder."
            )
        if unused:
            log.warning(
                f"{path}: rows that name none of the inputs: {len(unused):,}, such as row {unused[0]}."
            )

    def __call__(self, source: Source, frame: int, shape: Sequence[int]) -> np.ndarray:
        boxes = self.boxes.get((source.name, frame), {})
        for row, box in boxes.items():
            if fault := box_fault(box, shape):
                raise ValueError(f"{self.path}, row {row}: {fault}. Fix the row, or delete it.")
        return np.reshape(list(boxes.values()), (-1, 4))
