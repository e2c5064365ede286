"""The parser for `run` and `audit`, in which a column's cells together decide what it holds."""

from dataclasses import dataclass, field, replace
from typing import Self

from fairsieve.errors import InputError
from fairsieve.io.cleaning import Columns, clean
from fairsieve.io.conventions import Formats, combined_formats, values_of
from fairsieve.io.merging import applicable, merge_options
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable
from fairsieve.io.spelling import name_key
from fairsieve.table.parsing.base import Batch, Parser


@dataclass
class InferringParser(Parser):
    columns: Columns
    usual: Formats
    """The formats of other files, which decide where this one does not show its own."""
    own: ReadOptions = field(default_factory=ReadOptions)
    """The part of `options` that was given for this file alone."""
    shown: Formats = field(default_factory=dict)
    """The formats that the file has shown so far."""

    def for_file(self, own: ReadOptions) -> Self:
        return replace(self, options=merge_options(self.options, own)[0], own=own, shown={})

    def may_type(self, column: str) -> bool:
        texts = (*self.columns.verbatim, *self.columns.prose, *self.columns.codes)
        return name_key(column) not in map(name_key, [*texts, *self.options.rename])

    def parse(self, raw: RawTable) -> Batch:
        options = applicable(self.options, self.own, list(raw.frame.columns))
        # Once a column has shown its own mark or order, those of other files no longer count.
        settled = {
            column: conventions
            for column, conventions in self.shown.items()
            if any(each.aspect in ("decimal", "order") for each in conventions)
        }
        frame, formats = clean(raw, options, self.columns, {**self.usual, **settled})
        shown = combined_formats([self.shown, formats])
        for name in frame.columns:
            if len(values_of(shown.get(name_key(name), ()), "order")) > 1:
                raise InputError(
                    f"column {name!r}: from row {frame.index[0]} on, its dates have day and month "
                    "in another order than was assumed before. Set `date_order` under `read` in a "
                    "configuration."
                )
        self.shown = shown
        return Batch(raw, frame, options)
