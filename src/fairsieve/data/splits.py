"""A split that stays put when files grow, so that no later run tests on rows once trained on."""

import hashlib
from enum import IntEnum

import numpy as np
import pandas as pd
from pandas.util import hash_array, hash_pandas_object

from fairsieve.arrays import Array, Indices
from fairsieve.data.spelling import is_date_column, is_number_column, name_key, respell, value_key

_BOUNDS = [0.6, 0.8]


class Part(IntEnum):
    TRAINING = 0
    VALIDATION = 1
    TEST = 2


def row_hashes(frame: pd.DataFrame) -> Array:
    """One hash for each row's values, whatever their spelling and the order of the columns."""
    columns = {}
    for place, name in enumerate(sorted(frame.columns, key=name_key)):
        values = frame[name]
        if is_number_column(values):
            # Adding zero makes -0.0 and 0.0 one value; every NaN gets the same bits.
            columns[place] = (values.astype(float) + 0.0).fillna(np.inf)
        else:
            columns[place] = values if is_date_column(values) else respell(values, value_key)
    return hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy()


def numbered(hashes: Array) -> Array:
    """Tell identical rows apart by their occurrence number."""
    occurrence = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
    return hash_array(hashes + occurrence)


def _salt(*words: object) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.sha256(repr(words).encode()).digest()[:8], "big"))


def assign_parts(frame: pd.DataFrame, source: str, seed: int, id_column: str | None) -> Indices:
    """Each row's `Part`: by its ID if it has one, and otherwise by its source and values."""
    keys = numbered(row_hashes(frame)) ^ _salt(seed, source)
    if id_column:
        by_id = row_hashes(frame[[id_column]]) ^ _salt(seed)
        keys = np.where(frame[id_column].notna(), by_id, keys)
    return np.searchsorted(_BOUNDS, hash_array(keys) / 2.0**64).astype(np.int8)
