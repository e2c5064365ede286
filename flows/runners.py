"""Calling tasks: one at a time here, or many at once in threads."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from prefect import Task, get_run_logger
from prefect.utilities.annotations import quote

from fairsieve.environment import cores
from fairsieve.learners.boosting import BoostedTrees
from fairsieve.learners.stack.all_rows import BoostingJob, boost_here
from fairsieve.progress import report_progress
from fairsieve.threads import allowing_threads

_Value = TypeVar("_Value")


def begin(stage: str, tasks: int | None = None) -> None:
    """Tell the terminal and Prefect's log that a stage begins."""
    report_progress(stage, 0, tasks)
    get_run_logger().info(stage)


class Runner:
    def call(self, stage: str, task: Task[..., _Value], *arguments: Any) -> _Value:
        begin(stage)
        return self._alone(task, *arguments)

    def delegate(self, stage: str, task: Task[..., _Value], first: Any, *others: Any) -> _Value:
        """Call a task that does long work on a sample. A cluster runs it on a worker."""
        begin(stage)
        (result,) = self._results(task, [first], others)
        return result

    def leave(self, stage: str, task: Task[..., _Value], first: Any, *others: Any) -> _Value:
        """Delegate a task whose large result stays there, for `delegate` or `fan_out` alone."""
        return self.call(stage, task, first, *others)

    def boost(self, job: BoostingJob) -> BoostedTrees:
        return boost_here(job, cores())

    def _alone(self, task: Task[..., _Value], *arguments: Any) -> _Value:
        """Call a task while nothing else runs, so that it may use every core."""
        with allowing_threads(cores()):
            # Quoting keeps Prefect from searching every large argument for futures.
            return task(*map(quote, arguments))

    def fan_out(
        self, stage: str, task: Task[..., _Value], items: Sequence[Any], *shared: Any
    ) -> list[_Value]:
        """Run the task on each item in parallel. If one fails, so does the flow."""
        begin(stage, len(items))
        results = []
        for result in self._results(task, items, shared):
            results.append(result)
            report_progress(stage, len(results), len(items))
        return results

    def _results(
        self, task: Task[..., _Value], items: Sequence[Any], shared: Sequence[Any]
    ) -> Iterator[_Value]:
        if len(items) == 1:
            yield self._alone(task, *items, *shared)
            return
        for future in [task.submit(quote(item), *map(quote, shared)) for item in items]:
            yield future.result()
