"""When two names or two values are the same thing, spelled differently."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Context, Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Indices
from fairsieve.errors import InputError, suggestion

MISSING = frozenset({"", "?", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"})
# Real categories in a column of text (a country code, a level of pain), but never numbers.
MISSING_AMONG_NUMBERS = MISSING | {"na", "none", "-", "--", ".", "..", "–", "—", "missing"}

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)")
_IN_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+")
_WITH_DECIMALS = re.compile(r"-?\d+[.,]\d+")
_SYNONYMS = {"yes": "true", "no": "false"}


def as_text(value: object) -> str:
    """A value as a person would write it: 1.0 is '1'."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


@lru_cache(maxsize=1 << 12)
def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: object) -> str:
    return _folded(str(name).replace("_", " "))


def value_key(value: object) -> str:
    return _key_of_text(as_text(value))


@lru_cache(maxsize=1 << 16)
def _key_of_text(given: str) -> str:
    """Return the `value_key` of a text. It is cached, since sources mostly share their values."""
    text = _folded(given)
    if _NUMBER.fullmatch(text):
        # Not through a float, so that long identifiers keep every digit.
        return format(Decimal(text).normalize(Context(prec=len(text))), "f")
    return _SYNONYMS.get(bare := text.removesuffix(".") or text, bare)


def exact_key(value: object) -> str:
    """Return a key that tells 250.1 from 250.10. It starts with a space, as no `value_key` does."""
    return f" {as_text(value)}"


def is_numeral(value: object) -> bool:
    return _NUMBER.fullmatch(as_text(value)) is not None


def is_among_codes(spellings: Mapping[str, str | None]) -> bool:
    """Whether NA, in a column with these spellings, is a code such as that of Namibia or North
    America. Anywhere else it is a missing value."""
    others = [text for key, text in spellings.items() if text and key != "na"]
    codes = sum(2 <= len(text) <= 5 and text.isupper() for text in others)
    return codes > len(others) / 2 and "true" not in spellings


def other_spellings(text: str) -> list[str]:
    """Respell a numeric code with the other decimal mark, or without commas between thousands."""
    spellings = [text.replace(",", "")] if _IN_THOUSANDS.fullmatch(text) else []
    if _WITH_DECIMALS.fullmatch(text):
        spellings.append(text.translate(str.maketrans(",.", ".,")))
    return spellings


def find_column(name: object, columns: Iterable[str], setting: str, where: str = "") -> str:
    """The column that `name` means, whatever its case and spacing."""
    known = list(columns)
    if name in known:
        return str(name)
    for column in known:
        if name_key(column) == name_key(name):
            return column
    raise InputError(f"{setting}: there is no column {name!r}{where}. {suggestion(name, known)}")


def distinct(values: pd.Series) -> tuple[Indices, list[Any]]:
    """Each row's position among the distinct values, or -1 if it is missing, and those values."""
    if isinstance(column := values.array, pd.Categorical):
        used = np.flatnonzero(np.bincount(column.codes.astype(np.intp) + 1)[1:])
        if len(used) == len(column.categories):
            return column.codes, column.categories.tolist()
    codes, found = column.factorize()
    return codes, found.tolist()


def respell(values: pd.Series, spell: Callable[[object], str | None]) -> pd.Series:
    """Apply `spell` once to each distinct value. The result is categorical; None is missing."""
    codes, found = distinct(values)
    spelled = [spell(value) for value in found]
    return pd.Series(categorical([(codes, spelled)]), index=values.index, name=values.name)


def categorical(parts: Sequence[tuple[Indices, Sequence[str | None]]]) -> pd.Categorical:
    """One column with sorted categories, from runs of rows that each have their own codes."""
    texts = sorted({text for _, spelled in parts for text in spelled if text is not None})
    place: dict[str | None, int] = {text: code for code, text in enumerate(texts)}
    runs = [
        np.array([*(place.get(t, -1) for t in spelled), -1], np.int32)[codes]
        for codes, spelled in parts
    ]
    return pd.Categorical.from_codes(
        np.concatenate(runs), dtype=_dtype(tuple(texts)), validate=False
    )


def repeated(text: str | None, rows: int) -> pd.Categorical:
    return categorical([(np.zeros(rows, np.int8), [text])])


@lru_cache(maxsize=256)
def _dtype(texts: tuple[str, ...]) -> pd.CategoricalDtype:
    """Build a categorical dtype. It is cached, since that is slow and sources share categories."""
    return pd.CategoricalDtype(pd.Index(texts, dtype="str"))


def is_number_column(values: pd.Series) -> bool:
    return pd.api.types.is_any_real_numeric_dtype(values.dtype)


def is_date_column(values: pd.Series) -> bool:
    return pd.api.types.is_datetime64_any_dtype(values.dtype)


def is_yes_or_no_column(values: pd.Series) -> bool:
    return all(value_key(each) in ("true", "false") for each in distinct(values)[1])
