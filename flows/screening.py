"""Screening alone."""

from fairsieve.flows.context import RunContext
from fairsieve.flows.wiring import pipeline_flow
from fairsieve.results import Result
from fairsieve.runtime.publish import RunOutput
from fairsieve.tasks import pipeline as tasks


@pipeline_flow("screen")
def screen_flow(run: RunContext) -> Result:
    """Validate and screen the sources, and publish the verdicts."""
    sources, agreement = run.validate(run.read_sources())
    trusted = run.runner.call(
        "Screening sources", tasks.screen_sources, sources, agreement, run.config
    )
    return run.publish(RunOutput(trusted.result, findings=trusted.findings))
