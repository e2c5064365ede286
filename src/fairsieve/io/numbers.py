"""Numbers written as text, as spreadsheets and accounts write them."""

import re
from collections import Counter
from decimal import Decimal
from math import floor, isfinite, nan
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from fairsieve.arrays import Floats, Mask
from fairsieve.errors import InputError
from fairsieve.io.dtypes import EXACT_INTEGERS
from fairsieve.io.durations import is_vague, parse_duration
from fairsieve.io.spelling import MISSING_AMONG_NUMBERS, distinct, is_date_column, is_number_column

_THOUSANDS = {".": ", '’", ",": ". '’"}
_SPELLING = {
    ".": re.compile(
        r"(?=[.]?\d)([1-9]\d{0,2}([, '’]\d{3})+"
        r"|[1-9]\d?(,\d\d)+,\d{3}"  # India's 12,34,567.
        r"|\d*)([.]\d*)?([eE][+-]?\d+)?"
    ),
    ",": re.compile(r"(?=,?\d)([1-9]\d{0,2}([. '’]\d{3})+|\d*)(,\d*)?([eE][+-]?\d+)?"),
}
_PLAIN = {mark: str.maketrans(mark, ".", others) for mark, others in _THOUSANDS.items()}
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"
_CURRENCY = rf"(?:US|[ACR])?[$£¥₠-₿]|{_CODES}|kr\.?|zł|Kč|Rs\.?"
_ADORNED = re.compile(
    rf"(?P<sign>[-+−(]?) ?(?P<first>{_CURRENCY})? ?(?P<inner>[-−(]?) ?"
    r"(?P<digits>[\d.,](?:[\d.,'’ ]*[\d.,])?(?:[eE][+-]?\d+)?|-)"
    rf" ?(?P<last>{_CURRENCY}|%)? ?(?P<end>[-)]?)"
)
_LONGEST = 400
_EPOCH = pd.Timestamp("1970-01-01", tz="UTC").as_unit("s")  # Nanoseconds would end in 2262.

DURATION = "s"
"""The unit of a duration."""


def parse_number(value: object, decimal: str = ".") -> float:
    """Return the value as a number under this decimal mark, or NaN if it is no finite number."""
    return parse_amount(value, decimal)[0]


def parse_amount(value: object, decimal: str) -> tuple[float, str]:
    """The number and its unit: a currency, a percent sign, `DURATION` or none. As in accounts,
    (5) and 5- are negative, and $- is 0."""
    text = normalize("NFKC", str(value)).strip()
    if len(text) > _LONGEST:
        return nan, ""
    if not (match := _ADORNED.fullmatch(text := " ".join(text.split()))):
        seconds = parse_duration(text)
        return (seconds, DURATION) if isfinite(seconds) and not is_vague(text) else (nan, "")
    signs, digits = match["sign"] + match["inner"] + match["end"], match["digits"]
    unit = (match["first"] or "") + (match["last"] or "")
    if digits == "-":
        return (0.0, unit) if match["first"] and not signs else (nan, "")
    if signs not in ("", "+", "-", "−", "()") or not _SPELLING[decimal].fullmatch(digits):
        return nan, ""
    if match["end"] == "-" and not unit and len(digits) == 1:  # A grade, such as 2-.
        return nan, ""
    number = float(digits.translate(_PLAIN[decimal]))
    if not isfinite(number) or (digits.isdigit() and number >= EXACT_INTEGERS):
        return nan, ""
    number = float(Decimal(repr(number)) / 100) if unit == "%" else number
    return (number if signs in ("", "+") else -number), unit


def plain_numbers(values: pd.Series) -> Floats | None:
    """Quickly convert text that holds nothing but numbers such as -1.5, or else return None."""
    if not isinstance(values.dtype, pd.StringDtype):
        return None
    try:
        pa.array(values.array[:20]).cast(pa.float64())  # A cast that fails is slow to say so.
        numbers = np.asarray(pa.array(values).cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    return None if (np.isfinite(numbers) & (np.abs(numbers) >= EXACT_INTEGERS)).any() else numbers


def to_numbers(values: pd.Series, decimal: str = ".") -> tuple[Floats, Mask]:
    """The values as floats, and which of them are neither a finite number nor missing."""
    if is_number_column(values) or pd.api.types.is_bool_dtype(values):
        is_float = values.dtype == np.float64  # Which needs no copy.
        numbers = values.to_numpy() if is_float else values.to_numpy(float, na_value=np.nan)
        return numbers, np.isinf(numbers)
    if decimal == "." and (plain := plain_numbers(values)) is not None:
        return plain, np.isinf(plain)
    codes, found = distinct(values)
    # The entry appended to each list serves code -1, a missing value.
    read, units = zip(*(parse_amount(value, decimal) for value in found), (nan, ""), strict=True)
    parsed = np.array(read)
    if DURATION in units:  # Among durations, 45m is one too.
        for place in np.flatnonzero(np.isnan(parsed[:-1])):
            parsed[place] = parse_duration(str(found[place]).strip())
    if len(kinds := Counter(filter(None, units))) > 1:  # Dollars and euros do not add up.
        parsed[~np.isin(units, ["", kinds.most_common(1)[0][0]])] = nan
    absent = np.array(
        [*(str(value).strip().lower() in MISSING_AMONG_NUMBERS for value in found), True]
    )
    return parsed[codes], (np.isnan(parsed) & ~absent)[codes]


def day_as_text(days: float) -> str:
    """The day that `numbers_of` counts as this number, year first."""
    return str(np.datetime64(floor(days), "D"))


def numbers_of(values: pd.Series) -> Floats:
    """A column that must hold numbers, as floats. Dates count in days."""
    if is_date_column(values):
        days = (pd.to_datetime(values, utc=True) - _EPOCH) / np.timedelta64(1, "D")
        return days.to_numpy(float, na_value=np.nan)
    numbers, wrong = to_numbers(values)
    if wrong.any():
        cell = str(values.iloc[wrong.argmax()])
        raise InputError(
            f"column {values.name!r} should hold finite numbers, but has {cell!r}. Replace it with "
            "a number or a missing value.",
            cells=[cell],
        )
    return numbers
