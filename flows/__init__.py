"""Prefect flows: wiring only. Importing this package does not import Prefect."""

from fairsieve.environment import disable_telemetry

disable_telemetry()

ENTRYPOINTS = {
    "run": "fairsieve.flows.training.run_flow",
    "screen": "fairsieve.flows.screening.screen_flow",
    "stress": "fairsieve.flows.stress.stress_flow",
    "monitor": "fairsieve.flows.monitoring.monitor_flow",
}
