"""Prefect flows: wiring only. Importing this package does not import Prefect."""

from fairsieve.environment import disable_telemetry

disable_telemetry()
