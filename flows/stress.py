"""The stress test."""

from typing import Any

from fairsieve.config import Config
from fairsieve.flows.screening import screen_in_tasks
from fairsieve.flows.wiring import announced, call, fan_out, pipeline_flow, started
from fairsieve.results import Result
from fairsieve.steps.stress import conclude_stress, plan_trials
from fairsieve.tasks import pipeline as tasks


@pipeline_flow("fairsieve-stress")
def stress_flow(settings: dict[str, Any]) -> Result:
    """Attack the sources in each known way, and compare the filters with none and an oracle."""
    config = Config.model_validate(settings)
    with started(config) as (run, folder):
        agreement, screened = screen_in_tasks(config.model_copy(update={"filter": "none"}))
        trials = plan_trials(screened.trusted, agreement, config)
        records = fan_out("Attacking the sources", tasks.run_trial, trials, config)
        result = conclude_stress(screened.result, trials, records)
        return announced(call("Publishing", tasks.publish_results, result, [], run, folder, config))
