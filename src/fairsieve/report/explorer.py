"""The cut-off explorer's table, and the counts from which the page fills it in."""

from collections.abc import Sequence
from math import isnan

import numpy as np

from fairsieve.report import columns
from fairsieve.report.grids import Cell, Row, count
from fairsieve.results import Curves, Result


def _counts(curve: Curves) -> dict[str, list[int]]:
    selected, found = np.array([curve.selected, curve.found])
    return {
        "selected": curve.selected,
        "cases found": curve.found,
        "cases missed": (curve.cases - found).tolist(),
        "false alarms": (selected - found).tolist(),
    }


def _figures(curve: Curves) -> dict[str, Sequence[float | None]]:
    """Each figure at every cut-off, by its heading."""
    rates = {
        columns.SELECTED: curve.selection_rate,
        columns.RECALL: curve.recall,
        columns.PRECISION: curve.precision,
        columns.FALSE_POSITIVES: curve.false_positive_rate,
    }
    known = {f.heading: [None if isnan(x) else x for x in own] for f, own in rates.items()}
    return {**known, **_counts(curve)}


def table(result: Result) -> list[Row]:
    blank = dict.fromkeys(_figures(result.curves[0]), Cell("", "number"))
    return [{"group": Cell(each.group), "rows": count(each.rows)} | blank for each in result.curves]


def counts(result: Result) -> dict[str, object]:
    everyone = result.curves[0]
    command = "audit" if result.command == "audit" else "run"
    return {
        "cutoffs": everyone.cutoffs,
        "groups": list(map(_figures, result.curves)),
        "counted": list(_counts(everyone)),
        "start": int(np.abs(np.subtract(everyone.cutoffs, result.chosen.threshold or 0)).argmin()),
        "opening": (
            f"This is not the model's own rule, which has a cut-off for each value of {column}."
            if (column := result.cutoffs_by)
            else "This is the cut-off in force. Change it to see the flag that would set it."
        ),
        "usage": f"To get it, replace the rule of your {command} with",
    }
