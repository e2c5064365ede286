"""The parser for `predict` and `monitor`, in which a model's schema says what a column holds.

A cell's value follows from the cell, the model and the file's separator. The other rows can get a
table refused, or settle a cell that would be refused alone, but they never change a value.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd
from pandas.api.types import infer_dtype

from fairsieve.io.conventions import YES_OR_NO, Formats
from fairsieve.io.dtypes import plain
from fairsieve.io.durations import is_duration_column
from fairsieve.io.layout import says_total
from fairsieve.io.merging import merge_options
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable
from fairsieve.io.recoding import for_columns, renamed, replaced
from fairsieve.io.spelling import name_key, value_key
from fairsieve.io.unstructured import as_prose, as_vectors, holds_lists, is_prose_column, texts_of
from fairsieve.table.parsing.base import Batch, Parser
from fairsieve.table.parsing.categories import held_dates, read_categories, warn_of_lost_text
from fairsieve.table.parsing.dates import read_dates
from fairsieve.table.parsing.evidence import Evidence
from fairsieve.table.parsing.numbers import NumberParser
from fairsieve.table.schema import Column, Schema


@dataclass
class SchemaParser(Parser):
    schema: Schema
    formats: Formats
    """The formats that the training files showed."""
    measurements: Collection[str]
    """The columns of numbers that held more than 0 and 1 in training."""
    evidence: Evidence = field(default_factory=Evidence)

    def for_file(self, own: ReadOptions) -> Self:
        options, _ = merge_options(self.options, own)
        formats = not_overruled(self.formats, own)
        return replace(self, options=options, formats=formats, evidence=Evidence())

    def parse(self, raw: RawTable) -> Batch:
        """Type those of the schema's columns that the table has. They keep the table's names."""
        earlier = dict(self.evidence.assumptions)
        frame = self._frame(raw)
        if self.evidence.has_doubt():
            # Where training settles nothing, what the whole table showed takes its place.
            self.evidence.assumptions = earlier
            frame = self._frame(raw)
        self.evidence.require_no_doubt()
        return Batch(raw, frame, self.options)

    def _frame(self, raw: RawTable) -> pd.DataFrame:
        frame, columns = self._renamed(raw)
        # Settings for the target, or for a dropped column, have nothing to apply to here.
        maps = for_columns(self.options.values, columns)
        factors = for_columns(self.options.scale, columns)
        typed = {}
        for name, column in columns.items():
            given = _plain(frame[name])
            if column.kind == "vector":
                typed[name] = given
            elif not isinstance(given.dtype, pd.StringDtype) and holds_lists(given):
                typed[name] = as_vectors(given)
            else:
                if column.kind == "text" and not (raw.separator or raw.spells_numbers):
                    warn_of_lost_text(given, column, is_frame=raw.types is None)
                values = replaced(given, maps.get(name, {}), self.options.missing)
                # Recoding writes real numbers as text.
                spells_numbers = raw.spells_numbers or (
                    values.dtype == "str" and infer_dtype(given) not in ("string", "categorical")
                )
                column = Column(column.name, "number") if name in factors else column
                typed[name] = self._typed(values, column, raw.separator or "", spells_numbers)
        for name, factor in factors.items():
            numbers, is_wrong = Column(name, "number").readable(typed[name])
            # A cell that is no number stays as it is, for the schema to point at.
            numbers *= factor
            typed[name] = (
                numbers.astype("str").mask(is_wrong, typed[name]) if is_wrong.any() else numbers
            )
        return pd.DataFrame(typed, index=frame.index, copy=False)

    def holds_totals(self, raw: RawTable) -> bool:
        """Whether a last row that looks like totals is no row to score. It must say so, in a word
        that the model does not know, and have no other category or date."""
        frame, columns = self._renamed(raw)
        last = frame.iloc[-1]
        for name, column in columns.items():
            if says_total(last[name]):
                if value_key(last[name]) in column.spellings:
                    return False
            elif column.kind != "number" and pd.notna(last[name]) and str(last[name]).strip():
                return False
        return any(map(says_total, [*last, *(each.iloc[-1] for each in raw.unnamed.values())]))

    def _renamed(self, raw: RawTable) -> tuple[pd.DataFrame, dict[str, Column]]:
        """Return the table after `rename`, and the schema's columns by their names in it."""
        frame = renamed(raw.frame, for_columns(self.options.rename, raw.frame.columns))
        return frame, for_columns({each.name: each for each in self.schema.columns}, frame.columns)

    def _typed(
        self, values: pd.Series, column: Column, separator: str, spells_numbers: bool
    ) -> pd.Series:
        if column.kind == "prose":
            return as_prose(values)
        values = texts_of(values) if is_prose_column(values) else values
        seen = self.formats.get(name_key(column.name), ())
        if column.kind == "date":
            return read_dates(values, seen, self.options, self.evidence)
        if column.kind == "text":
            if held_dates(column, seen):
                values = read_dates(values, seen, self.options, self.evidence)
            return read_categories(values, column, seen)
        takes_flags = column.name not in self.measurements or YES_OR_NO in seen
        decimal = self.options.decimal
        numbers = NumberParser(
            column.name, seen, decimal, takes_flags, separator, spells_numbers, self.evidence
        )
        return numbers.parse(values.astype("str") if is_duration_column(values) else values)


def not_overruled(formats: Formats, options: ReadOptions) -> Formats:
    """Return the formats of training, without the marks and date orders that a setting replaces."""
    given = {"decimal": options.decimal, "thousands": options.decimal, "order": options.date_order}
    return {
        column: tuple(each for each in conventions if not given.get(each.aspect))
        for column, conventions in formats.items()
    }


def _plain(values: pd.Series) -> pd.Series:
    """The column in one of the usual dtypes. In a column of mixed objects no cell is converted for
    the sake of another, and True is kept apart from the 1 that Python takes it to equal."""
    if values.dtype != object or not infer_dtype(values).startswith("mixed") or holds_lists(values):
        return values if values.dtype in (float, int) else plain(values)
    cells = [str(cell) if isinstance(cell, bool) else cell for cell in values]
    return pd.Series(cells, values.index, object, values.name)
