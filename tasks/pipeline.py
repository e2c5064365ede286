"""One task for each step. Nothing is cached: hashing large inputs costs more than it saves."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State

from fairsieve.learners.crossfit import Fitted, Training
from fairsieve.learners.predictors import Recipe
from fairsieve.steps import admit, agree, ingest, prepare, publish, screen, strata, stress, train
from fairsieve.threads import one_native_thread

_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")


def _may_pass(task: Any, task_run: Any, state: State[Any]) -> bool:
    """Bad input and our own faults would only fail again."""
    return isinstance(state.result(raise_on_failure=False), OSError | MemoryError)


def as_task(name: str, step: Callable[_Arguments, _Value]) -> Task[_Arguments, _Value]:
    @wraps(step)
    def limited(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Value:
        with one_native_thread():
            return step(*args, **kwargs)

    return Task(
        limited,
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=2,
        retry_delay_seconds=2,
        retry_condition_fn=_may_pass,
    )


def _fit_member(member: tuple[Recipe, int], training: Training) -> Fitted:
    return training.fit_member(*member)


ingest_file = as_task("ingest", ingest.ingest)
agree_on_schema = as_task("agree on the schema", agree.settle)
validate_source = as_task("validate", admit.admit)
screen_sources = as_task("screen", screen.screen)
prepare_rows = as_task("split and group", prepare.prepare)
fit_member = as_task("fit a pool member", _fit_member)
find_strata = as_task("find hidden strata", strata.add_strata)
assemble_pool = as_task("assemble the pool", train.assemble)
train_learner = as_task("train a learner", train.train)
run_trial = as_task("attack and defend", stress.run_trial)
publish_results = as_task("publish", publish.publish)
