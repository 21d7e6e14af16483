"""A CSV of one's own, as people save it."""

import csv
import io
import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from headpose.datasets.sample import Label, Listing, Sample
from headpose.errors import HeadposeError
from headpose.files import digest
from headpose.rotations import AXES

REQUIRED = ["image", *AXES]
BOX = ["x", "y", "width", "height"]
COLUMNS = [*REQUIRED, *BOX, "subject", "split"]
SPLITS = {"train": "train", "test": "test"} | dict.fromkeys(["validation", "valid", "val"], "validation")
BLOCKS = 20


def list_samples(path: Path) -> Listing:
    samples, has_subjects, folder = [], True, str(path.parent)
    for number, row, overflow in read_rows(path):
        origin = f"{path.name}, row {number}"
        name = row["image"].replace("\\", "/")
        split = row.get("split", "train").lower()
        if split not in SPLITS and not overflow:
            raise HeadposeError(f'{origin}: split is "{row["split"]}". Write train, validation or test.')
        has_subjects = "subject" in row
        samples.append(
            Sample(
                name=name,
                image=os.path.join(folder, name),  # noqa: PTH118 (a Path for each of a million rows is slow)
                label_file=str(path),
                origin=origin,
                read_label=partial(parse_label, row, overflow),
                subject=row.get("subject", "").casefold(),
                split=SPLITS.get(split, "train") if "split" in row else "",
            )
        )
    if not samples:
        raise HeadposeError(f"{path} has a header and no rows. Add a row for each face.")
    return Listing("csv", samples if has_subjects else in_blocks(samples), has_subjects=has_subjects)


def read_rows(path: Path) -> Iterator[tuple[int, dict[str, str], bool]]:
    """Yield each row's number, its known cells, and whether it has more cells than the header."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
        separator, start, header = find_header(text, path)
        wanted = {name: header.index(name) for name in COLUMNS if name in header}
        for number, cells in islice(enumerate(split_rows(text, separator), 1), start, None):
            cells += [""] * (len(header) - len(cells))
            row = {name: cells[index].strip() for name, index in wanted.items()}
            if any(row.values()) and row["yaw"].lower() != "yaw":  # joined files repeat their header
                yield number, row, any(map(str.strip, cells[len(header) :]))
    except UnicodeDecodeError:
        raise HeadposeError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except csv.Error as error:
        raise HeadposeError(f"{path} is not valid CSV: {error}. Look for a stray quote.") from None


def split_rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def find_header(text: str, path: Path) -> tuple[str, int, list[str]]:
    """Return the separator, number and names of the early row that names the most columns."""
    candidates = [
        (separator, number, [cell.strip().lower() for cell in cells])
        for separator in ",;\t|"
        for number, cells in enumerate(islice(split_rows(text[:100_000], separator), 50), 1)
    ]
    separator, number, header = max(
        candidates, key=lambda row: len({*row[2]} & {*COLUMNS}), default=(",", 1, [])
    )
    needed = REQUIRED + BOX if {*BOX} <= {*header} | {"width", "height"} else REQUIRED
    if missing := [name for name in needed if name not in header]:
        raise HeadposeError(
            f"{path} has no column {', '.join(missing)}. The header needs image, yaw, pitch and roll, "
            "and may have subject, split, and all of x, y, width and height."
        )
    if twice := [name for name in COLUMNS if header.count(name) > 1]:
        raise HeadposeError(f'{path} has two columns named "{twice[0]}". Rename or delete one.')
    has_boxes = {*BOX} <= {*header}  # a width and height alone describe the image
    return separator, number, ["" if name in BOX and not has_boxes else name for name in header]


def parse_label(row: dict[str, str], overflow: bool) -> Label:
    if overflow:
        raise ValueError("it has more cells than the header; a comma in a cell needs quotes")
    for name in "image", "subject":
        if row.get(name) == "":
            raise ValueError(f"{name} is empty")
    angles = tuple(parse_number(row, name) for name in AXES)
    return Label(angles, [parse_number(row, name) for name in BOX] if any(map(row.get, BOX)) else None)


def parse_number(row: dict[str, str], name: str) -> float:
    if name in BOX and re.fullmatch(r"[1-9],\d{3}", row[name]):
        raise ValueError(f'{name} is "{row[name]}", where the comma could mark thousands or decimals')
    try:
        number = float(row[name].replace(",", ".").replace("−", "-").removesuffix("°"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f'{name} is "{row[name]}", not a number')
    return number


def in_blocks(samples: list[Sample]) -> list[Sample]:
    """Stand in for subjects with runs of consecutive file names, which keeps most neighbours together."""
    order = sorted({(s.split, s.name) for s in samples}, key=lambda pair: (pair[0], natural(pair[1])))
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
