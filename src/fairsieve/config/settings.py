"""A run's settings, gathered from its stages. Flags mirror these keys and override them."""

from importlib.util import find_spec
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from fairsieve.config.production import Schedule
from fairsieve.config.usage import UNUSED
from fairsieve.promotion.settings import PromotionSettings
from fairsieve.stress.settings import StressSettings


class Config(PromotionSettings, StressSettings):
    out: str | None = None
    """The output folder. The default is a new one under the home. Served runs get subfolders."""
    experiment: str = Field("fairsieve", min_length=1, max_length=250)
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
        given = [key for key in UNUSED[command] if getattr(self, key) != fields[key].default]
        return [f"{command} does not use the settings {', '.join(given)}."] if given else []
