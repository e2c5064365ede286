"""A run's settings, and loading them."""

from fairsieve.config.loading import load_config, load_read_options
from fairsieve.config.production import Gates, Pipeline, Schedule
from fairsieve.config.settings import Config, Expectation, SourceFile

__all__ = [
    "Config",
    "Expectation",
    "Gates",
    "Pipeline",
    "Schedule",
    "SourceFile",
    "load_config",
    "load_read_options",
]
