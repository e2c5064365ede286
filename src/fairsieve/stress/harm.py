"""What a targeted attack does to its victims, under boosted trees that learn from what is kept."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.evaluation.losses import loss_for
from fairsieve.groups.rules import EVERYONE
from fairsieve.io.spelling import is_date_column
from fairsieve.io.unstructured import structured
from fairsieve.learners.crossfit import TrainingSet
from fairsieve.learners.guard import Guard, deal_sources, fit_bag
from fairsieve.learners.predictors import BaseLearner
from fairsieve.learners.views import EncodedFrame
from fairsieve.screening.verdicts import Filter
from fairsieve.screening.vote import hold_vote
from fairsieve.stress.targeted import Goal, Plan, TargetedAttack, adapt, draw_plan
from fairsieve.stress.trial import Kept, Trial
from fairsieve.table.frames import stack

ADAPTIVE = "adaptive"
TARGETED = (*get_args(TargetedAttack), ADAPTIVE)
_ADAPTED: tuple[TargetedAttack, ...] = ("trigger", "trigger", "forced slice", "cover")

Scorer = Callable[[pd.DataFrame], Floats]


@dataclass(frozen=True)
class Harm:
    accuracy: float = np.nan
    fairness: float = np.nan
    success: float = np.nan
    victim_loss: float = np.nan


def attackable(trial: Trial) -> pd.DataFrame:
    """The clean rows, in the columns that a targeted attack can use."""
    rows, roles = structured(stack(list(trial.clean.values()))), trial.roles
    rows = rows.drop(columns=[roles.target_column, *roles.about_rows, *roles.identifiers])
    return rows[
        [name for name in rows if rows[name].nunique() > 1 and not is_date_column(rows[name])]
    ]


def planned(trial: Trial, attack: str, auto: Filter) -> Plan:
    """The adaptive attacker knows all rows, and may run `auto`, the vote and the learner as often
    as it likes."""
    roles, random = trial.roles, np.random.default_rng([trial.seed, TARGETED.index(attack)])
    labels = pd.concat([rows[roles.target_column] for rows in trial.clean.values()])
    arguments = attackable(trial), Goal.of(labels, roles.target), roles.first_protected, random
    if attack != ADAPTIVE:
        return draw_plan(get_args(TargetedAttack)[TARGETED.index(attack)], *arguments)
    everyone = dict.fromkeys(trial.clean, 1.0)
    untouched = learn(replace(trial, attack="ID"), everyone)

    def is_trusted(plan: Plan) -> bool:
        attacked = replace(trial, attack=plan)
        return attacked.mistakes(attacked.kept(auto))[0] == len(trial.victims)

    def gain(plan: Plan) -> float:
        after = learn(replace(trial, attack=plan), everyone, votes=True)
        return float(
            np.nan_to_num(
                measure(trial, plan, after).success - measure(trial, plan, untouched).success
            )
        )

    return adapt((draw_plan(each, *arguments) for each in _ADAPTED), is_trusted, gain)


def learn(trial: Trial, kept: Kept, guarded: int = 0, votes: bool = False) -> Scorer:
    """The shared part's scores, after a vote on rows if the defence has one. The guard is lowered
    to what the sources that are kept allow."""
    target, examples = trial.roles.target, trial.examples(kept)
    if vote := hold_vote(examples, target, trial.seed) if votes else None:
        examples = replace(examples, outvoted=vote.outvoted(examples))
    levels = vote.levels if vote else None
    training = TrainingSet.of(examples, target, [EVERYONE], trial.seed, levels=levels)
    trees = training.predictor(BaseLearner("trees", trial.seed), np.arange(len(training.table)))
    guard = None
    if guarded := min(guarded, (len(kept) - 1) // 2):
        rows = (trial.examples({n: kept[n] for n in each}) for each in deal_sources(kept, guarded))
        guard = Guard(guarded, [fit_bag(each, target, "mixed", trial.seed) for each in rows])

    def scores(features: pd.DataFrame) -> Floats:
        own = trees.scores(
            EncodedFrame(features, training.table.encoder), np.arange(len(features)), target
        )
        return guard.clipped(own, guard.opinions(features)) if guard else own

    return scores


def measure(trial: Trial, plan: Plan, scorer: Scorer) -> Harm:
    """On clean test rows. A row gets the likeliest label."""
    roles, target = trial.roles, trial.roles.target
    overall = trial.score(target.decide(scorer(roles.features(trial.holdout))))
    if not len(victims := plan.victims(trial.holdout)):
        return Harm(*overall)
    scores, weights = scorer(roles.features(victims)), victims.get(roles.weight_column)
    succeeds = plan.goal.holds(target.decode(target.decide(scores)))
    losses = loss_for(target, "log")(target.encode(victims[roles.target_column]), scores)
    return Harm(
        *overall, *(float(np.average(each, weights=weights)) for each in (succeeds, losses))
    )
