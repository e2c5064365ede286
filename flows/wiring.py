"""What every flow shares: how it starts, and how it calls tasks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from prefect import Flow, Task
from prefect.artifacts import create_markdown_artifact
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import quote
from threadpoolctl import threadpool_limits

from fairsieve.config import Config
from fairsieve.environment import cores
from fairsieve.progress import report_progress
from fairsieve.report.summary import markdown
from fairsieve.results import Result
from fairsieve.steps.output import choose_folder
from fairsieve.tracking.runs import TrackedRun, tracked_run

_Value = TypeVar("_Value")


def pipeline_flow(name: str) -> Callable[[Callable[..., _Value]], Flow[..., _Value]]:
    runner: Any = ThreadPoolTaskRunner(max_workers=cores())
    return lambda body: Flow(body, name=name, task_runner=runner, persist_result=False)


@contextmanager
def started(config: Config) -> Iterator[tuple[TrackedRun, Path]]:
    """The MLflow run and the output folder. Tasks run in parallel, so BLAS must not."""
    folder = choose_folder(config.out)
    with tracked_run(config.experiment, folder.name) as run, threadpool_limits(1, "blas"):
        yield run, folder


def announced(result: Result) -> Result:
    """Show the summary on the flow run's page in Prefect."""
    create_markdown_artifact(markdown(result), key=f"fairsieve-{result.command}")
    return result


def call(stage: str, task: Task[..., _Value], *arguments: Any) -> _Value:
    report_progress(stage)
    # Quoting keeps Prefect from searching every large argument for futures.
    return task(*map(quote, arguments))


def fan_out(
    stage: str, task: Task[..., _Value], items: Sequence[Any], *shared: Any
) -> list[_Value]:
    """Run the task on each item in parallel. If one fails, so does the flow."""
    report_progress(stage, 0, len(items))
    futures = [task.submit(quote(item), *map(quote, shared)) for item in items]
    results = []
    for future in futures:
        results.append(future.result())
        report_progress(stage, len(results), len(items))
    return results
