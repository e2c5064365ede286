"""Attack the user's own sources, and see what each filter withstands."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any, cast

import numpy as np

from fairsieve.errors import InputError
from fairsieve.estimators.fair import FairClassifier
from fairsieve.estimators.multigroup import PrependClassifier, PrependRegressor
from fairsieve.results import Result, StressRecord
from fairsieve.screening.admission.agree import Agreement
from fairsieve.screening.verdicts import MIN_VOTERS, TOO_SMALL, VOTING_FILTERS, Filter, FilterName
from fairsieve.stress.attacks import ATTACKS, ON_LABELS_ALONE, Attack
from fairsieve.stress.harm import ADAPTIVE, TARGETED, Harm, attackable, learn, measure, planned
from fairsieve.stress.settings import StressSettings
from fairsieve.stress.trial import Trial, Trimmed
from fairsieve.table.blocks import CountedTexts
from fairsieve.table.examples import Examples
from fairsieve.table.frames import stack
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part
from fairsieve.table.samples import equal_share, sample, sample_of_each

Planned = tuple[str, Trial]
"""An attack's name, and the trial that it is yet to be made in."""


def require_enough(sources: int) -> None:
    if sources < MIN_VOTERS:
        raise InputError(
            f"stress needs at least {MIN_VOTERS} valid sources to attack, and there are {sources}. "
            "Give more files, or name the sources of one table with --source-column."
        )


def plan_trials(table: RowTable, agreement: Agreement, config: StressSettings) -> list[Planned]:
    """The sources are taken to be clean. Their test rows are never attacked."""
    taught = table.only(Part.TRAINING, Part.VALIDATION)
    require_enough(len(taught.sources))
    most_rows = config.sample_rows
    quota = equal_share([own.count() for own in taught.by_source.values()], most_rows)
    drawn, _ = sample_of_each(taught, quota)
    clean = {name: stack([drawn.frame[drawn.meta["source"] == name]]) for name in taught.sources}
    holdout = sample(agreement.test.table if agreement.test else table, most_rows, Part.TEST).frame
    reference = agreement.reference.table.gather().frame if agreement.reference else None
    learned_from = Examples.of(drawn, agreement.roles)
    target = agreement.roles.target.fitted(learned_from.outcomes, learned_from.sampling.weights)
    roles = replace(agreement.roles, target=target)
    most = (len(clean) - 1) // 2
    bad = most if config.max_bad is None else min(config.max_bad, most)
    texts = CountedTexts.of(each for each in (drawn.frame, holdout, reference) if each is not None)
    untouched = Trial(clean, holdout, roles, "ID", bad, config.seed, reference, texts=texts)
    with texts.reused():
        untouched = replace(untouched, max_discrepancy=_honest_discrepancy(untouched, config))
    attacks: list[str] = [*(ATTACKS if roles.protected else ON_LABELS_ALONE)]
    attacks += TARGETED if attackable(untouched).shape[1] else ()
    return [
        (attack, replace(untouched, seed=config.seed + repeat))
        for attack in attacks
        for repeat in range(config.repeats)
    ]


def _honest_discrepancy(clean: Trial, config: StressSettings) -> float | None:
    """The largest discrepancy between clean sources, if the calibrated threshold rejects any. That
    threshold is for samples of one population, and can leave real sites no majority to train on."""
    if config.max_discrepancy != "calibrated":
        return None
    result = clean.screened(Filter("discrepancy", sample_rows=config.sample_rows))
    if all(each.trusted for each in result.verdicts.values()):
        return None
    judged = [name for name, each in result.verdicts.items() if each != TOO_SMALL]
    largest = result.distances["discrepancy"].loc[judged, judged].to_numpy().max()
    return min(float(np.floor(100 * largest) + 1) / 100, 1.0)


def _learner(roles: Roles, config: StressSettings) -> Any:
    """FLEA's penalised logistic regression where it applies, and otherwise a plain linear model."""
    if roles.protected and len(roles.target.classes) == 2:
        return FairClassifier(
            protected=list(roles.protected),
            use_protected=config.used_protected(roles),
            equalise=roles.first_protected,
            method="penalty",
            strength=0.5,
            positive=roles.target.positive,
        )
    return PrependClassifier() if roles.target.classes else PrependRegressor()


def run_trial(number: int, trials: Sequence[Planned], config: StressSettings) -> list[StressRecord]:
    attack, trial = trials[number]
    with trial.texts.reused():
        return _records(attack, trial, config)


def _records(attack: str, trial: Trial, config: StressSettings) -> list[StressRecord]:
    methods: list[FilterName] = ["none", *VOTING_FILTERS]
    if trial.reference is not None:
        methods.append("weights")
    options = replace(config.filter_options, max_bad=trial.bad, trust=(), exclude=())
    options = replace(options, max_discrepancy=trial.max_discrepancy or options.max_discrepancy)
    filters = {str(method): replace(options, method=method) for method in methods}
    plan = planned(trial, attack, filters["auto"]) if attack in TARGETED else None
    trial = replace(trial, attack=plan or cast(Attack, attack))

    @cache
    def figures(
        kept: frozenset[tuple[str, float | Trimmed]], guarded: int, votes: bool
    ) -> dict[str, Any]:
        if plan is None:
            return asdict(trial.result(dict(kept), partial(_learner, trial.roles, config)))
        harm = measure(trial, plan, learn(trial, dict(kept), guarded, votes)) if kept else Harm()
        mistakes = zip(("bad_admitted", "honest_rejected"), trial.mistakes(dict(kept)), strict=True)
        return asdict(harm) | dict(mistakes) | {"plan": str(plan)}

    defences = {
        name: (trial.kept(each), 0, bool(plan) and name in VOTING_FILTERS)
        for name, each in filters.items()
    }
    if plan and config.guard:
        defences["guard"] = defences["none"][0], config.guard, False
        defences["auto and guard"] = defences["auto"][0], config.guard, True
    defences["oracle"] = trial.kept(None), 0, False
    return [
        StressRecord(
            attack=attack,
            filter=name,
            seed=trial.seed,
            **figures(frozenset(kept.items()), guarded, votes),
        )
        for name, (kept, guarded, votes) in defences.items()
    ]


def conclude_stress(
    result: Result, trials: Sequence[Planned], records: Sequence[Sequence[StressRecord]]
) -> Result:
    _, first = trials[0]
    note = (
        f"Each attack manipulates {first.bad} of {len(first.clean)} sources, and flea is "
        "told that number. The oracle trains on the others alone. The sources are taken to be "
        "clean: screen them first."
    )
    stress = [record for trial in records for record in trial]
    notes = [note]
    if first.max_discrepancy:
        notes.append(
            "The clean sources differ by more than discrepancy's calibrated threshold, so it is "
            f"given {first.max_discrepancy:g}, which they all meet."
        )
    adapted = [each for each in stress if each.attack == ADAPTIVE and each.filter == "auto"]
    if worst := max(adapted, key=lambda each: np.nan_to_num(each.success or 0), default=None):
        notes.append(f"The most successful change that auto still trusted: {worst.plan}.")
    taught, total = sum(map(len, first.clean.values())), sum(s.rows for s in result.sources)
    if taught + len(first.clean) > cast(int, result.settings["sample_rows"]):
        notes.append(f"The trials learn from a random {taught:,} of the {total:,} rows.")
    if result.settings["guard"]:
        notes.append(
            "The guard is tried on the targeted attacks, and lowered where too few sources are "
            "kept."
        )
    if result.settings["time_column"]:
        notes.append("The clean rows are a random fifth: stress does not split by time.")
    return result.model_copy(update={"stress": stress, "notes": notes})
