"""The columns that sources agree on, and bringing a table into line with them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import pandas as pd

from fairsieve.arrays import Mask
from fairsieve.errors import InputError, counted, listing
from fairsieve.io.dates import plain_dates, to_dates
from fairsieve.io.numbers import to_numbers
from fairsieve.io.options import ReadOptions
from fairsieve.io.spelling import (
    MISSING,
    as_text,
    distinct,
    exact_key,
    is_date_column,
    is_number_column,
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

Kind = Literal["number", "date", "text", "prose", "vector"]


_DIGITS = {"0": "false", "1": "true"}
_FLAGS = {"true", "false", "na", *_DIGITS}


def _is_yes_or_no(values: pd.Series) -> bool:
    return set(map(value_key, distinct(values)[1])) <= {"true", "false"}


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    spellings: dict[str, str | None] = field(default_factory=dict)
    """For text, the agreed spelling of each value's key; None where it means missing. Codes
    that differ only in their zeros each have an exact key besides."""
    length: int = 0
    """Of a vector."""

    def spell(self, value: object) -> str | None:
        if (exact := exact_key(value)) in self.spellings:
            return self.spellings[exact]
        key = value_key(value)
        if key in _DIGITS and "true" in self.spellings and "false" in self.spellings:
            key = _DIGITS[key] if self.spellings.keys() <= _FLAGS else key
        return None if key in MISSING else self.spellings.get(key, as_text(value))

    def for_keys(self, keys: Iterable[str]) -> "Column":
        """With no more spellings than the values that have these keys need."""
        if self.spellings.keys() <= _FLAGS:
            return self
        kept = {*keys, *_FLAGS}
        if "true" in self.spellings:  # One other value shows that this is no yes-or-no column.
            kept.add(min(self.spellings.keys() - _FLAGS))
        return replace(
            self, spellings={k: self.spellings[k] for k in sorted(kept & {*self.spellings})}
        )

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
        if self.kind == "date":
            if is_date_column(values):
                return plain_dates(values, None)
            dates = to_dates(values, ReadOptions())
            self._refuse(values, dates.wrong.to_numpy())
            return dates.values
        numbers, wrong = to_numbers(values)
        if wrong.any() and _is_yes_or_no(values):
            numbers, wrong = to_numbers(respell(values, lambda v: str(int(value_key(v) == "true"))))
        self._refuse(values, wrong)
        return pd.Series(numbers, index=values.index)

    def _refuse(self, values: pd.Series, wrong: Mask) -> None:
        if not wrong.any():
            return
        offenders = values[wrong]
        examples = listing(map(as_text, offenders.unique()), limit=3)
        place = f"{values.index.name or 'row'} {offenders.index[0]}"
        raise InputError(
            f"column {self.name!r} should hold {self.kind}s, but has {examples} in "
            f"{counted(len(offenders), 'row')}, first at {place}. Mend them, or list them under "
            "`missing` or `values` for this source; if the column is a category, list it under "
            "`categorical`."
        )


@dataclass(frozen=True)
class Conformed:
    frame: pd.DataFrame
    """The schema's columns that the table has. One that could not be converted stays text."""
    faults: dict[str, str]
    """For each column that could not be converted, why."""
    extra: list[str]
    notes: list[str]
    """Every name and value that was read as another."""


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

    def spelled_as_in(self, frame: pd.DataFrame) -> "Schema":
        """Without the spellings of values that these rows do not hold."""

        def narrowed(column: Column) -> Column:
            held = {None, *distinct(frame[column.name])[1]} if column.spellings else set()
            return replace(
                column, spellings={k: v for k, v in column.spellings.items() if v in held}
            )

        return Schema(tuple(map(narrowed, self.columns)))

    def conform(self, frame: pd.DataFrame) -> Conformed:
        given = {name_key(name): name for name in frame.columns}
        columns, faults, notes = {}, {}, []
        for column in self.columns:
            if (name := given.pop(name_key(column.name), None)) is None:
                continue
            if name != column.name:
                notes.append(f"read column {name!r} as {column.name!r}")
            try:
                columns[column.name] = column.conform(frame[name])
            except InputError as fault:
                columns[column.name], faults[column.name] = _as_written(frame[name]), str(fault)
            notes += [] if is_unstructured(frame[name]) else _respellings(column, frame[name])
        conformed = pd.DataFrame(columns, index=frame.index, copy=False)
        return Conformed(conformed, faults, list(given.values()), notes)

    def require(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The table in this schema, or an error that says why it cannot be."""
        return self.require_whole(self.conform(frame))

    def require_whole(self, conformed: Conformed) -> pd.DataFrame:
        if absent := [name for name in self.names if name not in conformed.frame]:
            others = f" It has {listing(conformed.extra)} besides." if conformed.extra else ""
            raise InputError(f"the table lacks {listing(absent)}. Add or rename columns.{others}")
        if conformed.faults:
            raise InputError(" ".join(conformed.faults.values()))
        return conformed.frame

    def fits(self, conformed: Conformed) -> bool:
        return not conformed.faults and conformed.frame.shape[1] == len(self.columns)


def _as_written(values: pd.Series) -> pd.Series:
    if is_vector_column(values):
        return pd.Series("a vector", values.index, "str")
    return texts_of(values) if is_prose_column(values) else values.astype("str")


def _respellings(column: Column, values: pd.Series) -> list[str]:
    if column.kind != "text":
        as_digits = (
            column.kind == "number" and not is_number_column(values) and _is_yes_or_no(values)
        )
        return [f"in {column.name!r}, read yes as 1 and no as 0"] if as_digits else []
    changes = [
        f"{text!r} as {'missing' if spelled is None else repr(spelled)}"
        for text in sorted(map(as_text, distinct(values)[1]))
        if (spelled := column.spell(text)) != text
    ]
    rest = f" and {len(changes) - 10:,} more" if len(changes) > 10 else ""
    return [f"in {column.name!r}, read {', '.join(changes[:10])}{rest}"] if changes else []
