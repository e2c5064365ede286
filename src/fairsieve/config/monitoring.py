"""The settings of `monitor`."""

from pydantic import Field

from fairsieve.config.production import Timing
from fairsieve.monitoring.settings import CheckSettings

INHERITED = ("read", "keep_extremes", "out", "experiment", "sample_rows")
"""The keys that the rest of a configuration gives, unless its `monitor` does."""


class Monitoring(CheckSettings):
    model: str
    """A model's folder, or a models:/ URI. The default is the champion of `registered_model`."""
    schedule: Timing | None = None
    """When `serve` runs it, if not with the flows of the main `schedule`."""
    out: str | None = None
    """The output folder. The default is a new one under the home. Served runs get subfolders."""
    experiment: str = Field("fairsieve", min_length=1, max_length=250)
    """The MLflow experiment."""
