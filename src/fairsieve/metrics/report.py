"""Every group's figures, with intervals that hold for all groups at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats
from fairsieve.data.frames import numbers_of
from fairsieve.data.target import Target, Task, infer_task
from fairsieve.errors import InputError, listing, require_choice
from fairsieve.groups.cells import Cells
from fairsieve.groups.declared import declare_groups
from fairsieve.groups.rules import Rule
from fairsieve.metrics.intervals import mean_interval, rate_interval, ratio
from fairsieve.metrics.losses import prediction_losses

CONFIDENCE = 0.95


def group_report(
    y_true: Any,
    y_pred: Any,
    groups: Any = None,
    *,
    y_score: Any = None,
    positive: Any = None,
    task: Task | None = None,
    depth: int = 2,
    confidence: float = CONFIDENCE,
) -> pd.DataFrame:
    """Measure predictions on everyone, on each group and on their intersections.

    Parameters
    ----------
    y_true, y_pred : array-like
        Outcomes and predictions, matched by position.
    groups : DataFrame, Series or array, optional
        Each value of each column is a group. Numbers are cut into bands; missing is a value.
    y_score : array-like, optional
        The predicted probability of the positive class. Adds calibration and the Brier score.
    positive : label, optional
        The class that rates count. For two classes, the default is yes, true or the later one.
    task : {"classification", "regression"}, optional
        Inferred from the values by default.
    depth : int, default 2
        How many columns an intersection may span.
    confidence : float, default 0.95
        The chance that a figure's intervals hold for all groups at once.

    Returns
    -------
    DataFrame
        `group`, `rows`, `risk`, `low`, `high`. With a positive class, `selection_rate`,
        `true_positive_rate` and `false_positive_rate`, each with `_low` and `_high`; for
        regression, `rmse` and `mae`. A rate with no denominator is NaN.
    """
    require_choice("task", task, [None, "classification", "regression"])
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, not {confidence!r}.")
    truth = _column(y_true, "y_true")
    predicted = _column(y_pred, "y_pred", len(truth))
    frame = pd.DataFrame(index=truth.index) if groups is None else pd.DataFrame(groups)
    _require_length("groups", len(frame), len(truth))
    frame = frame.rename(columns=str)

    if (truth.dtype == bool) != (predicted.dtype == bool):
        truth, predicted = (each * 1 for each in (truth, predicted))  # True is 1.
    labels = [each.drop_duplicates() for each in (truth, predicted)]
    both = pd.concat(labels)
    if (task or infer_task(labels[0])) == "regression":
        target = Target.of(truth, "regression")
    elif task is None and infer_task(both) == "regression":
        raise InputError(
            "y_true holds classes but y_pred holds other numbers. Pass predicted labels as "
            "y_pred and probabilities as y_score, or set task='regression'."
        )
    elif min(map(len, labels)) > 1 and not set(labels[0]) & set(labels[1]):
        raise InputError(
            f"y_true and y_pred share no label: one has {listing(labels[0].tolist(), 3)} and "
            f"the other {listing(labels[1].tolist(), 3)}. Spell them the same way."
        )
    else:
        target = Target.of(both, "classification", positive)
    scores = None if y_score is None else numbers_of(_column(y_score, "y_score", len(truth)))
    if scores is not None and (target.positive is None or scores.min() < 0 or scores.max() > 1):
        raise InputError("y_score must be the probability, from 0 to 1, of the `positive` class.")
    rules = declare_groups(frame, list(frame.columns), depth)
    outcomes = target.encode(truth), target.encode(predicted)
    return measure_groups(rules, Cells.of(frame, rules), target, *outcomes, scores, confidence)


def _column(values: Any, name: str, rows: int | None = None) -> pd.Series:
    if np.ndim(values) == 2 and np.shape(values)[1] == 1:
        values = np.asarray(values)[:, 0]
    if np.ndim(values) != 1 or not len(values):
        raise InputError(f"{name} must be one column of values; its shape is {np.shape(values)}.")
    column = pd.Series(values, name=name).reset_index(drop=True).infer_objects()
    _require_length(name, len(column), rows or len(column))
    if missing := int(column.isna().sum()):
        raise InputError(f"{name} is missing in {missing:,} rows. Leave those rows out.")
    return column


def _require_length(name: str, rows: int, expected: int) -> None:
    if rows != expected:
        raise InputError(f"{name} has {rows:,} rows, but y_true has {expected:,}.")


def sizeable(report: pd.DataFrame, min_rows: int) -> pd.DataFrame:
    """The groups that are large enough to be named the worst; at least the largest one."""
    return report[report["rows"] >= min(min_rows, report["rows"].max())]


def measure_groups(
    groups: Sequence[Rule],
    cells: Cells,
    target: Target,
    truth: Array,
    predicted: Array,
    scores: Floats | None = None,
    confidence: float = CONFIDENCE,
) -> pd.DataFrame:
    """`group_report` on encoded outcomes, with one row for each of `groups`."""
    rows = cells.group_sums()
    alpha = (1 - confidence) / max(1, int(np.count_nonzero(rows)))
    lost = cells.group_sums(prediction_losses(target, truth, predicted))
    table: dict[str, Any] = {"group": list(map(str, groups)), "rows": rows.astype(int)}
    table["risk"] = ratio(lost, rows)
    table["low"], table["high"] = mean_interval(lost, rows, alpha, is_rate=bool(target.classes))

    if not target.classes:
        table["rmse"] = np.sqrt(ratio(cells.group_sums((truth - predicted) ** 2), rows))
        table["mae"] = ratio(cells.group_sums(np.abs(truth - predicted)), rows)
    elif target.positive is not None:
        actual, selected = truth == target.positive, predicted == target.positive
        positives, picks, hits = map(cells.group_sums, (actual, selected, actual & selected))
        rates = {
            "selection_rate": (picks, rows),
            "true_positive_rate": (hits, positives),
            "false_positive_rate": (picks - hits, rows - positives),
        }
        if scores is not None:
            rates["positive_rate"] = (positives, rows)
        for name, (events, among) in rates.items():
            table[name] = ratio(events, among)
            table[f"{name}_low"], table[f"{name}_high"] = rate_interval(events, among, alpha)
        if scores is not None:
            table["mean_score"] = ratio(cells.group_sums(scores), rows)
            table["calibration_gap"] = table["mean_score"] - table["positive_rate"]
            table["brier"] = ratio(cells.group_sums((scores - actual) ** 2), rows)
    return pd.DataFrame(table)
