"""The whole pipeline, stage by stage."""

from functools import partial

from fairsieve.errors import counted
from fairsieve.flows.context import RunContext
from fairsieve.flows.wiring import pipeline_flow
from fairsieve.learners.crossfit import fit_pool
from fairsieve.promotion.candidate import Candidate
from fairsieve.results import Result
from fairsieve.runtime.publish import RunOutput
from fairsieve.tasks import pipeline as tasks
from fairsieve.training.all_rows import has_more_to_learn
from fairsieve.training.strata import with_strata


@pipeline_flow("run")
def run_flow(run: RunContext) -> Result:
    """Validate and screen the sources, train the learners, and publish the results."""
    runner, config = run.runner, run.config
    call, fan_out = runner.call, runner.fan_out

    sources, agreement = run.validate(run.read_sources())
    trusted = run.screen(sources, agreement)
    if trusted.result.status == "no_majority":
        return run.publish(RunOutput(trusted.result))

    split = call("Splitting the rows", tasks.split_rows, trusted, agreement, config)
    prepared = call("Finding groups", tasks.prepare_rows, split, trusted, agreement, config)

    base, roles = config.pool_base(prepared.training.target), agreement.roles
    fit = partial(fan_out, "Fitting the pool", tasks.fit_member)
    held_out = fit_pool(prepared.training, base, fit)
    strata = runner.delegate("Searching for hidden strata", tasks.find_strata, held_out, config)
    prepared = with_strata(prepared, strata)
    fit = partial(fan_out, "Fitting models for them", tasks.fit_member)
    held_out = fit_pool(prepared.training, base, fit, earlier=held_out)
    if has_more_to_learn(prepared, held_out.pool):
        stage = f"Growing the trees on {counted(split.record.train, 'row')}"
        inputs = split.training, roles, prepared, held_out, runner.boost
        held_out = call(stage, tasks.learn_from_all_rows, *inputs)

    bags, shared = [], (split.table, roles, config)
    if prepared.bags:
        bags = fan_out("Fitting the guard's bags", tasks.fit_bag, prepared.bags, *shared)
    scored = runner.leave("Scoring the pool", tasks.score_pool, prepared, held_out, config, bags)
    names = list(dict.fromkeys(config.learners))
    learners = fan_out("Training learners", tasks.train_learner, names, scored, config)
    trials = runner.delegate("Leaving sites out", tasks.try_sites, prepared)
    arguments = trusted.result, scored, learners, trials, config
    result = runner.delegate("Selecting", tasks.select_learner, *arguments)

    model = next(each.model for each in learners if each.record.name == result.selected)
    candidate = Candidate.of(model, prepared.groups, split, trusted, agreement)
    return run.publish(RunOutput(result, learners, candidate, trusted.listings))
