"""Screening alone."""

from fairsieve.flows.context import RunContext
from fairsieve.flows.wiring import pipeline_flow
from fairsieve.results import Result
from fairsieve.runtime.publish import RunOutput


@pipeline_flow("screen")
def screen_flow(run: RunContext) -> Result:
    """Validate and screen the sources, and publish the verdicts."""
    trusted = run.screen(*run.validate(run.read_sources()))
    return run.publish(RunOutput(trusted.result, listings=trusted.listings))
