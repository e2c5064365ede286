"""Keys for rows and people. Every random choice of rows is a function of these keys, so it does
not depend on the order of the rows, or on which other rows there are."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array, hash_pandas_object

from fairsieve.arrays import Indices, Keys, Mask
from fairsieve.io.spelling import is_date_column, is_number_column, name_key, respell, value_key
from fairsieve.io.unstructured import is_prose_column, is_vector_column, matrix_of, texts_of


def row_hashes(frame: pd.DataFrame) -> Keys:
    """One hash for each row's values, whatever their spelling and the order of the columns."""
    columns: dict[int, Any] = {}
    for place, name in enumerate(sorted(frame.columns, key=name_key)):
        values = frame[name]
        if is_prose_column(values):
            columns[place] = texts_of(values).array
        elif is_vector_column(values):
            numbers = np.nan_to_num(matrix_of(values), nan=np.inf) + 0.0
            columns[place] = _hashed(pd.DataFrame(numbers))
        elif is_number_column(values):
            # Adding zero makes -0.0 and 0.0 one value; every NaN gets the same bits.
            columns[place] = values.to_numpy(float, na_value=np.inf) + 0.0
        else:
            keyed = values if is_date_column(values) else respell(values, value_key)
            columns[place] = keyed.array
    return _hashed(pd.DataFrame(columns, copy=False))


def _hashed(frame: pd.DataFrame) -> Keys:
    return np.asarray(hash_pandas_object(frame, index=False), np.uint64)


def occurrences(keys: Keys) -> Indices:
    """How many times each key has come before."""
    return pd.Series(keys).groupby(keys, sort=False).cumcount().to_numpy()


def numbered(hashes: Keys) -> Keys:
    """Tell identical rows apart by their occurrence number."""
    return hash_array(hashes + occurrences(hashes).astype(np.uint64))


def combined(first: Keys, second: Keys) -> Keys:
    """One key for each pair of keys."""
    return hash_array(first) + second


def is_among(keys: Keys, others: Keys) -> Mask:
    """Mark the keys that are among the others. It hashes, where `np.isin` would sort."""
    return pd.Series(keys).isin(others).to_numpy()


def salt(*words: object) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.sha256(repr(words).encode()).digest()[:8], "big"))


def person_keys(ids: pd.Series | None, row_keys: Keys, seed: int) -> Keys:
    """A uniform key for each row, shared by the rows of one ID. A row without an ID is a person
    of its own, known by its entry in `row_keys`."""
    if ids is not None:
        row_keys = np.where(ids.notna(), row_hashes(ids.to_frame()) ^ salt(seed), row_keys)
    return hash_array(row_keys)


def reshuffled(people: Keys, purpose: object) -> Keys:
    """The same people under new keys, which are independent from one purpose to the next."""
    return hash_array(people ^ salt(purpose))


def deal(people: Keys, ways: int, purpose: str) -> Indices:
    """Each row's fold, from 0 to `ways` − 1. A person's rows all fall in one."""
    return (reshuffled(people, purpose) % np.uint64(ways)).astype(np.int8)
