"""A run's settings, and loading them."""

from fairsieve.config.loading import load_config, load_monitoring, load_prediction, load_served
from fairsieve.config.settings import Config, Monitoring, Pipeline, Timing
from fairsieve.table.reading.entries import SourceFile

__all__ = [
    "Config",
    "Monitoring",
    "Pipeline",
    "SourceFile",
    "Timing",
    "load_config",
    "load_monitoring",
    "load_prediction",
    "load_served",
]
