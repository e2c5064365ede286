"""The report's curves. Each is as wide as a phone, and their legend is text in the page."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fairsieve.arrays import Array, Floats
from fairsieve.errors import named
from fairsieve.evaluation.curves import FEWEST_CASES
from fairsieve.report.wording import cutoffs_in_force, distinct_cutoffs
from fairsieve.results import Curves, Result, Timeline

# Okabe and Ito's, which stay apart under colour blindness.
COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")
_CALENDAR = np.array(["0001-01-01", "9999-12-31"], "datetime64[D]").astype(float)
_GUIDE: dict[str, Any] = {"color": "#a0aec0", "linestyle": "--", "linewidth": 1}
_MOST_LINES, _MOST_SETS = 4, 4
_Line = TypeVar("_Line")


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


def of_everyone(result: Result) -> Iterator[Chart]:
    if not (everyone := result.curves[0]).selected:  # An earlier release's record has no counts.
        yield from _skill(result, result.curves, "")
        return
    figure, axes = _axes("cut-off", "")
    for rates in (everyone.recall, everyone.precision, everyone.selection_rate):
        axes.plot(everyone.cutoffs, rates, linewidth=1.4)
    title = f"By cut-off{_mark_cutoffs(axes, result)}"
    yield Chart(title, figure, ["recall", "precision", "share selected"])
    yield from _skill(result, [everyone], "")
    if _has_probabilities(result):
        yield _decision_curve(result)


def by_group(result: Result) -> Iterator[Chart]:
    """The charts of a few groups at a time, all of which are values of one column."""
    by_column = defaultdict(list)
    for each in result.curves[1:]:
        if min(each.cases, each.rows - each.cases) >= FEWEST_CASES:
            by_column[each.column].append(each)
    sets = [(name, shown) for name, own in by_column.items() for shown in _in_turns(own)]
    for column, shown in sets[:_MOST_SETS]:
        figure, axes = _axes("cut-off", "recall")
        for each in shown:
            axes.plot(each.cutoffs, each.recall, linewidth=1.4)
        names = [each.group for each in shown]
        yield Chart(f"Recall by {column}{_mark_cutoffs(axes, result, names)}", figure, names)
        yield from _skill(result, shown, f" by {column}")


def _in_turns(lines: Sequence[_Line]) -> list[Sequence[_Line]]:
    """The lines in sets of about the same size, each small enough for one chart."""
    size = ceil(len(lines) / ceil(len(lines) / _MOST_LINES)) if lines else 1
    return [lines[start : start + size] for start in range(0, len(lines), size)]


def _has_probabilities(result: Result) -> bool:
    return result.chosen.log_loss is not None and bool(np.isfinite(result.chosen.log_loss))


def _mark_cutoffs(axes: Axes, result: Result, groups: Sequence[str] = ()) -> str:
    """Draw the cut-offs in force, a group's own in its colour, and return their words."""
    colours = dict(zip(groups, COLOURS, strict=False))
    for group, cutoffs in cutoffs_in_force(result).items():
        for each in cutoffs:
            axes.axvline(each, **_GUIDE).set_color(colours.get(group, _GUIDE["color"]))
    axes.set_ylim(0, 1.03)
    marked = distinct_cutoffs(result)
    return f" (dashed: {named(marked, 4)})" if marked else ""


def _skill(result: Result, shown: Sequence[Curves], by: str) -> Iterator[Chart]:
    """The ROC curves and, for probabilities, the calibration."""

    def against_the_diagonal(across: str, up: str) -> tuple[Figure, Axes]:
        figure, axes = _axes(across, up)
        axes.axline((0, 0), slope=1, **_GUIDE)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        return figure, axes

    legend = [each.group for each in shown]
    figure, axes = against_the_diagonal("false positive rate", "recall")
    for each in shown:
        axes.plot([*each.false_positive_rate, 0], [*each.recall, 0], linewidth=1.4)
    yield Chart(f"ROC{by} (dashed: guessing)", figure, legend)
    if _has_probabilities(result):
        figure, axes = against_the_diagonal("predicted probability", "outcome rate")
        for each in shown:
            axes.plot(each.predicted, each.observed, "o-", linewidth=1.2, markersize=3)
        yield Chart(f"Calibration{by} (dashed: perfect)", figure, legend)


def net_benefits(curve: Curves) -> tuple[Floats, Floats, Floats]:
    """The cut-offs t below 1, and the net benefit of the model and of selecting everyone at each:
    TP / n - (FP / n) t / (1 - t), after Vickers and Elkin (2006)."""
    cutoffs, selected, precision = np.array([curve.cutoffs, curve.selection_rate, curve.precision])
    hits, rate = selected * np.nan_to_num(precision), precision[0]  # The first selects everyone.
    odds = cutoffs[is_below := cutoffs < 1] / (1 - cutoffs[is_below])
    model = hits[is_below] - (selected - hits)[is_below] * odds
    return cutoffs[is_below], model, rate - (1 - rate) * odds


def _decision_curve(result: Result) -> Chart:
    cutoffs, model, everyone = net_benefits(result.curves[0])
    figure, axes = _axes("cut-off", "net benefit, per 100 rows", is_share=False)
    for benefits in (model, everyone, 0 * cutoffs):
        axes.plot(cutoffs, 100 * benefits, linewidth=1.4)
    title, top = f"Decision curve{_mark_cutoffs(axes, result)}", 100 * everyone[0]
    axes.set_ylim(-0.2 * top, 1.1 * top)
    return Chart(title, figure, ["this model", "select everyone", "select nobody"])


def over_time(result: Result) -> Iterator[Chart]:
    """Charts of the outcome over time, with a few sources in each and all on the same axes."""
    verdicts, first = {each.name: each.verdict for each in result.sources}, None
    is_share, charts = result.task == "classification", []

    def label(each: Timeline) -> str:
        verdict = verdicts[each.source]
        return each.source if verdict == "trusted" else f"{each.source} ({verdict})"

    for shown in _in_turns(result.timelines):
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
        charts.append(Chart("", figure, list(map(label, shown))))
    if first is not None and are_dates:
        # The margin around a day such as 9999-12-31 would lie outside Matplotlib's calendar.
        first.set_xlim(*np.clip(first.get_xlim(), *_CALENDAR))
    yield from charts
