"""A table before any of its cells has been interpreted."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd
import pyarrow as pa


def place_of(rows: pd.Series | pd.DataFrame, position: int = 0) -> str:
    """Return where one of these rows stands in its file, such as "line 7"."""
    return f"{rows.index.name or 'row'} {rows.index[position]}"


@dataclass(frozen=True)
class RawTable:
    """A table as its file holds it, indexed by line or row number."""

    frame: pd.DataFrame
    encoding: str | None = None
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """Notes that the user should not miss."""
    types: pa.Schema | None = None
    """The columns' types, if the file states them."""
    unnamed: Mapping[int, pd.Series] = field(default_factory=dict)
    """The columns that have no name, by their place among all columns. Nothing reads them, but a
    scored file keeps them."""
    ends_in_totals: bool = False
    """Whether the last row looks like one of totals."""
    spells_numbers: bool = False
    """Whether the file held real numbers, as JSON and workbooks do. They are text with a decimal
    point here."""

    def settle_totals(self, are_totals: bool) -> "RawTable":
        """The table without its last row or with it, and in either case with a warning."""
        place = place_of(self.frame, -1)
        if not are_totals:
            warning = f"kept {place}, which may hold totals. If it does, remove it"
            return replace(self, warnings=[*self.warnings, warning])
        return replace(
            self,
            frame=self.frame[:-1],
            unnamed={position: values[:-1] for position, values in self.unnamed.items()},
            warnings=[*self.warnings, f"left out {place}, which holds totals"],
            ends_in_totals=False,
        )
