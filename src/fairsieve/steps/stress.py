"""Attack the user's own sources, and see what each filter withstands."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from fairsieve.config import Config
from fairsieve.errors import InputError
from fairsieve.learners.fair.classifier import FairClassifier
from fairsieve.learners.prepend import PrependClassifier, PrependRegressor
from fairsieve.results import Result, StressRecord
from fairsieve.screening.attacks import ATTACKS, ON_LABELS_ALONE
from fairsieve.screening.trial import Trial
from fairsieve.screening.verdicts import MIN_VOTERS, VOTING_FILTERS, FilterName
from fairsieve.steps.agree import Agreement
from fairsieve.table.examples import Examples
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part, RowTable


def require_enough(sources: int) -> None:
    if sources < MIN_VOTERS:
        raise InputError(
            f"stress needs at least {MIN_VOTERS} valid sources to attack, and there are {sources}. "
            "Give more files, or name the sources of one table with --source-column."
        )


def plan_trials(table: RowTable, agreement: Agreement, config: Config) -> list[Trial]:
    """The sources are taken to be clean. Their test rows are never attacked."""
    taught = table.only(Part.TRAINING, Part.VALIDATION)
    clean = {name: taught.by_source[name].gather().frame for name in taught.sources}
    require_enough(len(clean))
    holdout = (agreement.test.table if agreement.test else table).gather(Part.TEST).frame
    reference = agreement.reference.table.gather().frame if agreement.reference else None
    learned_from = Examples.of(taught.gather(), agreement.roles)
    target = agreement.roles.target.fitted(learned_from.outcomes, learned_from.sampling.weights)
    roles = replace(agreement.roles, target=target)
    most = (len(clean) - 1) // 2
    bad = most if config.max_bad is None else min(config.max_bad, most)
    return [
        Trial(clean, holdout, roles, attack, bad, config.seed + repeat, reference)
        for attack in (ATTACKS if agreement.roles.protected else ON_LABELS_ALONE)
        for repeat in range(config.repeats)
    ]


def _learner(roles: Roles, config: Config) -> Any:
    """FLEA's penalised logistic regression where it applies, and otherwise a plain linear model."""
    if roles.protected and len(roles.target.classes) == 2:
        return FairClassifier(
            protected=roles.protected,
            method="penalty",
            strength=0.5,
            blind=config.blind,
            positive=roles.target.positive,
        )
    return PrependClassifier() if roles.target.classes else PrependRegressor()


def run_trial(number: int, planned: Sequence[Trial], config: Config) -> list[StressRecord]:
    trial = replace(planned[number])  # A copy, so that the attacked tables go with it.
    methods: list[FilterName] = ["none", *VOTING_FILTERS]
    if trial.reference is not None:
        methods.append("weights")
    options = replace(config.filter_options, max_bad=trial.bad, trust=(), exclude=())
    defences = {method: replace(options, method=method) for method in methods} | {"oracle": None}
    outcomes, records = {}, []
    for name, defence in defences.items():
        kept = trial.kept(defence)
        if (key := frozenset(kept.items())) not in outcomes:
            outcomes[key] = trial.result(kept, partial(_learner, trial.roles, config))
        figures = asdict(outcomes[key])
        records.append(StressRecord(attack=trial.attack, filter=name, seed=trial.seed, **figures))
    return records


def conclude_stress(
    result: Result, trials: Sequence[Trial], records: Sequence[Sequence[StressRecord]]
) -> Result:
    note = (
        f"Each attack manipulates {trials[0].bad} of {len(trials[0].clean)} sources, and flea is "
        "told that number. The oracle trains on the others alone. The sources are taken to be "
        "clean: screen them first."
    )
    stress = [record for trial in records for record in trial]
    notes = [note]
    if result.settings["time_column"]:
        notes.append("The clean rows are a random fifth: stress does not split by time.")
    return result.model_copy(update={"stress": stress, "notes": notes})
