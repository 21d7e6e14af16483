"""The report's plots."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from headpose.evaluation.report.comparisons import Comparison
from headpose.evaluation.report.drawing import (
    CHARACTERS,
    LETTER,
    LINE,
    WIDTH,
    Plot,
    Sheet,
    line_count,
    looks,
    widest,
    wrapped,
)
from headpose.evaluation.report.standings import MOST_LEADERS, Entry, Standings
from headpose.evaluation.report.wording import signed
from headpose.evaluation.scoring import TRUE
from headpose.geometry import rotations

VERDICT_COLOURS = {"better": "#0b7a4b", "worse": "#b3261e", "within noise": "#566072", "unknown": "#566072"}
MOST_INTERVALS, LABEL = 12, 20  # in a plot, and the characters in a line of their labels
FEWEST_FACES = 5  # for a point of the error by pose
PANEL, BELOW = 1.75, 0.42  # inches: a panel's height, and the room for its axis


def differences(standings: Standings, dataset: str, comparisons: Sequence[Comparison]) -> Plot:
    best = sorted(comparisons, key=lambda each: standings.ranked.index(each.entry))[:MOST_INTERVALS]
    baselines = list(dict.fromkeys(each.baseline for each in comparisons if each in best))
    shown = [
        each for baseline in baselines for each in comparisons if each in best and each.baseline is baseline
    ]
    labels = [wrapped(standings.name(each.entry), LABEL) for each in shown]
    baseline = standings.name(baselines[0]) if len(baselines) == 1 else "the baseline"
    axis = wrapped(f"geodesic error (°) minus that of {baseline}", CHARACTERS + 4)
    if len(baselines) > 1:
        against = (wrapped(f"vs. {standings.name(each.baseline)}", LABEL) for each in shown)
        labels = list(map("\n".join, zip(labels, against, strict=True)))
    edges = np.cumsum([0, *(max(line_count(label) + 0.3, 2.1) for label in labels)])  # in lines, from the top
    middles, margin = (edges[1:] + edges[:-1]) / 2, widest(labels) + 0.1
    sheet = Sheet(standings.title(dataset), (edges[-1] + line_count(axis) - 1) * LINE + BELOW)
    panel = sheet.panel(0, edges[-1] * LINE, left=margin)
    for middle, each in zip(middles + 0.45, shown, strict=True):
        gap, colour = each.geodesic, VERDICT_COLOURS[each.direction]
        panel.plot([gap.mean - gap.margin, gap.mean + gap.margin], [middle] * 2, "|-", c=colour, lw=1.6, ms=5)
        panel.plot(gap.mean, middle, "o", c=colour, ms=5, mfc=colour if each.differs else "w")
    panel.axvline(0, color="#1c2330", lw=0.8, zorder=1.8)
    panel.margins(x=0.1)
    low, high = panel.get_xlim()
    for middle, each in zip(middles, shown, strict=True):
        gap, room = each.geodesic, (high - low) * 7 * LETTER / (WIDTH - margin)
        figures = signed(gap.mean) + ("" if np.isnan(gap.margin) else f" ± {gap.margin:.2f}")
        style: Any = {
            "ha": "center",
            "color": VERDICT_COLOURS[each.direction],
            "bbox": {"fc": "w", "lw": 0, "pad": 0.5},
        }
        panel.text(np.clip(gap.mean, low + room, high - room), middle - 0.1, figures, **style)
    panel.set_yticks(middles + 0.15, labels)
    panel.set_ylim(edges[-1], 0)
    panel.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    panel.hlines(edges[1:-1], low, high, color="#e8ebf0", lw=0.8)
    panel.set_xlim(low, high)
    panel.grid(False)
    panel.spines["left"].set_visible(False)
    sheet.figure.supxlabel(axis, y=0.04 / sheet.height, size="medium")
    caption = "Left of zero is better. A bar is the 95% interval: one that crosses zero is within noise."
    if len(best) < len(comparisons):
        caption += f" These are the {len(best)} best of {len(comparisons)} on validation."
    title = f"Differences from the baseline: {standings.title(dataset)}"
    return sheet.finish(f"differences-{standings.protocol}-{dataset}", title, caption)


def lines_of(standings: Standings) -> dict[Entry, dict[str, Any]]:
    """Return the look of each arm that a plot shows."""
    variants = standings.results.study.grid.variants
    places = [variants.index(each.arm.variant) for each in standings.leaders]
    return dict(zip(standings.leaders, looks(places), strict=True))


def sheet_with_lines(standings: Standings, title: str, body: float) -> Sheet:
    return Sheet(title, body, {standings.name(entry): look for entry, look in lines_of(standings).items()})


def directions(rotation: np.ndarray) -> np.ndarray:
    """Return the nose's bearing and elevation, and the head's tilt about it. Shape: (n, 3, 3) → (3, n).

    Near the front they are yaw, pitch and roll. Unlike those, they keep their meaning in profile and behind.
    """
    r = np.moveaxis(rotation, 0, -1)
    elevation = np.arcsin(r[1, 2].clip(-1, 1))
    return np.degrees([np.arctan2(r[0, 2], r[2, 2]), elevation, np.arctan2(r[1, 0], r[1, 1])])


def by_pose(standings: Standings, dataset: str) -> Plot:
    sheet = sheet_with_lines(standings, standings.title(dataset), 2.6 + 2 * BELOW)
    around = sheet.panel(0, 1.55)
    below = [sheet.panel(1.65 + BELOW, 0.95, *sides) for sides in [(0.5, 1.72), (2.02, 0.2)]]
    errors = [
        (each.of_each_face(dataset, "geodesic").mean(axis=0), look)
        for each, look in lines_of(standings).items()
    ]
    angles = directions(rotations.from_euler(standings.faces(dataset)[TRUE]))
    for panel, angle, ticks in zip([around, *below], angles, [4, 1, 1], strict=True):
        against_angle(panel, angle, errors, ticks)
    around.set(xlabel="turn (°), with 0 facing the camera", ylabel="geodesic error (°)")
    below[0].set(xlabel="nose up (°)", ylabel="error (°)")
    below[1].set(xlabel="tilt (°)")
    caption = (
        "Grey bars count the test faces. Turn, nose up and tilt are yaw, pitch and roll near the front, "
        "and keep their meaning all the way round."
    )
    title = f"Error by pose: {standings.title(dataset)}"
    return sheet.finish(f"pose-{standings.protocol}-{dataset}", title, caption)


def against_angle(panel: Axes, angle: np.ndarray, errors: list[tuple[np.ndarray, dict]], ticks: int) -> None:
    """Plot mean errors in bins. The axis spans the labels, with so many ticks on each side of zero."""
    farthest = np.sort(np.abs(angle))[-min(FEWEST_FACES, len(angle))]
    reach = min(each for each in (30, 60, 90, 120, 180) if each >= farthest)
    edges = np.linspace(-reach, reach, 13 if ticks > 1 else 7)
    counts, centres = np.histogram(angle, edges)[0], (edges[1:] + edges[:-1]) / 2
    enough = np.where(counts >= min(FEWEST_FACES, int(counts.max())), counts, np.nan)
    heights = 0.18 * counts / counts.max()
    panel.stairs(heights, edges, fill=True, color="#d5dae3", lw=0, transform=panel.get_xaxis_transform())
    highest = 0.0
    for error, look in errors:
        panel.plot(centres, means := np.histogram(angle, edges, weights=error)[0] / enough, **look)
        highest = max(highest, np.nanmax(means))
    panel.set(xlim=(-reach, reach), ylim=(0, 1.08 * highest or 1))
    panel.set_xticks(np.linspace(-reach, reach, 2 * min(ticks, 2 if reach == 180 else 3) + 1))
    panel.yaxis.set_major_locator(MaxNLocator(5 if ticks > 1 else 3, steps=[1, 2, 5, 10]))


def validation_panel(sheet: Sheet, x_label: str) -> Axes:
    panel = sheet.panel(0, PANEL)
    panel.set(xlabel=x_label, ylabel="validation error (°)")
    return panel


def spread_out(panel: Axes, axis: str) -> None:
    """Give an axis a logarithmic scale with plain numbers, if its values span a factor of four."""
    low, high = getattr(panel.dataLim, f"interval{axis}")
    if 0 < 4 * low < high:
        panel.set(**{f"{axis}scale": "log"})
        scale = getattr(panel, f"{axis}axis")
        scale.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        scale.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        scale.set_minor_locator(NullLocator())


def curves(standings: Standings) -> Plot:
    sheet = sheet_with_lines(standings, f"protocol {standings.protocol}", PANEL + BELOW)
    panel = validation_panel(sheet, "epoch")
    for entry, look in lines_of(standings).items():
        for history in (each.history for each in entry.done):
            kept = [int(history.val_geodesic.argmin())]
            panel.plot(history.epoch, history.val_geodesic, markevery=kept, lw=0.9, **look)
    panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    spread_out(panel, "y")
    caption = "Geodesic error, with a line for each seed. The marked epoch is kept."
    return sheet.finish(f"curves-{standings.protocol}", f"Learning curves: {standings.protocol}", caption)


def against_latency(standings: Standings) -> list[Plot]:
    """Arms that run the same network differ in latency only by chance, and get no plot."""
    networks = [each.arm.settings for each in standings.leaders]
    if len({(each.backbone, each.image_size, each.mirror_average) for each in networks}) < 2:
        return []
    sheet = sheet_with_lines(standings, f"protocol {standings.protocol}", PANEL + BELOW)
    panel = validation_panel(sheet, "latency for one face (ms)")
    for entry, look in lines_of(standings).items():
        panel.plot(np.median([each.latency_ms for each in entry.done]), entry.validation, ms=7, **look)
    panel.margins(0.15)
    spread_out(panel, "x")
    title = f"Error against latency: {standings.protocol}"
    return [sheet.finish(f"latency-{standings.protocol}", title, "Geodesic error. Lower left is better.")]


def sweep(standings: Standings, key: str) -> Plot:
    grid = standings.results.study.grid
    values = list(dict.fromkeys(each.swept[key] for each in standings.entries.values()))
    if numbers := all(type(each) in (int, float) for each in grid.sweep[key]):
        values.sort(key=float)
    ranking = dict.fromkeys([*(each.arm.variant for each in standings.ranked), *grid.variants])
    places = sorted(map(grid.variants.index, list(ranking)[:MOST_LEADERS]))
    lines = {grid.variants[place]: look for place, look in zip(places, looks(places), strict=True)}
    # Where they would touch, only some numbers are written, and words stand upright.
    crowding = math.ceil(len(values) * (max(map(len, values)) + 1) / (CHARACTERS - 4))
    step, upright = (crowding, False) if numbers else (1, crowding > 1)
    ticks = [wrapped(each, LABEL) for each in values[::step]]
    sheet = Sheet(f"protocol {standings.protocol}", PANEL + BELOW + upright * (widest(ticks) - LINE), lines)
    panel = validation_panel(sheet, wrapped(key, CHARACTERS).partition("\n")[0])
    best = {(each.arm.variant, each.swept[key]): each for each in reversed(standings.ranked)}
    diverged = {(each.arm.variant, each.swept[key]) for each in standings.entries.values() if each.diverged}
    diverged -= {place for place, entry in best.items() if not entry.diverged}
    for number, (variant, look) in enumerate(lines.items()):
        panel.plot(
            [best[variant, each].validation if (variant, each) in best else np.nan for each in values], **look
        )
        if chosen := standings.chosen.get(variant):
            ring = {"marker": "o", "ms": 9, "mfc": "none", "color": look["color"]}
            panel.plot(values.index(chosen.swept[key]), chosen.validation, **ring)
        failed = np.flatnonzero([(variant, each) in diverged for each in values])
        shifted = failed + 0.7 * ((number + 0.5) / len(lines) - 0.5)
        on_top = {"transform": panel.get_xaxis_transform(), "clip_on": False, "color": look["color"]}
        panel.plot(shifted, np.ones(len(failed)), "x", ms=5, mew=1.5, **on_top)
    panel.set_xticks(range(0, len(values), step), ticks, rotation=90 * upright)
    panel.set_xlim(-0.5, len(values) - 0.5)
    panel.margins(y=0.12)
    spread_out(panel, "y")
    caption = "Geodesic error. A ring marks what validation chose."
    caption += " A cross marks where a job diverged." * bool(diverged)
    caption += " The other swept settings are at their best." * (len(grid.sweep) > 1)
    name = f"sweep-{standings.protocol}-{key.replace('+', '-')}"
    return sheet.finish(name, f"Sweep of {key}: {standings.protocol}", caption)
