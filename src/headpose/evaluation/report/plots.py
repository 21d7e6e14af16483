"""The report's plots, as SVG."""

import io
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullFormatter

from headpose.evaluation.results import Results

YAW_EDGES = [0, 15, 30, 45, 60, 75, 180]
YAW_RANGES = ["0–15", "15–30", "30–45", "45–60", "60–75", "75+"]
MARKERS = "osD^vP*X"
STYLE: Any = {
    "svg.hashsalt": "headpose",  # the same results give the same page
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "lines.markersize": 4,
}


class Plot(NamedTuple):
    title: str
    caption: str
    svg: bytes


def all_plots(results: Results) -> list[Plot]:
    if not results.done:
        return []
    with matplotlib.rc_context(STYLE):
        return [
            Plot(
                "Learning curves",
                "A line for each seed. The epoch at its lowest point is kept.",
                curves(results),
            ),
            Plot(
                "Error by pose",
                "Geodesic error, since Euler angles lose their meaning in profile.",
                by_pose(results),
            ),
            Plot("Error against latency", "Lower left is better.", against_latency(results)),
        ]


def look(results: Results, variant: str) -> dict[str, Any]:
    index = results.study.grid.variants.index(variant)
    return {"color": f"C{index % 10}", "marker": MARKERS[index % len(MARKERS)], "label": variant}


def panels(titles: Sequence[str], x_label: str, y_label: str) -> tuple[Figure, list[Axes]]:
    columns = min(len(titles), 3)
    rows = -(-len(titles) // columns)
    figure = Figure(figsize=(max(3.3 * columns, 5) + 1.3, 3.1 * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(len(titles))]
    for panel, title in zip(axes, titles, strict=True):
        panel.set(title=title, xlabel=x_label, ylabel=y_label)
    return figure, axes


def finish(figure: Figure) -> bytes:
    lines = {str(line.get_label()): line for panel in figure.axes for line in panel.lines}
    figure.legend(lines.values(), lines.keys(), loc="outside right upper", frameon=False)
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def curves(results: Results) -> bytes:
    protocols = list(dict.fromkeys(protocol for protocol, _ in results.test_sets()))
    figure, axes = panels(protocols, "epoch", "validation geodesic error (°)")
    for panel, protocol in zip(axes, protocols, strict=True):
        for result in results.of(protocol):
            history = result.history
            every = max(len(history) // 10, 1)
            panel.plot(
                history.epoch, history.val_geodesic, markevery=every, **look(results, result.job.variant)
            )
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        panel.set_ylim(bottom=0)
    return finish(figure)


def each_variant(results: Results, axes: list[Axes]) -> Iterator[tuple[Axes, str, list, dict[str, Any]]]:
    """Yield a panel, its test set, and one variant's results over seeds, with its look."""
    for panel, (protocol, dataset) in zip(axes, results.test_sets(), strict=True):
        for variant in results.study.grid.variants:
            if seeds := results.of(protocol, variant):
                yield panel, dataset, seeds, look(results, variant)


def test_panels(results: Results, x_label: str, y_label: str) -> tuple[Figure, list[Axes]]:
    return panels(
        [f"{protocol}, on {dataset}" for protocol, dataset in results.test_sets()], x_label, y_label
    )


def by_pose(results: Results) -> bytes:
    figure, axes = test_panels(results, "true |yaw| (°), and faces", "geodesic error (°)")
    for panel, dataset, seeds, style in each_variant(results, axes):
        faces = pd.concat(result.predictions(dataset) for result in seeds)
        ranges = pd.cut(faces.true_yaw.abs().to_numpy(), YAW_EDGES, labels=YAW_RANGES, include_lowest=True)
        groups = faces.geodesic.groupby(ranges, observed=False)
        panel.plot(groups.mean().to_numpy(), **style)
        panel.set_xticks(
            range(len(YAW_RANGES)), [f"{name}\n{n // len(seeds):,}" for name, n in groups.size().items()]
        )
    for panel in axes:
        panel.set_ylim(bottom=0)
    return finish(figure)


def against_latency(results: Results) -> bytes:
    figure, axes = test_panels(results, "latency for one face (ms)", "MAE (°)")
    for panel, dataset, seeds, style in each_variant(results, axes):
        latency = np.median([result.latency_ms for result in seeds])
        panel.plot(
            latency, np.mean([result.scores[dataset]["mae"] for result in seeds]), ls="", ms=8, **style
        )
    for panel in axes:
        panel.set_xscale("log")
        panel.margins(0.2)
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        panel.xaxis.set_major_formatter(FormatStrFormatter("%g"))
        panel.xaxis.set_minor_formatter(NullFormatter())
    return finish(figure)
