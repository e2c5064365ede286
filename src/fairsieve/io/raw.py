"""What every reader returns, before any cell has been interpreted."""

from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa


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
    """For a file that states them."""
