"""The less discriminatory alternatives, as a table and a chart, and the proxies."""

import shlex

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from fairsieve.evaluation.impact import FOUR_FIFTHS
from fairsieve.report.charts import label
from fairsieve.report.grids import Cell, Row, number
from fairsieve.report.wording import four_places, percent, two_places
from fairsieve.results import Alternative, Result

_MARKERS = {
    "learner": ("o", "#718096"),
    "cut-off": ("s", "#b7791f"),
    "penalty": ("^", "#2b6cb0"),
    "without proxies": ("D", "#2f855a"),
    "selected": ("*", "#c53030"),
}


def flags(alternative: Alternative) -> str:
    """What to add to the run's command in order to ship it."""

    def flag(key: str, value: object) -> str:
        if value is None:
            return f"(no --{key.replace('_', '-')})"
        text = ",".join(map(str, value)) if isinstance(value, list) else f"{value:g}"
        return f"--{key.replace('_', '-')} {shlex.quote(text)}"

    return " ".join(flag(*each) for each in alternative.setting.items())


def table(result: Result) -> list[Row]:
    columns = dict.fromkeys(name for each in result.alternatives for name in each.ratios)
    return [
        {
            "to ship it": Cell(flags(each), "code") if each.setting else Cell("this run"),
            "error": number(each.risk, percent),
            "log loss": number(each.log_loss, four_places),
            "favourable": number(each.favourable_rate, percent),
        }
        | {f"ratio in {name}": number(each.ratios.get(name), two_places) for name in columns}
        for each in result.alternatives
    ]


def proxies(result: Result) -> list[Row]:
    return [
        {
            "easiest to tell": Cell(each.value),
            "AUC": number(each.auc, two_places),
            "told by": Cell(
                ", ".join(f"{name} ({share:.0%})" for name, share in each.shares.items())
                or "no column",
                "prose",
            ),
        }
        for each in result.proxies
    ]


def chart(result: Result) -> Figure:
    """Each alternative's error against its adverse impact, with a panel for each column."""
    columns = list(result.alternatives[0].ratios or result.protected)
    across = min(len(columns), 2)
    down = -(-len(columns) // across)
    figure = Figure(figsize=(1.5 + 3.8 * across, 0.6 + 2.9 * down), layout="constrained")
    legend = {}
    for place, column in enumerate(columns, 1):
        axes = figure.add_subplot(down, across, place)
        for kind, (marker, colour) in _MARKERS.items():
            own = [a for a in result.alternatives if a.kind == kind and column in a.ratios]
            if own:
                ratios, errors = [a.ratios[column] for a in own], [a.risk for a in own]
                style = marker + ("-" if kind == "penalty" else "")
                size = 13 if kind == "selected" else 6
                (legend[kind],) = axes.plot(ratios, errors, style, color=colour, ms=size)
        axes.axvline(FOUR_FIFTHS, color="#718096", linestyle="--", linewidth=1)
        axes.set(xlabel=f"ratio in {label(column, 30)} (dashed: four fifths)", ylabel="error")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=3 * across)
    return figure
