"""Dates written as text."""

import re
from functools import partial
from math import nan
from typing import Any, NamedTuple

import pandas as pd

from fairsieve.errors import InputError
from fairsieve.io.conventions import Convention
from fairsieve.io.options import ReadOptions
from fairsieve.io.spelling import MISSING_AMONG_NUMBERS

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"([T ,]+\d{1,2}:\d\d.*)?"
YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d){_TIME}")
_YEAR_AND_MONTH = r"\d{4}-\d\d"
_DATE = re.compile(
    rf"{YEAR_LAST.pattern}|(\d{{4}}[-/.]\d\d?[-/.]\d\d?"
    rf"|\d\d?\.?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}){_TIME}",
    re.IGNORECASE,
)
_SHORT_YEAR = re.compile(
    rf"(?P<day>\d\d?[-/.]\d\d?[-/.]|\d\d?\.?[- ]{_MONTH}[- ,]+)(?P<year>\d\d)(?P<time>{_TIME})",
    re.IGNORECASE,
)
_NANOSECONDS = r"(:\d\d\.\d{6})\d+"
_UNCLEAR_YEARS = range(31, 69)
"""The short years that may be of either century. Earlier ones are 20xx, and later ones 19xx."""
_ZONED = re.compile(
    r"(?P<time>.*?:\d\d(\.\d+)?( ?[AaPp][Mm])?) ?(?![AP]M$)"
    r"((UTC|GMT)?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?|(?P<name>Z|[A-Z]{3,5}))"
)
_ZONES = {
    "Z": 0,
    "UTC": 0,
    "GMT": 0,
    "WET": 0,
    "WEST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "JST": 9,
    "KST": 9,
    "HKT": 8,
    "SGT": 8,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
}
"""The hours by which each zone is east of UTC. CST, IST and BST are absent, being ambiguous."""

_CONVERTIBLE = pd.Timestamp("0001-01-03"), pd.Timestamp("9999-12-30")


class Dates(NamedTuple):
    """A column that was parsed as dates."""

    values: pd.Series
    wrong: pd.Series
    """Which values are neither a date nor missing."""
    conventions: set[Convention]
    """How the dates that end in their year were read, if any needed an order."""


def looks_like_date(value: object) -> bool:
    return _DATE.fullmatch(str(value).strip()) is not None


def plain_dates(dates: pd.Series, timezone: str | None) -> pd.Series:
    """Timestamps in the one form that tables hold: with no zone attached, in microseconds. Those
    that have a zone are converted to `timezone` or, without one, keep the time on their clock."""
    clock = pd.Series(dates.dt.tz_localize(None).dt.as_unit("us"))
    if not dates.dt.tz or not timezone:
        return clock
    # The first and the last day of the calendar stand for "always" and "never", in any zone.
    is_inside = clock.between(*_CONVERTIBLE)
    converted = dates.where(is_inside).dt.tz_convert(timezone).dt.tz_localize(None)
    return clock.mask(is_inside, converted.dt.as_unit("us"))


def _with_century(text: str, column: object, latest_year: int | None) -> str:
    if not (match := _SHORT_YEAR.fullmatch(text)):
        return text
    short = int(match["year"])
    if latest_year is None and short in _UNCLEAR_YEARS:
        raise InputError(
            f"column {column!r}: {text!r} does not show its century. Set `latest_year` for this "
            "source to the last year that its dates can be in.",
            cells=[text],
        )
    last = latest_year or 1999 + _UNCLEAR_YEARS.start
    return f"{match['day']}{last - (last - short) % 100}{match['time'] or ''}"


def _on_the_clock(text: str, column: object, timezone: str | None) -> tuple[str, float]:
    """A date without its zone and, if it must be converted, that zone's minutes east of UTC."""
    if not (match := _ZONED.fullmatch(text)):
        return text, nan
    if not timezone:
        return match["time"], nan
    if match["sign"]:
        minutes = 60 * int(match["hours"]) + int(match["minutes"] or 0)
        return match["time"], minutes if match["sign"] == "+" else -minutes
    if match["name"] not in _ZONES:
        raise InputError(
            f"column {column!r}: the zone {match['name']} in {text!r} could be any of several. "
            "Write its offset, such as +05:30.",
            cells=[text],
        )
    return match["time"], 60 * _ZONES[match["name"]]


def _order_of(
    matches: list[re.Match[str]], column: object, given: str | None, usual: str | None
) -> str | None:
    unclear = [match[0] for match in matches if int(match[1]) != int(match[3])]
    if given or not unclear:
        return given
    day_first = any(int(match[1]) > 12 for match in matches)
    month_first = any(int(match[3]) > 12 for match in matches)
    if day_first != month_first:
        return "day_first" if day_first else "month_first"
    if usual and not day_first:
        return usual
    raise InputError(
        f"column {column!r}: its dates, such as {unclear[0]!r}, do not show whether day or "
        "month comes first. Set `date_order` to day_first or month_first for this source.",
        cells=unclear[:1],
    )


def to_dates(values: pd.Series, options: ReadOptions, usual: str | None = None) -> Dates:
    """Parse dates. The order of day and month is the one that is set, or else the one that they
    show, or else the `usual` one. A year and month alone is the first of that month."""
    codes, distinct = pd.factorize(values)
    texts, name = pd.Series(distinct.astype("str")).str.strip(), values.name
    is_date = texts.map(looks_like_date).astype(bool) | texts.str.fullmatch(_YEAR_AND_MONTH)
    year_last = [match for text in texts[is_date] if (match := YEAR_LAST.fullmatch(text))]
    order = _order_of(year_last, name, options.date_order, usual)
    written = pd.DataFrame(
        [
            _on_the_clock(_with_century(text, name, options.latest_year), name, options.timezone)
            for text in texts[is_date]
        ],
        texts.index[is_date],
        ["text", "offset"],
    ).astype({"text": "str", "offset": float})
    # A date that starts with its year is never day-first, whatever the others are.
    year_first = written["text"].str.match(r"\d{4}")
    # One time with nanoseconds would put all dates in that unit, which ends in 2262.
    dated = written["text"].str.replace(_NANOSECONDS, r"\1", regex=True)
    parse: Any = partial(pd.to_datetime, format="mixed", errors="coerce", utc=True)
    parts = parse(dated[year_first]), parse(dated[~year_first], dayfirst=order == "day_first")
    parsed = pd.concat(each.dt.as_unit("us") for each in parts).sort_index()
    found = plain_dates(parsed, None)
    if written["offset"].notna().any():
        offsets = written["offset"].where(found.between(*_CONVERTIBLE))
        instants = parsed - pd.to_timedelta(offsets, "min").dt.as_unit("us")
        found = plain_dates(instants, options.timezone).fillna(found)
    dates = found.reindex(codes).set_axis(values.index)
    absent = texts.str.lower().isin(MISSING_AMONG_NUMBERS).reindex(codes, fill_value=True)
    shown = {Convention("order", order, sign) for sign in {m[2] for m in year_last} if order}
    return Dates(pd.Series(dates, name=name), dates.isna() & ~absent.to_numpy(), shown)
