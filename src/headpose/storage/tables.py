"""Read a CSV file or an Excel workbook, as people save them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from headpose.errors import HeadposeError

HEADER_WITHIN = 50  # rows
END = "\0end"  # follows the last line
WITH_COMMA = re.compile(r"-?\d+,\d+")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what Excel writes
SUFFIXES = (".csv", ".tsv", ".xlsx")

Sheet = Iterator[list[str]]


class Row(NamedTuple):
    number: int
    cells: dict[str, str]  # by column name, for the known columns that the file has
    overflows: bool  # it has more cells than the header


def read_rows(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str],
    renamed: Mapping[str, str] = {},
    advice: str = "",
) -> Iterator[Row]:
    """Yield the rows below the header, which may follow a title, and may have any order and letter case.

    `renamed` gives the file's own names for some columns, and `advice` ends the message for a missing one.
    """
    known = {name: tidy(renamed.get(name, name)) for name in [*required, *optional]}
    needed = [known[name] for name in known if name in required or name in renamed]
    try:
        sheets = read_workbook(path) if path.suffix.lower() in (".xlsx", ".xlsm") else read_text(path)
        start, header, rows = find_header(sheets, list(known.values()), needed, path, advice)
        columns = {name: header.index(own) for name, own in known.items() if own in header}
        for number, cells in enumerate(rows, start + 1):
            cells += [""] * (len(header) - len(cells))
            row = {name: cells[index].strip() for name, index in columns.items()}
            if any("\n" in cell or "\r" in cell for cell in row.values()):
                raise csv.Error(f"a cell of row {number} runs over several lines")
            if any(row.values()) and tidy(row[required[-1]]) != known[required[-1]]:  # joined files repeat it
                yield Row(number, row, any(map(str.strip, cells[len(header) :])))
    except csv.Error as error:
        raise HeadposeError(f"{path} is not valid CSV: {error}. Look for a stray quote.") from None


def tidy(name: str) -> str:
    return name.strip().lower()


def read_text(path: Path) -> list[Sheet]:
    """Return the file as each separator would split it."""
    from charset_normalizer import from_bytes  # prediction without --boxes does without

    if (text := from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=1).best()) is None:
        raise HeadposeError(f'{path} is not text. Save it as "CSV UTF-8" or as .xlsx.')

    def split(separator: str) -> Sheet:
        lines = chain(io.StringIO(str(text), newline=""), [END])
        for number, cells in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1):
            if cells != [END]:
                if cells and cells[-1].endswith(END):  # it has swallowed the rest of the file
                    raise csv.Error(f"a quote in row {number} is never closed")
                yield cells

    return [split(separator) for separator in ",;\t|"]


def read_workbook(path: Path) -> list[Sheet]:
    from openpyxl import load_workbook

    def as_text(rows: Iterable[tuple]) -> Sheet:
        return (["" if cell is None else str(cell) for cell in row] for row in rows)

    try:
        workbook = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except Exception as error:  # the zip, XML and workbook layers each have their own
        raise HeadposeError(f"{path} is not an Excel workbook ({error}). Save it again.") from None
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs write them wrong, which would cut rows off
    return [as_text(sheet.iter_rows(values_only=True)) for sheet in workbook.worksheets]


def find_header(
    sheets: list[Sheet], known: list[str], required: Sequence[str], path: Path, advice: str
) -> tuple[int, list[str], Sheet]:
    """Return the header's row number, its names, and the rows below it."""
    candidates = []
    for sheet in sheets:
        top = list(islice(sheet, HEADER_WITHIN))
        headers = [list(map(tidy, cells)) for cells in top] or [[]]
        header = max(headers, key=lambda names: len({*names} & {*known}))
        number = headers.index(header) + 1
        candidates.append((number, header, chain(top[number:], sheet)))
    if sum({*required} <= {*header} for _, header, _ in candidates) > 1:
        raise HeadposeError(f"{path} has several sheets with these columns. Keep one, or save one as CSV.")
    number, header, rows = max(candidates, key=lambda candidate: len({*candidate[1]} & {*known}))
    if missing := [name for name in required if name not in header]:
        raise HeadposeError(
            f"{path} has no column {', '.join(missing)}. It needs {', '.join(required)}. {advice}".strip()
        )
    if twice := [name for name in known if header.count(name) > 1]:
        raise HeadposeError(f'{path} has two columns named "{twice[0]}". Rename or delete one.')
    return number, header, rows


def numbers(row: Row, names: Sequence[str]) -> tuple[float, ...]:
    """Return cells as numbers, with a decimal point or comma. Raise ValueError with the cause."""
    if row.overflows:
        raise ValueError("it has more cells than the header; a comma in a cell needs quotes")
    return tuple(number(name, row.cells) for name in names)


def number(name: str, cells: dict[str, str]) -> float:
    text = cells[name]
    if (
        name in ("x", "y", "width", "height")  # angles never reach a thousand
        and re.fullmatch(r"[1-9][,.]\d{3}", text)
        and any(map(WITH_COMMA.fullmatch, cells.values()))
    ):
        raise ValueError(f'{name} is "{text}", where the mark could stand for thousands or for decimals')
    try:
        value = float(text.replace(",", ".").replace("−", "-").removesuffix("°"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f'{name} is "{text}", not a number')
    return value
