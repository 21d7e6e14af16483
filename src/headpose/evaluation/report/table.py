"""A table of text, and its Markdown and LaTeX forms."""

import re
from dataclasses import dataclass, field

import numpy as np

NO_VALUE = "–"
LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "°": r"$^\circ$",
    "−": "$-$",
    "–": "--",
    "†": r"$^\dagger$",
}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    labels: int = 1  # the leading columns that hold words, not figures

    def markdown(self) -> str:
        def line(cells: list[str]) -> str:
            return f"| {' | '.join(map(markdown_text, cells))} |"

        rule = "|" + "---|" * self.labels + "--:|" * (len(self.header) - self.labels)
        body = "\n".join([line(self.header), rule, *map(line, self.rows)])
        return "\n\n".join([f"## {self.title}", body, *map(markdown_text, self.notes)])

    def latex(self) -> str:
        """Needs the packages booktabs and adjustbox."""

        def line(cells: list[str]) -> str:
            return " & ".join(map(latex_text, cells)) + r" \\"

        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        return "\n".join(
            [
                r"\begin{table*}",
                r"\centering",
                rf"\caption{{{latex_text(' '.join([self.title + '.', *self.notes]))}}}",
                rf"\adjustbox{{max width=\linewidth}}{{\begin{{tabular}}{{{columns}}}",
                r"\toprule",
                line(self.header),
                r"\midrule",
                *map(line, self.rows),
                r"\bottomrule",
                r"\end{tabular}}",
                r"\end{table*}",
            ]
        )


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", " ".join(text.split()))


def latex_text(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(LATEX))


def over_seeds(values: list[float]) -> str:
    """Return the mean, with the standard deviation where there are several seeds."""
    if not values:
        return NO_VALUE
    return f"{np.mean(values):.2f}" + (f" ± {np.std(values, ddof=1):.2f}" if len(values) > 1 else "")
