"""A figure as wide as a paper's column, which is also a phone's width. It becomes SVG and PDF."""

import io
import re
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

WIDTH, LINE, LETTER = 3.4, 0.165, 0.072  # inches: a figure, a line of text, and a character
LEFT, RIGHT = 0.5, 0.12  # beside a panel
CHARACTERS = 44  # in a line
COLOURS = [
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
    "#222",
    "#882255",
    "#999933",
    "#888",
]
MARKERS = "osD^vP<>ph"
STYLE: Any = {
    "svg.hashsalt": "headpose",  # the same results give the same page
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "text.parse_math": False,
    "font.size": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a93a3",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebf0",
    "xtick.major.size": 2,
    "ytick.major.size": 0,
    "lines.markersize": 3.5,
    "lines.linewidth": 1.2,
}


class Plot(NamedTuple):
    name: str  # of its file
    title: str
    caption: str
    svg: bytes
    pdf: bytes


class Sheet:
    """Lays a figure out from the top, in inches, so that it is drawn only once for each format."""

    def __init__(self, title: str, body: float, legend: dict[str, dict[str, Any]] | None = None) -> None:
        names = [wrapped(name, CHARACTERS - 5) for name in legend or {}]
        columns = min(max((CHARACTERS + 2) // (max(map(len, names), default=0) + 5), 1), 3)
        key_lines = sum(map(line_count, names)) if columns == 1 else -(-len(names) // columns)
        title = wrapped(title, CHARACTERS - 4)
        self.top = (line_count(title) + key_lines) * LINE + 0.14  # where the body begins
        self.height = self.top + body
        self.figure = Figure(figsize=(WIDTH, self.height))
        self.figure.text(0.01, 1 - 0.04 / self.height, title, va="top", weight="bold")
        if legend:
            self.figure.legend(
                [Line2D([], [], **look) for look in legend.values()],
                names,
                loc="upper left",
                bbox_to_anchor=(0.01, 1 - (line_count(title) * LINE + 0.06) / self.height),
                ncols=columns,
                frameon=False,
                borderpad=0,
                borderaxespad=0,
                labelspacing=0.35,
                columnspacing=1,
                handlelength=1.5,
                handletextpad=0.4,
            )

    def panel(self, top: float, height: float, left: float = LEFT, right: float = RIGHT) -> Axes:
        bottom = 1 - (self.top + top + height) / self.height
        return self.figure.add_axes((left / WIDTH, bottom, 1 - (left + right) / WIDTH, height / self.height))

    def finish(self, name: str, title: str, caption: str) -> Plot:
        svg, pdf = io.BytesIO(), io.BytesIO()
        self.figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        for text in self.figure.findobj(Text):  # like a paper's Times, and quick to embed
            text.set(fontfamily="STIXGeneral", fontsize=9)
        self.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None, "Creator": None})
        return Plot(name, title, caption, svg.getvalue(), pdf.getvalue())


def wrapped(text: str, characters: int) -> str:
    """Break lines at spaces, or else after an underscore or the like."""
    words = re.sub(
        rf"\S{{{characters + 1},}}", lambda word: re.sub("([_+/.=])", "\\1\t", word[0]), printable(text)
    )
    return textwrap.fill(words, characters, expand_tabs=False, replace_whitespace=False).replace("\t", "")


def printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def line_count(text: str) -> int:
    return text.count("\n") + 1


def widest(texts: Sequence[str]) -> float:
    """Return about how long their longest line is, in inches."""
    return LETTER * max(len(line) for text in texts for line in text.split("\n"))


def looks(places: Sequence[int]) -> list[dict[str, Any]]:
    """A line keeps the look of its place in every plot, unless there are more places than looks."""
    places = places if max(places) < len(COLOURS) and len({*places}) == len(places) else range(len(places))
    return [{"color": COLOURS[place], "marker": MARKERS[place]} for place in places]
