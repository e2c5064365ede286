"""Steps 6 and 7: train each learner on the shared pool, evaluate it, and select one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices
from fairsieve.config import Config
from fairsieve.errors import counted, listing
from fairsieve.learners.assessment import Holdout
from fairsieve.learners.catalogue import LearnerName, Learning
from fairsieve.learners.crossfit import FOLDS, Fitted
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.fair.goal import Goal, log_odds
from fairsieve.learners.fair.penalty import fit_penalised
from fairsieve.learners.fair.thresholds import fit_thresholds
from fairsieve.learners.pool import Labelled
from fairsieve.metrics.fairness import Criterion, Gap, both_gaps
from fairsieve.metrics.report import sizeable
from fairsieve.model import Model
from fairsieve.results import GroupRecord, LearnerRecord, Result
from fairsieve.steps.prepare import Examples, Prepared
from fairsieve.steps.strata import stratum_records
from fairsieve.threads import spread


@dataclass(frozen=True)
class Arena:
    """The fitted pool, and its opinions on each part of the rows."""

    prepared: Prepared
    training: Labelled
    validation: Holdout
    test: Holdout
    benchmarks: Indices
    """For each group, the member that validation rows chose."""


@dataclass(frozen=True)
class Trained:
    model: Model
    record: LearnerRecord
    groups: pd.DataFrame


def assemble(prepared: Prepared, members: Sequence[Fitted]) -> Arena:
    judged = prepared.training.assemble(members)
    known = {} if prepared.reference is None else judged.opinions.on_rows(prepared.reference)

    def holdout(rows: Examples) -> Holdout:
        given = known if rows is prepared.validation else {}
        return Holdout.of(judged.pool, rows.features, rows.outcomes, prepared.groups, given)

    if prepared.test is prepared.validation:
        validation = test = holdout(prepared.validation)
    else:
        validation, test = spread(holdout, [prepared.validation, prepared.test])
    return Arena(prepared, judged, validation, test, validation.best_members())


def _fit(name: LearnerName, judged: Labelled, arena: Arena, config: Config) -> Model:
    learning = Learning(config.slack, config.loss, config.seed, arena.prepared.nesting)
    ensemble = Ensemble(judged.pool, learning.learn(name, judged))
    if not config.fairness:
        return Model(arena.prepared.schema, ensemble)
    model = Model(arena.prepared.schema, ensemble.graded())
    positive = judged.pool.target.positive
    column = arena.prepared.features[arena.prepared.protected]
    goal = Goal.of(
        config.fairness, config.tolerance, column, judged.outcomes == positive, judged.weights
    )
    odds = log_odds(model.ensemble.blend(judged.opinions)[:, positive])
    if config.adjusts_by == "thresholds":
        return replace(model, adjustment=fit_thresholds(odds, goal.with_margin()))
    table = judged.opinions.table
    return replace(model, adjustment=fit_penalised(odds, table, goal.with_margin(), judged.weights))


def _scores(model: Model, holdout: Holdout) -> Floats:
    """Before and after the adjustment for fairness, stacked."""
    plain = model.ensemble.blend(holdout.labelled.opinions)
    return np.stack([plain, model.adjusted(plain, holdout.frame)])


def _cross_validated(name: LearnerName, reference: Indices, arena: Arena, config: Config) -> Floats:
    """Each reference row's scores, from a learner and members that never saw it."""
    folds = arena.prepared.training.folds[reference]
    by_fold = []
    for fold in range(FOLDS):
        weights = arena.training.weights.copy()
        weights[reference[folds == fold]] = 0
        model = _fit(name, replace(arena.training, weights=weights), arena, config)
        by_fold.append(_scores(model, arena.validation))
    return np.asarray(np.choose(folds[None, :, None], by_fold))


def _gaps(scores: Floats, holdout: Holdout, protected: str | None) -> dict[Criterion, Gap]:
    if not protected:
        return {}
    target, truth = holdout.labelled.pool.target, holdout.labelled.outcomes
    return both_gaps(target, target.decide(scores), truth, holdout.frame[protected])


def train(name: LearnerName, arena: Arena, config: Config) -> Trained:
    model, prepared = _fit(name, arena.training, arena, config), arena.prepared
    if prepared.reference is None:
        on_validation = _scores(model, arena.validation)
    else:
        on_validation = _cross_validated(name, prepared.reference, arena, config)
    plain, scores = on_validation if arena.test is arena.validation else _scores(model, arena.test)
    groups = arena.test.table(scores, arena.benchmarks)
    gaps = _gaps(scores, arena.test, prepared.protected)
    score = arena.validation.selection_score(on_validation[1], arena.benchmarks)
    fairness: dict[str, Any] = {"fairness": {each: asdict(gap) for each, gap in gaps.items()}}
    if config.fairness:
        groups["fairness_price"] = (
            groups["risk"] - arena.test.table(plain, arena.benchmarks)["risk"]
        )
        fairness["tolerance_met"] = bool(gaps[config.fairness].gap <= config.tolerance)
        missed = _gaps(on_validation[1], arena.validation, prepared.protected)[config.fairness].gap
        score += float(np.fmax(missed - config.tolerance, 0))

    groups["stratum"] = groups["group"].isin(map(str, prepared.strata))
    large = sizeable(groups, config.min_group_rows)
    # Strata are chosen for their high loss, so one of them would always be the worst.
    worst = large[~large["stratum"]].nlargest(1, "risk").iloc[0]
    record = LearnerRecord(
        name=name,
        risk=groups["risk"].iloc[0],
        worst_group=worst["group"],
        worst_group_risk=worst["risk"],
        max_excess_risk=large["excess_risk"].max(),
        validation_score=score,
        rules=model.rules(),
        **fairness,
    )
    return Trained(replace(model, ensemble=model.ensemble.pruned()), record, groups)


def conclude(result: Result, arena: Arena, learners: Sequence[Trained]) -> Result:
    """Select on validation rows alone. A tie goes to the learner listed first."""
    selected = min(learners, key=lambda learner: learner.record.validation_score or 0)
    groups = [
        GroupRecord.model_validate({"learner": learner.record.name, **row})
        for learner in learners
        for row in learner.groups.to_dict("records")
    ]
    notes = [*result.notes, *arena.prepared.notes]
    rows = arena.test.cells.group_sums()
    if unseen := [str(group) for group, n in zip(arena.test.groups, rows, strict=True) if not n]:
        notes.append(f"No test rows fell in {counted(len(unseen), 'group')}: {listing(unseen, 3)}.")
    before = arena.test.table(arena.test.labelled.opinions.home_scores(0), arena.benchmarks)
    is_stratum = selected.groups["stratum"]
    records = [learner.record for learner in learners]
    update = {
        "selected": selected.record.name,
        "learners": records,
        "groups": groups,
        "strata": stratum_records(before[is_stratum], selected.groups[is_stratum]),
        "notes": notes,
    }
    return result.model_copy(update=update)
