"""Every group's figures, with intervals that hold for all groups at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats
from fairsieve.errors import InputError, listing, require_choice
from fairsieve.evaluation.figures import (
    Columns,
    class_recalls,
    decision_figures,
    log_loss_figures,
    quantity_figures,
    score_figures,
)
from fairsieve.evaluation.losses import prediction_losses
from fairsieve.groups.cells import Cells
from fairsieve.groups.declared import declare_groups, declared_bands
from fairsieve.groups.means import GroupMeans
from fairsieve.groups.rules import EVERYONE
from fairsieve.io.dtypes import as_pandas, plain, plain_frame
from fairsieve.io.durations import with_seconds
from fairsieve.io.numbers import numbers_of
from fairsieve.stats.intervals import CONFIDENCE, mean_interval
from fairsieve.table.sentinels import warn_of_sentinels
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
        The positive class's probability, or its score on any other scale; or a column of
        probabilities for each class, in the labels' sorted order.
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
        `group`, `rows`, `risk`, `low`, `high`, and these, most with `_low` and `_high`:

        - with a positive class: `selection_rate`, `true_positive_rate` (the recall),
          `false_positive_rate` and `precision`; with more classes, `recall_<label>` for each
        - with scores: `auc` and `positive_rate`
        - with probabilities: `log_loss`, `baseline_log_loss`, `brier`, `mean_score`,
          `calibration_gap`, `calibration_ratio` (observed over expected), `calibration_slope`
          and `mendable_loss` (the log loss that recalibrating the group would save)
        - for regression: `rmse`, `mae` and `r2`
        - with weights or IDs: `effective_rows`, the independent rows that `risk` is worth

        A figure that is undefined is NaN.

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
    frame = pd.DataFrame(index=truth.index) if groups is None else pd.DataFrame(as_pandas(groups))
    _require_length("groups", len(frame), len(truth))
    frame = with_seconds(plain_frame(frame.rename(columns=str)))
    sampling = Sampling.of(len(truth), sample_weight, ids)

    if (truth.dtype == bool) != (predicted.dtype == bool):
        truth, predicted = (each * 1 for each in (truth, predicted))  # True is 1.
    labels = [each.drop_duplicates() for each in (truth, predicted)]
    both = pd.concat(labels)
    if y_score is not None and set(both) in ({0}, {1}):
        both = pd.Series([0, 1], dtype=both.dtype)  # A batch of a rare outcome may well hold none.
    if (task or infer_task(labels[0])) == "regression":
        target = Target.of(truth, "regression").fitted(truth.to_numpy(float), sampling.weights)
        warn_of_sentinels(truth.to_numpy(float), "y_true")
    elif task is None and infer_task(both) == "regression":
        raise InputError(
            "y_true holds classes but y_pred holds other numbers. Pass predicted labels as "
            "y_pred and probabilities as y_score, or set task='regression'."
        )
    elif {frozenset(each) for each in labels} == {frozenset([-1, 1]), frozenset([0, 1])}:
        raise InputError("One of y_true and y_pred has -1 where the other has 0. Code them alike.")
    elif min(map(len, labels)) > 1 and not set(labels[0]) & set(labels[1]):
        raise InputError(
            f"y_true and y_pred share no label: one has {listing(labels[0].tolist(), 3)} and "
            f"the other {listing(labels[1].tolist(), 3)}. Spell them the same way."
        )
    else:
        target = Target.of(both, "classification", positive)
    scores = None if y_score is None else _scores(y_score, target, len(truth))
    columns = list(frame.columns)
    bands = declared_bands(frame, columns, sampling.weights)
    rules = declare_groups(frame, columns, depth, bands=bands)
    means = GroupMeans(Cells.of(frame, rules), sampling)
    outcomes = target.encode(truth), target.encode(predicted)
    report = measure_groups(rules, means, target, *outcomes, scores, confidence)
    is_plain = sample_weight is None and ids is None
    return report.drop(columns="effective_rows") if is_plain else report


def _scores(y_score: Any, target: Target, rows: int) -> Floats:
    if np.shape(y_score)[1:] == (len(target.classes),) and len(target.classes) > 1:
        scores = np.asarray(y_score, dtype=float)
        _require_length("y_score", len(scores), rows)
        if not (scores >= 0).all() or not np.allclose(scores.sum(axis=1), 1, atol=1e-3):
            raise InputError("y_score with a column for each class must hold probabilities.")
        return scores
    if target.positive is None:
        raise InputError(
            "y_score must be the score of the `positive` class, or else hold a column of "
            "probabilities for each class."
        )
    return numbers_of(_column(y_score, "y_score", rows))


def _column(values: Any, name: str, rows: int | None = None) -> pd.Series:
    if np.ndim(values := as_pandas(values)) == 2 and np.shape(values)[1] == 1:
        values = np.asarray(values)[:, 0]
    if np.ndim(values) != 1 or not len(values):
        raise InputError(f"{name} must be one column of values; its shape is {np.shape(values)}.")
    column = plain(pd.Series(values, name=name).reset_index(drop=True))
    _require_length(name, len(column), rows or len(column))
    if missing := int(column.isna().sum()):
        raise InputError(f"{name} is missing in {missing:,} rows. Leave those rows out.")
    is_coded = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype == bool
    return column.astype(bool) if is_coded else column


def _require_length(name: str, rows: int, expected: int) -> None:
    if rows != expected:
        raise InputError(f"{name} has {rows:,} rows, but y_true has {expected:,}.")


def sizeable(report: pd.DataFrame, min_rows: int) -> pd.DataFrame:
    """The groups that are large enough to be named the worst; at least the largest one."""
    return report[report["rows"] >= min(min_rows, report["rows"].max())]


def measure_groups(
    groups: Sequence[object],
    means: GroupMeans,
    target: Target,
    truth: Array,
    predicted: Array,
    scores: Floats | None = None,
    confidence: float = CONFIDENCE,
    baseline: Floats | None = None,
) -> pd.DataFrame:
    """`group_report` on encoded outcomes, with one row for each of `groups`.

    `scores` are the positive class's, (n,), or every class's probability, (n, K). The `baseline`
    is that of these very rows, unless it is given.
    """
    alpha = (1 - confidence) / max(1, int(np.count_nonzero(means.total_weights)))
    risk = means.estimate(prediction_losses(target, truth, predicted))
    table: dict[str, Any] = {"group": list(map(str, groups)), "rows": means.rows.astype(int)}
    table["risk"] = risk.mean
    table["low"], table["high"] = mean_interval(*risk, alpha, is_rate=bool(target.classes))

    if not target.classes:
        table |= quantity_figures(means, truth, predicted, alpha)
    if (positive := target.positive) is not None:
        table |= decision_figures(means, truth == positive, predicted == positive, alpha)
    if len(target.classes) > 2:
        table |= class_recalls(means, target.classes, truth, predicted, alpha)
    if scores is not None and target.classes:
        baseline = target.baseline(truth, means.weights) if baseline is None else baseline
        table |= _about_scores(means, target, truth, scores, baseline, alpha)
    return pd.DataFrame(table | {"effective_rows": risk.size})


def _about_scores(
    means: GroupMeans, target: Target, truth: Array, scores: Floats, baseline: Floats, alpha: float
) -> Columns:
    positive, columns = target.positive, {}
    if positive is not None:
        own = scores if scores.ndim == 1 else scores[:, positive]
        columns = score_figures(means, truth == positive, own, alpha)
    if scores.ndim == 1:
        chances = scores if 0 <= scores.min() <= scores.max() <= 1 else scores * np.nan
        truth, scores = (truth == positive).astype(int), np.column_stack([1 - chances, chances])
        baseline = np.array([1 - baseline[positive], baseline[positive]])
    return columns | log_loss_figures(means, truth, scores, baseline, alpha)


def measure_baseline(
    target: Target, truth: Array, sampling: Sampling, scores: Floats
) -> dict[str, float]:
    """The figures of giving everyone these scores."""
    everyone = GroupMeans.of_everyone(sampling)
    same = np.tile(scores, (len(truth), 1))
    table = measure_groups([EVERYONE], everyone, target, truth, target.decide(same), same)
    return {
        name: table[name][0]
        for name in ("risk", "log_loss", "brier", "rmse", "mae")
        if name in table
    }
