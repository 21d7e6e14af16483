"""The tables that any study has."""

from collections.abc import Iterable, Sequence

import numpy as np

from headpose.datasets.formats import LICENCES
from headpose.datasets.shards import SUMMARY
from headpose.errors import people
from headpose.evaluation.report.answer import changes, choice
from headpose.evaluation.report.comparisons import Comparison
from headpose.evaluation.report.standings import Entry, Standings
from headpose.evaluation.report.table import Cell, Column, Row, Table, error_cell, mark_best
from headpose.evaluation.report.wording import counted, interval, signed
from headpose.evaluation.results import Results
from headpose.evaluation.statistics import Difference
from headpose.geometry.metrics import METRICS
from headpose.storage.files import read_json
from headpose.study.settings import UNTRACKED
from headpose.study.sweep import spell

TITLES = {metric: metric.upper() if metric.startswith("mae") else metric.title() for metric in METRICS}
NEAR_PROFILE = 15  # degrees
NO_BREAK = "\N{NO-BREAK SPACE}"


def extra_data_notes(entries: Iterable[Entry]) -> list[str]:
    note = "† Has seen data beyond its protocol, such as renders: by extra_data, init_from or teacher."
    return [note] if any(each.mark for each in entries) else []


def seed_notes(results: Results) -> list[str]:
    seeds = len(results.study.grid.seeds)
    return [f"Mean ± standard deviation over {seeds} seeds."] if seeds > 1 else []


def unfinished_tables(results: Results) -> list[Table]:
    rows = [Row([job, why], minor=index > 4) for index, (job, why) in enumerate(results.unfinished.items())]
    return [Table("unfinished", "Jobs with no result", ["Job", "Why"], [], rows)] if rows else []


def diverged_tables(results: Results) -> list[Table]:
    rows = [Row([each.job.name, each.cause], minor=index > 4) for index, each in enumerate(results.diverged)]
    return [Table("diverged", "Jobs that diverged", ["Job", "How"], [], rows)] if rows else []


def summary_tables(everything: Sequence[Standings]) -> list[Table]:
    """One figure for each variant and test set, where there are several test sets."""
    places = [(standings, dataset) for standings in everything for dataset in standings.datasets]
    if len(places) < 2 or len((results := everything[0].results).study.grid.variants) < 2:
        return []
    rows, shown = [], []
    for variant in results.study.grid.variants:
        entries = [standings.chosen.get(variant) for standings, _ in places]
        cells = [
            summary_cell(entry, dataset, bool(results.diverged_of(standings.protocol, variant)))
            for entry, (standings, dataset) in zip(entries, places, strict=True)
        ]
        shown += (found := list(filter(None, entries)))
        rows.append(Row([variant + max((each.mark for each in found), default="")], cells))
    notes = ["Trained by the protocol above, and tested on the dataset below it.", *seed_notes(results)]
    notes += ["Each variant has the swept values that validation chose."] * bool(results.study.grid.sweep)
    notes += ["* Leaves out seeds that diverged."] * any(each.diverged for each in shown)
    columns = [Column(dataset, standings.protocol) for standings, dataset in places]
    title = "Geodesic error in degrees"
    return [Table("geodesic", title, ["Variant"], columns, mark_best(rows), notes + extra_data_notes(shown))]


def summary_cell(entry: Entry | None, dataset: str, diverged: bool) -> Cell:
    if not entry:
        return Cell("diverged") if diverged else Cell()
    cell = error_cell(entry.scores(dataset, "geodesic"))
    return Cell(f"{cell.text}*", cell.detail) if entry.diverged else cell


def error_table(standings: Standings) -> Table:
    results, entries, datasets = standings.results, standings.entries.values(), standings.datasets
    seeds, rows = len(results.study.grid.seeds), []
    gaps = any(len(entry.done) < seeds for entry in entries)
    start = results.better_start(standings.protocol)
    for entry in entries:
        cells = [error_cell([each.card.validation_geodesic for each in entry.done])]
        cells += [error_cell(entry.scores(dataset, metric)) for dataset in datasets for metric in METRICS]
        labels = [entry.arm.variant + entry.mark, *entry.swept.values(), *[seed_count(entry, seeds)] * gaps]
        chosen, league = entry is standings.ranked[0] and not start, None if entry.diverged else ""
        rows.append(Row(labels, cells, league=league, chosen=chosen, minor=entry not in standings.leaders))
    starts = {each.job.settings.init_from: each for each in results.of(standings.protocol)[::-1]}
    for model, first in starts.items():
        if first.starting_validation is not None:
            errors = [first.starting_scores[dataset][metric] for dataset in datasets for metric in METRICS]
            cells = [error_cell([error]) for error in [first.starting_validation, *errors]]
            swept = standings.entries[first.job.arm].swept
            values = [value if key == "init_from" else "" for key, value in swept.items()]
            labels = [f"{first.job.variant}: its starting model", *values, *[""] * gaps]
            rows.append(Row(labels, cells, chosen=bool(start and start.job.settings.init_from == model)))
    columns = [Column("Geodesic", "Validation")]
    columns += [Column(TITLES[metric], dataset) for dataset in datasets for metric in METRICS]
    notes = [*seed_notes(results), f"★ {choice(standings)}"]
    notes += [test_set_note(standings, dataset) for dataset in datasets] + extra_data_notes(entries)
    labels = ["Variant", *results.study.grid.sweep, *["Seeds"] * gaps]
    title = f"Errors in degrees, protocol {standings.protocol}"
    return Table(f"errors-{standings.protocol}", title, labels, columns, mark_best(rows), notes)


def seed_count(entry: Entry, seeds: int) -> str:
    if entry.diverged == seeds:
        return "diverged"
    count = str(seeds) if len(entry.done) == seeds else f"{len(entry.done)} of {seeds}"
    return f"{count}, {entry.diverged} diverged" if entry.diverged else count


def test_set_note(standings: Standings, dataset: str) -> str:
    counts, yaw = standings.counts(dataset), standings.faces(dataset).true_yaw
    note = (
        f"Test set {dataset} has {counts['n']:,} faces of {people(counts['people'])}, "
        f"{counts['coverage']:.1%} of its images"
    )
    if (share := ((yaw % 180 - 90).abs() < NEAR_PROFILE).mean()) < 0.02:
        return f"{note}."
    return f"{note}; {share:.0%} are near a profile, where a slight turn moves pitch and roll far."


def difference_tables(comparisons: dict[str, list[Comparison]]) -> list[Table]:
    """`comparisons` are by the test set's title."""
    rows = [difference_row(title, each) for title, found in comparisons.items() for each in found]
    compared = [each for found in comparisons.values() for each in found]
    columns = [Column(title, "Geodesic error") for title in ("Mean", "95% interval", "p", "Would see")]
    columns += [Column(title, "MAE") for title in ("Mean", "95% interval")]
    notes = [
        "Negative is better. The verdict goes by the geodesic error. The interval allows for other people "
        "and other seeds. A true difference of the size under Would see is found about three times in four."
    ]
    if any(each.differs and not each.stands for each in compared):
        notes.append("Probably: it does not stand Holm's correction for the comparisons on its test set.")
    if any(each.one_seed for each in compared):
        notes.append("With one seed it cannot see the noise of training, which is often the larger.")
    notes += extra_data_notes(side for each in compared for side in (each.entry, each.baseline))
    title, labels = "Differences from the baseline, in degrees", ["Variant", "Baseline", "Verdict"]
    return [Table("differences", title, labels, columns, rows, notes, sections="Test set")] if rows else []


def difference_row(section: str, comparison: Comparison) -> Row:
    sides, gap = (comparison.entry, comparison.baseline), comparison.geodesic
    verdict = comparison.verdict + ", for this seed" * (comparison.differs and comparison.one_seed)
    if diverged := sum(each.diverged for each in sides):
        verdict += f"; {counted(diverged, 'seed')} diverged"
    chance = "<0.001" if gap.p < 0.001 else f"{gap.p:.3f}"
    sureness = [Cell(), Cell()] if np.isnan(gap.p) else [Cell(chance), Cell(f"{gap.detectable:.2f}")]
    cells = [*gap_cells(gap), *sureness, *gap_cells(comparison.mae)]
    labels = [*(each.label + each.mark for each in sides), verdict]
    return Row(labels, cells, section, minor=not comparison.leads)


def gap_cells(gap: Difference) -> list[Cell]:
    return [Cell(signed(gap.mean)), Cell() if np.isnan(gap.margin) else Cell(interval(gap))]


def expected_error_tables(everything: Sequence[Standings]) -> list[Table]:
    rows = [
        Row(
            [standings.name(entry) + entry.mark],
            by_fifths(entry, dataset),
            standings.title(dataset),
            minor=entry is not standings.ranked[0],
        )
        for standings in everything
        for dataset in standings.datasets
        if standings.counts(dataset)["n"] >= 5
        for entry in standings.leaders
    ]
    columns = [Column(fifth, "Fifth of the faces") for fifth in ("Surest", "2nd", "3rd", "4th", "Least sure")]
    columns += [Column("Geodesic", "Ratio"), Column("MAE", "Ratio")]
    note = (
        "The faces are sorted by the error that the model expects. "
        "A ratio is the real error of the least sure fifth over that of the surest."
    )
    title = "Expected / real geodesic error, in degrees"
    return [Table("expected-error", title, ["Variant"], columns, rows, [note], sections="Test set")] * bool(
        rows
    )


def by_fifths(entry: Entry, dataset: str) -> list[Cell]:
    errors = np.stack([entry.of_each_face(dataset, name) for name in ("expected_error", "geodesic", "mae")])
    ranked = np.take_along_axis(errors, errors[:1].argsort(axis=-1, kind="stable"), axis=-1)
    expected, real, mae = np.transpose(
        [fifth.mean(axis=(1, 2)) for fifth in np.array_split(ranked, 5, axis=-1)]
    )
    pairs = [
        Cell(f"{first:.1f} /{NO_BREAK}{second:.1f}") for first, second in zip(expected, real, strict=True)
    ]
    return pairs + [Cell(f"{each[-1] / each[0]:.2f}×") if each[0] else Cell() for each in (real, mae)]


def cost_tables(everything: Sequence[Standings]) -> list[Table]:
    arms, rows = {each.arm.name: each for standings in everything for each in standings.ranked}, []
    leaders = {each.arm.name for standings in everything for each in standings.leaders}
    for name in (name for standings in everything[:1] for name in standings.entries if name in arms):
        done, card = everything[0].results.of(arm=name), arms[name].done[0].card
        figures = [
            f"{card.crop.size} px",
            f"{card.parameters / 1e6:.3f} M",
            f"{card.multiply_accumulates / 1e9:.3f} G",
            f"{np.median([each.latency_ms for each in done]):.2f} ms",
            f"{np.mean([each.history.seconds.max() for each in done]) / 60:.1f} min",
        ]
        labels = [arms[name].label, card.job["settings"]["backbone"]]
        rows.append(
            Row(labels, [Cell(each.replace(" ", NO_BREAK)) for each in figures], minor=name not in leaders)
        )
    columns = list(map(Column, ["Input", "Parameters", "Multiply-accumulates", "Latency", "Training"]))
    note = "Latency is the median for one face in ONNX Runtime, on one core of the evaluating machine."
    return [Table("cost", "Cost", ["Variant", "Network"], columns, rows, [note])] if rows else []


def data_table(results: Results) -> Table:
    rows = []
    for name in results.study.used_datasets:
        summary = read_json(results.project.prepared(name) / SUMMARY)
        dropped = ", ".join(f"{count:,} {reason}" for reason, count in summary["dropped"].items())
        kept = summary["listed"] - sum(summary["dropped"].values())
        split = "by person" if summary["has_subjects"] else "no subjects: by folder, clip and likeness"
        licence = results.study.datasets[name].licence or LICENCES[summary["kind"]]
        rows.append(Row([name, f"{kept:,}", summary["kind"], licence, split, dropped or "none"]))
    return Table("data", "Data", ["Dataset", "Faces", "Format", "Licence", "Split", "Dropped"], [], rows)


def settings_table(results: Results) -> Table:
    """List the first variant's settings, and how the others differ."""
    study = results.study
    first, *others = study.grid.variants
    reference = study.variants[first]
    values = reference.model_dump(exclude=UNTRACKED)
    rows = [Row([first, ", ".join(f"{key}={spell(value)}" for key, value in values.items())])]
    rows += [
        Row([name, ", ".join(changes(study.variants[name], reference)) or "the same"]) for name in others
    ]
    notes = ["The other rows say how they differ from the first."] * bool(others)
    notes += [f"The sweep replaces {key} by {spell(each)}." for key, each in study.grid.sweep.items()]
    return Table("settings", "Settings", ["Variant", "Settings"], [], rows, notes)
