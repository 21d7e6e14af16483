"""Everything that a report says, and the files that say it."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import matplotlib

from headpose.evaluation.report import latex, plots, study_tables
from headpose.evaluation.report.answer import Answer, answer, overview
from headpose.evaluation.report.comparisons import compare
from headpose.evaluation.report.drawing import STYLE, Plot
from headpose.evaluation.report.markdown import markdown
from headpose.evaluation.report.pages import render
from headpose.evaluation.report.paper_tables import paper_tables
from headpose.evaluation.report.standings import Standings
from headpose.evaluation.report.table import Table
from headpose.evaluation.results import Results
from headpose.storage.files import write_text


class Section(NamedTuple):
    name: str
    title: str
    tables: Iterable[Table] = ()
    plots: Iterable[Plot] = ()


@dataclass(frozen=True)
class Contents:
    unfinished: list[Table]
    answers: list[Answer]
    intervals: dict[tuple[str, str], Plot]  # by protocol and test set
    sections: list[Section]

    @property
    def tables(self) -> list[Table]:
        return [*self.unfinished, *(table for section in self.sections for table in section.tables)]

    @property
    def plots(self) -> list[Plot]:
        return [*self.intervals.values(), *(plot for section in self.sections for plot in section.plots)]


@matplotlib.rc_context(STYLE)
def contents_of(results: Results) -> Contents:
    everything = [Standings(results, name) for name in results.study.grid.protocols]
    protocols = [each for each in everything if each.ranked]
    tested = [(each, dataset) for each in protocols for dataset in each.datasets]
    found = {each: {dataset: compare(each, dataset) for dataset in each.datasets} for each in protocols}
    intervals = {
        (each.protocol, dataset): plots.differences(each, dataset, leading)
        for each, dataset in tested
        if (leading := [comparison for comparison in found[each][dataset] if comparison.leads])
    }
    swept = [key for key, values in results.study.grid.sweep.items() if len(values) > 1]
    tables = [
        *study_tables.summary_tables(protocols),
        *map(study_tables.error_table, protocols),
        *study_tables.difference_tables({each.title(name): found[each][name] for each, name in tested}),
        *study_tables.diverged_tables(results),
    ]
    latencies = [plot for each in protocols for plot in plots.against_latency(each)]
    sections = [
        Section("sweep", "Sweep", plots=[plots.sweep(each, key) for each in protocols for key in swept]),
        Section("results", "Tables", tables),
        Section("paper", "Beside the paper", paper_tables(protocols)),
        Section("pose", "Error by pose", plots=[plots.by_pose(*each) for each in tested]),
        Section(
            "training",
            "Training and cost",
            study_tables.cost_tables(protocols),
            [*map(plots.curves, protocols), *latencies],
        ),
        Section("expected", "Expected error", study_tables.expected_error_tables(protocols)),
        Section(
            "method",
            "Data and settings",
            [study_tables.data_table(results), study_tables.settings_table(results)],
        ),
    ]
    return Contents(
        study_tables.unfinished_tables(results),
        [answer(each, found.get(each, {})) for each in everything],
        intervals,
        [section for section in sections if section.tables or section.plots],
    )


def write_report(results: Results) -> None:
    contents, folder = contents_of(results), results.project.reports
    page = render("index.html", name=results.study.name, overview=overview(results), contents=contents)
    write_text(folder / "index.html", page)
    write_text(folder / "tables.md", "\n\n".join(map(markdown, contents.tables)) + "\n")
    floats = {f"{table.name}.tex": latex.latex(table) for table in contents.tables}
    write_text(folder / "tables.tex", "\n".join(floats.values()))
    shutil.rmtree(paper := folder / "latex", ignore_errors=True)  # of an earlier grid
    for name, text in (floats | {"all.tex": latex.document(contents.tables, contents.plots)}).items():
        write_text(paper / name, text)
    for plot in contents.plots:
        (paper / f"{plot.name}.pdf").write_bytes(plot.pdf)
