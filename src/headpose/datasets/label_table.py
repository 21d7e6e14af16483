"""A spreadsheet of one's own labels."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from unicodedata import normalize

from headpose.datasets.sample import Label, Listing, Sample
from headpose.errors import HeadposeError
from headpose.geometry.crop import BOX
from headpose.geometry.rotations import AXES
from headpose.storage.files import as_stored
from headpose.storage.tables import Row, numbers, read_rows

SPLITS = {"train": "train", "test": "test"} | dict.fromkeys(["validation", "valid", "val"], "validation")
DECLARE = (
    "If it has other names, add them to the dataset in params.yaml, as in  "
    "columns: {image: file, yaw: pan, pitch: tilt}"
)


def list_samples(path: Path, columns: Mapping[str, str]) -> Listing:
    samples, file, folder = [], str(path), str(path.parent)
    for row in read_rows(path, ["image", *AXES], [*BOX, "subject", "split"], columns, DECLARE):
        origin, name = f"{path.name}, row {row.number}", row.cells["image"].replace("\\", "/")
        samples.append(
            Sample(
                name=name,
                image=as_stored(os.path.join(folder, name)),  # noqa: PTH118 (a Path for each row is slow)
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
    return Listing("csv", samples, has_subjects="subject" in row.cells)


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
