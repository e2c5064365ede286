"""The report's curves. Each is as wide as a phone, and their legend is text in the page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fairsieve.arrays import Array
from fairsieve.results import Result, Timeline

# Okabe and Ito's, which stay apart under colour blindness.
COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")
_CALENDAR = np.array(["0001-01-01", "9999-12-31"], "datetime64[D]").astype(float)
_GUIDE: dict[str, Any] = {"color": "#a0aec0", "linestyle": "--", "linewidth": 1}


@dataclass(frozen=True)
class Chart:
    title: str
    figure: Figure
    legend: Sequence[str]
    """The name of each line, in the order of the colours."""


def _axes(across: str, up: str, is_share: bool = True) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(3.7, 3.1))
    axes = figure.add_axes((0.19, 0.15, 0.76, 0.82))
    axes.set_prop_cycle(color=COLOURS)
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5))
    if is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure, axes


def axes_over(times: Array, up: str, is_share: bool) -> tuple[Figure, Axes]:
    """A chart's axes for times of this kind, which are days or numbers."""
    figure, axes = _axes("", up, is_share)
    if times.dtype.kind == "M":
        locator = AutoDateLocator(minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return figure, axes


def by_group(result: Result) -> Iterator[Chart]:
    if not (curves := result.curves):
        return
    legend = [each.group for each in curves]
    figure, axes = _axes("false positive rate", "recall")
    for each in curves:
        axes.plot([*each.false_positive_rate, 0], [*each.recall, 0], linewidth=1.4)
    axes.axline((0, 0), slope=1, **_GUIDE)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    yield Chart("ROC (dashed: guessing)", figure, legend)

    for name in ("recall", "precision"):
        figure, axes = _axes("cut-off", name)
        for each in curves:
            axes.plot(each.cutoffs, getattr(each, name), linewidth=1.4)
        axes.set_ylim(0, 1.03)
        title = f"{name.capitalize()} by cut-off"
        if (cutoff := result.chosen.threshold) is not None and np.isfinite(cutoff):
            axes.axvline(cutoff, **_GUIDE)
            title += f" (dashed: {cutoff:.3g})"
        yield Chart(title, figure, legend)

    if result.chosen.log_loss is not None and np.isfinite(result.chosen.log_loss):
        figure, axes = _axes("predicted probability", "outcome rate")
        for each in curves:
            axes.plot(each.predicted, each.observed, "o-", linewidth=1.2, markersize=3)
        axes.axline((0, 0), slope=1, **_GUIDE)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        yield Chart("Calibration (dashed: perfect)", figure, legend)


def over_time(result: Result) -> Iterator[Chart]:
    """Charts of the outcome over time, with a few sources in each and all on the same axes."""
    verdicts, first = {each.name: each.verdict for each in result.sources}, None
    is_share, charts = result.task == "classification", []

    def named(each: Timeline) -> str:
        verdict = verdicts[each.source]
        return each.source if verdict == "trusted" else f"{each.source} ({verdict})"

    for start in range(0, len(result.timelines), len(COLOURS)):
        shown = result.timelines[start : start + len(COLOURS)]
        are_dates = isinstance(shown[0].times[0], str)
        kind = np.dtype("datetime64[D]" if are_dates else float)
        figure, axes = axes_over(
            np.empty(0, kind), "outcome rate" if is_share else "mean outcome", is_share
        )
        if first is not None:
            axes.sharex(first)
            axes.sharey(first)
        first = first or axes
        for each in shown:
            axes.plot(
                np.array(each.times, kind), each.outcomes, "o-", linewidth=1.2, markersize=2.5
            )
        charts.append(Chart("", figure, list(map(named, shown))))
    if first is not None and are_dates:
        # The margin around a day such as 9999-12-31 would lie outside Matplotlib's calendar.
        first.set_xlim(*np.clip(first.get_xlim(), *_CALENDAR))
    yield from charts
