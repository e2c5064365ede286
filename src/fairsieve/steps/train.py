"""Train each learner on the shared pool, and evaluate it."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices
from fairsieve.config import Config
from fairsieve.groups.bands import levels_of
from fairsieve.learners.assessment import Holdout
from fairsieve.learners.catalogue import LearnerName, LearnerSettings
from fairsieve.learners.crossfit import FOLDS
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.fair.constraint import Constraint, log_odds
from fairsieve.learners.fair.penalty import fit_penalised
from fairsieve.learners.fair.thresholds import fit_thresholds
from fairsieve.learners.pool import OutOfSample
from fairsieve.metrics.fairness import Criterion, Gap, both_gaps, by_level
from fairsieve.metrics.report import sizeable
from fairsieve.model import Model
from fairsieve.results import LearnerRecord
from fairsieve.steps.prepare import Prepared
from fairsieve.table.examples import Examples
from fairsieve.threads import parallel_map


@dataclass(frozen=True)
class ScoredPool:
    """The fitted pool, and its predictions on each part of the rows."""

    prepared: Prepared
    training: OutOfSample
    validation: Holdout
    test: Holdout
    benchmarks: Indices
    """For each group, the member that validation rows chose."""


@dataclass(frozen=True)
class Trained:
    model: Model
    record: LearnerRecord
    groups: pd.DataFrame
    test_losses: Floats


def score_pool(prepared: Prepared, pool: OutOfSample) -> ScoredPool:
    known = {} if prepared.reference is None else pool.predictions.on_rows(prepared.reference)

    def holdout(rows: Examples) -> Holdout:
        return Holdout.of(
            pool.pool, rows, prepared.groups, known if rows is prepared.validation else {}
        )

    if prepared.test is prepared.validation:
        validation = test = holdout(prepared.validation)
    else:
        validation, test = parallel_map(holdout, [prepared.validation, prepared.test])
    return ScoredPool(prepared, pool, validation, test, validation.best_members())


def _fit(name: LearnerName, held_out: OutOfSample, prepared: Prepared, config: Config) -> Model:
    settings = LearnerSettings(config.slack, config.loss, config.seed, prepared.nesting)
    ensemble, inputs = Ensemble(held_out.pool, settings.learn(name, held_out)), prepared.inputs
    model = Model(inputs.schema, ensemble, None, inputs.reading, inputs.formats, inputs.bands)
    if not config.fairness or prepared.protected is None:
        return model
    model, positive = replace(model, ensemble=ensemble.graded()), held_out.pool.target.positive
    constraint = Constraint.of(
        config.fairness,
        config.tolerance,
        prepared.protected,
        inputs.bands,
        held_out.outcomes == positive,
        held_out.sampling,
    ).with_margin()
    odds = log_odds(model.ensemble.blend(held_out.predictions)[:, positive])
    if config.adjusts_by == "thresholds":
        return replace(model, adjustment=fit_thresholds(odds, constraint))
    table = held_out.predictions.table
    return replace(model, adjustment=fit_penalised(odds, table, constraint, held_out.weights))


def _scores(model: Model, holdout: Holdout) -> Floats:
    """Before and after the adjustment for fairness, stacked."""
    plain = model.ensemble.blend(holdout.held_out.predictions)
    return np.stack([plain, model.adjusted(plain, holdout.frame)])


def _cross_validated(
    name: LearnerName, reference: Indices, scored: ScoredPool, config: Config
) -> Floats:
    """Each reference row's scores, from a learner and members that never saw it."""
    folds = scored.prepared.training.folds[reference]
    by_fold = []
    for fold in range(FOLDS):
        others = scored.training.without(reference[folds == fold])
        model = _fit(name, others, scored.prepared, config)
        by_fold.append(_scores(model, scored.validation))
    return np.asarray(np.choose(folds[None, :, None], by_fold))


def _gaps(scores: Floats, holdout: Holdout, prepared: Prepared) -> dict[Criterion, Gap]:
    if prepared.protected is None:
        return {}
    rows, target = holdout.held_out, holdout.held_out.pool.target
    _, level = levels_of(holdout.frame[prepared.protected.name], prepared.inputs.bands)
    return both_gaps(target, target.decide(scores), rows.outcomes, by_level(level, rows.sampling))


def train(name: LearnerName, scored: ScoredPool, config: Config) -> Trained:
    prepared = scored.prepared
    model = _fit(name, scored.training, prepared, config)
    if prepared.reference is None:
        on_validation = _scores(model, scored.validation)
    else:
        on_validation = _cross_validated(name, prepared.reference, scored, config)
    plain, scores = (
        on_validation if scored.test is scored.validation else _scores(model, scored.test)
    )
    groups = scored.test.table(scores, scored.benchmarks)
    gaps = _gaps(scores, scored.test, prepared)
    score = scored.validation.selection_score(on_validation[1], scored.benchmarks)
    fairness: dict[str, Any] = {"fairness": {each: asdict(gap) for each, gap in gaps.items()}}
    if config.fairness:
        groups["fairness_price"] = (
            groups["risk"] - scored.test.table(plain, scored.benchmarks)["risk"]
        )
        fairness["tolerance_met"] = bool(gaps[config.fairness].gap <= config.tolerance)
        missed = _gaps(on_validation[1], scored.validation, prepared)[config.fairness].gap
        score += float(np.fmax(missed - config.tolerance, 0))

    groups["depth"] = [len(prepared.groups[place].columns) for place in groups.index]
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
    return Trained(
        replace(model, ensemble=model.ensemble.pruned()), record, groups, scored.test.losses(scores)
    )
