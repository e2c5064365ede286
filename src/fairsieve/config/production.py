"""The settings for running unattended."""

from typing import Literal, Self

from pydantic import PositiveInt, model_validator

from fairsieve.io.options import Settings

Pipeline = Literal["run", "screen", "stress"]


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
