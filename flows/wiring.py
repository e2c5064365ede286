"""What makes a function of stages a flow: its parameters, its MLflow run and its runner."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from prefect import Flow, State, get_run_logger, runtime
from prefect.states import Completed, Failed
from prefect.task_runners import ThreadPoolTaskRunner
from threadpoolctl import threadpool_limits

from fairsieve.config import Config, Pipeline, load_config
from fairsieve.environment import cores
from fairsieve.errors import InputError
from fairsieve.flows.context import RunContext, Unchanged, handed_over
from fairsieve.flows.events import announce, link_to_mlflow, prefect_tags
from fairsieve.flows.parameters import in_terms_of_the_form, settings_of_run
from fairsieve.flows.runners import Runner
from fairsieve.flows.served import end_with_the_serving_process, labelled_as_alive
from fairsieve.report.headlines import headlines
from fairsieve.results import Result
from fairsieve.runtime.output import choose_folder, new_folder_name
from fairsieve.runtime.publish import RunOutput
from fairsieve.screening.verdicts import FilterName
from fairsieve.tracking.registry import require_registry
from fairsieve.tracking.runs import tracked_run
from fairsieve.tracking.store import naming_mlflow

Work = Callable[[RunContext], Result]

_PARAMETERS = """

Args:
    config: The absolute path of a configuration. It is read anew for each run.
    sources: Files, folders or patterns, in place of the configuration's.
    filter: How sources are screened.
    seed: Seeds the split and everything else that is random.
    experiment: The MLflow experiment.
    out: The folder in which the run gets a folder of its own.
    settings: Any other keys of the configuration, as YAML such as `recall: 0.8`. Null unsets a
        key. A run of the whole pipeline can replace the champion. For a trial that registers
        nothing, add `registered_model: null`.
"""


def pipeline_flow(command: Pipeline) -> Callable[[Work], Flow[..., Any]]:
    def decorate(work: Work) -> Flow[..., Any]:
        def flow(
            config: str | None = None,
            sources: list[str] | None = None,
            filter: FilterName | None = None,
            seed: int | None = None,
            experiment: str | None = None,
            out: str | None = None,
            settings: str | dict[str, Any] | None = None,
        ) -> Result | State[Any]:
            if handover := handed_over():
                loaded = handover.config
            else:
                loaded = settings_of_run(
                    load_config,
                    config=config,
                    sources=sources,
                    filter=filter,
                    seed=seed,
                    experiment=experiment,
                    out=out,
                    settings=settings,
                )
            return conclude(partial(_perform, command, work, loaded), loaded.out)

        # Deployments find a flow by its module and name, and describe it by its docstring.
        flow.__module__, flow.__name__ = work.__module__, work.__name__
        flow.__doc__ = f"{work.__doc__}{_PARAMETERS}"
        threads: Any = ThreadPoolTaskRunner(max_workers=cores())
        return Flow(
            flow,
            name=f"fairsieve-{command}",
            description=work.__doc__,
            task_runner=threads,
            persist_result=False,
        )

    return decorate


def conclude(perform: Callable[[str | None], Result], out: str | None) -> Result | State[Any]:
    """Do the work. A deployment's run gets a folder of its own, and ends in a telling state."""
    if not runtime.deployment.id:
        return perform(out)
    end_with_the_serving_process()
    with labelled_as_alive(), in_terms_of_the_form():
        result = perform(out and str(Path(out, new_folder_name())))
    message = " ".join([*headlines(result), f"The results are in {result.out}."])
    get_run_logger().info(" ".join([message, *link_to_mlflow(result).values()]))
    status = result.status if result.is_accepted else result.outcome
    name = status.replace("_", " ").capitalize()
    return (Completed if result.is_accepted else Failed)(name=name, message=message)


def _perform(command: Pipeline, work: Work, config: Config, out: str | None) -> Result:
    folder = choose_folder(out)
    if command == "run" and config.registered_model:
        require_registry(config.registered_model)
    # Tasks run in parallel, so BLAS must not.
    with tracked_run(config.experiment, folder.name, command) as run, threadpool_limits(1, "blas"):
        with naming_mlflow():
            run.log_settings(config.model_dump(mode="json"))
            run.log(tags=prefect_tags())
        run.require_artifact_store()
        previous, notes = None, []
        try:
            previous = run.previous_result(command)
        except InputError as error:
            notes.append(f"This run is not compared with the last one: {error}")
        with config.open_store() as store, _runner(config, store.folder) as runner:
            context = RunContext(command, config, runner, store.cache, run, folder, previous, notes)
            try:
                result = work(context)
            except Unchanged as unchanged:
                result = context.publish(RunOutput(*unchanged.args))
    announce(result, config.experiment, config.exclude)
    return result


def _runner(config: Config, folder: str) -> AbstractContextManager[Runner]:
    if config.runner == "threads":
        return nullcontext(Runner())
    from fairsieve.flows.cluster import dask_runner

    return dask_runner(config.dask_address, folder)
