"""Everything that touches MLflow."""

from fairsieve.environment import disable_telemetry

disable_telemetry()
