"""Python's many ways to hold the same values, brought to the few that fairsieve knows."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from fairsieve.io.unstructured import holds_lists, is_unstructured

EXACT_INTEGERS = 2**53
"""The size from which a float cannot tell whole numbers apart."""


def as_pandas(table: Any) -> Any:
    """A frame of another library, such as Polars, as one of pandas. Anything else stays."""
    if isinstance(table, pd.DataFrame | pd.Series):
        return table
    if hasattr(table, "to_pandas"):
        return table.to_pandas()
    return pa.table(table).to_pandas() if hasattr(table, "__arrow_c_stream__") else table


def plain_frame(frame: pd.DataFrame) -> pd.DataFrame:
    result = frame.copy(deep=False)
    for place, dtype in enumerate(frame.dtypes):
        if dtype not in (np.float64, np.int64, bool):
            result.isetitem(place, plain(frame.iloc[:, place]).array)
    return result


def plain(values: pd.Series) -> pd.Series:
    """Convert a column to a usual dtype: NumPy's numbers, with NaN for a missing one; `bool` or,
    with gaps, objects; `str` or categories; or the dates of NumPy or pandas."""
    if values.dtype in ("str", np.int64) or is_unstructured(values):
        return values
    if isinstance(values.dtype, pd.ArrowDtype) and not holds_lists(values):
        arrays = pa.chunked_array(pa.array(values))
        converted = arrays.to_pandas(integer_object_nulls=True)
        values = converted.set_axis(values.index).rename(values.name)
    if values.dtype == object:
        values = _inferred(values)
    if isinstance(values.dtype, pd.StringDtype):
        return values.astype("str")
    if isinstance(values.dtype, pd.PeriodDtype):
        return pd.Series(values.dt.to_timestamp())
    if types.is_bool_dtype(values) and not isinstance(values.dtype, pd.CategoricalDtype):
        if values.hasnans:
            return values.astype(object).where(values.notna(), None)
        return values.astype(bool)
    if types.is_integer_dtype(values):
        if not values.hasnans:
            return pd.Series(values.to_numpy(), values.index, name=values.name)
        return values.astype("str" if has_long_integers(values) else float)
    return _widened(values) if types.is_float_dtype(values) else values


def has_long_integers(values: pd.Series) -> bool:
    if not types.is_integer_dtype(values.dtype):
        return False
    return bool((np.abs(values.to_numpy(float, na_value=0)) >= EXACT_INTEGERS).any())


def _inferred(values: pd.Series) -> pd.Series:
    match types.infer_dtype(values, skipna=True):
        case "integer":
            is_long = values.dropna().abs().max() >= EXACT_INTEGERS
            return values.astype("str" if is_long else "Int64")
        case "decimal":
            known = values.dropna()
            is_long = any(each.is_finite() and abs(each) >= EXACT_INTEGERS for each in known)
            return values.astype("str") if is_long else values.fillna(np.nan).astype(float)
        case "floating" | "mixed-integer-float" | "integer-na":
            return values.astype("Float64")
        case "boolean":
            return values.astype("boolean")
        case "date":
            return pd.Series(pd.to_datetime(values.astype("str")))
        case "bytes":
            return values.map(bytes.hex, na_action="ignore").astype("str")
        case _:
            return values.infer_objects()


def _widened(values: pd.Series) -> pd.Series:
    """Convert floats to 64 bits by way of their shortest spelling, so that 0.1 stays 0.1."""
    numbers = values.to_numpy(getattr(values.dtype, "numpy_dtype", None), na_value=np.nan)
    if numbers.dtype == np.float32:
        numbers = pa.array(numbers).cast(pa.string()).cast(pa.float64()).to_numpy()
    elif numbers.dtype == np.float16:
        numbers = numbers.astype(str)
    return pd.Series(numbers.astype(float), values.index, name=values.name)
