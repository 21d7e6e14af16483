"""What the report opens on, in plain words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from headpose.errors import people
from headpose.evaluation.report.comparisons import Comparison
from headpose.evaluation.report.standings import Standings
from headpose.evaluation.report.wording import counted, listed
from headpose.evaluation.results import Results
from headpose.evaluation.statistics import Difference, difference
from headpose.storage.files import read_json
from headpose.study.settings import UNTRACKED, Settings
from headpose.study.sweep import spell

VERDICTS = ["better", "probably better", "worse", "probably worse", "within noise", "unknown"]
FEW_PEOPLE = 5


class Statement(NamedTuple):
    kind: str  # which gives it its colour
    lead: str
    rest: str


class Finding(NamedTuple):
    """The champion's error on one test set, and what differs there."""

    dataset: str
    geodesic: float
    mae: float
    faces: str
    statements: list[Statement]


class Answer(NamedTuple):
    protocol: str
    champion: str
    swept: str  # its values
    reasons: list[str]
    caveats: list[Statement]
    findings: list[Finding]


def overview(results: Results) -> str:
    grid = results.study.grid
    axes = [counted(len(grid.variants), "variant")]
    axes += [f"{counted(len(values), 'value')} of {key}" for key, values in grid.sweep.items()]
    axes += [counted(len(grid.protocols), "protocol"), counted(len(grid.seeds), "seed")]
    return f"{counted(len(results.study.jobs), 'job')}: {' × '.join(axes)}."


def answer(standings: Standings, comparisons: dict[str, list[Comparison]]) -> Answer:
    """`comparisons` are by test set."""
    results, protocol = standings.results, standings.protocol
    if not standings.ranked:
        return Answer(protocol, "none", "", ["No job has a model."], list(caveats(standings, [])), [])
    best, start = results.best(protocol), results.better_start(protocol)
    leading = {name: [each for each in found if each.leads] for name, found in comparisons.items()}
    findings = []
    for name, scores in (start.starting_scores if start else best.scores).items():
        faces = f"{scores['n']:,} faces of {people(scores['people'])}"
        said = [*fine_tuning(standings, name), *statements(standings, leading[name])]
        findings.append(Finding(name, scores["geodesic"], scores["mae"], faces, said))
    swept = standings.entries[best.job.arm].swept
    compared = [each for found in leading.values() for each in found]
    return Answer(
        protocol,
        f"the starting model of {start.job.variant}" if start else best.job.variant,
        "" if start else ", ".join(f"{key}={value}" for key, value in swept.items()),
        [choice(standings), *([] if start else what_sets_it_apart(standings)), *sweep_remarks(standings)],
        list(caveats(standings, compared)),
        findings,
    )


def choice(standings: Standings) -> str:
    results, protocol = standings.results, standings.protocol
    parts = read_json(results.project.manifest(protocol, "train"))["validation"].values()
    validators, best = people(sum(len(part["subjects"]) for part in parts)), results.best(protocol)
    error = best.card.validation_geodesic
    if start := results.better_start(protocol):
        return (
            f"Validation, on {validators}, chose the starting model of {start.job.variant}: "
            f"{start.starting_validation:.2f}°, against {error:.2f}° after fine-tuning."
        )
    seeds = len(standings.entries[best.job.arm].done)
    among = f", the best of its {seeds} seeds" if seeds > 1 else ""
    return f"Validation, on {validators}, chose {best.job.name}{among}, at {error:.2f}°."


def changes(settings: Settings, reference: Settings) -> list[str]:
    theirs = reference.model_dump()
    ours = settings.model_dump(exclude=UNTRACKED)
    return [f"{key}={spell(value)}" for key, value in ours.items() if value != theirs[key]]


def what_sets_it_apart(standings: Standings) -> Iterator[str]:
    study, arm = standings.results.study, standings.ranked[0].arm
    baseline = arm.settings.baseline or study.grid.variants[0]
    if changed := changes(study.variants[arm.variant], study.variants[baseline]):
        yield f"Unlike the baseline, {baseline}, it sets {listed(changed)}."
    elif arm.variant == baseline and len(study.grid.variants) > 1:
        yield "It is the baseline."


def sweep_remarks(standings: Standings) -> Iterator[str]:
    """Name the numbers that were chosen at an end of their list, since a better one may lie beyond."""
    if len(standings.entries) > len(standings.results.study.grid.variants) > 1:
        yield "Each variant is shown at its best swept values."
    for key, values in standings.results.study.grid.sweep.items():
        if len(values) > 2 and all(type(value) in (int, float) for value in values):
            for end, value in ("lowest", min(values)), ("highest", max(values)):
                found = standings.in_order(standings.chosen.values())
                if value and (
                    names := [each.arm.variant for each in found if each.swept[key] == spell(value)]
                ):
                    yield f"The {end} {key} tried is the best for {listed(names)}: try beyond {spell(value)}."


def fine_tuning(standings: Standings, dataset: str) -> Iterator[Statement]:
    """Speak of the best arm that started from a model."""
    if tuned := next((each for each in standings.ranked if each.done[0].starting_scores), None):
        before, after = tuned.starting_errors(dataset), tuned.of_each_face(dataset, "geodesic")
        gap = difference(after, before, standings.faces(dataset).subject.to_numpy())
        change = f"{standings.name(tuned)} took the error from {before.mean():.2f}° to {after.mean():.2f}°"
        if np.isnan(gap.margin):
            yield Statement("same", "Fine-tuning", f"{change}. One person gives no interval.")
        elif abs(gap.mean) <= gap.margin:
            rest = f"{change}. The study would have seen a change of about {gap.detectable:.2f}°."
            yield Statement("same", "Fine-tuning is within noise:", rest)
        else:
            kind, verb = ("better", "helped") if gap.mean < 0 else ("worse", "hurt")
            yield Statement(kind, f"Fine-tuning {verb}:", f"{change}, by {amount(gap, '95% interval ')}.")


def statements(standings: Standings, comparisons: Sequence[Comparison]) -> Iterator[Statement]:
    """Each statement names its arms in validation's order."""
    ranked = sorted(comparisons, key=lambda each: standings.ranked.index(each.entry))
    baselines = dict.fromkeys(each.baseline for each in comparisons)
    for kind in product(baselines, VERDICTS, [False, True]):
        if alike := [each for each in ranked if (each.baseline, each.verdict, each.one_seed) == kind]:
            yield statement(standings, alike)


def statement(standings: Standings, alike: Sequence[Comparison]) -> Statement:
    """Speak of comparisons that have the same baseline and verdict."""
    gaps = {standings.name(each.entry): each.geodesic for each in alike}
    first, names, baseline = alike[0], listed([*gaps]), standings.name(alike[0].baseline)
    scope = ", for this seed" if first.one_seed else ""
    if first.direction == "unknown":
        return Statement("same", f"Not compared with {baseline}:", f"{names}. One person gives no interval.")
    if not first.differs:
        seen = detectable(gaps)
        between = " between these models" if first.one_seed else ""
        rest = f"The study would have seen a difference of about {seen}{between}, and may miss a smaller one."
        return Statement("same", f"Not told apart from {baseline}{scope}:", f"{names}. {rest}")
    amounts = [
        f"{name} by {amount(gap, '' if rank else '95% interval ')}"
        for rank, (name, gap) in enumerate(gaps.items())
    ]
    lead = f"{first.verdict.capitalize()} than {baseline}{scope}:"
    return Statement(first.direction, lead, f"{listed(amounts)}.")


def detectable(gaps: dict[str, Difference]) -> str:
    """Give the range of the differences that would show. Where it is wide, say whose its ends are."""
    sizes = [(gap.detectable, name) for name, gap in gaps.items()]
    (least, finest), (most, coarsest) = min(sizes), max(sizes)
    if most > 2 * least:
        return f"{least:.2f}° ({finest}) to {most:.2f}° ({coarsest})"
    return " to ".join(dict.fromkeys([f"{least:.2f}°", f"{most:.2f}°"]))


def amount(gap: Difference, introduction: str) -> str:
    size = abs(gap.mean)
    return f"{size:.2f}° ({introduction}{size - gap.margin:.2f}° to {size + gap.margin:.2f}°)"


def divergence(standings: Standings) -> Iterator[Statement]:
    """Name a swept value at which every job diverged once, and then the other arms."""
    entries, seeds = standings.entries.values(), len(standings.results.study.grid.seeds)
    if not (failed := [each for each in entries if each.diverged]):
        return
    survived = {pair for each in entries if each.diverged < seeds for pair in each.swept.items()}
    shared = Counter(pair for each in failed for pair in each.swept.items() if pair not in survived)
    fatal = {pair: arms for pair, arms in shared.items() if arms > 1}
    names = [f"every job with {key}={value}" for key, value in fatal] + [
        each.label + (f" ({each.diverged} of {seeds} seeds)" if seeds > 1 else "")
        for each in failed
        if fatal.keys().isdisjoint(each.swept.items())
    ]
    flattery = " A mean of the seeds that survived flatters." if any(each.done for each in failed) else ""
    count = counted(sum(each.diverged for each in failed), "job")
    yield Statement("worse", f"{count} diverged:", f"{listed(names)}.{flattery}")


def caveats(standings: Standings, compared: Sequence[Comparison]) -> Iterator[Statement]:
    yield from divergence(standings)
    if not compared and len(standings.ranked) > 1:
        yield Statement("caution", "Nothing is compared,", "because the baseline has no result.")
    if any(each.one_seed for each in compared):
        rest = (
            "compares trained models, not their recipes. Another seed may move a difference by more than its "
            "interval."
        )
        if len(standings.results.study.grid.seeds) == 1:
            rest += " To judge the recipes, run three seeds."
        yield Statement("caution", "One seed", rest)
    if any(1 < each.geodesic.people < FEW_PEOPLE for each in compared):
        yield Statement("caution", "Few test people", "make an interval wide, and its width unsure.")
