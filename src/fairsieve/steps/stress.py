"""Attack the user's own sources, and see what each filter withstands."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from fairsieve.config import Config
from fairsieve.data.frames import stack
from fairsieve.data.splits import Part
from fairsieve.errors import InputError
from fairsieve.learners.fair.classifier import FairClassifier
from fairsieve.learners.prepend import PrependClassifier, PrependRegressor
from fairsieve.learners.trial import Trial
from fairsieve.results import Result, StressRecord
from fairsieve.sources.attacks import ATTACKS, ON_LABELS_ALONE
from fairsieve.sources.evidence import Roles
from fairsieve.sources.verdicts import MIN_VOTERS, VOTING_FILTERS, Method
from fairsieve.steps.admit import Admitted
from fairsieve.steps.agree import Agreement


def require_enough(sources: int) -> None:
    if sources < MIN_VOTERS:
        raise InputError(
            f"stress needs at least {MIN_VOTERS} valid sources to attack, and there are {sources}. "
            "Give more files, or name the sources of one table with --source-column."
        )


def plan_trials(sources: Sequence[Admitted], agreement: Agreement, config: Config) -> list[Trial]:
    """The sources are taken to be clean. Their test rows are never attacked."""
    clean = {
        source.record.name: rows
        for source in sources
        if len(rows := source.rows_in(Part.TRAINING, Part.VALIDATION))
    }
    require_enough(len(clean))
    holdout = stack([source.rows_in(Part.TEST) for source in sources])
    if agreement.test:
        holdout = agreement.labelled_rows(agreement.test)
    reference = agreement.reference_rows()
    most = (len(clean) - 1) // 2
    bad = most if config.max_bad is None else min(config.max_bad, most)
    return [
        Trial(clean, holdout, agreement.roles, attack, bad, config.seed + repeat, reference)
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
    methods: list[Method] = ["none", *VOTING_FILTERS]
    if trial.reference is not None:
        methods.append("weights")
    options = replace(
        config.filter_options, max_bad=trial.bad, seed=trial.seed, trust=(), exclude=()
    )
    defences = {method: replace(options, method=method) for method in methods} | {"oracle": None}
    outcomes, records = {}, []
    for name, defence in defences.items():
        kept = trial.row_weights(defence)
        if (key := frozenset(kept.items())) not in outcomes:
            outcomes[key] = trial.outcome(kept, partial(_learner, trial.roles, config))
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
    return result.model_copy(update={"stress": stress, "notes": [note]})
