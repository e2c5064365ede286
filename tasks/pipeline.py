"""One task for each step. Nothing is cached: hashing large inputs costs more than it saves."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task, runtime
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.utilities.annotations import quote

from fairsieve.errors import InputError
from fairsieve.learners import crossfit
from fairsieve.runtime import publish, select
from fairsieve.runtime import screening as screen
from fairsieve.runtime.monitor import monitor
from fairsieve.screening import outvote
from fairsieve.screening.admission import admit, agree, disclose, ingest, sentinels
from fairsieve.stress import trials as stress
from fairsieve.threads import one_native_thread
from fairsieve.training import (
    all_rows,
    alternatives,
    bags,
    drift,
    evaluate,
    prepare,
    refit,
    sites,
    split,
    strata,
    train,
)

_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")


def _may_pass(task: Any, task_run: Any, state: State[Any]) -> bool:
    """Bad input and our own faults would only fail again."""
    return isinstance(state.result(raise_on_failure=False), OSError | MemoryError)


def as_task(
    name: str, step: Callable[_Arguments, _Value], subject: Callable[[Any], object] | None = None
) -> Task[_Arguments, _Value]:
    """`subject` says, from the first argument, what a run of the task is named after."""

    def run_name() -> str:
        first = next(iter(runtime.task_run.parameters.values()))
        first = first.unquote() if isinstance(first, quote) else first
        return f"{name}: {subject(first)}" if subject else name

    @wraps(step)
    def limited(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Value:
        try:
            with one_native_thread():
                return step(*args, **kwargs)
        except InputError as error:
            # Prefect stores the message of a task that fails.
            error.args = (error.redacted(),)
            raise

    return Task(
        limited,
        name=name,
        task_run_name=run_name if subject else None,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=2,
        retry_delay_seconds=2,
        retry_condition_fn=_may_pass,
    )


ingest_source = as_task("ingest", ingest.ingest, lambda files: files[0].name)
agree_on_schema = as_task("agree on the schema", agree.agree)
agree_on_person = as_task("agree on the ID column", agree.agree_on_person)
validate_source = as_task("validate", admit.admit, lambda agreed: agreed.source.name)
set_aside_sentinels = as_task("set aside sentinels", sentinels.set_aside_sentinels)
hide_rare_values = as_task("hide rare values", disclose.disclose)
screen_sources = as_task("screen", screen.screen_admitted)
vote_on_rows = as_task("vote on rows", outvote.vote_on_rows)
split_rows = as_task("split", split.split_rows)
study_history = as_task("backtest", drift.study_history)
prepare_rows = as_task("find groups", prepare.prepare)
fit_member = as_task("fit a pool member", crossfit.fit_member)
fit_bag = as_task("fit a bag of sources", bags.learn_bag)
find_strata = as_task("find hidden strata", strata.find_strata)
learn_from_all_rows = as_task("grow the trees on all rows", all_rows.learn_from_all_rows)
score_pool = as_task("score the pool", train.score_pool)
try_sites = as_task("leave sites out", sites.try_sites)
train_learner = as_task("train a learner", evaluate.train_and_evaluate, str)
select_learner = as_task("select", select.select_learner)
search_alternatives = as_task("search for alternatives", alternatives.with_alternatives)
prepare_refit = as_task("gather all rows", refit.prepare_refit)
ship = as_task("complete the refit", refit.ship)
run_trial = as_task("attack and defend", stress.run_trial)
publish_results = as_task("publish", publish.publish)
check_new_rows = as_task("check new rows", monitor)
