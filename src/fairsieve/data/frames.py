"""Small operations on whole tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fairsieve.arrays import Array, Floats, Indices
from fairsieve.data.numbers import to_numbers
from fairsieve.data.spelling import categorical, distinct, is_date_column, is_number_column
from fairsieve.errors import InputError

_MIN_ROWS_TO_SHOW_AN_ID = 50


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate tables of one schema. Unlike `pd.concat`, categoricals stay categorical."""
    columns: dict[str, Any] = {}
    for name in frames[0].columns:
        parts = [frame[name] for frame in frames]
        if all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
            columns[name] = categorical([distinct(part) for part in parts])
        else:
            columns[name] = pd.concat(parts, ignore_index=True)
    return pd.DataFrame(columns, index=pd.RangeIndex(sum(map(len, frames))), copy=False)


def tally(source: Indices, tokens: Array, sources: int) -> sparse.csr_array:
    """How often each source (down) holds each token (across)."""
    column, found = pd.factorize(tokens)
    return sparse.csr_array((np.ones(len(column)), (source, column)), shape=(sources, len(found)))


def numbers_of(values: pd.Series) -> Floats:
    """A column that must hold numbers, as floats. Dates count in days."""
    if is_date_column(values):
        days = (pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta("1D")
        return days.to_numpy(float, na_value=np.nan)
    numbers, wrong = to_numbers(values)
    if wrong.any():
        raise InputError(
            f"column {values.name!r} should hold finite numbers, but has "
            f"{str(values.iloc[wrong.argmax()])!r}. Replace it with a number or a missing value."
        )
    return numbers


def looks_like_id(values: pd.Series) -> bool:
    """Text or whole numbers, and different in every one of a fair number of rows."""
    known = values.dropna()
    if len(known) < _MIN_ROWS_TO_SHOW_AN_ID or is_date_column(known) or not known.is_unique:
        return False
    return not is_number_column(known) or bool((known % 1 == 0).all())
