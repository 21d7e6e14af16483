"""The tables that any study has."""

import numpy as np
import pandas as pd

from headpose.datasets.formats import LICENCES
from headpose.datasets.shards import SUMMARY
from headpose.errors import people
from headpose.evaluation.report.table import NO_VALUE, Table, over_seeds
from headpose.evaluation.results import Result, Results
from headpose.evaluation.statistics import Difference, difference
from headpose.geometry.metrics import METRICS
from headpose.storage.files import read_json
from headpose.study.settings import UNTRACKED, Settings


def label(results: Results, variant: str) -> str:
    settings = results.study.variants[variant]
    return variant + "†" * bool(settings.extra_data or settings.models)


def extra_data_notes(results: Results) -> list[str]:
    marked = any(label(results, variant) != variant for variant in results.study.grid.variants)
    return [
        "† Has seen data beyond its protocol, such as renders: by extra_data, init_from or teacher."
    ] * marked


def unfinished_table(results: Results) -> list[Table]:
    rows = [list(pair) for pair in results.unfinished.items()]
    return [Table("Jobs with no result", ["Job", "Why"], rows, labels=2)] if rows else []


def error_tables(results: Results) -> list[Table]:
    grid, tables = results.study.grid, []
    for protocol, dataset in results.test_sets():
        rows = []
        for variant in grid.variants:
            done = results.of(protocol, variant)
            seeds = str(len(done)) if len(done) == len(grid.seeds) else f"{len(done)} of {len(grid.seeds)}"
            figures = [over_seeds([each.scores[dataset][metric] for each in done]) for metric in METRICS]
            validation = over_seeds([each.card.validation_geodesic for each in done])
            rows.append([label(results, variant), seeds, *figures, validation])
            if done and (start := done[0].starting_scores.get(dataset)):
                figures = [f"{start[metric]:.2f}" for metric in METRICS]
                rows.append(
                    [
                        f"{variant}: its starting model",
                        NO_VALUE,
                        *figures,
                        f"{done[0].starting_validation:.2f}",
                    ]
                )
        counts = results.of(protocol)[0].scores[dataset]
        validation_parts = read_json(results.project.manifest(protocol, "train"))["validation"].values()
        start_wins = results.better_start(protocol)
        chosen = (
            f"the starting model of {start_wins.job.variant}"
            if start_wins
            else results.best(protocol).job.name
        )
        validators = people(sum(len(part["subjects"]) for part in validation_parts))
        note = (
            f"Degrees, on {counts['n']:,} faces of {people(counts['people'])}: {counts['coverage']:.1%} of "
            f"the test images. Validation, on {validators}, chose {chosen}."
        )
        spread = ["± is the standard deviation over seeds."] * (len(grid.seeds) > 1)
        header = [
            "Variant",
            "Seeds",
            "Yaw",
            "Pitch",
            "Roll",
            "MAE",
            "Geodesic",
            "MAEV",
            "Validation geodesic",
        ]
        tables.append(
            Table(
                f"Errors: {protocol}, on {dataset}", header, rows, [note, *spread, *extra_data_notes(results)]
            )
        )
    return tables


def ablation_table(results: Results) -> list[Table]:
    study, rows = results.study, []
    for protocol, dataset in results.test_sets():
        for variant in study.grid.variants:
            baseline = study.variants[variant].baseline or study.grid.variants[0]
            ours, theirs = results.of(protocol, variant), results.of(protocol, baseline)
            if variant != baseline and ours and theirs:
                subjects = ours[0].predictions(dataset).subject.to_numpy()
                gap = difference(face_errors(ours, dataset), face_errors(theirs, dataset), subjects)
                interval = f"{gap.mean - gap.margin:+.2f} to {gap.mean + gap.margin:+.2f}"
                names = [protocol, dataset, label(results, variant), label(results, baseline)]
                figures = [
                    f"{gap.mean:+.2f}",
                    NO_VALUE if np.isnan(gap.margin) else interval,
                    f"{gap.people:,}",
                ]
                rows.append([*names, verdict(gap, min(len(ours), len(theirs))), *figures])
    header = [
        "Protocol",
        "Test set",
        "Variant",
        "Baseline",
        "Verdict",
        "MAE difference",
        "95% interval",
        "People",
    ]
    notes = [
        "Degrees; negative is better than the baseline. The interval resamples whole people, and adds the "
        "variance between seeds. With one seed it cannot see the noise of training, often the larger."
    ]
    return [Table("Differences from the baseline", header, rows, notes, labels=5)] if rows else []


def face_errors(seeds: list[Result], dataset: str) -> np.ndarray:
    return np.stack([result.predictions(dataset).mae for result in seeds])


def verdict(gap: Difference, seeds: int) -> str:
    if np.isnan(gap.margin):
        return "one person: unknown"
    if abs(gap.mean) <= gap.margin:
        return "within noise"
    return ("better" if gap.mean < 0 else "worse") + (", for this seed" if seeds == 1 else "")


def expected_error_table(results: Results) -> list[Table]:
    rows = []
    for protocol, dataset in results.test_sets():
        for variant in results.study.grid.variants:
            seeds = [result.predictions(dataset) for result in results.of(protocol, variant)]
            if seeds and len(seeds[0]) >= 5:
                expected, real, mae = np.mean([by_fifths(faces) for faces in seeds], axis=0).T
                pairs = [f"{first:.1f} / {second:.1f}" for first, second in zip(expected, real, strict=True)]
                ratios = [f"{errors[-1] / errors[0]:.2f}×" for errors in (real, mae)]
                rows.append([protocol, dataset, label(results, variant), *pairs, *ratios])
    fifths = ["Surest fifth", "2nd", "3rd", "4th", "Least sure"]
    header = ["Protocol", "Test set", "Variant", *fifths, "Geodesic ratio", "MAE ratio"]
    note = (
        "Expected / real geodesic error in degrees, with the faces sorted by their expected error. "
        "A ratio is the real error of the least sure fifth over that of the surest."
    )
    return [Table("Expected error", header, rows, [note], labels=3)] if rows else []


def by_fifths(faces: pd.DataFrame) -> list[np.ndarray]:
    ranked = faces.sort_values("expected_error")[["expected_error", "geodesic", "mae"]].to_numpy()
    return [fifth.mean(axis=0) for fifth in np.array_split(ranked, 5)]


def cost_table(results: Results) -> Table:
    rows = []
    for variant in results.study.grid.variants:
        if done := results.of(variant=variant):
            card = done[0].card
            rows.append(
                [
                    variant,
                    card.job["settings"]["backbone"],
                    f"{card.crop.size} px",
                    f"{card.parameters / 1e6:.3f} M",
                    f"{card.multiply_accumulates / 1e9:.3f} G",
                    f"{np.median([each.latency_ms for each in done]):.2f} ms",
                    f"{np.mean([each.history.seconds.max() for each in done]) / 60:.1f} min",
                ]
            )
    header = ["Variant", "Network", "Input", "Parameters", "Multiply-accumulates", "Latency", "Training"]
    note = "Latency is the median for one face in ONNX Runtime, on the machine that evaluated the job."
    return Table("Cost", header, rows, [note], labels=2)


def data_table(results: Results) -> Table:
    rows = []
    for name in results.study.used_datasets:
        summary = read_json(results.project.prepared(name) / SUMMARY)
        dropped = ", ".join(f"{count:,} {reason}" for reason, count in summary["dropped"].items())
        kept = summary["listed"] - sum(summary["dropped"].values())
        split = "by person" if summary["has_subjects"] else "no subjects: by folder, clip and likeness"
        licence = results.study.datasets[name].licence or LICENCES[summary["kind"]]
        rows.append([name, summary["kind"], licence, split, dropped or "none", f"{kept:,}"])
    return Table("Data", ["Dataset", "Format", "Licence", "Split", "Dropped", "Faces"], rows, labels=5)


def settings_table(results: Results) -> Table:
    """List the first variant's settings, and how the others differ."""
    study = results.study
    first, *others = study.grid.variants

    def spell(settings: Settings, unlike: dict) -> str:
        values = settings.model_dump(exclude=UNTRACKED)
        return ", ".join(f"{key}: {value}" for key, value in values.items() if unlike.get(key) != value)

    reference = study.variants[first]
    rows = [[first, spell(reference, {})]]
    rows += [[name, spell(study.variants[name], reference.model_dump()) or "the same"] for name in others]
    return Table("Settings", ["Variant", "Settings, or how they differ from the first row"], rows, labels=2)
