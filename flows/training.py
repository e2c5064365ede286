"""The whole pipeline."""

from typing import Any

from prefect import flow
from prefect.task_runners import ThreadPoolTaskRunner
from threadpoolctl import threadpool_limits

from fairsieve.config import Config
from fairsieve.environment import cores
from fairsieve.flows.wiring import call, fan_out
from fairsieve.results import Result
from fairsieve.steps.agree import Agreement
from fairsieve.steps.ingest import find_files
from fairsieve.steps.output import choose_folder
from fairsieve.steps.screen import Screened
from fairsieve.steps.train import Trained, conclude
from fairsieve.tasks import pipeline as tasks
from fairsieve.tracking.runs import tracked_run


def screen_in_tasks(config: Config) -> tuple[Agreement, Screened]:
    files = fan_out("Reading files", tasks.ingest_file, find_files(config), config)
    sources = [source for file in files for source in file]
    agreement = call("Agreeing on the schema", tasks.agree_on_schema, sources, config)
    valid = fan_out("Validating sources", tasks.validate_source, sources, agreement, config.seed)
    return agreement, call("Screening sources", tasks.screen_sources, valid, agreement, config)


def train_in_tasks(
    screened: Screened, agreement: Agreement, config: Config
) -> tuple[Result, list[Trained]]:
    prepared = call("Finding groups", tasks.prepare_rows, screened.trusted, agreement, config)
    training = prepared.training
    members = fan_out("Fitting the pool", tasks.fit_member, training.plan(config.base), training)
    arena = call("Judging the pool", tasks.assemble_pool, prepared, members, agreement.features)
    names = list(dict.fromkeys(config.learners))
    learners = fan_out("Training learners", tasks.train_learner, names, arena, config)
    return conclude(screened.result, arena, learners), learners


@flow(
    name="fairsieve-run",
    task_runner=ThreadPoolTaskRunner(max_workers=cores()),
    persist_result=False,
)
def run_flow(settings: dict[str, Any]) -> Result:
    """Ingest, validate and screen the sources, train the learners, and publish the results."""
    config = Config.model_validate(settings)
    folder = choose_folder(config.out)
    with tracked_run(config.experiment, folder.name) as run, threadpool_limits(1, "blas"):
        agreement, screened = screen_in_tasks(config)
        result, learners = screened.result, list[Trained]()
        if result.status == "completed":
            result, learners = train_in_tasks(screened, agreement, config)
        return call("Publishing", tasks.publish_results, result, learners, run, folder, config)
