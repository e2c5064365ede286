"""Prefect tasks: thin calls into the pipeline's steps."""

from fairsieve.environment import disable_telemetry

disable_telemetry()
