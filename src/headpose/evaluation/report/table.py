"""A table, before it becomes HTML, Markdown or LaTeX."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

NO_VALUE = "–"


class Cell(NamedTuple):
    text: str = NO_VALUE
    detail: str = ""  # smaller, after the text
    error: float | None = None  # as printed. The lowest of a column is its best
    best: bool = False


class Column(NamedTuple):
    title: str
    group: str = ""  # a heading over neighbouring columns


@dataclass(frozen=True)
class Row:
    labels: list[str]
    cells: list[Cell] = field(default_factory=list)
    section: str = ""  # a heading over neighbouring rows
    league: str | None = ""  # rows of one league compete for the best; None stays out
    chosen: bool = False
    minor: bool = False  # a long table's page may fold it away


@dataclass(frozen=True)
class Table:
    name: str  # of its file, its label and its anchor
    title: str
    labels: list[str]  # the leading columns, which hold words
    columns: list[Column]  # those that hold figures
    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    warning: str = ""
    caption: str = ""  # in a paper, if not the title
    sections: str = ""  # what the rows' sections are

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each heading over the figures, with the number of its columns."""
        return [(name, len([*run])) for name, run in groupby(each.group for each in self.columns)]

    @property
    def has_groups(self) -> bool:
        return any(column.group for column in self.columns)

    def width(self, longest_label: int) -> int:
        """Return about how many characters wide it is, if a longer label takes several lines."""
        words = zip(self.labels, *(row.labels for row in self.rows), strict=True)
        texts = ([f"{cell.text} {cell.detail}".strip() for cell in row.cells] for row in self.rows)
        figures = zip((column.title for column in self.columns), *texts, strict=True)
        widths = [min(max(map(len, each)), longest_label) for each in words]
        return sum(each + 2 for each in [*widths, *(max(map(len, each)) for each in figures)])

    def blocks(self, widest: int) -> list["Table"]:
        """Cut it between groups into tables of at most so many figures a row, each with the labels."""
        edges, end = [0], 0
        for _, size in self.groups:
            if end > edges[-1] and end + size - edges[-1] > widest:
                edges.append(end)
            end += size
        return [
            replace(
                self,
                columns=self.columns[start:stop],
                rows=[replace(row, cells=row.cells[start:stop]) for row in self.rows],
            )
            for start, stop in zip(edges, [*edges[1:], end], strict=True)
        ]


def mark_best(rows: Sequence[Row]) -> list[Row]:
    """Mark the lowest error of each column and league, where it has a rival."""
    rivals: dict[tuple[str | None, int], list[float]] = {}
    for row in rows:
        for column, cell in enumerate(row.cells):
            if row.league is not None and cell.error is not None:
                rivals.setdefault((row.league, column), []).append(cell.error)
    lowest = {place: min(errors) for place, errors in rivals.items() if len(errors) > 1}
    marked = []
    for row in rows:
        best = [cell.error == lowest.get((row.league, i), np.nan) for i, cell in enumerate(row.cells)]
        cells = [cell._replace(best=each) for cell, each in zip(row.cells, best, strict=True)]
        marked.append(replace(row, cells=cells, minor=row.minor and not any(best)))
    return marked


def error_cell(seeds: Sequence[float]) -> Cell:
    """Return the mean, with the standard deviation where there are several seeds."""
    if not seeds:
        return Cell()
    mean = f"{np.mean(seeds):.2f}"
    return Cell(mean, f"± {np.std(seeds, ddof=1):.2f}" if len(seeds) > 1 else "", float(mean))
