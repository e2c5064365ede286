"""Numbers written as text, with either decimal mark and any thousands separator."""

import re
from collections.abc import Mapping
from math import isfinite, nan
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from fairsieve.arrays import Floats, Mask
from fairsieve.errors import InputError
from fairsieve.io.spelling import MISSING_AMONG_NUMBERS, distinct, is_date_column, is_number_column

_THOUSANDS = {".": ", '", ",": ". '"}
_SPELLING = {
    mark: re.compile(
        rf"[+\-−]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([{others}]\d{{3}})+|\d*)([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, others in _THOUSANDS.items()
}
_PLAIN = {mark: str.maketrans(f"{mark}−", ".-", others) for mark, others in _THOUSANDS.items()}
_SAMPLE_ROWS = 2000


def parse_number(value: object, decimal: str = ".") -> float:
    """NaN unless the value is a finite number under this decimal mark."""
    text = normalize("NFKC", str(value)).strip()
    number = float(text.translate(_PLAIN[decimal])) if _SPELLING[decimal].fullmatch(text) else nan
    return number if isfinite(number) else nan


def to_numbers(values: pd.Series, decimal: str = ".") -> tuple[Floats, Mask]:
    """The values as floats, and which of them are neither a finite number nor missing."""
    if is_number_column(values) or pd.api.types.is_bool_dtype(values):
        is_float = values.dtype == np.float64  # Which needs no copy.
        numbers = values.to_numpy() if is_float else values.to_numpy(float, na_value=np.nan)
        return numbers, np.isinf(numbers)
    if decimal == "." and isinstance(values.dtype, pd.StringDtype):
        try:
            pa.array(values.array[:20]).cast(pa.float64())  # A cast that fails is slow to say so.
            numbers = np.asarray(pa.array(values).cast(pa.float64()))
            return numbers, np.isinf(numbers)
        except pa.ArrowInvalid:
            pass  # Not plain numbers throughout: look at each distinct spelling.
    codes, found = distinct(values)
    # The entry appended to each list serves code -1, a missing value.
    parsed = np.array([*(parse_number(value, decimal) for value in found), nan])
    absent = np.array(
        [*(str(value).strip().lower() in MISSING_AMONG_NUMBERS for value in found), True]
    )
    return parsed[codes], (np.isnan(parsed) & ~absent)[codes]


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


def decimal_marks(
    texts: Mapping[str, pd.Series], separator: str | None, usual: Mapping[str, str]
) -> dict[str, str]:
    """The decimal mark of each column that has one: from its own values, or else from the rest
    of the file, or else the `usual` mark of that column in other files."""
    marks, undecided = {}, {}
    for name, values in texts.items():
        sample = values.array[:: len(values) // _SAMPLE_ROWS + 1].dropna().unique().tolist()
        marked = [text for text in sample if "," in text or "." in text]
        with_point, with_comma = (
            sum(isfinite(parse_number(t, mark)) for t in marked) for mark in ".,"
        )
        if with_point != with_comma:
            marks[name] = "." if with_point > with_comma else ","
        elif with_point:
            undecided[name] = marked[0]
    shown = set(marks.values())
    if len(shown) == 1:
        return dict.fromkeys(texts, shown.pop())
    for name, text in undecided.items():
        # Formats that are written for machines never use a point between thousands.
        if name in usual and ("," in text or separator not in (",", None)):
            marks[name] = usual[name]
        elif separator != "," and "," in text:
            line = (texts[name] == text).idxmax()
            raise InputError(
                f"line {line}, column {name!r}: the comma in {text!r} may "
                "mark decimals or thousands. Set `decimal` to ',' or '.' for this source."
            )
    return marks
