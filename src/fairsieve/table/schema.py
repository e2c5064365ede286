"""The columns that sources agree on, and bringing a table into line with them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from fairsieve.arrays import Keys, Mask
from fairsieve.errors import InputError, counted, listing
from fairsieve.io.dates import plain_dates, to_dates
from fairsieve.io.numbers import to_numbers
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import place_of
from fairsieve.io.spelling import (
    MISSING,
    as_text,
    distinct,
    exact_key,
    is_date_column,
    is_number_column,
    is_yes_or_no_column,
    name_key,
    respell,
    value_key,
)
from fairsieve.io.unstructured import (
    as_prose,
    as_vectors,
    is_prose_column,
    is_unstructured,
    is_vector_column,
    texts_of,
)
from fairsieve.table.rare import RARE, common_values, quotable

Kind = Literal["number", "date", "text", "prose", "vector"]

_SPELLINGS_SHOWN = 10
_DIGITS = {"0": "false", "1": "true"}
_FLAGS = {"true", "false", "na", *_DIGITS}


@dataclass(frozen=True)
class Column:
    """One column of a schema, which can bring any table's version of it into line."""

    name: str
    kind: Kind
    spellings: dict[str, str | None] = field(default_factory=dict)
    """For text, the agreed spelling of each value's key; None where it means missing. Codes
    that differ only in their zeros each have an exact key besides."""
    length: int = 0
    """The number of numbers in a vector."""

    @property
    def is_yes_or_no(self) -> bool:
        """Whether it holds nothing but yes and no, so that 1 and 0 stand for those."""
        return {"true", "false"} <= self.spellings.keys() <= _FLAGS

    def spell(self, value: object) -> str | None:
        if (exact := exact_key(value)) in self.spellings:
            return self.spellings[exact]
        key = value_key(value)
        if key in _DIGITS and self.is_yes_or_no:
            key = _DIGITS[key]
        return None if key in MISSING else self.spellings.get(key, as_text(value))

    def for_keys(self, keys: Iterable[str]) -> "Column":
        """Keep only the spellings that the values with these keys need."""
        if self.spellings.keys() <= _FLAGS:
            return self
        kept = {*keys, *_FLAGS}
        if "true" in self.spellings:  # One other value shows that this is no yes-or-no column.
            kept.add(min(self.spellings.keys() - _FLAGS))
        known = sorted(kept & self.spellings.keys())
        return replace(self, spellings={key: self.spellings[key] for key in known})

    def spelling_only(self, values: Iterable[str]) -> "Column":
        """Keep only the spellings of these values. No other is then read as one of them."""
        held = {None, *values}
        kept = {key: to for key, to in self.spellings.items() if to in held or key in _FLAGS}
        for key, code in self.spellings.items():
            # A rare 250.10 must not fall back on the key of 250.1, which keeps its exact one.
            if key not in kept and key == exact_key(code):
                kept.pop(value_key(code), None)
        if "true" in kept and kept.keys() <= _FLAGS and not self.spellings.keys() <= _FLAGS:
            kept[RARE] = RARE  # It shows that this is no yes-or-no column.
        return replace(self, spellings=kept)

    def conform(self, values: pd.Series) -> pd.Series:
        if self.kind == "vector":
            return as_vectors(values, self.length)
        if is_vector_column(values):
            raise InputError(f"column {self.name!r} holds vectors, where {self.kind} is expected.")
        if self.kind == "prose":
            return as_prose(values)
        values = texts_of(values) if is_prose_column(values) else values
        if self.kind == "text":
            return respell(values, self.spell)
        if (
            self.kind == "number"
            and values.dtype == float
            and not np.isinf(values.to_numpy()).any()
        ):
            return values
        readable, wrong = self.readable(values)
        self._refuse(values, wrong)
        return readable

    def readable(self, values: pd.Series) -> tuple[pd.Series, Mask]:
        """The dates or numbers, and which cells are none. Those are missing."""
        if self.kind == "date":
            if is_date_column(values):
                return plain_dates(values, None), np.zeros(len(values), bool)
            dates = to_dates(values, ReadOptions())
            return dates.values, dates.wrong.to_numpy()
        numbers, wrong = to_numbers(values)
        if wrong.any() and is_yes_or_no_column(values):
            numbers, wrong = to_numbers(respell(values, lambda v: str(int(value_key(v) == "true"))))
        return pd.Series(np.where(wrong, np.nan, numbers), index=values.index), wrong

    def _refuse(self, values: pd.Series, wrong: Mask) -> None:
        if not wrong.any():
            return
        offenders = values[wrong]
        texts = list(map(as_text, offenders.unique()))
        raise InputError(
            f"column {self.name!r} should hold {self.kind}s, but has {listing(texts, limit=3)} in "
            f"{counted(len(offenders), 'row')}, first at {place_of(offenders)}. Mend them, or list "
            "them under `missing` or `values` for this source; if the column is a category, list "
            "it under `categorical`.",
            cells=texts[:3],
        )


@dataclass(frozen=True)
class Conformed:
    """A table that was brought into line with a schema, as far as it could be."""

    frame: pd.DataFrame
    """The schema's columns that the table has. One that could not be converted stays text."""
    faults: dict[str, InputError]
    """For each column that could not be converted, why."""
    extra: list[str]

    @property
    def has_header(self) -> bool:
        """Whether two names are known. If not, the others may be people's cells, as in a table that
        has no header or is transposed, and no message may quote them."""
        return len(self.frame.columns) >= 2


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def __getitem__(self, name: str) -> Column:
        return self.columns[self.names.index(name)]

    def without(self, *names: str | None) -> "Schema":
        return Schema(tuple(column for column in self.columns if column.name not in names))

    def spelled_as_in(self, frame: pd.DataFrame, people: Keys) -> "Schema":
        """Keep only the spellings of the values that are common in these rows."""
        columns = (
            each.spelling_only(common_values(frame[each.name], people)) if each.spellings else each
            for each in self.columns
        )
        return Schema(tuple(columns))

    def conform(self, frame: pd.DataFrame) -> Conformed:
        given = {name_key(name): name for name in frame.columns}
        columns, faults = {}, {}
        for column in self.columns:
            if (name := given.pop(name_key(column.name), None)) is None:
                continue
            try:
                columns[column.name] = column.conform(frame[name])
            except InputError as fault:
                columns[column.name], faults[column.name] = _as_written(frame[name]), fault
        conformed = pd.DataFrame(columns, index=frame.index, copy=False)
        return Conformed(conformed, faults, list(given.values()))

    def respellings(self, frame: pd.DataFrame, id_column: str | None) -> Iterator[str]:
        """A phrase for each name of the table that is read as another, and for such values."""
        given = {name_key(name): str(name) for name in frame.columns}
        ids = frame.get(given.get(name_key(id_column))) if id_column else None
        for column in self.columns:
            if (name := given.get(name_key(column.name))) is None:
                continue
            if name != column.name:
                yield f"read column {name!r} as {column.name!r}"
            if not is_unstructured(frame[name]):
                yield from _respellings(column, frame[name], ids)

    def require(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The table in this schema, or an error that says why it cannot be."""
        return self.require_whole(self.conform(frame))

    def require_whole(self, conformed: Conformed) -> pd.DataFrame:
        if absent := [name for name in self.names if name not in conformed.frame]:
            others = f" It has {listing(conformed.extra)} besides." if conformed.extra else ""
            raise InputError(f"the table lacks {listing(absent)}. Add or rename columns.{others}")
        if conformed.faults:
            faults = conformed.faults.values()
            cells = (cell for fault in faults for cell in fault.cells)
            raise InputError(" ".join(map(str, faults)), cells)
        return conformed.frame

    def fits(self, conformed: Conformed) -> bool:
        return not conformed.faults and conformed.frame.shape[1] == len(self.columns)


def _as_written(values: pd.Series) -> pd.Series:
    if is_vector_column(values):
        return pd.Series("a vector", values.index, "str")
    return texts_of(values) if is_prose_column(values) else values.astype("str")


def _respellings(column: Column, values: pd.Series, ids: pd.Series | None) -> list[str]:
    if column.kind == "number" and not is_number_column(values) and is_yes_or_no_column(values):
        return [f"in {column.name!r}, read yes as 1 and no as 0"]
    if column.kind != "text":
        return []
    texts = map(as_text, distinct(values)[1])
    if not (changes := {text: to for text in texts if (to := column.spell(text)) != text}):
        return []
    phrases = [
        f"{text!r} as {'missing' if changes[text] is None else repr(changes[text])}"
        for text in sorted(changes.keys() & quotable(values, ids))[:_SPELLINGS_SHOWN]
    ]
    if rest := len(changes) - len(phrases):
        phrases.append(f"{counted(rest, 'other spelling')} as the usual one")
    return [f"in {column.name!r}, read {', '.join(phrases)}"]
