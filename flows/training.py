"""The whole pipeline, stage by stage."""

from functools import partial

from fairsieve.errors import counted
from fairsieve.flows.context import RunContext
from fairsieve.flows.wiring import pipeline_flow
from fairsieve.learners.crossfit import fit_pool
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.pool import OutOfSample
from fairsieve.promotion.candidate import Candidate
from fairsieve.results import Result
from fairsieve.runtime.publish import RunOutput
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles
from fairsieve.tasks import pipeline as tasks
from fairsieve.training.all_rows import has_more_to_learn
from fairsieve.training.alternatives import can_search
from fairsieve.training.drift import History
from fairsieve.training.evaluate import selected_among
from fairsieve.training.prepare import Prepared
from fairsieve.training.refit import all_rows, fit_pool_again, with_refit
from fairsieve.training.strata import with_strata


@pipeline_flow("run")
def run_flow(run: RunContext) -> Result:
    """Validate and screen the sources, train the learners, and publish the results."""
    runner, config = run.runner, run.config
    call, delegate, fan_out = runner.call, runner.delegate, runner.fan_out

    sources, agreement = run.validate(run.read_sources())
    trusted, roles = run.screen(sources, agreement), agreement.roles
    if trusted.result.status == "no_majority":
        return run.publish(RunOutput(trusted.result, listings=trusted.listings))

    split, history = (
        call("Splitting the rows", tasks.split_rows, trusted, agreement, config),
        History(),
    )
    if roles.time_column:
        history = call("Backtesting", tasks.study_history, trusted, agreement, config)
    prepared = call(
        "Finding groups", tasks.prepare_rows, split, trusted, history, agreement, config
    )

    base = config.pool_base(prepared.training.target)
    fit = partial(fan_out, "Fitting the pool", tasks.fit_member)
    held_out = fit_pool(prepared.training, base, fit)
    strata = delegate("Searching for hidden strata", tasks.find_strata, held_out, config)
    prepared = with_strata(prepared, strata)
    fit = partial(fan_out, "Fitting models for them", tasks.fit_member)
    held_out = fit_pool(prepared.training, base, fit, earlier=held_out)
    held_out = _with_every_row(run, split.training, roles, prepared, held_out)
    bags = _guard_bags(run, split.table, roles, prepared)

    scored = runner.leave("Scoring the pool", tasks.score_pool, prepared, held_out, config, bags)
    names = list(dict.fromkeys(config.learners))
    learners = fan_out("Training learners", tasks.train_learner, names, scored, config)
    trials = None
    if prepared.training.given.has_several_sources:
        trials = delegate("Leaving sites out", tasks.try_sites, prepared)
    result = delegate(
        "Selecting", tasks.select_learner, trusted.result, scored, learners, trials, config
    )
    selected, shipped = selected_among(learners, result), None

    if can_search(prepared, config):
        stage = "Searching for a less discriminatory alternative"
        result = delegate(stage, tasks.search_alternatives, result, scored, learners, config)

    if config.refit and trusted.reference is None:
        whole = call(
            "Gathering all rows", tasks.prepare_refit, prepared, trusted, agreement, config
        )
        fit = partial(fan_out, "Refitting on all rows", tasks.fit_member)
        held_out = fit_pool_again(prepared, selected, whole, config, fit)
        held_out = _with_every_row(run, all_rows(trusted), roles, whole, held_out)
        bags = _guard_bags(run, all_rows(trusted), roles, whole)
        shipped = delegate(
            "Completing the refit", tasks.ship, whole, held_out, selected, bags, config
        )
        result = with_refit(result, shipped)

    candidate = Candidate.of(selected, shipped, prepared.groups, split, trusted, agreement)
    return run.publish(RunOutput(result, learners, shipped, candidate, trusted.listings))


def _with_every_row(
    run: RunContext, table: RowTable, roles: Roles, prepared: Prepared, held_out: OutOfSample
) -> OutOfSample:
    """The pool, with its trees grown again on the whole table if it was fitted on a sample."""
    if not has_more_to_learn(prepared, held_out.pool):
        return held_out
    stage = f"Growing the trees on {counted(prepared.rows, 'row')}"
    arguments = table, roles, prepared, held_out, run.runner.boost
    return run.runner.call(stage, tasks.learn_from_all_rows, *arguments)


def _guard_bags(
    run: RunContext, table: RowTable, roles: Roles, prepared: Prepared
) -> list[Ensemble]:
    if not prepared.bags:
        return []
    shared = table, roles, run.config
    return run.runner.fan_out("Fitting the guard's bags", tasks.fit_bag, prepared.bags, *shared)
