"""From one file's cells to typed columns, before any other source is consulted."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import pandas as pd

from fairsieve.io.conventions import PARSED, VERBATIM, YES_OR_NO, Convention, Formats, only_value
from fairsieve.io.dates import looks_like_date, plain_dates, to_dates
from fairsieve.io.dtypes import has_long_integers, plain_frame
from fairsieve.io.durations import as_seconds, is_duration_column, is_vague
from fairsieve.io.marks import OTHER_MARK, decimal_marks, usual_mark
from fairsieve.io.numbers import DURATION, parse_amount, parse_number, to_numbers
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable
from fairsieve.io.recoding import renamed, replaced, scaled
from fairsieve.io.spelling import (
    MISSING,
    as_text,
    find_column,
    is_date_column,
    is_number_column,
    is_yes_or_no_column,
    name_key,
    respell,
)
from fairsieve.io.unstructured import as_prose, as_vectors, holds_lists, is_unstructured

_CODE = re.compile(r"-?\d+(\.\d+)?")
_GROUPED = re.compile(r"[-+−]?[\d.,'’\s]+([eE][+-]?\d+)?")
_SAMPLE_ROWS = 200


class Typed(NamedTuple):
    frame: pd.DataFrame
    formats: Formats
    """The conventions that the columns showed."""


class Columns(NamedTuple):
    """The columns whose type follows from their role, and not from their cells."""

    verbatim: Collection[str] = ()
    """The columns that stay text."""
    skip: Collection[str] = ()
    prose: Collection[str] = ()
    codes: Collection[str] = ()
    """The columns of categories, whose numbers keep their zeros."""
    instants: Collection[str] = ()
    """The columns whose times order the rows, and so are converted to one zone."""


def clean(
    raw: RawTable, options: ReadOptions, special: Columns, usual: Formats | None = None
) -> Typed:
    """Type each column by its cells: as floats, timestamps, vectors, or else categorical text.

    The `usual` formats decide where the table does not show its own.
    """
    keys = Columns(*(set(map(name_key, names)) for names in special))
    frame = renamed(raw.frame, options.rename)
    maps = {find_column(name, frame.columns, "values"): to for name, to in options.values.items()}
    frame = plain_frame(frame[[name for name in frame if name_key(name) not in keys.skip]])
    columns = {}
    for name in frame.columns:
        if holds_lists(values := frame[name]):
            columns[name] = as_vectors(values)
            continue
        values = replaced(values, maps.get(name, {}), options.missing)
        columns[name] = as_prose(values) if name_key(name) in keys.prose else values
    known = {name: (usual or {}).get(name_key(name), ()) for name in columns}
    texts = {
        name: columns[name] for name in columns if frame[name].dtype == columns[name].dtype == "str"
    }
    marks = _marks(texts, raw.separator, options.decimal, known)

    typed, formats = {}, {}
    for name, values in columns.items():
        key, mark = name_key(name), marks.get(name)
        shown: set[Convention] = set()
        if is_unstructured(values):
            typed[name] = values
        elif key in keys.verbatim or has_long_integers(values):
            typed[name], shown = as_categories(values), {VERBATIM}
        elif is_duration_column(values):
            typed[name] = as_categories(values) if key in keys.codes else as_seconds(values)
            shown = {Convention("unit", DURATION)}
        else:
            zone = options.timezone or ("UTC" if key in keys.instants else None)
            own = options.model_copy(update={"timezone": zone})
            typed[name], shown = _typed(values, mark, own, only_value(known[name], "order"))
            if is_number_column(typed[name]):
                shown |= _number_conventions(values, mark, raw.separator)
                if key in keys.codes:
                    typed[name] = _as_codes(values, typed[name], mark)
        if shown:
            formats[key] = tuple(sorted(shown))
    frame = pd.DataFrame(typed, index=frame.index, copy=False)
    return Typed(scaled(frame, options.scale), formats)


def _marks(
    texts: Mapping[str, pd.Series], separator: str | None, given: str | None, known: Formats
) -> Mapping[str, str]:
    if given:
        return dict.fromkeys(texts, given)
    usual = {name: mark for name in texts if (mark := usual_mark(known[name]))}
    if separator is None:
        # Outside delimited files, numbers have a point unless the column is known for its comma.
        texts = {name: values for name, values in texts.items() if usual.get(name) == ","}
    return decimal_marks(texts, separator, usual)


def _number_conventions(
    values: pd.Series, decimal: str | None, separator: str | None
) -> set[Convention]:
    """Return the marks and units with which a column wrote its numbers."""
    within, sample = separator or "", values.iloc[:: len(values) // _SAMPLE_ROWS + 1].dropna()
    if is_number_column(values):
        shown = {PARSED} if separator else set()  # The parser of a delimited file has typed it.
        has_decimals = (sample.to_numpy() % 1 > 0).any()
        return shown | {Convention("decimal", ".", within)} if has_decimals else shown
    mark, texts = decimal or ".", values.astype("str")
    sample = sample if len(sample) else values.dropna()[:_SAMPLE_ROWS]
    units = {parse_amount(text, mark)[1] for text in sample.unique()}
    shown = {Convention("unit", unit) for unit in units if unit}
    has_thousands = texts.str.contains(OTHER_MARK[mark], regex=False).any()
    if has_thousands:
        shown.add(Convention("thousands", OTHER_MARK[mark], within))
    if decimal or has_thousands or texts.str.contains(".", regex=False).any():
        shown.add(Convention("decimal", mark, within))
    return shown


def as_categories(values: pd.Series) -> pd.Series:
    return respell(values, lambda value: None if (t := as_text(value)).lower() in MISSING else t)


def _as_codes(values: pd.Series, numbers: pd.Series, decimal: str | None) -> pd.Series:
    """Spell numbers as codes: 038.9 and 250.10 stay as typed, 7.0 is 7, and 1,200 is 1200."""

    def spell(value: object) -> str | None:
        text = as_text(value)
        if not isinstance(value, str):
            return text
        plain = text.replace(",", ".") if decimal == "," and "." not in text else text
        if _CODE.fullmatch(plain) and not (decimal == "," and "." in text):
            return plain.removesuffix(".0")
        return as_text(parse_number(text, decimal or ".")) if _GROUPED.fullmatch(text) else text

    return respell(values.where(numbers.notna()), spell)


def _typed(
    values: pd.Series, decimal: str | None, options: ReadOptions, usual_order: str | None
) -> tuple[pd.Series, set[Convention]]:
    """Return the column as dates, numbers or text, and the conventions that it showed."""
    if is_date_column(values):
        return plain_dates(values, options.timezone), set()
    if pd.api.types.is_bool_dtype(values):
        return _as_words(values)
    if decimal != "," and to_numbers(values.iloc[:1])[1].any():
        first = str(values.iloc[0])
        if not looks_like_date(first) and not is_vague(first):
            return _as_words(values)  # As below, without parsing all of it.
    numbers, wrong = to_numbers(values, decimal or ".")
    if not wrong.any():
        was_text = not is_number_column(values) and values.notna().any()
        typed = pd.Series(numbers, index=values.index, name=values.name, copy=False)
        return typed, {PARSED} if was_text else set()
    shown: set[Convention] = set()
    if decimal == "," and wrong.mean() < 0.5:
        # Respell the numbers, so that later messages point at the values that are not.
        values = values.where(wrong, pd.Series(numbers, values.index).astype("str"))
        shown = {PARSED}
    if looks_like_date(values.iloc[wrong.argmax()]):
        dates = to_dates(values, options, usual_order)
        if not dates.wrong.any():
            return dates.values, {PARSED, *dates.conventions}
    words, kept = _as_words(values)
    return words, shown | kept


def _as_words(values: pd.Series) -> tuple[pd.Series, set[Convention]]:
    words = as_categories(values)
    return words, {VERBATIM, YES_OR_NO} if is_yes_or_no_column(words) else {VERBATIM}
