"""Numbers written as text, with either decimal mark and any thousands separator."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from fairsieve.arrays import Floats, Mask
from fairsieve.data.spelling import MISSING_AMONG_NUMBERS, is_number_column
from fairsieve.errors import InputError

_THOUSANDS = {".": "[, '\u00a0\u202f]", ",": "[. '\u00a0\u202f]"}
_SAMPLE_ROWS = 5000


def _parse(texts: pd.Series, decimal: str) -> Floats:
    """NaN wherever the text is not a number under this decimal mark."""
    thousands = _THOUSANDS[decimal]
    whole = rf"([1-9]\d{{0,2}}({thousands}\d{{3}})+|\d*)"
    texts = texts.str.strip().str.replace("−", "-")
    plain = (
        texts.where(texts.str.fullmatch(rf"[+-]?{whole}([{decimal}]\d*)?([eE][+-]?\d+)?"))
        .str.replace(thousands, "", regex=True)
        .str.replace(decimal, ".")
    )
    return pd.to_numeric(plain, errors="coerce").to_numpy(float, na_value=np.nan)


def to_numbers(values: pd.Series, decimal: str = ".") -> tuple[Floats, Mask]:
    """The values as floats, and which of them are neither a finite number nor missing."""
    if is_number_column(values) or pd.api.types.is_bool_dtype(values):
        numbers = values.to_numpy(float, na_value=np.nan)
        return numbers, np.isinf(numbers)
    if decimal == "." and isinstance(values.dtype, pd.StringDtype):
        try:
            numbers = np.asarray(pa.array(values).cast(pa.float64()))
            return numbers, np.isinf(numbers)
        except pa.ArrowInvalid:
            pass  # Not plain numbers throughout: look at each distinct spelling.
    codes, distinct = pd.factorize(values)
    texts = pd.Series(distinct.astype("str"))
    parsed = _parse(texts, decimal)
    wrong = ~np.isfinite(parsed) & ~texts.str.strip().str.lower().isin(MISSING_AMONG_NUMBERS)
    # The appended entries serve code -1, a missing value.
    return np.append(parsed, np.nan)[codes], np.append(wrong, False)[codes]


def decimal_marks(texts: Mapping[str, pd.Series], commas_separate: bool) -> dict[str, str]:
    """Each column's decimal mark: from its own values, or else from the rest of the file."""
    marks, undecided = {}, {}
    for name, values in texts.items():
        sample = values.iloc[:: len(values) // _SAMPLE_ROWS + 1].dropna().drop_duplicates()
        marked = sample[sample.str.fullmatch(r"\s*[+\-−]?[\d\s\u00a0\u202f']*[.,][\d.,eE+-]*\d\s*")]
        if marked.empty:
            continue
        with_point, with_comma = (np.isfinite(_parse(marked, mark)).sum() for mark in ".,")
        if with_point != with_comma:
            marks[name] = "." if with_point > with_comma else ","
        elif with_point:
            undecided[name] = marked
    shown = set(marks.values())
    if len(shown) == 1:
        return dict.fromkeys(texts, shown.pop())
    for name, marked in undecided.items():
        if not commas_separate and "," in marked.iloc[0]:
            raise InputError(
                f"line {marked.index[0]}, column {name!r}: the comma in {marked.iloc[0]!r} may "
                "mark decimals or thousands. Set `decimal` to ',' or '.' for this source."
            )
    return dict.fromkeys(texts, ".") | marks
