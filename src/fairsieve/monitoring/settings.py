"""The settings of a check of new rows."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from fairsieve.io.options import ReadOptions, Settings
from fairsieve.monitoring.periods import Unit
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
    time_column: str | None = None
    """Each row's time, with the same default. Every figure is then also given by period."""
    period: Unit | None = None
    """`day`, `week`, `month` or `year`. The default follows from the rows' span."""
    outcomes: Annotated[tuple[SourceFile, ...], BeforeValidator(listed)] = ()
    """Files of outcomes that came later, which are joined to the new rows by `id_column`."""
    ignore: Columns = None
    """Columns that are known to move, and raise no alert. `score` and `prediction` are the
    model's."""
    drop: Columns = None
    """Columns of the new rows that are no concern. Those that the model reads are ignored."""
    keep_extremes: bool = False
    """Use the outcomes that look like codes for unknown, or are far beyond all others."""
    read: ReadOptions | None = None
    """Reading settings, on top of the model's."""
    sample_rows: int = Field(SAMPLE_ROWS, ge=1000)
    """The most rows that are held for the figures by group and by period. Every row is compared."""
