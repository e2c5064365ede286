"""A run's settings, and loading them."""

from fairsieve.config.expectations import Expectation
from fairsieve.config.files import SourceFile
from fairsieve.config.loading import load_config, load_monitoring, load_read_options, load_served
from fairsieve.config.monitoring import Monitoring
from fairsieve.config.production import Gates, Pipeline, Schedule, Timing
from fairsieve.config.settings import Config

__all__ = [
    "Config",
    "Expectation",
    "Gates",
    "Monitoring",
    "Pipeline",
    "Schedule",
    "SourceFile",
    "Timing",
    "load_config",
    "load_monitoring",
    "load_read_options",
    "load_served",
]
