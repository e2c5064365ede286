"""The stress test."""

from fairsieve.flows.context import RunContext
from fairsieve.flows.wiring import pipeline_flow
from fairsieve.results import Result
from fairsieve.runtime.publish import RunOutput
from fairsieve.stress.trials import conclude_stress, plan_trials
from fairsieve.tasks import pipeline as tasks


@pipeline_flow("stress")
def stress_flow(run: RunContext) -> Result:
    """Attack the sources in each known way, and compare the filters with none and an oracle."""
    call, fan_out, config = run.runner.call, run.runner.fan_out, run.config
    sources, agreement = run.validate(run.read_sources())
    as_given = config.model_copy(update={"filter": "none"})
    admitted = call("Admitting sources", tasks.screen_sources, sources, agreement, as_given)
    trials = plan_trials(admitted.table, agreement, config)
    # The trials differ in little, so they travel together and each task picks its own.
    records = fan_out("Attacking the sources", tasks.run_trial, range(len(trials)), trials, config)
    return run.publish(RunOutput(conclude_stress(admitted.result, trials, records)))
