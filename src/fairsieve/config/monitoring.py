"""The settings of `monitor`."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from fairsieve.config.files import SourceFile, listed
from fairsieve.config.production import Timing
from fairsieve.io.options import ReadOptions, Settings
from fairsieve.table.samples import SAMPLE_ROWS

INHERITED = ("read", "keep_extremes", "out", "experiment", "sample_rows")
"""The keys that the rest of a configuration gives, unless its `monitor` does."""


def is_model_uri(location: str) -> bool:
    return location.startswith(("models:/", "runs:/"))


class Monitoring(Settings):
    model: str
    """A model's folder, or a models:/ URI. The default is the champion of `registered_model`."""
    sources: Annotated[tuple[SourceFile, ...], BeforeValidator(listed)] = Field(min_length=1)
    """The new rows. A source that has the name of one in training is compared with that one."""
    target: str | None = None
    """The column of outcomes, if any are known."""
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
    schedule: Timing | None = None
    """When `serve` runs it, if not with the flows of the main `schedule`."""
    out: str | None = None
    """The output folder. The default is a new one under the home. Served runs get subfolders."""
    experiment: str = Field("fairsieve", min_length=1, max_length=250)
    """The MLflow experiment."""
    sample_rows: int = Field(SAMPLE_ROWS, ge=1000)
    """The most rows that are held for the figures by group. Every row is compared."""
