"""Dates written as text."""

import re
from typing import NamedTuple

import pandas as pd

from fairsieve.errors import InputError
from fairsieve.io.spelling import MISSING_AMONG_NUMBERS

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"([T ,]+\d{1,2}:\d\d.*)?"
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d){_TIME}")
_YEAR_AND_MONTH = r"\d{4}-\d\d"
_DATE = re.compile(
    rf"{_YEAR_LAST.pattern}|(\d{{4}}[-/.]\d\d?[-/.]\d\d?"
    rf"|\d\d?\.?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}){_TIME}",
    re.IGNORECASE,
)


DATE_ORDERS = ("day_first", "month_first")


class Dates(NamedTuple):
    values: pd.Series
    wrong: pd.Series
    """Which values are neither a date nor missing."""
    order: str | None
    """How dates that end in their year were read, if any needed an order."""


def looks_like_date(value: object) -> bool:
    return _DATE.fullmatch(str(value).strip()) is not None


def to_utc(dates: pd.Series) -> pd.Series:
    """Timestamps in the one form that tables hold: UTC, with no zone attached, in microseconds."""
    return pd.to_datetime(dates, utc=True).dt.tz_localize(None).dt.as_unit("us")


def _order_of(texts: pd.Series, column: object, given: str | None, usual: str | None) -> str | None:
    matches = [match for text in texts if (match := _YEAR_LAST.fullmatch(text))]
    unclear = [match[0] for match in matches if int(match[1]) != int(match[3])]
    if given or not unclear:
        return given
    day_first = any(int(match[1]) > 12 for match in matches)
    month_first = any(int(match[3]) > 12 for match in matches)
    if day_first != month_first:
        return "day_first" if day_first else "month_first"
    if usual in DATE_ORDERS and not day_first:
        return usual
    raise InputError(
        f"column {column!r}: its dates, such as {unclear[0]!r}, do not show whether day or "
        "month comes first. Set `date_order` to day_first or month_first for this source."
    )


def to_dates(values: pd.Series, order: str | None = None, usual: str | None = None) -> Dates:
    """Day and month stand in the given `order`, or else in the one that the dates show, or else
    in the `usual` one. A year and month alone is the first of that month."""
    codes, distinct = pd.factorize(values)
    texts = pd.Series(distinct.astype("str")).str.strip()
    is_date = texts.map(looks_like_date).astype(bool) | texts.str.fullmatch(_YEAR_AND_MONTH)
    dated = texts.where(is_date)
    order = _order_of(dated.dropna(), values.name, order, usual)
    # A date that starts with its year is never day-first, whatever the others are.
    year_first = dated.str.match(r"\d{4}")
    parsed = pd.concat(
        pd.to_datetime(part, format="mixed", dayfirst=flag, errors="coerce", utc=True).dt.as_unit(
            "us"
        )
        for part, flag in ((dated[year_first], False), (dated[~year_first], order == "day_first"))
    )
    dates = parsed.dt.tz_localize(None).reindex(codes).set_axis(values.index)
    absent = texts.str.lower().isin(MISSING_AMONG_NUMBERS).reindex(codes, fill_value=True)
    return Dates(pd.Series(dates, name=values.name), dates.isna() & ~absent.to_numpy(), order)
