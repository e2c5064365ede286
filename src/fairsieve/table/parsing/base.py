"""What the reader needs of a parser."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import pandas as pd

from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable


class Batch(NamedTuple):
    """Rows that were read together: as their file has them, and as typed columns."""

    raw: RawTable
    frame: pd.DataFrame
    options: ReadOptions
    """The settings that were applied."""


@dataclass
class Parser(ABC):
    """Types the batches of one file in order, and remembers what the earlier ones showed."""

    options: ReadOptions

    @abstractmethod
    def for_file(self, own: ReadOptions) -> Self:
        """Return a parser for a new file, which has these settings on top of `options`."""

    @abstractmethod
    def parse(self, raw: RawTable) -> Batch: ...

    def may_type(self, column: str) -> bool:
        """Whether the CSV library may convert this column of plain numbers, which is faster."""
        return False

    def holds_totals(self, raw: RawTable) -> bool:
        """Whether to leave out this table's last row, which looks like totals."""
        return True
