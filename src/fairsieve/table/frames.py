"""Small operations on whole frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fairsieve.arrays import Array, Indices
from fairsieve.io.spelling import categorical, distinct, is_date_column, is_number_column
from fairsieve.io.unstructured import is_unstructured

_MIN_ROWS_TO_SHOW_AN_ID = 50


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the columns that all tables have. Unlike `pd.concat`, categoricals stay so."""
    shared = (name for name in frames[0].columns if all(name in each for each in frames))
    columns = {name: appended([frame[name] for frame in frames]) for name in shared}
    return pd.DataFrame(columns, index=pd.RangeIndex(sum(map(len, frames))), copy=False)


def appended(parts: Sequence[pd.Series]) -> Any:
    if all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        return categorical([distinct(part) for part in parts])
    return pd.concat(parts, ignore_index=True)


def joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the pieces of one file. Its rows keep their line numbers."""
    if len(frames) == 1:
        return frames[0]
    return stack(frames).set_axis(frames[0].index.append([each.index for each in frames[1:]]))


def tally(
    source: Indices, tokens: Array, sources: int, counts: Indices | None = None
) -> sparse.csr_array:
    """How often each source (down) holds each token (across)."""
    column, found = pd.factorize(tokens)
    amounts = np.ones(len(column)) if counts is None else counts.astype(float)
    return sparse.csr_array((amounts, (source, column)), shape=(sources, len(found)))


def looks_like_id(values: pd.Series) -> bool:
    """Whether a column holds text or whole numbers that differ in each of a fair number of rows."""
    if is_unstructured(values):
        return False
    known = values.dropna()
    if len(known) < _MIN_ROWS_TO_SHOW_AN_ID or is_date_column(known) or not known.is_unique:
        return False
    return not is_number_column(known) or bool((known % 1 == 0).all())


def fractional_years(dates: pd.Series) -> pd.Series:
    """A number for each day, which grows with the date."""
    years: pd.Series = dates.dt.year + (dates.dt.day_of_year - 1) / 366
    return years.round(3)


def date_parts(name: str) -> tuple[str, ...]:
    """The names of the features that a column of dates adds."""
    return f"{name}.month", f"{name}.weekday", f"{name}.hour"


def expand_dates(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn each date into its fractional year, and add its month, weekday and hour."""
    features = {}
    for name in (name for name, dtype in frame.dtypes.items() if dtype.kind == "M"):
        date = frame[name].dt
        features[str(name)] = fractional_years(frame[name])
        parts = (
            date.month.astype(float),
            date.day_name().astype("category"),
            date.hour.astype(float),
        )
        features |= dict(zip(date_parts(str(name)), parts, strict=True))
    return frame.assign(**features) if features else frame
