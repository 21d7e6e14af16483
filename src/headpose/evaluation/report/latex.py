"""Tables and plots as LaTeX floats. They need the packages booktabs and graphicx, and no more."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from headpose.evaluation.report.drawing import Plot
from headpose.evaluation.report.table import Cell, Row, Table

NEEDS = r"% Needs \usepackage{booktabs,graphicx}"
WIDEST, LONGEST = 13, 40  # figures in a row, and lines in a float
PAGE_WIDTH, COLUMN_WIDTH, LABEL_WIDTH = 140, 62, 36  # in characters
SYMBOLS = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's end, these two would be read as its options
    "*": "{*}",
    '"': "''",
    "±": r"$\pm$",
    "°": r"$^\circ$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
    "†": r"$^\dagger$",
    "★": r"$^\star$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def escape(text: str) -> str:
    return "".join(map(character, " ".join(text.split())))


def character(one: str) -> str:
    """Name by its number a character that pdfLaTeX has no letter for."""
    if one in SYMBOLS or " " <= one <= "~":
        return SYMBOLS.get(one, one)
    parts = unicodedata.normalize("NFD", one)
    if parts[0].isascii() and parts[1:] in ACCENTS:
        return f"\\{ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return f"(U+{ord(one):04X})"


def latex(table: Table) -> str:
    """Return one float, or several if it would run off the page."""
    blocks = [
        stacked(each) if each.width(LABEL_WIDTH) > PAGE_WIDTH else each for each in table.blocks(WIDEST)
    ]
    kind = "table*" if max(block.width(LABEL_WIDTH) for block in blocks) > COLUMN_WIDTH else "table"
    caption, lines, pages = escape(table.caption or table.title), [NEEDS], list(paginate(blocks))
    for number, page in enumerate(pages):
        lines += [rf"\begin{{{kind}}}[tp]", r"\centering"]
        if number:
            lines.append(rf"\caption{{{caption}, continued.}}")
        else:
            lines += [rf"\caption{{{caption}.}}", rf"\label{{tab:{table.name}}}"]
        lines += [r"\smallskip\small\setlength{\tabcolsep}{4pt}", *map(tabular, page)]
        if number == len(pages) - 1 and (notes := " ".join([table.warning, *table.notes]).strip()):
            lines.append(rf"\parbox{{\linewidth}}{{\footnotesize\sloppy {escape(notes)}}}")
        lines.append(rf"\end{{{kind}}}")
    return "\n".join(lines) + "\n"


def stacked(table: Table) -> Table:
    """Give each row's details a line of their own, so that a wide table need not shrink."""
    rows = []
    for row in table.rows:
        rows.append(replace(row, cells=[cell._replace(detail="") for cell in row.cells]))
        if any(cell.detail for cell in row.cells):
            rows.append(
                Row([""] * len(row.labels), [Cell("", cell.detail) for cell in row.cells], row.section)
            )
    return replace(table, rows=rows)


def paginate(blocks: Sequence[Table]) -> Iterator[list[Table]]:
    page: list[Table] = []
    used = 0
    for block in blocks:
        start, used = 0, used + 3  # its heading
        for index, row in enumerate(block.rows):
            opens_section = not index or row.section != block.rows[index - 1].section
            lines = 1 + max(map(len, row.labels)) // LABEL_WIDTH + opens_section
            if used + lines > LONGEST and row.labels[0] and (page or index > start):
                yield [*page, replace(block, rows=block.rows[start:index])] if index > start else page
                page, start, used = [], index, 3
            used += lines
        page.append(replace(block, rows=block.rows[start:]))
    yield page


def tabular(table: Table) -> str:
    """It shrinks only if it is wider than the line."""
    count = len(table.labels) + len(table.columns)
    lines = [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(table.labels)}{'r' * len(table.columns)}}}",
        r"\toprule",
        *(group_headings(table) if table.has_groups else []),
        line([escape(each) for each in [*table.labels, *(column.title for column in table.columns)]]),
    ]
    for section, rows in groupby(table.rows, lambda row: row.section):
        heading = [rf"\multicolumn{{{count}}}{{l}}{{\textit{{{escape(section)}}}}} \\"] if section else []
        lines += [r"\midrule", *heading, *map(row_line, rows)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}\par\medskip"])


def group_headings(table: Table) -> list[str]:
    headings, rules, last = [""] * len(table.labels), "", len(table.labels)
    for name, size in table.groups:
        headings.append(rf"\multicolumn{{{size}}}{{c}}{{{escape(name)}}}")
        rules += rf"\cmidrule(lr){{{last + 1}-{last + size}}}" if name else ""
        last += size
    return [line(headings), rules]


def row_line(row: Row) -> str:
    labels = [row.labels[0] + "★" * row.chosen, *row.labels[1:]]
    below_details = "" if row.labels[0] else r"\addlinespace[3pt]"
    return line([*map(label, labels), *map(figure, row.cells)]) + below_details


def label(text: str) -> str:
    if len(text) <= LABEL_WIDTH:
        return escape(text)
    breakable = re.sub(r"(\\_|/)", r"\1\\allowbreak{}", escape(text))
    return rf"\parbox[t]{{{LABEL_WIDTH // 2}em}}{{\raggedright {breakable}\strut}}"


def figure(cell: Cell) -> str:
    text = rf"\textbf{{{escape(cell.text)}}}" if cell.best else escape(cell.text)
    return text + (rf"\,{{\scriptsize {escape(cell.detail)}}}" if cell.detail else "")


def line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def document(tables: Sequence[Table], plots: Sequence[Plot]) -> str:
    """Return a paper of nothing but the floats, to look at and to copy from."""
    floats = [rf"\input{{{table.name}.tex}}" for table in tables]
    floats += [
        "\n".join(
            [
                r"\begin{figure}[tp]",
                rf"\centering\includegraphics[width=\linewidth]{{{plot.name}.pdf}}",
                rf"\caption{{{escape(plot.title)}. {escape(plot.caption)}}}",
                rf"\label{{fig:{plot.name}}}",
                r"\end{figure}",
            ]
        )
        for plot in plots
    ]
    preamble = [
        r"\documentclass[twocolumn]{article}",
        r"\usepackage[margin=18mm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        rf"\extrafloats{{{2 * len(floats)}}}",
    ]
    return "\n".join([*preamble, r"\begin{document}", *floats, r"\end{document}"]) + "\n"
