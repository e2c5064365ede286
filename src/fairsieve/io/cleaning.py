"""From one file's cells to typed columns, before any other source is consulted."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from fairsieve.errors import InputError
from fairsieve.io.dates import DATE_ORDERS, looks_like_date, plain_dates, to_dates
from fairsieve.io.dtypes import has_long_integers, plain_frame
from fairsieve.io.header import require_distinct
from fairsieve.io.numbers import decimal_marks, numbers_of, parse_number, to_numbers
from fairsieve.io.options import ReadOptions, missing_key
from fairsieve.io.raw import RawTable
from fairsieve.io.spelling import (
    MISSING,
    as_text,
    find_column,
    is_date_column,
    is_number_column,
    name_key,
    respell,
    value_key,
)
from fairsieve.io.unstructured import (
    as_prose,
    as_vectors,
    holds_lists,
    is_prose_column,
    is_unstructured,
)

_CODE = re.compile(r"-?\d+(\.\d+)?")
_GROUPED = re.compile(r"[-+−]?[\d.,'’\s]+([eE][+-]?\d+)?")

Formats = Mapping[str, str]
"""By the key of a column's name: its decimal mark, or the order of its day and month."""


class Typed(NamedTuple):
    frame: pd.DataFrame
    formats: Formats
    """Of the columns whose text had to be read one way or another."""


@dataclass(frozen=True)
class Columns:
    """Those that are not typed by what they hold."""

    verbatim: Collection[str] = ()
    """They stay text."""
    skip: Collection[str] = ()
    prose: Collection[str] = ()
    codes: Collection[str] = ()
    """They are categories, whose numbers keep their zeros."""
    instants: Collection[str] = ()
    """Their times order the rows, so they are converted to one zone."""


def clean(
    raw: RawTable, options: ReadOptions, special: Columns, usual: Formats | None = None
) -> Typed:
    """Numbers as floats, dates as timestamps, lists as vectors, and the rest as categorical text.

    The `usual` formats decide where the table does not show its own.
    """
    skipped, kept_as_text, free, codes, instants = (
        set(map(name_key, names))
        for names in (
            special.skip,
            special.verbatim,
            special.prose,
            special.codes,
            special.instants,
        )
    )
    frame = _renamed(raw.frame, options)
    maps = {find_column(name, frame.columns, "values"): to for name, to in options.values.items()}
    frame = plain_frame(frame[[name for name in frame if name_key(name) not in skipped]])
    columns = {
        name: _replaced(frame[name], maps.get(name, {}), options.missing) for name in frame.columns
    }
    columns |= {name: as_prose(columns[name]) for name in columns if name_key(name) in free}
    known = {name: usual[name_key(name)] for name in columns if usual and name_key(name) in usual}
    texts = {
        name: columns[name] for name in columns if frame[name].dtype == columns[name].dtype == "str"
    }
    marks = _marks(texts, raw.separator, options.decimal, known)

    typed, formats = {}, {}
    for name, values in columns.items():
        if is_unstructured(values):
            typed[name] = values
            continue
        if name_key(name) in kept_as_text or has_long_integers(values):
            typed[name] = _as_categories(values)
            continue
        zone = options.timezone or ("UTC" if name_key(name) in instants else None)
        own = options if zone == options.timezone else options.model_copy(update={"timezone": zone})
        typed[name], used = _typed(values, marks.get(name), own, known.get(name))
        if name_key(name) in codes and is_number_column(typed[name]):
            typed[name] = _as_codes(values, typed[name], marks.get(name))
        if used:
            formats[name_key(name)] = used
    for given, factor in options.scale.items():
        name = find_column(given, columns, "scale")
        typed[name] = pd.Series(numbers_of(typed[name]) * factor, frame.index)
    return Typed(pd.DataFrame(typed, index=frame.index, copy=False), formats)


def common_formats(files: Iterable[Formats]) -> dict[str, str]:
    """Each column's format, where the files that show one all show the same."""
    shown: dict[str, set[str]] = {}
    for formats in files:
        for column, used in formats.items():
            shown.setdefault(column, set()).add(used)
    return {column: min(found) for column, found in sorted(shown.items()) if len(found) == 1}


def require_one_date_order(before: Formats, typed: Typed) -> None:
    """For a batch of a large file, given the formats of the batches before it."""
    for name in typed.frame.columns:
        if {before.get(name_key(name)), typed.formats.get(name_key(name))} == set(DATE_ORDERS):
            raise InputError(
                f"column {name!r}: from row {typed.frame.index[0]} on, its dates have day and "
                "month in another order than was assumed before. Set `date_order` under `read` in "
                "a configuration."
            )


def _renamed(frame: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    names = {find_column(old, frame.columns, "rename"): new for old, new in options.rename.items()}
    frame = frame.rename(columns=names)
    require_distinct(list(frame.columns))
    return frame


def _marks(
    texts: Mapping[str, pd.Series], separator: str | None, given: str | None, known: Formats
) -> Mapping[str, str]:
    if given:
        return dict.fromkeys(texts, given)
    usual = {name: mark for name, mark in known.items() if mark in (".", ",")}
    if separator is None:
        # Outside delimited files, numbers have a point unless the column is known for its comma.
        texts = {name: values for name, values in texts.items() if usual.get(name) == ","}
    return decimal_marks(texts, separator, usual)


def _replaced(
    values: pd.Series, replacements: dict[str | bool, str | bool], missing: Collection[str]
) -> pd.Series:
    """A column's own replacements come before the codes for missing, which are for all columns."""
    if holds_lists(values):
        return as_vectors(values)
    if is_prose_column(values):
        return values
    if not replacements and not missing:
        return values
    table: dict[str, str | None] = dict.fromkeys(map(missing_key, missing))
    if not replacements and is_number_column(values):
        codes = pd.to_numeric(pd.Series(list(table)), errors="coerce")
        return values.mask(values.isin(codes.dropna()))
    table |= {value_key(old): str(new) for old, new in replacements.items()}

    def replace(value: object) -> str | None:
        text = as_text(value)
        return table.get(value_key(text), table.get(missing_key(text), text))

    return respell(values, replace).astype("str")


def _as_categories(values: pd.Series) -> pd.Series:
    return respell(values, lambda value: None if (t := as_text(value)).lower() in MISSING else t)


def _as_codes(values: pd.Series, numbers: pd.Series, decimal: str | None) -> pd.Series:
    """038.9 and 250.10 stay as typed. 7.0 is how a spreadsheet writes 7, and 1,200 is 1200."""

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
) -> tuple[pd.Series, str | None]:
    """The column, and the format that it was read in."""
    if is_date_column(values):
        return plain_dates(values, options.timezone), None
    if pd.api.types.is_bool_dtype(values):
        return _as_categories(values), None
    starts_with_text = decimal != "," and to_numbers(values.iloc[:1])[1].any()
    if starts_with_text and not looks_like_date(values.iloc[0]):
        return _as_categories(values), None  # As below, without parsing all of it.
    numbers, wrong = to_numbers(values, decimal or ".")
    if not wrong.any():
        return pd.Series(numbers, index=values.index, name=values.name, copy=False), decimal
    if decimal == "," and wrong.mean() < 0.5:
        # Respell the numbers, so that later messages point at the values that are not.
        values = values.where(wrong, pd.Series(numbers, values.index).astype("str"))
    if looks_like_date(values.iloc[wrong.argmax()]):
        dates = to_dates(values, options, usual_order)
        if not dates.wrong.any():
            return dates.values, dates.order
    return _as_categories(values), None
