"""Durations and times of day, as numbers of seconds."""

import re
from datetime import time, timedelta
from math import isfinite, nan

import numpy as np
import pandas as pd
from pandas.api import types

from fairsieve.io.spelling import MISSING_AMONG_NUMBERS, distinct

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_AMOUNT = r"\d+(?:[.,]\d+)?"
_CLOCK = re.compile(
    r"((?P<days>[-+]?\d+)(?P<after_days> days?,? | |\.(?=\d\d:\d\d:)))?"
    r"(?P<sign>[-+]?)(?P<h>\d+):(?P<m>[0-5]\d)(:(?P<s>[0-5]\d([.,]\d+)?))?( ?(?P<half>[AaPp])[Mm])?"
)
_ISO = re.compile(
    rf"P(?=.*\d)((?P<w>-?{_AMOUNT})W)?((?P<d>-?{_AMOUNT})D)?"
    rf"(T((?P<h>-?{_AMOUNT})H)?((?P<m>-?{_AMOUNT})M)?((?P<s>-?{_AMOUNT})S)?)?"
)
_WORDS = re.compile(
    rf"(?=\d)((?P<w>{_AMOUNT}) ?weeks?,? ?)?((?P<d>{_AMOUNT}) ?(days?|d),? ?)?"
    rf"((?P<h>{_AMOUNT}) ?(hours?|hrs?|h),? ?)?((?P<m>{_AMOUNT}) ?(minutes?|mins?|m),? ?)?"
    rf"((?P<s>{_AMOUNT}) ?(seconds?|secs?|s))?"
)
_VAGUE = re.compile(rf"[-+]?({_AMOUNT} ?[dhms]|P\d+[WD])")
_LONGEST = 80


def parse_duration(text: str) -> float:
    """The seconds in a text such as 26:03:04, 1 days 02:03:04, P1DT2H or 1h 30m, or else NaN."""
    if len(text) > _LONGEST:
        return nan
    if match := _CLOCK.fullmatch(text):
        return _on_a_clock(match)
    unsigned = text[1:] if text.startswith(("-", "+")) else text
    if match := _ISO.fullmatch(unsigned) or _WORDS.fullmatch(unsigned):
        return -_added_up(match) if text.startswith("-") else _added_up(match)
    return nan


def is_vague(text: str) -> bool:
    """Whether a duration could be something else: 30s is also an age, and 2m is also a length."""
    return _VAGUE.fullmatch(text) is not None


def _added_up(match: re.Match[str]) -> float:
    amounts = ((unit, text) for unit, text in match.groupdict().items() if unit in _SECONDS)
    total = sum(_SECONDS[unit] * float(text.replace(",", ".")) for unit, text in amounts if text)
    return round(total, 6)


def _on_a_clock(match: re.Match[str]) -> float:
    seconds, hour = _added_up(match), int(match["h"])
    if match["half"]:
        if hour > 12:
            return nan
        hour_of_day = hour % 12 + (12 if match["half"] in "Pp" else 0)
        seconds += _SECONDS["h"] * (hour_of_day - hour)
    days = match["days"] or "0"
    # In .NET's -1.02:00:00 the sign is that of the whole. In Python's "-1 day, 22:00:00" it is not.
    if match["sign"] == "-" or (days.startswith("-") and match["after_days"] == "."):
        seconds = -seconds
    return round(int(days) * _SECONDS["d"] + seconds, 6)


def is_duration_column(values: pd.Series) -> bool:
    """Whether the values are typed as durations or as times of day."""
    if values.dtype == object:
        return types.infer_dtype(values, skipna=True) in ("timedelta", "timedelta64", "time")
    return types.is_timedelta64_dtype(values)


def holds_durations(values: pd.Series) -> bool:
    """Whether the values are durations, by their type or as text."""
    if is_duration_column(values):
        return True
    if values.dtype != "str":
        return False
    if not np.isfinite(list(map(_seconds_in, _filled(values[:100])))).all():
        return False  # Most columns of text show it in their first rows.
    texts = _filled(values)
    return all(isfinite(_seconds_in(text)) for text in texts) and not all(map(is_vague, texts))


def _filled(values: pd.Series) -> list[str]:
    texts = (text.strip() for text in distinct(values)[1])
    return [text for text in texts if text.lower() not in MISSING_AMONG_NUMBERS]


def _seconds_in(cell: object) -> float:
    if isinstance(cell, time):
        return parse_duration(cell.replace(tzinfo=None).isoformat())
    if isinstance(cell, timedelta | np.timedelta64):
        return round(pd.Timedelta(cell).total_seconds(), 6)
    return parse_duration(str(cell).strip())


def as_seconds(values: pd.Series) -> pd.Series:
    """Durations as floats, to the microsecond. A cell that is no duration stays as it is."""
    if types.is_timedelta64_dtype(values):
        return pd.Series(values.dt.total_seconds().round(6))
    if types.is_numeric_dtype(values):
        return values
    codes, found = distinct(values)
    seconds = np.array([*map(_seconds_in, found), nan])[codes]
    is_filled = np.array([*(str(c).strip().lower() not in MISSING_AMONG_NUMBERS for c in found), 0])
    converted = pd.Series(seconds, values.index, name=values.name)
    stays = np.isnan(seconds) & is_filled[codes].astype(bool)
    return converted.astype(object).mask(stays, values) if stays.any() else converted


def with_seconds(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with each column of durations as one of seconds."""
    columns = {str(n): as_seconds(v) for n, v in frame.items() if holds_durations(v)}
    return frame.assign(**columns)
