"""Parsing a column in which a model expects categories or codes."""

import re
import warnings
from collections.abc import Callable, Collection
from numbers import Real

import pandas as pd

from fairsieve.errors import DataWarning
from fairsieve.io.conventions import PARSED, VERBATIM, Convention, values_of
from fairsieve.io.dtypes import EXACT_INTEGERS
from fairsieve.io.marks import UNCLEAR
from fairsieve.io.spelling import (
    MISSING,
    MISSING_AMONG_NUMBERS,
    as_text,
    distinct,
    exact_key,
    is_among_codes,
    is_numeral,
    other_spellings,
    respell,
    value_key,
)
from fairsieve.table.schema import Column

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?")


def read_categories(values: pd.Series, column: Column, seen: Collection[Convention]) -> pd.Series:
    return respell(values, category_reader(column, seen))


def category_reader(column: Column, seen: Collection[Convention]) -> Callable[[object], str | None]:
    """A function that spells a cell as the column knows it, or else as it is written."""
    known, thousands = column.spellings, values_of(seen, "thousands")

    def is_known(text: str) -> bool:
        return exact_key(text) in known or value_key(text) in known

    def spell(cell: object) -> str | None:
        if (text := as_text(cell)).lower() in MISSING:
            return None
        if isinstance(cell, str) and thousands and (match := UNCLEAR.fullmatch(text)):
            text = text.replace(match[1], "") if match[1] in thousands else text
        if exact_key(whole := text.removesuffix(".0")) in known:
            return whole
        if is_known(text):
            return text
        if text.lower() in MISSING_AMONG_NUMBERS and known:
            is_missing = value_key(text) == "na" and not is_among_codes(known)
            return None if is_missing or _held_numbers(column, seen) else text
        return next(filter(is_known, other_spellings(text)), text)

    return spell


def held_dates(column: Column, seen: Collection[Convention]) -> bool:
    """Whether the categories are dates, which training spelled as timestamps."""
    texts = (text for text in column.spellings.values() if text)
    return VERBATIM not in seen and bool(column.spellings) and all(map(_TIMESTAMP.fullmatch, texts))


def _held_numbers(column: Column, seen: Collection[Convention]) -> bool:
    """Whether training read the codes as numbers, among which `None` and `-` are missing."""
    if PARSED in seen or VERBATIM in seen:
        return PARSED in seen
    return all(is_numeral(text) for text in column.spellings.values() if text)


def words_for_nothing(column: Column) -> list[str]:
    """The column's categories that `read_csv` takes for missing values."""
    return [word for word in map(column.spellings.get, ("na", "none")) if word]


def warn_of_lost_text(values: pd.Series, column: Column, is_frame: bool) -> None:
    """Warn if whoever typed the column may have made one value of two, as `read_csv` does."""
    words = words_for_nothing(column)
    if is_frame and words and values.hasnans and not values.isin(words).any():
        _warn(
            f"column {column.name!r} has missing values, and {words[0]!r} is one of its "
            "categories. If pandas.read_csv took that for missing, give it `keep_default_na=False`."
        )
    cells = () if values.dtype == "str" else distinct(values)[1]
    if any(
        exact_key(cell) in column.spellings
        or (isinstance(cell, float) and abs(cell) >= EXACT_INTEGERS)
        for cell in cells
        if isinstance(cell, Real)
    ):
        _warn(
            f"column {column.name!r} holds codes, but was given as numbers, which may have lost "
            "zeros or digits that tell its codes apart. Give it as text."
        )


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)
