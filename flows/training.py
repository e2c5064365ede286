"""The whole pipeline."""

from fairsieve.config import Config
from fairsieve.flows.runners import Runner
from fairsieve.flows.wiring import pipeline_flow
from fairsieve.steps.admit import Admitted
from fairsieve.steps.agree import Agreement
from fairsieve.steps.comparison import Candidate
from fairsieve.steps.publish import Outcome
from fairsieve.steps.train import conclude
from fairsieve.tasks import pipeline as tasks


@pipeline_flow("run")
def run_flow(
    runner: Runner, sources: list[Admitted], agreement: Agreement, config: Config
) -> Outcome:
    """Validate and screen the sources, train the learners, and publish the results."""
    call, fan_out = runner.call, runner.fan_out
    screened = call("Screening sources", tasks.screen_sources, sources, agreement, config)
    if screened.result.status == "no_majority":
        return Outcome(screened.result)

    prepared = call("Finding groups", tasks.prepare_rows, screened, agreement, config)
    training = prepared.training
    members = fan_out("Fitting the pool", tasks.fit_member, training.plan(config.base), training)
    prepared = call("Searching for hidden strata", tasks.find_strata, prepared, members, config)
    if more := prepared.training.plan(config.base)[len(members) :]:
        members += fan_out("Fitting models for them", tasks.fit_member, more, prepared.training)
    arena = call("Judging the pool", tasks.assemble_pool, prepared, members)
    names = list(dict.fromkeys(config.learners))
    learners = fan_out("Training learners", tasks.train_learner, names, arena, config)

    result = conclude(screened.result, arena, learners)
    if not config.registered_model:
        return Outcome(result, learners)
    model = next(each.model for each in learners if each.record.name == result.selected)
    return Outcome(result, learners, Candidate.of(model, prepared.groups, screened, agreement))
