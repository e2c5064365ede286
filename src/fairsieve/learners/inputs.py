"""What scikit-learn estimators are given, turned into frames."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from fairsieve.arrays import Array
from fairsieve.errors import InputError
from fairsieve.io.header import require_distinct
from fairsieve.io.spelling import find_column
from fairsieve.io.unstructured import as_prose, with_vectors
from fairsieve.table.examples import Examples
from fairsieve.table.weights import Sampling


def as_frame(estimator: Any, X: Any, reset: bool, unused: Collection[str] = ()) -> pd.DataFrame:
    """Named columns are matched by name, in any order; an array's are x0, x1, …"""
    named = isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)
    if named and reset:
        require_distinct(list(X.columns))
        if X.empty:
            raise InputError(f"X must have rows and columns; its shape is {X.shape}.")
        validate_data(estimator, X, skip_check_array=True)
        return with_vectors(pd.DataFrame(X).infer_objects())
    if named and hasattr(estimator, "feature_names_in_"):
        names = [name for name in estimator.feature_names_in_ if name not in unused]
        found = [find_column(name, X.columns, "X") for name in names]
        return pd.DataFrame(X[found]).set_axis(names, axis=1)

    array = validate_data(estimator, X, reset=reset, dtype=None, ensure_all_finite=False)
    names = getattr(estimator, "feature_names_in_", [f"x{i}" for i in range(array.shape[1])])
    return pd.DataFrame(array, columns=list(names)).infer_objects()


def with_prose(frame: pd.DataFrame, columns: Any) -> pd.DataFrame:
    names = (find_column(n, frame.columns, "text") for n in as_names(columns, frame, "text"))
    return frame.assign(**{name: as_prose(frame[name]) for name in names})


def as_outcomes(estimator: Any, y: Any, rows: pd.DataFrame, are_classes: bool) -> Array:
    if y is None:
        name = type(estimator).__name__
        raise InputError(f"{name} requires y to be passed, but the target y is None.")
    outcomes = column_or_1d(y, warn=True)
    if missing := int(pd.isna(outcomes).sum()):
        raise InputError(f"y is missing (NaN) in {missing:,} rows. Leave those rows out.")
    outcomes = check_array(outcomes, ensure_2d=False, dtype=None if are_classes else float)
    check_consistent_length(rows, outcomes)
    if are_classes:
        check_classification_targets(outcomes)
    return np.asarray(outcomes)


def as_examples(
    frame: pd.DataFrame, outcomes: Array, sample_weight: Any, ids: Any, seed: int
) -> Examples:
    """The rows that have any weight. Without IDs, a weight of 2 is two rows, as it is everywhere
    in scikit-learn. With them, only the weights' ratios matter."""
    sampling = Sampling.of(len(frame), sample_weight, ids, seed)
    examples = Examples(frame, outcomes, sampling)[sampling.weights > 0]
    return examples if ids is None else examples.condensed()


def as_names(columns: Any, frame: pd.DataFrame, setting: str = "groups") -> list[str]:
    """Names or rules, from names, rules or positions."""
    given = [] if columns is None else [columns] if isinstance(columns, str | int) else columns
    for column in given:
        if not isinstance(column, str) and column not in range(frame.shape[1]):
            raise InputError(
                f"{setting}: {column!r} is neither a name nor a position below {frame.shape[1]}."
            )
    return [each if isinstance(each, str) else str(frame.columns[each]) for each in given]


def as_pool(pool: Any) -> list[tuple[str, Any]]:
    """Fitted models with their names, from a list or a dict."""
    if not isinstance(pool, list | tuple | dict) or not pool:
        raise InputError(f"pool must be a list or a dict of fitted models, not {pool!r}.")
    if isinstance(pool, dict):
        return [(f"model {name}", model) for name, model in pool.items()]
    return [(f"{type(model).__name__} (pool[{n}])", model) for n, model in enumerate(pool)]


def as_seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
