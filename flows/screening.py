"""Screening alone."""

from fairsieve.config import Config
from fairsieve.flows.runners import Runner
from fairsieve.flows.wiring import pipeline_flow
from fairsieve.steps.admit import Admitted
from fairsieve.steps.agree import Agreement
from fairsieve.steps.publish import Outcome
from fairsieve.tasks import pipeline as tasks


@pipeline_flow("screen")
def screen_flow(
    runner: Runner, sources: list[Admitted], agreement: Agreement, config: Config
) -> Outcome:
    """Validate and screen the sources, and publish the verdicts."""
    screened = runner.call("Screening sources", tasks.screen_sources, sources, agreement, config)
    return Outcome(screened.result)
