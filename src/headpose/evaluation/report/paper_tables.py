"""The paper's Tables II to VI, with our rows beside the published ones."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from headpose.datasets.formats import PUBLISHED
from headpose.datasets.shards import SUMMARY
from headpose.errors import people
from headpose.evaluation.report import published
from headpose.evaluation.report.standings import Entry, Standings
from headpose.evaluation.report.study_tables import TITLES, extra_data_notes, seed_notes
from headpose.evaluation.report.table import Cell, Column, Row, Table, error_cell, mark_best
from headpose.evaluation.results import Results
from headpose.storage.files import read_json
from headpose.study.settings import Settings

TRAINED_ON = {"p1": "300w_lp", "p2": "biwi"}
TESTS = {("p1", "aflw2000"): "AFLW2000", ("p1", "biwi"): "BIWI", ("p2", "biwi"): "BIWI 70/30"}
RECIPE = ["epochs", "batch_size", "backbone_lr", "head_lr", "weight_decay", "schedule", "image_size"]
RECIPE += ["optimizer", "mirror_average"]

CROP_NOTE = (
    "6DRepNet's evaluation code, which the paper builds on, counts missing landmarks into AFLW2000's boxes, "
    "forgives errors of 180° and has no validation set. Ours does none of these."
)
SPLIT_NOTE = "The published split is random and unreleased. Ours is fixed, with no person on two sides."


class Original(NamedTuple):
    """A table of the paper."""

    number: str
    caption: str
    tests: list[tuple[str, str]]  # protocol and test set
    metrics: list[str]
    figures: Mapping[str, Sequence[float]]
    note: str = ""

    @property
    def is_ablation(self) -> bool:
        return self.figures.keys() <= published.MODELS.keys()


ANGLES = ["yaw", "pitch", "roll", "mae"]
ORIGINALS = [
    Original(
        "II", "Errors in degrees, trained on 300W-LP", [*TESTS][:2], ANGLES, published.TABLE_II, CROP_NOTE
    ),
    Original(
        "III", "Errors in degrees on BIWI, split 70/30", [*TESTS][2:], ANGLES, published.TABLE_III, SPLIT_NOTE
    ),
    Original("IV", "MAE in degrees, by loss", [*TESTS], ["mae"], published.TABLE_IV),
    Original("V", "MAE in degrees, by backbone", [*TESTS], ["mae"], published.TABLE_V),
]


def paper_tables(everything: Sequence[Standings]) -> list[Table]:
    """Return the tables that the grid has rows for. They go by the names p1, p2, aflw2000 and biwi."""
    protocols = {each.protocol: each for each in everything}
    tables = [table for original in ORIGINALS for table in beside(original, protocols)]
    return [*tables, size_table(everything[0].results)] if tables else []


def model_of(settings: Settings) -> tuple[str, str, str]:
    return settings.backbone.partition(".")[0], settings.representation, settings.loss


def our_arms(original: Original, protocols: Sequence[Standings]) -> list[str]:
    """Return each variant's best arm, or for an ablation, its best of each published row's model."""
    models = [published.MODELS[row] for row in original.figures] if original.is_ablation else [None]
    arms = []
    for model in models:
        for standings in protocols:
            fitting = [each for each in standings.ranked if model in (None, model_of(each.arm.settings))]
            best = {each.arm.variant: each for each in reversed(fitting)}
            arms += [each.arm.name for each in standings.in_order(best.values())]
    return list(dict.fromkeys(arms))


def beside(original: Original, protocols: Mapping[str, Standings]) -> list[Table]:
    tested = [
        (name, dataset)
        for name, dataset in original.tests
        if name in protocols and dataset in protocols[name].datasets
    ]
    used = [protocols[name] for name in dict(tested)]
    if not (arms := our_arms(original, used)):
        return []
    results, ours = used[0].results, []
    faults = data_faults(results, tested)
    for arm in arms:
        entries = {each.protocol: each.entries[arm] for each in used}
        cells = [
            error_cell(entries[name].scores(dataset, metric)) if (name, dataset) in tested else Cell()
            for name, dataset in original.tests
            for metric in original.metrics
        ]
        first, diverged = used[0].entries[arm], any(each.diverged for each in entries.values())
        label = (first.label if len(results.study.grid.variants) > 1 else arm) + first.mark
        league = None if diverged else "other data" if faults else ""
        section = source([*entries.values()], bool(faults))
        ours.append(Row([label + " (a job diverged)" * diverged], cells, section, league))
    sections = list(dict.fromkeys(row.section for row in ours))
    rows = [
        Row([name], [error_cell([each]) for each in values], "Published")
        for name, values in original.figures.items()
    ]
    rows += sorted(ours, key=lambda row: sections.index(row.section))
    sizes = {test: protocols[test[0]].counts(test[1]) for test in tested}
    counts = "; ".join(
        f"{TESTS[test]}, {size['n']:,} of {people(size['people'])}" for test, size in sizes.items()
    )
    notes = [*seed_notes(results), f"Our test faces: {counts}. Published rows are from {published.SOURCE}."]
    notes += [*filter(None, [original.note]), *extra_data_notes(used[0].entries[arm] for arm in arms)]
    return [
        Table(
            f"paper-{original.number.lower()}",
            f"Table {original.number}. {original.caption}",
            ["Model"],
            [Column(TITLES[metric], TESTS[test]) for test in original.tests for metric in original.metrics],
            mark_best(rows),
            notes,
            warning=f"Not a reproduction: {'; '.join(faults)}. Our best is marked apart." if faults else "",
            caption=original.caption,
            sections="Source",
        )
    ]


def data_faults(results: Results, tested: Sequence[tuple[str, str]]) -> list[str]:
    trained = {name: results.study.protocols[name].train for name, _ in tested}
    datasets = [*(each for names in trained.values() for each in names), *(dataset for _, dataset in tested)]
    faults = [fault for name in dict.fromkeys(datasets) if (fault := shortfall(results, name))]
    return faults + [
        f"{name} does not train on {TRAINED_ON[name]} alone"
        for name in trained
        if trained[name] != [TRAINED_ON[name]]
    ]


def shortfall(results: Results, name: str) -> str | None:
    """Say how a dataset differs from the published one of its name."""
    summary, whole = read_json(results.project.prepared(name) / SUMMARY), PUBLISHED.get(name)
    if whole is None or summary["kind"] != name:
        return f"{name} is a substitute ({summary['kind']}, {summary['listed']:,} samples)"
    readable = summary["listed"] - summary["dropped"].get("unreadable", 0)
    if abs(readable - whole.faces) > whole.faces // 1000:  # copies in circulation differ by a few files
        return f"{name} has {readable:,} samples, and {whole.title} has {whole.faces:,}"
    return None


def source(entries: Sequence[Entry], other_data: bool) -> str:
    """Say how one arm was trained, in each of its protocols."""
    cards = [each.done[0].card for each in entries if each.done]
    faces = " and ".join(f"{sum(part['faces'] for part in card.data.values()):,}" for card in cards)
    settings, paper = entries[0].arm.settings, Settings()
    other_recipe = any(getattr(settings, key) != getattr(paper, key) for key in RECIPE)
    caveats = ["partial or substitute data"] * other_data + ["other recipe"] * other_recipe
    return f"Ours: {', '.join([*caveats, f'{faces} training faces'])}"


def size_table(results: Results) -> Table:
    def row(name: str, millions: float, billions: float, section: str) -> Row:
        return Row([name], [Cell(f"{millions:.3f} M"), Cell(f"{billions:.3f} G")], section)

    rows = [row(name, *figures, "Published") for name, figures in published.TABLE_VI.items()]
    models = {model_of(settings): settings for settings in results.study.variants.values()}
    for name in published.TABLE_VI:
        if settings := models.get(published.MODELS[name]):
            parameters, operations = count(settings)
            rows.append(row(name, parameters / 1e6, operations / 1e9, "Ours: counted at 224 px"))
    note = "We count convolutions and matrix products; THOP, which the paper used, also counts batch norm."
    columns, caption = [Column("Parameters"), Column("Multiply-accumulates")], "Size of the networks"
    return Table(
        "paper-vi",
        f"Table VI. {caption}",
        ["Model"],
        columns,
        rows,
        [note],
        caption=caption,
        sections="Source",
    )


def count(settings: Settings) -> tuple[int, int]:
    from headpose.models.network import PoseNetwork  # no other table needs torch

    network = Settings(weights="random", backbone=settings.backbone, representation=settings.representation)
    return PoseNetwork(network).count()
