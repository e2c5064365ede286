"""A monitoring check's figures by period, as a table and as charts."""

from collections.abc import Iterator

import numpy as np

from fairsieve.errors import capitalised
from fairsieve.report import columns, curves
from fairsieve.report.columns import Figure
from fairsieve.report.grids import Cell, Row, count, figure_cells
from fairsieve.report.wording import percent, two_places
from fairsieve.results import PeriodRecord, Result

_IMPACT = Figure("impact", "adverse impact", two_places)
_ESTIMATED = (columns.AUC, columns.RECALL, columns.PRECISION, columns.LOG_LOSS)
_MEASURED = (columns.SELECTED, columns.MEAN_SCORE, _IMPACT, *_ESTIMATED, columns.CALIBRATION)
_MOST_COLUMNS = 4


def _expected(figure: Figure) -> Figure:
    key = "recall" if figure is columns.RECALL else figure.key
    return Figure(f"expected_{key}", f"estimated {figure.heading}", figure.write)


def estimates_in_words(result: Result) -> list[str]:
    """What to expect of rows that have no outcomes yet."""
    whole = result.estimates
    if not whole or not (figures := columns.measured([*map(_expected, _ESTIMATED)], [whole])):
        return []
    if whole.doubt:
        return [f"No estimate can be believed, because of the alert on {whole.doubt}."]
    told = ", ".join(f"{each.heading} {each.text(whole)}" for each in figures)
    return [f"If outcomes follow from the rows as they did: {told}."]


def table(result: Result) -> list[Row]:
    figures = [*_MEASURED, *columns.IN_UNITS[:1], *map(_expected, _ESTIMATED)]
    figures = columns.measured(figures, result.periods)
    has_doubt = any(each.doubt for each in result.periods)

    def doubt(period: PeriodRecord) -> Row:
        text = f"not to be believed: {period.doubt}" if period.doubt else ""
        return {"estimates": Cell(text)} if has_doubt else {}

    return [
        {"from": Cell(each.start), "rows": count(each.rows)}
        | figure_cells(each, figures)
        | doubt(each)
        for each in result.periods
    ]


def charts(result: Result) -> Iterator[curves.Chart]:
    if len(periods := result.periods) < 2:
        return
    times = np.array([each.start for each in periods], "datetime64[D]" if result.period else float)
    for figure in (*_MEASURED, *columns.IN_UNITS[:1]):
        lines = {"measured": figure} | (
            {"estimated": _expected(figure)} if figure in _ESTIMATED else {}
        )
        lines = {name: each for name, each in lines.items() if columns.measured([each], periods)}
        if not lines:
            continue
        chart, axes = curves.axes_over(times, "", figure.write is percent)
        for name, own in lines.items():
            keys = (own.key + end for end in ("", "_low", "_high"))
            values, low, high = (np.array([p.figure(key) for p in periods]) for key in keys)
            if name == "estimated":
                is_doubted = np.array([each.doubt is not None for each in periods])
                values[is_doubted] = low[is_doubted] = np.nan
            (line,) = axes.plot(
                times, values, "o--" if name == "estimated" else "o-", ms=2.5, lw=1.2
            )
            axes.fill_between(times, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        yield curves.Chart(capitalised(figure.heading), chart, list(lines))

    alerted = [each.column for each in result.alerts]
    shifts = {name: [each.shifts[name] for each in periods] for name in periods[0].shifts}
    if ranked := sorted(shifts, key=lambda name: (name not in alerted, -np.mean(shifts[name]))):
        chart, axes = curves.axes_over(times, "shift (Cohen's h)", is_share=False)
        for name in ranked[:_MOST_COLUMNS]:
            axes.plot(times, shifts[name], "o-", markersize=2.5, linewidth=1.2)
        yield curves.Chart("The columns that moved most", chart, ranked[:_MOST_COLUMNS])
