"""The stress test."""

from fairsieve.config import Config
from fairsieve.flows.runners import Runner
from fairsieve.flows.wiring import pipeline_flow
from fairsieve.steps.admit import Admitted
from fairsieve.steps.agree import Agreement
from fairsieve.steps.publish import Outcome
from fairsieve.steps.stress import conclude_stress, plan_trials
from fairsieve.tasks import pipeline as tasks


@pipeline_flow("stress")
def stress_flow(
    runner: Runner, sources: list[Admitted], agreement: Agreement, config: Config
) -> Outcome:
    """Attack the sources in each known way, and compare the filters with none and an oracle."""
    as_given = config.model_copy(update={"filter": "none"})
    screened = runner.call("Admitting sources", tasks.screen_sources, sources, agreement, as_given)
    trials = plan_trials(screened.trusted, agreement, config)
    # The trials differ in little, so they travel together and each task picks its own.
    numbers = range(len(trials))
    records = runner.fan_out("Attacking the sources", tasks.run_trial, numbers, trials, config)
    return Outcome(conclude_stress(screened.result, trials, records))
