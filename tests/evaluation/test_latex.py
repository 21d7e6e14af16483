"""A real pdfLaTeX on the report's files."""

import os
import re
import shutil
import subprocess

import pytest
from evaluation.made_up import ablation, hundred_jobs, paper, reported

from headpose.evaluation.report.latex import latex
from headpose.evaluation.report.paper_tables import ORIGINALS, beside
from headpose.evaluation.report.standings import Standings
from headpose.evaluation.report.table import Cell, Column, Row, Table


@pytest.fixture(autouse=True)
def tex():
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pdflatex is not on the PATH")


def compiled(source):
    """Return the log of a document in which nothing is missing, doubled, or too large for its page."""
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", source.name]
    ran = subprocess.run(command, cwd=source.parent, capture_output=True, text=True, errors="replace")
    assert ran.returncode == 0, ran.stdout[-2000:]
    log = source.with_suffix(".log").read_text(errors="replace")
    assert not re.findall(r".*(?:Overfull|too large|multiply.defined|Missing character).*", log)
    return log


def in_a_paper(folder, text):
    """One narrow column, and only the packages that the files ask for."""
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (source := folder / "paper.tex").write_text(f"{preamble}\n{text}\n\\end{{document}}")
    return source


@pytest.mark.parametrize("study", [ablation, hundred_jobs])
def test_every_table_and_plot_compiles_and_fits_its_page(study, tmp_path):
    folder = reported(study(tmp_path)) / "latex"
    files = [path.name for path in folder.iterdir()]
    assert {"errors-full.tex", "differences.tex", "curves-full.pdf"} <= {*files}
    log = compiled(folder / "all.tex").replace("\n", "")
    assert all(name in log for name in files)
    assert not any(b"/Type3" in path.read_bytes() for path in folder.glob("*-*.pdf"))  # publishers refuse it
    compiled(in_a_paper(folder.parent, r"\input{tables.tex}"))


def test_table_ii_has_a_label_a_short_caption_grouped_headers_and_its_best_in_bold(tmp_path):
    text = latex(*beside(ORIGINALS[0], {"p1": Standings(paper(tmp_path), "p1")}))
    assert "\\caption{Errors in degrees, trained on 300W-LP.}\n\\label{tab:paper-ii}" in text
    assert r"& \multicolumn{4}{c}{AFLW2000} & \multicolumn{4}{c}{BIWI} \\" in text
    assert r"\cmidrule(lr){2-5}\cmidrule(lr){6-9}" in text
    assert r"6DRepNet & 3.63 & 4.91 & 3.37 & 3.97 & 3.24 & 4.48 & 2.68 & \textbf{3.47} \\" in text
    compiled(in_a_paper(tmp_path, text))


def test_users_text_stays_text(tmp_path):
    texts = [
        r"\input{absent} 5% #1 & a_b^c ~ }",
        "[3cm]",
        "*",
        "Hélène Søren 顔 \x00\x7f ^^5cbye",
        "two\n\nlines",
    ]
    rows = [Row([text], [Cell(text)], section=text) for text in texts]
    text = latex(Table("name", texts[0], [texts[1]], [Column(texts[2], texts[0])], rows, texts))
    assert r"H\'{e}l\`{e}ne S\o{}ren (U+9854)" in text
    compiled(in_a_paper(tmp_path, text))
