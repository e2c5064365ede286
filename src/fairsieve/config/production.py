"""The settings for running unattended."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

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


class Gates(Settings):
    min_trusted_share: float = Field(default=0.5, ge=0, le=1)
    """The least share of the sources that is trusted. Those under `exclude` do not count."""
    max_worst_group_risk: float | None = Field(default=None, ge=0, le=1)
    """The highest acceptable risk of the worst group."""
    max_fairness_gap: float | None = Field(default=None, ge=0, le=1)
    """The widest acceptable gap: that of `fairness` if it is set, and otherwise those of parity
    and of opportunity."""
    compare_with_champion: bool = True
    """The candidate must be shown to be no worse than the champion, and must keep its skill."""
    loss_margin: float = Field(default=0.1, gt=0, le=10)
    """How much more loss still counts as no worse, as a share of the champion's loss."""
    margin: float = Field(default=0.0, ge=0, le=1)
    """The added risk in a group that passes the test for being significantly worse."""
    accept_change: bool = False
    """The world has really changed: do not require the skill that the champion recorded."""
    min_comparison_rows: PositiveInt = 100
    """With fewer rows that neither model saw, the comparison fails."""
