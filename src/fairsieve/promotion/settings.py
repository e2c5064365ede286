"""The settings of promotion."""

from typing import Self

from pydantic import Field, PositiveInt, model_validator

from fairsieve.io.options import Settings
from fairsieve.table.settings import Names
from fairsieve.training.settings import TrainingSettings


class Gates(Settings):
    min_trusted_share: float = Field(default=0.5, ge=0, le=1)
    """The least share of the sources that is trusted or trimmed, of those not under `exclude`."""
    max_worst_group_risk: float | None = Field(default=None, ge=0, le=1)
    """The highest acceptable risk of the worst group."""
    max_fairness_gap: float | None = Field(default=None, ge=0, le=1)
    """The widest acceptable gap in any protected column: that of `fairness` if it is set, and
    otherwise those of parity and of opportunity."""
    compare_with_champion: bool = True
    """The candidate must be shown to be no worse than the champion, and must keep its skill."""
    loss_margin: float = Field(default=0.1, gt=0, le=10)
    """How much more loss still counts as no worse, as a share of the champion's loss."""
    accept_change: bool = False
    """The world has really changed: do not require the skill that the champion recorded."""
    accept_new_rule: bool = False
    """The target, the decision rule or the protected columns are meant to differ from the
    champion's."""
    accept_columns: Names = ()
    """Columns that look like leaks, and really are known when a decision is made."""
    calibration_margin: float = Field(default=0.25, gt=0)
    """How far the outcomes may surely be from what the scores expect, overall and in each large
    group and source. At 0.25 their ratio may be from 0.8 to 1.25, and a quantity's mean may be off
    by a quarter of its standard deviation."""
    min_comparison_rows: PositiveInt = 100
    """With fewer rows that neither model saw, the comparison fails."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_the_removed_margin(cls, given: object) -> object:
        if isinstance(given, dict) and "margin" in given:
            raise ValueError(
                "`margin` was removed with the gate that compared error rates. Delete it, and "
                "set `loss_margin` if the default does not suit. See `gates.margin` under 'What "
                "you must do' in the changelog"
            )
        return given


class Card(Settings):
    intended_use: str | None = Field(default=None, max_length=5000)
    """Who acts on the scores, for whom, and to what end."""
    limits: str | None = Field(default=None, max_length=5000)
    """Where the model must not be used, and what is known to be weak."""


class PromotionSettings(TrainingSettings):
    registered_model: str | None = Field(None, pattern=r"^[\w][\w .-]*$", max_length=250)
    """The selected model becomes a version of this one, and its champion if the gates pass."""
    gates: Gates = Gates()
    """What a model must pass to become the champion."""
    card: Card = Card()
    """Your own words for the model card."""

    @model_validator(mode="after")
    def _gates_have_what_they_need(self) -> Self:
        if self.gates != Gates() and not self.registered_model:
            raise ValueError("gates decide on a promotion. Name the model as `registered_model`")
        if self.gates.max_fairness_gap is not None and not self.protected:
            raise ValueError("max_fairness_gap needs a protected column. Name it with --protected")
        return self
