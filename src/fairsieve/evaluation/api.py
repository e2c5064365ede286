"""The Python API's way to evaluate, from labels as the user holds them."""

from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.errors import InputError, listing, require_choice
from fairsieve.evaluation.evaluate import evaluate
from fairsieve.evaluation.impact import adverse_impacts
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.groups.cells import Cells
from fairsieve.groups.declared import declare_groups, declared_bands
from fairsieve.groups.means import GroupMeans
from fairsieve.io.dtypes import as_pandas, plain, plain_frame
from fairsieve.io.durations import with_seconds
from fairsieve.io.numbers import numbers_of
from fairsieve.results import AdverseImpact
from fairsieve.stats.intervals import CONFIDENCE
from fairsieve.table.examples import Examples
from fairsieve.table.sentinels import warn_of_sentinels
from fairsieve.table.target import Target, Task, infer_task, sorted_labels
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
          `false_positive_rate`, `precision` and `positive_rate`
        - with more classes: `recall_<label>` for each
        - with scores: `auc`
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
    frame = _groups(groups, "groups", len(truth))
    if is_plain := sample_weight is None and ids is None:
        # Nothing is drawn at random here, and keys in order are seen at once to be distinct.
        sampling = Sampling(np.ones(len(truth)), np.arange(len(truth), dtype=np.uint64))
    else:
        sampling = Sampling.of(len(truth), sample_weight, ids)

    if (truth.dtype == bool) != (predicted.dtype == bool):
        truth, predicted = (each * 1 for each in (truth, predicted))  # True is 1.
    labels = [
        pd.Series(each.unique(), dtype=each.dtype, name=each.name) for each in (truth, predicted)
    ]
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
    rows = Examples(frame, target.encode(truth), sampling)
    predictions = Predictions(rows, target, scores, target.encode(predicted))
    report = evaluate(predictions, _scopes(frame, depth, sampling), confidence=confidence)
    return report.drop(columns="effective_rows") if is_plain else report


def adverse_impact(
    y_pred: Any,
    protected: Any,
    *,
    favourable: Any = None,
    sample_weight: Any = None,
    ids: Any = None,
) -> pd.DataFrame:
    """How much less often one protected value gets a decision than another does.

    Parameters
    ----------
    y_pred : array-like
        The decisions.
    protected : DataFrame, Series or array
        The protected columns. Numbers are cut into bands; missing is a value.
    favourable : label, optional
        The decision that is good for a person. Without it, each decision is measured.
    sample_weight, ids : array-like, optional
        As for `group_report`.

    Returns
    -------
    DataFrame
        A row for each column, and then for each pair of columns with enough people, the lowest
        `ratio` first. It is `lowest_rate` over `highest_rate`, which are those of the values
        `lowest` and `highest`, among values with 30 people or more. `low` and `high` are its 95%
        interval.

    Examples
    --------
    >>> decided, sex = ["yes"] * 70 + ["no"] * 30, ["M"] * 50 + ["F"] * 50
    >>> adverse_impact(decided, {"sex": sex}, favourable="yes")[["lowest", "ratio"]]
        lowest  ratio
    0  sex = F    0.4
    """
    decided = _column(y_pred, "y_pred")
    frame = _groups(protected, "protected", len(decided), "y_pred")
    sampling = Sampling.of(len(decided), sample_weight, ids)
    if infer_task(decided) == "regression":
        raise InputError("y_pred must hold decisions, and holds scores. Apply a cut-off first.")
    target = Target.of_classes(sorted_labels(decided.unique().tolist())).favouring(favourable)
    codes, columns = target.encode(decided), list(frame.columns)
    predictions = Predictions(Examples(frame, codes, sampling), target, None, codes)
    found = adverse_impacts(predictions, columns, declared_bands(frame, columns, sampling.weights))
    return pd.DataFrame(
        [each.model_dump() for each in found], columns=[*AdverseImpact.model_fields]
    )


def _groups(groups: Any, name: str, rows: int, beside: str = "y_true") -> pd.DataFrame:
    frame = pd.DataFrame(index=range(rows)) if groups is None else pd.DataFrame(as_pandas(groups))
    _require_length(name, len(frame), rows, beside)
    return with_seconds(plain_frame(frame.rename(columns=str)))


def _scopes(frame: pd.DataFrame, depth: int, sampling: Sampling) -> Scopes:
    """The groups of these columns. They are found among the distinct rows, which are mostly few."""
    columns = list(frame.columns)
    bands = declared_bands(frame, columns, sampling.weights)
    alike = frame.groupby(columns or np.zeros(len(frame)), sort=False, dropna=False)
    pattern = alike.ngroup().to_numpy()
    example = np.empty(alike.ngroups, np.intp)
    example[pattern] = np.arange(len(frame))
    distinct = frame.iloc[example]
    rules = declare_groups(distinct, columns, depth, bands=bands)
    cells = Cells.of(distinct, rules)
    return Scopes(rules, GroupMeans(Cells(cells.of_row[pattern], cells.membership), sampling))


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


def _require_length(name: str, rows: int, expected: int, beside: str = "y_true") -> None:
    if rows != expected:
        raise InputError(f"{name} has {rows:,} rows, but {beside} has {expected:,}.")
