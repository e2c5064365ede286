"""Small operations on whole tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.data.numbers import to_numbers
from fairsieve.data.spelling import is_date_column
from fairsieve.errors import InputError


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate tables of one schema. Unlike `pd.concat`, categoricals stay categorical."""
    dtypes = {}
    for name in frames[0].select_dtypes("category").columns:
        values = {value for frame in frames for value in frame[name].cat.categories.tolist()}
        dtypes[name] = pd.CategoricalDtype(pd.Index(sorted(values), dtype="str"))
    return pd.concat([frame.astype(dtypes) for frame in frames], ignore_index=True)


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
