"""A run's settings, and loading them."""

from fairsieve.config.loading import load_config, load_monitoring, load_prediction, load_served
from fairsieve.config.monitoring import Monitoring
from fairsieve.config.production import Pipeline, Schedule, Timing
from fairsieve.config.settings import Config
from fairsieve.promotion.settings import Gates
from fairsieve.screening.admission.declared import Expectation
from fairsieve.table.reading.entries import SourceFile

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
    "load_prediction",
    "load_served",
]
