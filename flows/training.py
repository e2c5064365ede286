"""The whole pipeline."""

from dataclasses import replace
from typing import Any

from fairsieve.config import Config
from fairsieve.flows.screening import screen_in_tasks
from fairsieve.flows.wiring import announced, call, fan_out, pipeline_flow, started
from fairsieve.results import Result
from fairsieve.steps.agree import Agreement
from fairsieve.steps.screen import Screened
from fairsieve.steps.train import Trained, conclude
from fairsieve.tasks import pipeline as tasks


def train_in_tasks(
    screened: Screened, agreement: Agreement, config: Config
) -> tuple[Result, list[Trained]]:
    prepared = call("Finding groups", tasks.prepare_rows, screened, agreement, config)
    training = prepared.training
    members = fan_out("Fitting the pool", tasks.fit_member, training.plan(config.base), training)
    prepared = call("Searching for hidden strata", tasks.find_strata, prepared, members, config)
    if more := prepared.training.plan(config.base)[len(members) :]:
        members += fan_out("Fitting models for them", tasks.fit_member, more, prepared.training)
    arena = call("Judging the pool", tasks.assemble_pool, prepared, members)
    names = list(dict.fromkeys(config.learners))
    learners = fan_out("Training learners", tasks.train_learner, names, arena, config)
    return conclude(screened.result, arena, learners), learners


@pipeline_flow("fairsieve-run")
def run_flow(settings: dict[str, Any]) -> Result:
    """Ingest, validate and screen the sources, train the learners, and publish the results."""
    config = Config.model_validate(settings)
    with started(config) as (run, folder):
        agreement, screened = screen_in_tasks(config)
        result, learners = screened.result.model_copy(update={"command": "run"}), list[Trained]()
        if result.status == "completed":
            result, learners = train_in_tasks(replace(screened, result=result), agreement, config)
        return announced(
            call("Publishing", tasks.publish_results, result, learners, run, folder, config)
        )
