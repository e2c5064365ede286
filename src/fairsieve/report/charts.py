"""Charts, drawn without pyplot so that tasks can draw at the same time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from fairsieve.report.grids import LEAST_DISTANCE_SCALE
from fairsieve.report.tables import HARMS, STRESS_HEADINGS, stress_tables
from fairsieve.results import Result

_BLUE, _RED, _GREY = "#2b6cb0", "#c53030", "#718096"
_DEFENCES = {
    "none": ("X", _RED),
    "discrepancy": ("s", "C1"),
    "flea": ("d", "C2"),
    "auto": ("^", "C0"),
    "weights": ("v", "C4"),
    "guard": ("P", "C5"),
    "auto and guard": ("*", "C9"),
    "oracle": ("o", "black"),
}
_MAX_GROUPS = 30
_MAX_LABELLED_SOURCES = 50


def label(text: str, width: int = 55) -> str:
    """The text as a chart shows it: shortened, and never taken for mathematical notation."""
    return (text if len(text) <= width else f"{text[: width - 1]}…").replace("$", r"\$")


def group_risks(groups: pd.DataFrame, learner: str) -> Figure:
    """The groups whose risk is most surely high, with their intervals."""
    shown = groups.nlargest(_MAX_GROUPS, "low").sort_values("risk")
    figure = Figure(figsize=(9, 1.4 + 0.26 * len(shown)), layout="constrained")
    axes = figure.subplots()
    places = range(len(shown))
    axes.hlines(places, shown["low"], shown["high"], color=_BLUE, alpha=0.4, linewidth=3)
    axes.plot(shown["risk"], places, "o", color=_BLUE)
    axes.axvline(groups["risk"].iloc[0], color=_GREY, linestyle="--", linewidth=1)
    names = [f"{label(g)} ({n:,})" for g, n in zip(shown["group"], shown["rows"], strict=True)]
    axes.set_yticks(places, names, fontsize=9)
    axes.set(xlim=(0, None), xlabel="risk on test rows, with 95% intervals (dashed: overall)")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"{learner}: {len(shown)} of {len(groups)} groups (test rows in brackets)")
    return figure


def stress(result: Result) -> Figure:
    tables = stress_tables(result)
    rows = [row for harms in (False, True) if (row := [n for n in tables if (n in HARMS) == harms])]
    heights = [len(tables[row[0]]) + 1 for row in rows]
    figure = Figure(figsize=(12, 0.6 + 0.42 * sum(heights)), layout="constrained")
    mosaic: Any = [[row[0], row[-1]] for row in rows]
    legend = {}
    for name, axes in figure.subplot_mosaic(mosaic, height_ratios=heights).items():
        table = tables[name]
        for place, defence in enumerate(table.columns):
            places = np.arange(len(table)) + 0.7 * (place / (table.shape[1] - 1) - 0.5)
            marker, colour = _DEFENCES[defence]
            (legend[defence],) = axes.plot(
                table[defence], places, marker, color=colour, markersize=5
            )
        axes.set_yticks(range(len(table)), table.index, fontsize=9)
        axes.set_yticks(np.arange(len(table)) + 0.5, minor=True)
        axes.tick_params(labelleft=any(name == row[0] for row in rows))
        axes.grid(which="minor", axis="y", alpha=0.3)
        better = "lower" if name in HARMS else "higher"
        axes.set(
            xlabel=f"{STRESS_HEADINGS[name]} ({better} is better)", ylim=(len(table) - 0.5, -0.5)
        )
        if name != "victim_loss":
            axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=len(legend))
    return figure


def distances(result: Result) -> Figure:
    """A heat map for each kind of distance, with rejected sources last and in red."""
    rejected = {source.name for source in result.sources if source.verdict == "rejected"}
    tables = {kind: pd.DataFrame(table) for kind, table in result.distances.items()}
    names = sorted(next(iter(tables.values())).index, key=lambda name: (name in rejected, name))
    side = min(3.2 + 0.14 * len(names), 10)
    figure = Figure(figsize=(side * len(tables) + 1, side + 0.4), layout="constrained")
    panels = figure.subplots(1, len(tables), squeeze=False)[0]
    for axes, (kind, table) in zip(panels, tables.items(), strict=True):
        columns = names if table.shape[1] == len(names) else list(table.columns)
        top = max(LEAST_DISTANCE_SCALE, float(table.to_numpy().max()))
        image = axes.imshow(table.loc[names, columns], "Blues", vmin=0, vmax=top, aspect="auto")
        figure.colorbar(image, shrink=0.8)
        axes.set_title(kind)
        for axis, ticks in ((axes.xaxis, columns), (axes.yaxis, names)):
            crowded = len(ticks) > _MAX_LABELLED_SOURCES
            shown = {n: tick for n, tick in enumerate(ticks) if not crowded}
            axis.set_ticks(list(shown), [label(tick, 22) for tick in shown.values()], fontsize=8)
            for text, tick in zip(axis.get_ticklabels(), shown.values(), strict=True):
                text.set_color(_RED if tick in rejected else "black")
        axes.tick_params(axis="x", labelrotation=90)
    figure.suptitle("Distances between sources\n(darker: less alike; red: rejected)")
    return figure
