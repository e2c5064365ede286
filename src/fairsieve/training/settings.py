"""The settings of a whole training run."""

from typing import Self

from pydantic import model_validator

from fairsieve.learners.settings import LearningSettings
from fairsieve.screening.settings import ScreeningSettings


class TrainingSettings(LearningSettings, ScreeningSettings):
    refit: bool = True
    """Ship the selected learner fitted again on all usable rows. Otherwise the tested fit ships."""

    @model_validator(mode="after")
    def _the_guard_has_the_last_word(self) -> Self:
        if self.guard and self.is_penalised:
            raise ValueError(
                "the penalty method alters the scores that guard has bounded. Leave out guard, "
                "or use fairness_method: thresholds, which cannot be blind"
            )
        if self.gap_penalty and self.reference:
            raise ValueError("gap_penalty cannot be used with a reference. Leave one of them out")
        return self
