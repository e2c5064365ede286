"""The settings of the stress test."""

from pydantic import Field

from fairsieve.training.settings import TrainingSettings


class StressSettings(TrainingSettings):
    repeats: int = Field(3, ge=1, le=100)
    """How often `stress` runs each attack, on other sources each time."""
