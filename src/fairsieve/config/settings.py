"""The settings of each command, gathered from its stages. Flags mirror these keys."""

from importlib.util import find_spec
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from fairsieve.config.usage import UNUSED
from fairsieve.io.options import Settings
from fairsieve.monitoring.settings import CheckSettings
from fairsieve.promotion.settings import PromotionSettings
from fairsieve.stress.settings import StressSettings

Pipeline = Literal["run", "screen", "stress"]
Experiment = Annotated[str, Field(min_length=1, max_length=250)]
INHERITED = ("read", "drop", "keep_extremes", "out", "experiment", "sample_rows")
"""The keys that the rest of a configuration gives, unless its `monitor` does."""


class Timing(Settings):
    cron: str | None = None
    """When to run, such as "0 2 * * *"."""
    interval: PositiveInt | None = None
    """The seconds between runs, in place of `cron`."""
    timezone: str = "UTC"
    """The zone of `cron`, such as Europe/Paris."""

    @model_validator(mode="before")
    @classmethod
    def _from_one_value(cls, given: object) -> object:
        if isinstance(given, int):
            return {"interval": given}
        return {"cron": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.cron is None) == (self.interval is None):
            raise ValueError("give either `cron` or `interval`")
        return self


class Schedule(Timing):
    flows: tuple[Literal[Pipeline, "monitor"], ...] = ("run",)
    """The flows that follow it, of run, screen, stress and monitor. All can be triggered."""


class Config(PromotionSettings, StressSettings):
    out: str | None = None
    """The output folder. The default is a new one under the home. Served runs get subfolders."""
    experiment: Experiment = "fairsieve"
    """The MLflow experiment. A run is compared with the last one in it, if of the same target."""
    schedule: Schedule | None = None
    """When `serve` runs the pipeline."""
    monitor: dict[str, Any] | None = Field(None, exclude=True)
    """The settings of `monitor`. With them, `serve` serves that flow too."""
    runner: Literal["threads", "dask"] = "threads"
    """What runs the parallel tasks. `dask` needs the extra of that name."""
    dask_address: str | None = None
    """An existing Dask scheduler, such as tcp://10.0.0.5:8786. The default is a local cluster."""

    @model_validator(mode="after")
    def _the_run_has_what_it_needs(self) -> Self:
        if self.schedule and "monitor" in self.schedule.flows and not self.monitor:
            raise ValueError("to schedule monitor, give the new rows as `sources` under `monitor`")
        if self.runner == "dask" and not find_spec("prefect_dask"):
            raise ValueError("the dask runner is an extra. In a clone, run: pip install '.[dask]'")
        if self.dask_address and self.runner != "dask":
            raise ValueError("dask_address has no effect without --runner dask")
        return self

    def unused_by(self, command: str) -> list[str]:
        fields = Config.model_fields
        defaults = {
            key: fields[key].get_default(call_default_factory=True) for key in UNUSED[command]
        }
        given = [key for key, default in defaults.items() if getattr(self, key) != default]
        return [f"{command} does not use the settings {', '.join(given)}."] if given else []


class Monitoring(CheckSettings):
    model: str
    """A model's folder, or a models:/ URI. The default is the champion of `registered_model`."""
    schedule: Timing | None = None
    """When `serve` runs it, if not with the flows of the main `schedule`."""
    out: str | None = None
    """The output folder. The default is a new one under the home. Served runs get subfolders."""
    experiment: Experiment = "fairsieve"
    """The MLflow experiment."""
