"""The paper's Tables II to VI, with our rows beside the published ones."""

from collections.abc import Mapping, Sequence

from headpose.datasets.formats import PUBLISHED
from headpose.datasets.shards import SUMMARY
from headpose.errors import people
from headpose.evaluation.report import published
from headpose.evaluation.report.study_tables import extra_data_notes, label
from headpose.evaluation.report.table import Table, over_seeds
from headpose.evaluation.results import Results
from headpose.storage.files import read_json
from headpose.study.settings import Settings

TRAINED_ON = {"p1": "300w_lp", "p2": "biwi"}
RECIPE = ["epochs", "batch_size", "backbone_lr", "head_lr", "weight_decay", "schedule", "image_size"]
RECIPE += ["optimizer", "mirror_average"]

Column = tuple[str, str, str]  # protocol, test set, metric
AFLW, BIWI, BIWI_70_30 = (
    [(protocol, dataset, metric) for metric in ("yaw", "pitch", "roll", "mae")]
    for protocol, dataset in [("p1", "aflw2000"), ("p1", "biwi"), ("p2", "biwi")]
)
ANGLES = ["yaw", "pitch", "roll", "MAE"]

CROP_NOTE = (
    "6DRepNet's evaluation code, which the paper builds on, counts missing landmarks into AFLW2000's boxes, "
    "forgives errors of 180° and has no validation set. Ours does none of these."
)
SPLIT_NOTE = "The published split is random and unreleased. Ours is fixed, with no person on two sides."


def paper_tables(results: Results) -> list[Table]:
    """Return the tables that the grid has rows for. They go by the names p1, p2, aflw2000 and biwi."""
    everyone = results.study.grid.variants
    both = [f"{name} {angle}" for name in ("AFLW2000", "BIWI") for angle in ANGLES]
    means, three = ["AFLW2000", "BIWI", "BIWI 70/30"], [AFLW[-1], BIWI[-1], BIWI_70_30[-1]]
    losses, backbones = (like(results, rows) for rows in (published.TABLE_IV, published.TABLE_V))
    tables = [
        *compare(
            results,
            "Table II: trained on 300W-LP",
            both,
            AFLW + BIWI,
            published.TABLE_II,
            everyone,
            CROP_NOTE,
        ),
        *compare(
            results, "Table III: BIWI 70/30", ANGLES, BIWI_70_30, published.TABLE_III, everyone, SPLIT_NOTE
        ),
        *compare(results, "Table IV: MAE by loss", means, three, published.TABLE_IV, losses),
        *compare(results, "Table V: MAE by backbone", means, three, published.TABLE_V, backbones),
    ]
    return [*tables, size_table(results)] if tables else []


def model_of(settings: Settings) -> tuple[str, str, str]:
    return settings.backbone.partition(".")[0], settings.representation, settings.loss


def like(results: Results, rows: Mapping[str, object]) -> list[str]:
    """Return the grid's variants that are the models of these published rows."""
    study = results.study
    return [
        name
        for row in rows
        for name in study.grid.variants
        if model_of(study.variants[name]) == published.MODELS[row]
    ]


def compare(
    results: Results,
    title: str,
    header: list[str],
    columns: list[Column],
    figures: Mapping[str, Sequence[float]],
    variants: list[str],
    *notes: str,
) -> list[Table]:
    tested = [pair for pair in results.test_sets() if pair in {column[:2] for column in columns}]
    if not (tested and variants):
        return []
    protocols = list(dict.fromkeys(protocol for protocol, _ in tested))
    used = [name for protocol in protocols for name in results.study.protocols[protocol].train]
    faults = [
        fault
        for name in dict.fromkeys(used + [dataset for _, dataset in tested])
        if (fault := shortfall(results, name))
    ]
    faults += [
        f"{protocol} does not train on {TRAINED_ON[protocol]} alone"
        for protocol in protocols
        if results.study.protocols[protocol].train != [TRAINED_ON[protocol]]
    ]
    rows = [[name, "published", *(f"{value:.2f}" for value in values)] for name, values in figures.items()]
    for variant in variants:
        cells = [
            over_seeds(
                [
                    each.scores[dataset][metric]
                    for each in results.of(protocol, variant)
                    if dataset in each.scores
                ]
            )
            for protocol, dataset, metric in columns
        ]
        rows.append([label(results, variant), source(results, variant, protocols, bool(faults)), *cells])
    sizes = {pair: results.of(pair[0])[0].scores[pair[1]] for pair in tested}
    counts = "; ".join(
        f"{' on '.join(pair)}: {size['n']:,} of {people(size['people'])}" for pair, size in sizes.items()
    )
    warning = [f"Not a reproduction: {'; '.join(faults)}."] if faults else []
    credit = f"Degrees. Our test faces: {counts}. Published rows are from {published.SOURCE}."
    return [
        Table(
            title,
            ["Model", "Source", *header],
            rows,
            [*warning, credit, *notes, *extra_data_notes(results)],
            labels=2,
        )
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


def source(results: Results, variant: str, protocols: list[str], other_data: bool) -> str:
    done = [found[0] for protocol in protocols if (found := results.of(protocol, variant))]
    if not done:
        return "ours: no result"
    faces = " and ".join(f"{sum(part['faces'] for part in each.card.data.values()):,}" for each in done)
    settings, paper = results.study.variants[variant], Settings()
    other_recipe = any(getattr(settings, key) != getattr(paper, key) for key in RECIPE)
    caveats = ["partial or substitute data"] * other_data + ["other recipe"] * other_recipe
    return f"ours: {', '.join([*caveats, f'{faces} training faces'])}"


def size_table(results: Results) -> Table:
    rows = []
    for name, (parameters, operations) in published.TABLE_VI.items():
        rows.append([name, "published", f"{parameters:.3f} M", f"{operations:.3f} G"])
        for settings in results.study.variants.values():
            if model_of(settings) == published.MODELS[name]:
                counted = count(settings)
                rows.append(
                    [
                        name,
                        "ours: counted at 224 px",
                        f"{counted[0] / 1e6:.3f} M",
                        f"{counted[1] / 1e9:.3f} G",
                    ]
                )
                break
    note = "We count convolutions and matrix products; THOP, which the paper used, also counts batch norm."
    return Table(
        "Table VI: size", ["Model", "Source", "Parameters", "Multiply-accumulates"], rows, [note], labels=2
    )


def count(settings: Settings) -> tuple[int, int]:
    from headpose.models.network import PoseNetwork  # no other table needs torch

    network = Settings(weights="random", backbone=settings.backbone, representation=settings.representation)
    return PoseNetwork(network).count()
