"""The settings that change a table's names and values: `rename`, `values`, `missing`, `scale`."""

from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

import pandas as pd

from fairsieve.io.header import require_distinct
from fairsieve.io.numbers import numbers_of
from fairsieve.io.options import missing_key
from fairsieve.io.spelling import (
    as_text,
    find_column,
    is_number_column,
    name_key,
    respell,
    value_key,
)
from fairsieve.io.unstructured import is_prose_column

_Value = TypeVar("_Value")


def for_columns(setting: Mapping[str, _Value], columns: Iterable[str]) -> dict[str, _Value]:
    """Return the entries of a setting that are about these columns, spelled as the columns are."""
    spelled = {name_key(name): name for name in columns}
    return {spelled[key]: to for name, to in setting.items() if (key := name_key(name)) in spelled}


def renamed(frame: pd.DataFrame, new_names: Mapping[str, str]) -> pd.DataFrame:
    names = {find_column(old, frame.columns, "rename"): new for old, new in new_names.items()}
    frame = frame.rename(columns=names) if names else frame
    require_distinct(list(frame.columns))
    return frame


def scaled(frame: pd.DataFrame, factors: Mapping[str, float]) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for given, factor in factors.items():
        name = find_column(given, frame.columns, "scale")
        frame[name] = numbers_of(frame[name]) * factor
    return frame


def replaced(
    values: pd.Series, replacements: dict[str | bool, str | bool], missing: Collection[str]
) -> pd.Series:
    """Apply a column's own replacements, and then the codes for missing of all columns."""
    if is_prose_column(values) or not (replacements or missing):
        return values
    table: dict[str, str | None] = dict.fromkeys(map(missing_key, missing))
    if not replacements and is_number_column(values):
        codes = pd.to_numeric(pd.Series(list(table)), errors="coerce")
        return values.mask(values.isin(codes.dropna()))
    table |= {value_key(old): str(new) for old, new in replacements.items()}

    def replace(value: object) -> str | None:
        text = as_text(value)
        # A date that a file stores as a timestamp is named in the settings by its day.
        keys = value_key(text), missing_key(text), text.removesuffix(" 00:00:00")
        return next((table[key] for key in keys if key in table), text)

    return respell(values, replace).astype("str")
