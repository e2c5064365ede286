"""The settings of a check of new rows."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from fairsieve.io.options import ReadOptions, Settings
from fairsieve.table.reading.entries import SourceFile, listed
from fairsieve.table.samples import SAMPLE_ROWS
from fairsieve.table.settings import Columns


class CheckSettings(Settings):
    sources: Annotated[tuple[SourceFile, ...], BeforeValidator(listed)] = Field(min_length=1)
    """The new rows. A source that has the name of one in training is compared with that one."""
    target: str | None = None
    """The column of outcomes, if any are known."""
    protected: Columns = None
    """Protected columns to measure, besides those in training."""
    favourable: str | bool | None = None
    """The decision that is good for a person. The default is the one in training."""
    source_column: str | None = None
    """The column that names each row's source. The default is the one in training."""
    id_column: str | None = None
    """The person of each row, with the same default."""
    weight_column: str | None = None
    """Each row's weight, with the same default."""
    keep_extremes: bool = False
    """Use the outcomes that look like codes for unknown, or are far beyond all others."""
    read: ReadOptions | None = None
    """Reading settings, on top of the model's."""
    sample_rows: int = Field(SAMPLE_ROWS, ge=1000)
    """The most rows that are held for the figures by group. Every row is compared."""
