"""A spreadsheet of one's own labels."""

import math
import os
import re
from collections import Counter
from functools import partial
from pathlib import Path
from unicodedata import normalize

from headpose.datasets.sample import Label, Listing, Sample
from headpose.errors import HeadposeError
from headpose.geometry.crop import BOX
from headpose.geometry.rotations import AXES
from headpose.storage.files import digest
from headpose.storage.tables import Row, numbers, read_rows

SPLITS = {"train": "train", "test": "test"} | dict.fromkeys(["validation", "valid", "val"], "validation")
BLOCKS = 20


def list_samples(path: Path) -> Listing:
    samples, file, folder = [], str(path), str(path.parent)
    for row in read_rows(path, ["image", *AXES], [*BOX, "subject", "split"]):
        origin, name = f"{path.name}, row {row.number}", row.cells["image"].replace("\\", "/")
        samples.append(
            Sample(
                name=name,
                image=os.path.join(folder, name),  # noqa: PTH118 (a Path for each of a million rows is slow)
                label_file=file,
                origin=origin,
                read_label=partial(parse_label, row),
                subject=" ".join(normalize("NFKC", row.cells.get("subject", "")).casefold().split()),
                split=parse_split(row, origin),
            )
        )
    if not samples:
        raise HeadposeError(f"{path} has a header and no rows. Add a row for each face.")
    if {"x", "y"} <= row.cells.keys() and not {*BOX} <= row.cells.keys():
        raise HeadposeError(
            f"{path} has x and y, but a box needs width and height too. Add or rename columns."
        )
    has_subjects = "subject" in row.cells
    return Listing("csv", samples if has_subjects else in_blocks(samples), has_subjects=has_subjects)


def parse_split(row: Row, origin: str) -> str:
    if "split" not in row.cells or row.overflows:
        return ""
    if (split := row.cells["split"]).lower() not in SPLITS:
        raise HeadposeError(f'{origin}: split is "{split}". Write train, validation or test.')
    return SPLITS[split.lower()]


def parse_label(row: Row) -> Label:
    angles = numbers(row, AXES)
    for name in "image", "subject":
        if row.cells.get(name) == "":
            raise ValueError(f"{name} is empty")
    has_box = {*BOX} <= row.cells.keys() and any(map(row.cells.get, BOX))  # a width alone is the image's
    return Label(angles, numbers(row, BOX) if has_box else None)


def in_blocks(samples: list[Sample]) -> list[Sample]:
    """Stand in for subjects with runs of consecutive file names, which keeps most neighbours together."""
    order = sorted(
        {(s.split, s.name) for s in samples}, key=lambda pair: (pair[0], natural(pair[1]), pair[1])
    )
    sizes = Counter(split for split, _ in order)
    subjects, seen = {}, Counter[str]()
    for split, name in order:
        if seen[split] % math.ceil(sizes[split] / BLOCKS) == 0:
            block = f"block_{digest([split, name, len(samples)])[:8]}"
        subjects[split, name] = block
        seen[split] += 1
    return [sample._replace(subject=subjects[sample.split, sample.name]) for sample in samples]


def natural(name: str) -> str:
    """Return a key that sorts frame_2 before frame_10."""
    return re.sub(r"\d+", lambda number: number.group().zfill(20), name)
