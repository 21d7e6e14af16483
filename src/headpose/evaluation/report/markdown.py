"""A table as Markdown."""

import re

from headpose.evaluation.report.table import Cell, Table

WIDEST = 8  # figures in a row


def markdown(table: Table) -> str:
    notes = map(escape, filter(None, [table.warning, *table.notes]))
    return "\n\n".join([f"## {escape(table.title)}", *map(grid, table.blocks(WIDEST)), *notes])


def grid(table: Table) -> str:
    words = [table.sections, *table.labels] if table.sections else table.labels
    lines = [[escape(each) for each in [*words, *(f"{group} {title}" for title, group in table.columns)]]]
    lines.append(["---"] * len(words) + ["--:"] * len(table.columns))
    for row in table.rows:
        labels = [row.labels[0] + " ★" * row.chosen, *row.labels[1:]]
        labels = [row.section, *labels] if table.sections else labels
        lines.append([*map(escape, labels), *map(figure, row.cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def figure(cell: Cell) -> str:
    text = f"**{escape(cell.text)}**" if cell.best else escape(cell.text)
    return f"{text} {escape(cell.detail)}".strip()


def escape(text: str) -> str:
    return re.sub(r"([\\`*<>|&]|\](?=[(\[:]))", r"\\\1", " ".join(text.split()))
