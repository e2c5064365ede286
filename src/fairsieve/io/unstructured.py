"""Columns whose cells are no single value: prose, and vectors such as embeddings.

Each has a dtype of its own, so any step can tell it from the columns that rules are made of.
"""

import json
import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairsieve.arrays import Floats
from fairsieve.errors import InputError, counted
from fairsieve.io.raw import place_of
from fairsieve.io.spelling import MISSING, MISSING_AMONG_NUMBERS, as_text, distinct

MAX_VECTOR_LENGTH = 8192

_PROSE = pa.opaque(pa.large_string(), "prose", "fairsieve")
_MIN_WORDS, _MIN_CHARACTERS = 5, 60
_SAMPLE = 1000
# A few numbers in brackets are more likely a category, such as the band [60, 70].
WRITTEN_VECTOR = re.compile(r"\[[-+.\deE ]+(,[-+.\deE ]+){7,}\]")


def _arrow_type(values: pd.Series) -> Any:
    return values.dtype.pyarrow_dtype if isinstance(values.dtype, pd.ArrowDtype) else pa.null()


def _arrow(values: pd.Series) -> Any:
    return pa.chunked_array(pa.array(values)).combine_chunks()


def _like(values: pd.Series, array: Any) -> pd.Series:
    return pd.Series(pd.arrays.ArrowExtensionArray(array), values.index, name=values.name)


def is_prose_column(values: pd.Series) -> bool:
    return bool(_arrow_type(values) == _PROSE)


def is_vector_column(values: pd.Series) -> bool:
    return bool(pa.types.is_fixed_size_list(_arrow_type(values)))


def is_unstructured(values: pd.Series) -> bool:
    return is_prose_column(values) or is_vector_column(values)


def unstructured_columns(frame: pd.DataFrame) -> list[str]:
    held = (name for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.ArrowDtype))
    return [str(n) for n in held if is_unstructured(frame[n])]


def structured(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.drop(columns=unstructured_columns(frame))


def as_prose(values: pd.Series) -> pd.Series:
    if is_prose_column(values):
        return values
    codes, found = distinct(values)
    texts = [None if (text := as_text(each)).lower() in MISSING else text for each in found]
    stored = pa.array(texts, pa.large_string()).take(pa.array(codes, mask=codes < 0))
    return _like(values, pa.ExtensionArray.from_storage(_PROSE, stored))


def texts_of(values: pd.Series) -> pd.Series:
    """Convert a column of prose to ordinary strings."""
    texts = pd.array(_arrow(as_prose(values)).storage, dtype="str")
    return pd.Series(texts, values.index, name=values.name)


def looks_like_prose(values: pd.Series) -> bool:
    """Whether most values differ and have several words, or are long in a script without spaces."""
    texts = values.dropna()[:_SAMPLE].astype("str")
    if texts.nunique() < max(len(texts) / 2, 10):
        return False
    words = texts.str.count(r"\s+") + 1
    # Three bytes a character, as in Chinese, Japanese and Thai.
    unspaced = texts.map(lambda text: len(text.encode()) >= max(2 * len(text), _MIN_CHARACTERS))
    return bool(((words >= _MIN_WORDS) | unspaced).mean() >= 0.5)


def holds_lists(values: pd.Series) -> bool:
    if isinstance(values.dtype, pd.ArrowDtype):
        return bool(pa.types.is_nested(_arrow_type(values)))
    if values.dtype == "str" and len(values):
        start = values.notna().argmax()
        texts = (str(cell) for cell in values.array[start : start + _SAMPLE])
        first = next((text for text in texts if text.lower() not in MISSING_AMONG_NUMBERS), "")
        return WRITTEN_VECTOR.fullmatch(first) is not None
    return values.dtype == object and any(map(pd.api.types.is_list_like, values.dropna()[:100]))


def with_vectors(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with each column of lists as one of vectors."""
    return frame.assign(**{str(n): as_vectors(v) for n, v in frame.items() if holds_lists(v)})


def as_vectors(values: pd.Series, length: int | None = None) -> pd.Series:
    """Convert lists, arrays or their JSON, which is how a CSV file holds them, to vectors.

    An empty list is a missing vector. Without a `length`, it is the commonest one.
    """
    if is_vector_column(values) and length in (None, vector_length(values)):
        return _like(values, _arrow(values).cast(pa.list_(pa.float32(), vector_length(values))))
    cells = [_numbers(cell, values, place) for place, cell in enumerate(values.to_numpy(object))]
    lengths = np.array(list(map(len, cells)), int)
    length = length or int(np.bincount(lengths[lengths > 0], minlength=1).argmax()) or 1
    if length > MAX_VECTOR_LENGTH:
        raise InputError(
            f"column {values.name!r} holds vectors of {length:,} numbers, and the limit is "
            f"{MAX_VECTOR_LENGTH:,}. Shorten them, or drop the column."
        )
    if (odd := np.flatnonzero((lengths > 0) & (lengths != length))).size:
        raise InputError(
            f"column {values.name!r} should hold vectors of {length} numbers, but has other "
            f"lengths in {counted(len(odd), 'row')}, first {lengths[odd[0]]} at "
            f"{place_of(values, odd[0])}. Make them all with one model, or drop the column."
        )
    blank = np.full(length, np.nan, np.float32)
    flat = np.concatenate([blank[:0], *(cell if len(cell) else blank for cell in cells)])
    missing = pa.array(lengths == 0, pa.bool_())
    return _like(values, pa.FixedSizeListArray.from_arrays(flat, length, mask=missing))


def _numbers(cell: Any, column: pd.Series, place: int) -> Floats:
    try:
        if isinstance(cell, str):
            cell = [] if cell.strip().lower() in MISSING_AMONG_NUMBERS else json.loads(cell)
        numbers = np.asarray([] if pd.isna(cell) is True else cell, np.float32)
        if numbers.ndim == 1:
            return numbers
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"column {column.name!r} holds lists or records, and the one at {place_of(column, place)} "
        "is no list of numbers. Flatten the column, or drop it."
    )


def vector_length(values: pd.Series) -> int:
    return int(_arrow_type(values).list_size)


def matrix_of(values: pd.Series) -> Floats:
    """Return the vectors as an array (rows, length), with NaN for what is missing or infinite."""
    lists, length = _arrow(values), vector_length(values)
    flat = lists.values.slice(lists.offset * length, len(lists) * length)
    matrix = flat.to_numpy(zero_copy_only=False).reshape(-1, length)
    return np.where(np.isfinite(matrix) & values.notna().to_numpy()[:, None], matrix, np.nan)
