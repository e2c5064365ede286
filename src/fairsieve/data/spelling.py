"""When two names or two values are the same thing, spelled differently."""

import re
import unicodedata
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from fairsieve.errors import InputError, suggestion

MISSING = frozenset({"", "?", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"})
# Real categories in a column of text (a country code, a level of pain), but never numbers.
MISSING_AMONG_NUMBERS = MISSING | {"na", "none", "-", "--", ".", "..", "–", "—", "missing"}

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)")
_SYNONYMS = {"yes": "true", "no": "false"}


def as_text(value: object) -> str:
    """A value as a person would write it: 1.0 is '1'."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def name_key(name: object) -> str:
    return _folded(str(name).replace("_", " "))


def value_key(value: object) -> str:
    text = _folded(as_text(value))
    if _NUMBER.fullmatch(text):
        # Only the fraction is trimmed, so that long identifiers keep every digit.
        return text.rstrip("0").rstrip(".") or "0" if "." in text else text
    return _SYNONYMS.get(text, text)


def find_column(name: object, columns: Iterable[str], setting: str, where: str = "") -> str:
    """The column that `name` means, whatever its case and spacing."""
    known = list(columns)
    if name in known:
        return str(name)
    for column in known:
        if name_key(column) == name_key(name):
            return column
    raise InputError(f"{setting}: there is no column {name!r}{where}. {suggestion(name, known)}")


def respell(values: pd.Series, spell: Callable[[object], str | None]) -> pd.Series:
    """Apply `spell` once to each distinct value. The result is categorical; None is missing."""
    codes, distinct = pd.factorize(values)
    spelled = pd.Categorical(pd.array([spell(value) for value in distinct.tolist()], dtype="str"))
    column = spelled.take(codes, allow_fill=True)
    return pd.Series(column, index=values.index, name=values.name)


def is_number_column(values: pd.Series) -> bool:
    return pd.api.types.is_any_real_numeric_dtype(values)


def is_date_column(values: pd.Series) -> bool:
    return pd.api.types.is_datetime64_any_dtype(values)
