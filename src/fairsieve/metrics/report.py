"""Every group's figures, with intervals that hold for all groups at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats
from fairsieve.errors import InputError, listing, require_choice
from fairsieve.groups.cells import Cells
from fairsieve.groups.declared import declare_groups, declared_bands
from fairsieve.groups.rules import Rule
from fairsieve.io.numbers import numbers_of
from fairsieve.metrics.intervals import CONFIDENCE, mean_interval
from fairsieve.metrics.losses import prediction_losses
from fairsieve.metrics.means import GroupMeans
from fairsieve.table.target import Target, Task, infer_task
from fairsieve.table.weights import Sampling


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
    sample_weight: Any = None,
    ids: Any = None,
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
    sample_weight : array-like, optional
        Each row's weight in every figure. Only their ratios matter.
    ids : array-like, optional
        The person of each row. Intervals then allow for a person's rows being alike.

    Returns
    -------
    DataFrame
        `group`, `rows`, `risk`, `low`, `high`. With a positive class, `selection_rate`,
        `true_positive_rate` and `false_positive_rate`, each with `_low` and `_high`; for
        regression, `rmse` and `mae`. A rate with no denominator is NaN. With weights or
        IDs, `effective_rows` is the number of independent rows that `risk` is worth.

    Examples
    --------
    >>> report = group_report([1, 0, 1, 1], [1, 0, 0, 1], {"site": ["a", "a", "b", "b"]})
    >>> report[["group", "rows", "risk"]]
          group  rows  risk
    0       all     4  0.25
    1  site = a     2  0.00
    2  site = b     2  0.50
    """
    require_choice("task", task, [None, "classification", "regression"])
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, not {confidence!r}.")
    truth = _column(y_true, "y_true")
    predicted = _column(y_pred, "y_pred", len(truth))
    frame = pd.DataFrame(index=truth.index) if groups is None else pd.DataFrame(groups)
    _require_length("groups", len(frame), len(truth))
    frame = frame.rename(columns=str)
    sampling = Sampling.of(len(truth), sample_weight, ids)

    if (truth.dtype == bool) != (predicted.dtype == bool):
        truth, predicted = (each * 1 for each in (truth, predicted))  # True is 1.
    labels = [each.drop_duplicates() for each in (truth, predicted)]
    both = pd.concat(labels)
    if (task or infer_task(labels[0])) == "regression":
        target = Target.of(truth, "regression").fitted(truth.to_numpy(float), sampling.weights)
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
    columns = list(frame.columns)
    bands = declared_bands(frame, columns, sampling.weights)
    rules = declare_groups(frame, columns, depth, bands=bands)
    means = GroupMeans(Cells.of(frame, rules), sampling)
    outcomes = target.encode(truth), target.encode(predicted)
    report = measure_groups(rules, means, target, *outcomes, scores, confidence)
    is_plain = sample_weight is None and ids is None
    return report.drop(columns="effective_rows") if is_plain else report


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
    means: GroupMeans,
    target: Target,
    truth: Array,
    predicted: Array,
    scores: Floats | None = None,
    confidence: float = CONFIDENCE,
) -> pd.DataFrame:
    """`group_report` on encoded outcomes, with one row for each of `groups`."""
    alpha = (1 - confidence) / max(1, int(np.count_nonzero(means.total_weights)))
    risk = means.estimate(prediction_losses(target, truth, predicted))
    table: dict[str, Any] = {"group": list(map(str, groups)), "rows": means.rows.astype(int)}
    table["risk"] = risk.mean
    table["low"], table["high"] = mean_interval(*risk, alpha, is_rate=bool(target.classes))

    if not target.classes:
        table["rmse"] = np.sqrt(means.mean((truth - predicted) ** 2))
        table["mae"] = means.mean(np.abs(truth - predicted))
    elif target.positive is not None:
        actual, selected = truth == target.positive, predicted == target.positive
        rates = {
            "selection_rate": means.estimate(selected),
            "true_positive_rate": means.estimate(selected, actual),
            "false_positive_rate": means.estimate(selected, ~actual),
        }
        if scores is not None:
            rates["positive_rate"] = means.estimate(actual)
        for name, rate in rates.items():
            table[name] = rate.mean
            table[f"{name}_low"], table[f"{name}_high"] = mean_interval(*rate, alpha, is_rate=True)
        if scores is not None:
            table["mean_score"] = means.mean(scores)
            table["calibration_gap"] = table["mean_score"] - table["positive_rate"]
            table["brier"] = means.mean((scores - actual) ** 2)
    return pd.DataFrame(table | {"effective_rows": risk.size})
