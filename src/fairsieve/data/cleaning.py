"""From one file's cells to typed columns, before any other source is consulted."""

from collections.abc import Collection

import pandas as pd

from fairsieve.data.dates import looks_like_date, to_dates
from fairsieve.data.files import Cells
from fairsieve.data.frames import numbers_of
from fairsieve.data.header import require_distinct
from fairsieve.data.numbers import decimal_marks, to_numbers
from fairsieve.data.options import ReadOptions
from fairsieve.data.spelling import (
    MISSING,
    as_text,
    find_column,
    is_date_column,
    name_key,
    respell,
    value_key,
)
from fairsieve.errors import InputError


def clean(
    cells: Cells, options: ReadOptions, verbatim: Collection[str] = (), skip: Collection[str] = ()
) -> pd.DataFrame:
    """Numbers as floats, dates as timestamps, and the rest as categorical text.

    `verbatim` columns stay text whatever they hold; `skip` columns are left out.
    """
    frame = _renamed(cells.frame, options)
    known = list(frame.columns)
    skipped, kept_as_text = set(map(name_key, skip)), set(map(name_key, verbatim))
    frame = frame[[name for name in frame.columns if name_key(name) not in skipped]]
    maps = {find_column(name, known, "values"): to for name, to in options.values.items()}
    columns = {
        name: _replaced(frame[name], maps.get(name, {}), options.missing) for name in frame.columns
    }
    texts = {name: values for name, values in columns.items() if values.dtype == "str"}
    marks: dict[str, str]
    if options.decimal or cells.separator is None:
        marks = dict.fromkeys(texts, options.decimal or ".")
    else:
        marks = decimal_marks(texts, commas_separate=cells.separator == ",")

    def convert(name: str) -> pd.Series:
        if name_key(name) in kept_as_text:
            return _as_categories(columns[name])
        return _typed(columns[name], marks.get(name, "."), options.date_order)

    typed = {name: convert(name) for name in columns}
    for given, factor in options.scale.items():
        name = find_column(given, frame.columns, "scale")
        typed[name] = pd.Series(numbers_of(typed[name]) * factor, frame.index)
    return pd.DataFrame(typed, index=frame.index, copy=False)


def _renamed(frame: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    names = {find_column(old, frame.columns, "rename"): new for old, new in options.rename.items()}
    frame = frame.rename(columns=names)
    require_distinct(list(frame.columns))
    return frame


def _replaced(
    values: pd.Series, replacements: dict[str | bool, str | bool], missing: Collection[str]
) -> pd.Series:
    if values.dtype == object and any(map(pd.api.types.is_list_like, values.dropna()[:100])):
        raise InputError(f"column {values.name!r} holds lists or records. Flatten it, or drop it.")
    if not replacements and not missing:
        return values
    table: dict[str, str | None] = {value_key(old): str(new) for old, new in replacements.items()}
    table |= dict.fromkeys(value_key(code.replace(",", ".")) for code in missing)

    def replace(value: object) -> str | None:
        text = as_text(value)
        return table.get(value_key(text), table.get(value_key(text.replace(",", ".")), text))

    return respell(values, replace).astype("str")


def _as_categories(values: pd.Series) -> pd.Series:
    return respell(values, lambda value: None if (t := as_text(value)).lower() in MISSING else t)


def _typed(values: pd.Series, decimal: str, date_order: str | None) -> pd.Series:
    if is_date_column(values):
        return pd.to_datetime(values, utc=True).dt.tz_localize(None).dt.as_unit("us")
    if pd.api.types.is_bool_dtype(values):
        return _as_categories(values)
    numbers, wrong = to_numbers(values, decimal)
    if not wrong.any():
        return pd.Series(numbers, index=values.index, name=values.name, copy=False)
    if decimal == "," and wrong.mean() < 0.5:
        # Respell the numbers, so that later messages point at the values that are not.
        values = values.where(wrong, pd.Series(numbers, values.index).astype("str"))
    if looks_like_date(values.iloc[wrong.argmax()]):
        dates, undated = to_dates(values, date_order)
        if not undated.any():
            return dates
    return _as_categories(values)
