"""From a new table's cells to a model's typed columns."""

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd
from pandas.api.types import infer_dtype

from fairsieve.io.conventions import YES_OR_NO, Formats
from fairsieve.io.dtypes import plain
from fairsieve.io.durations import is_duration_column
from fairsieve.io.layout import says_total
from fairsieve.io.numbers import numbers_of
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable
from fairsieve.io.recoding import renamed, replaced
from fairsieve.io.spelling import find_column, name_key, value_key
from fairsieve.io.unstructured import as_prose, as_vectors, holds_lists, is_prose_column, texts_of
from fairsieve.model.reading.categories import held_dates, read_categories, warn_of_lost_text
from fairsieve.model.reading.dates import read_dates
from fairsieve.model.reading.evidence import Evidence
from fairsieve.model.reading.numbers import NumberReader
from fairsieve.table.schema import Column, Schema


@dataclass(frozen=True)
class Reader:
    schema: Schema
    options: ReadOptions
    formats: Formats
    measurements: Collection[str]
    """The columns of numbers that held more than 0 and 1 in training."""

    def read(self, raw: RawTable, evidence: Evidence) -> pd.DataFrame:
        """The schema's columns that the table has, under the table's names for them."""
        earlier = dict(evidence.assumptions)
        typed = self._read(raw, evidence)
        if evidence.has_doubt():
            # Where training settles nothing, what the whole table showed takes its place.
            evidence.assumptions = earlier
            typed = self._read(raw, evidence)
        evidence.require_no_doubt()
        return typed

    def _read(self, raw: RawTable, evidence: Evidence) -> pd.DataFrame:
        # Settings for the target, or for a dropped column, have nothing to apply to here.
        own = self.options.for_columns(list(raw.frame.columns), self.schema.names)
        frame = renamed(raw.frame, own)
        maps = {find_column(name, frame.columns, "values"): to for name, to in own.values.items()}
        factors = {find_column(name, frame.columns, "scale"): by for name, by in own.scale.items()}
        typed = {}
        for name, column in self._columns_of(frame).items():
            given = _plain(frame[name])
            if column.kind == "vector":
                typed[name] = given
            elif not isinstance(given.dtype, pd.StringDtype) and holds_lists(given):
                typed[name] = as_vectors(given)
            else:
                if column.kind == "text" and not (raw.separator or raw.spells_numbers):
                    warn_of_lost_text(given, column, is_frame=raw.types is None)
                values = replaced(given, maps.get(name, {}), own.missing)
                # Recoding writes real numbers as text.
                spells_numbers = raw.spells_numbers or (
                    values.dtype == "str" and infer_dtype(given) not in ("string", "categorical")
                )
                column = Column(column.name, "number") if name in factors else column
                typed[name] = self._typed(values, column, raw.separator, spells_numbers, evidence)
        for name, factor in factors.items():
            typed[name] = pd.Series(numbers_of(typed[name].rename(name)) * factor, frame.index)
        return pd.DataFrame(typed, index=frame.index, copy=False)

    def holds_totals(self, raw: RawTable) -> bool:
        """Whether a last row that looks like totals is no row to score. It must say so, in a word
        that the model does not know, and have no other category or date."""
        frame = renamed(raw.frame, self.options.for_columns(list(raw.frame.columns), []))
        last, columns = frame.iloc[-1], self._columns_of(frame)
        for name, column in columns.items():
            if says_total(last[name]):
                if value_key(last[name]) in column.spellings:
                    return False
            elif column.kind != "number" and pd.notna(last[name]) and str(last[name]).strip():
                return False
        return any(map(says_total, [*last, *(each.iloc[-1] for each in raw.unnamed.values())]))

    def _columns_of(self, frame: pd.DataFrame) -> dict[str, Column]:
        wanted = {name_key(column.name): column for column in self.schema.columns}
        return {name: wanted[key] for name in frame.columns if (key := name_key(name)) in wanted}

    def _typed(
        self,
        values: pd.Series,
        column: Column,
        separator: str | None,
        spells_numbers: bool,
        evidence: Evidence,
    ) -> pd.Series:
        if column.kind == "prose":
            return as_prose(values)
        values = texts_of(values) if is_prose_column(values) else values
        seen = self.formats.get(name_key(column.name), ())
        if column.kind == "date":
            return read_dates(values, seen, self.options, evidence)
        if column.kind == "text":
            if held_dates(column, seen):
                values = read_dates(values, seen, self.options, evidence)
            return read_categories(values, column, seen)
        takes_flags = column.name not in self.measurements or YES_OR_NO in seen
        reader = NumberReader(
            column.name, seen, self.options.decimal, takes_flags, separator or "", spells_numbers
        )
        return reader.read(values.astype("str") if is_duration_column(values) else values, evidence)


def _plain(values: pd.Series) -> pd.Series:
    """The column in one of the usual dtypes. In a column of mixed objects no cell is converted for
    the sake of another, and True is kept apart from the 1 that Python takes it to equal."""
    if values.dtype != object or not infer_dtype(values).startswith("mixed") or holds_lists(values):
        return values if values.dtype in (float, int) else plain(values)
    cells = [str(cell) if isinstance(cell, bool) else cell for cell in values]
    return pd.Series(cells, values.index, object, values.name)
