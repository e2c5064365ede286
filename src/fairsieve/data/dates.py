"""Dates written as text, and the features that models get from them."""

import re

import pandas as pd

from fairsieve.data.spelling import MISSING_AMONG_NUMBERS
from fairsieve.errors import InputError

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"([T ,]+\d{1,2}:\d\d.*)?"
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d){_TIME}")
_DATE = re.compile(
    rf"{_YEAR_LAST.pattern}|(\d{{4}}[-/.]\d\d?[-/.]\d\d?"
    rf"|\d\d?\.?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}){_TIME}",
    re.IGNORECASE,
)


def looks_like_date(value: object) -> bool:
    return _DATE.fullmatch(str(value).strip()) is not None


def _day_comes_first(texts: pd.Series, column: object) -> bool:
    matches = [match for text in texts if (match := _YEAR_LAST.fullmatch(text))]
    day_first = any(int(match[1]) > 12 for match in matches)
    month_first = any(int(match[3]) > 12 for match in matches)
    unclear = [match[0] for match in matches if int(match[1]) != int(match[3])]
    if unclear and day_first == month_first:
        raise InputError(
            f"column {column!r}: its dates, such as {unclear[0]!r}, do not show whether day or "
            "month comes first. Set `date_order` to day_first or month_first for this source."
        )
    return day_first


def to_dates(values: pd.Series, order: str | None = None) -> tuple[pd.Series, pd.Series]:
    """The values as timestamps, and which of them are neither a date nor missing."""
    codes, distinct = pd.factorize(values)
    texts = pd.Series(distinct.astype("str")).str.strip()
    dated = texts.where(texts.map(looks_like_date).astype(bool))
    day_first = order == "day_first" if order else _day_comes_first(dated.dropna(), values.name)
    # A date that starts with its year is never day-first, whatever the others are.
    year_first = dated.str.match(r"\d{4}")
    parsed = pd.concat(
        pd.to_datetime(part, format="mixed", dayfirst=flag, errors="coerce", utc=True).dt.as_unit(
            "us"
        )
        for part, flag in ((dated[year_first], False), (dated[~year_first], day_first))
    )
    dates = parsed.dt.tz_localize(None).reindex(codes).set_axis(values.index)
    absent = texts.str.lower().isin(MISSING_AMONG_NUMBERS).reindex(codes, fill_value=True)
    return pd.Series(dates, name=values.name), dates.isna() & ~absent.to_numpy()


def expand_dates(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn each date into its fractional year, and add its month, weekday and hour."""
    features = {}
    for name in frame.select_dtypes(["datetime", "datetimetz"]):
        date = frame[name].dt
        features[str(name)] = (date.year + (date.day_of_year - 1) / 366).round(3)
        features[f"{name}.month"] = date.month.astype(float)
        features[f"{name}.weekday"] = date.day_name().astype("category")
        features[f"{name}.hour"] = date.hour.astype(float)
    return frame.assign(**features)
