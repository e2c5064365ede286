"""Calling tasks, alone or many at once."""

from collections.abc import Sequence
from typing import Any, TypeVar

from prefect import Task
from prefect.utilities.annotations import quote

from fairsieve.progress import report_progress

_Value = TypeVar("_Value")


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
