"""What scikit-learn estimators are given, turned into frames."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from fairsieve.arrays import Array
from fairsieve.errors import InputError
from fairsieve.io.dtypes import as_pandas, plain, plain_frame
from fairsieve.io.durations import as_seconds, holds_durations, is_duration_column
from fairsieve.io.header import require_distinct
from fairsieve.io.spelling import as_text, find_column, is_number_column, respell
from fairsieve.io.unstructured import as_prose, with_vectors
from fairsieve.table.examples import Examples
from fairsieve.table.roles import NO_SOURCE
from fairsieve.table.weights import Sampling

_LABELS = "labels"


def as_frame(estimator: Any, X: Any, reset: bool, unused: Collection[str] = ()) -> pd.DataFrame:
    """Named columns are matched by name, in any order; an array's are x0, x1, …"""
    X = as_pandas(X)
    named = isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)
    # shap hides `feature_names_in_`, and then passes arrays.
    known = getattr(estimator, "feature_names_in_", None)
    known = estimator._names if known is None and not reset else known
    if named and reset:
        require_distinct(list(X.columns))
        if X.empty:
            raise InputError(f"X must have rows and columns; its shape is {X.shape}.")
        validate_data(estimator, X, skip_check_array=True)
        frame = with_vectors(plain_frame(X))
    elif named and known is not None:
        names = [name for name in known if name not in unused]
        found = [find_column(name, X.columns, "X") for name in names]
        frame = plain_frame(X[found].set_axis(names, axis=1))
    else:
        array = validate_data(estimator, X, reset=reset, dtype=None, ensure_all_finite=False)
        names = [f"x{i}" for i in range(array.shape[1])] if reset or known is None else list(known)
        frame = plain_frame(pd.DataFrame(array, columns=names))
        frame = frame.drop(columns=list(unused))
        frame.attrs[_LABELS] = list(getattr(X, "columns", ()))
    if reset:
        estimator._names = list(frame.columns) if named else None
        estimator._flags = [name for name, v in frame.items() if infer_dtype(v) == "boolean"]
        estimator._durations = [name for name, v in frame.items() if holds_durations(v)]
    flags = (name for name in estimator._flags if name in frame)
    durations = (name for name in estimator._durations if name in frame)
    return frame.assign(
        **{name: _as_flags(frame[name]) for name in flags},
        **{name: as_seconds(frame[name]) for name in durations},
    )


def _as_flags(values: pd.Series) -> pd.Series:
    """Of a column that was true or false in training, and may now be 1 or 0."""
    return (
        values.map(lambda v: bool(v) if v in (0, 1) else v) if is_number_column(values) else values
    )


def with_prose(frame: pd.DataFrame, columns: Any) -> pd.DataFrame:
    names = (find_column(n, frame.columns, "text") for n in as_names(columns, frame, "text"))
    return frame.assign(**{name: as_prose(frame[name]) for name in names})


def as_outcomes(estimator: Any, y: Any, rows: pd.DataFrame, are_classes: bool) -> Array:
    if y is None:
        name = type(estimator).__name__
        raise InputError(f"{name} requires y to be passed, but the target y is None.")
    y = plain(y) if isinstance(y := as_pandas(y), pd.Series) else y
    outcomes = column_or_1d(y, warn=True)
    if not are_classes and is_duration_column(pd.Series(outcomes)):
        outcomes = as_seconds(pd.Series(outcomes)).to_numpy()
    if missing := int(pd.isna(outcomes).sum()):
        raise InputError(f"y is missing (NaN) in {missing:,} rows. Leave those rows out.")
    outcomes = check_array(outcomes, ensure_2d=False, dtype=None if are_classes else float)
    check_consistent_length(rows, outcomes)
    if are_classes:
        check_classification_targets(outcomes)
    return np.asarray(outcomes)


def as_examples(
    frame: pd.DataFrame,
    outcomes: Array,
    sample_weight: Any,
    ids: Any,
    seed: int,
    sources: Any = None,
) -> Examples:
    """The rows that have any weight. Without IDs, a weight of 2 is two rows, as it is everywhere
    in scikit-learn, but weights never make the rows count for fewer than they are. With IDs, only
    the weights' ratios matter."""
    sampling = Sampling.of(len(frame), sample_weight, ids, seed)
    examples = Examples(frame, outcomes, sampling, as_sources(sources, frame))[sampling.weights > 0]
    if ids is not None:
        return examples.condensed()
    if examples.sampling.weights.mean() < 1:
        return replace(examples, sampling=examples.sampling.scaled(len(examples)))
    return examples


def as_sources(sources: Any, frame: pd.DataFrame) -> pd.Series | None:
    """Each row's source as text, from one name for each row or one for all."""
    if sources is None:
        return None
    if isinstance(sources, str | int):
        return pd.Series(as_text(sources), frame.index, "str")
    if np.shape(sources) not in [(len(frame),), (len(frame), 1)]:
        raise InputError(
            f"sources must be one name, or one for each of {len(frame):,} rows, and not of the "
            f"shape {np.shape(sources)}."
        )
    names = pd.Series(np.asarray(as_pandas(sources), object).ravel(), frame.index)
    return respell(names, as_text).astype("str").fillna(NO_SOURCE)


def as_names(columns: Any, frame: pd.DataFrame, setting: str = "groups") -> list[str]:
    """Names or rules, from names, rules or positions."""
    given = [] if columns is None else [columns] if isinstance(columns, str | int) else columns
    labels = frame.attrs.get(_LABELS, [])
    if not isinstance(given, Iterable):
        raise InputError(f"{setting} must be columns of X, not {columns!r}.")
    for column in given:
        if column in labels and not isinstance(column, str) and labels.index(column) != column:
            raise InputError(
                f"{setting}: {column!r} could be the column of that name or the one at that "
                "position. Name the columns with strings: X.rename(columns=str)."
            )
        if not isinstance(column, str) and column not in range(frame.shape[1]):
            raise InputError(
                f"{setting}: {column!r} is neither a name nor a position below {frame.shape[1]}."
            )
    return [each if isinstance(each, str) else str(frame.columns[each]) for each in given]


def as_pool(pool: Any) -> list[tuple[str, Any]]:
    """Fitted models with their names, from a list or a dict."""
    if pool is None:
        return []
    if not isinstance(pool, list | tuple | dict) or not pool:
        raise InputError(f"pool must be a list or a dict of fitted models, not {pool!r}.")
    if isinstance(pool, dict):
        return [(f"model {name}", model) for name, model in pool.items()]
    return [(f"{type(model).__name__} (pool[{n}])", model) for n, model in enumerate(pool)]


def columns_read(model: Any, frame: pd.DataFrame) -> list[str]:
    """The columns of X that a model which was fitted elsewhere says it takes."""
    if (names := getattr(model, "feature_names_in_", None)) is not None:
        return list(names)
    return list(frame.columns) if getattr(model, "n_features_in_", 0) == frame.shape[1] else []


def as_seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
