"""Train a learner, score it for selection on validation rows, and measure it on test rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats
from fairsieve.evaluation.fairness import Criterion, Gap, all_gaps, by_level
from fairsieve.evaluation.losses import LogLoss, LossName, ProperLoss, loss_for, prediction_losses
from fairsieve.evaluation.records import decisions_of, learner_record
from fairsieve.evaluation.report import measure_groups
from fairsieve.evaluation.skill import skill
from fairsieve.groups.bands import levels_of
from fairsieve.learners.assessment import Holdout
from fairsieve.learners.catalogue import LearnerName
from fairsieve.model import Model
from fairsieve.results import LearnerRecord, Skill
from fairsieve.runtime.reload import Evaluated
from fairsieve.training.prepare import Prepared
from fairsieve.training.settings import TrainingSettings
from fairsieve.training.train import Fit, ScoredPool, both_scores, fit_learner


@dataclass(frozen=True)
class Trained:
    model: Model
    record: LearnerRecord
    groups: pd.DataFrame
    test_scores: Floats
    test_predictions: Array
    notes: Sequence[str]
    evaluated: Evaluated
    """What the saved model must reproduce."""


def train_and_evaluate(name: LearnerName, scored: ScoredPool, config: TrainingSettings) -> Trained:
    fit, test = fit_learner(name, scored, config), scored.test
    model, truth = fit.model, test.held_out.outcomes
    risks, scores = fit.validation_scores if test is scored.validation else both_scores(model, test)
    predicted = model.decide(scores, test.frame)
    threshold = fit.common_rule.threshold if fit.common_rule else None
    groups = group_table(scored, scores, predicted, threshold)
    gaps = _gaps(predicted, test, scored.prepared)
    more: dict[str, Any] = {
        "rules": model.rules(),
        "validation_score": _selection_score(fit, scored, config),
        "skill": _skills(risks, scored),
    }
    if len(model.target.classes) == 2:
        more["threshold"] = model.decision.threshold if model.decision else 0.5
    if config.fairness:
        plain = model.target.decide(risks, threshold)
        without = measure_groups(test.groups, test.means, model.target, truth, plain)
        groups["fairness_price"] = groups["risk"] - without["risk"]
        more["decisions_without_fairness"] = decisions_of(without)
        more["tolerance_met"] = gaps[config.fairness].meets(config.tolerance)
        more["tolerance_status"] = gaps[config.fairness].status(config.tolerance)
    record = learner_record(name, groups, gaps, config.min_group_rows, **more)
    rows = scored.prepared
    summary = replace(
        rows.inputs.summary.tested(rows.test, rows.test_sources, model.target, scores, predicted),
        gaps={str(criterion): gap for criterion, gap in gaps.items()},
        tolerances={config.fairness: config.tolerance} if config.fairness else {},
    )
    evaluated = Evaluated.among(test, scores, predicted)
    if test is scored.validation:
        # The model learned from these rows, so its figures come from fits that left them out.
        own = model.scores_of(evaluated.features)
        evaluated = Evaluated(evaluated.features, own, model.decide(own, evaluated.features))
    return Trained(
        replace(model, ensemble=model.ensemble.pruned(), summary=summary),
        record,
        groups,
        scores,
        predicted,
        fit.notes,
        evaluated,
    )


def group_table(
    scored: ScoredPool, scores: Floats, predicted: Array, threshold: float | None
) -> pd.DataFrame:
    """On test rows. Errors are compared with those of the pool's members at the same cut-off."""
    test, benchmark, prepared = scored.test, scored.benchmark, scored.prepared
    by_error = scored.validation.benchmark(loss_for(test.held_out.pool.target, "error", threshold))
    groups = test.table(scores, predicted, by_error, scored.baseline)
    if isinstance(benchmark.loss, ProperLoss):
        excess = test.excess(benchmark.loss(test.held_out.outcomes, scores), benchmark)
        mean, error, low = (each[groups.index] for each in excess)
        groups = groups.assign(excess_loss=mean, excess_loss_error=error)
        # What recalibrating would save is in log loss, so only that can be set beside it.
        by_calibration = groups if isinstance(benchmark.loss, LogLoss) else pd.DataFrame()
        for key, by_member in {"mendable_loss": mean.clip(0), "mendable_loss_low": low}.items():
            groups[key] = np.fmax(by_member, by_calibration.get(key, np.nan))
    return groups.assign(
        depth=[len(prepared.groups[place].columns) for place in groups.index],
        stratum=groups["group"].isin(map(str, prepared.strata)),
    )


def _gaps(predicted: Array, holdout: Holdout, prepared: Prepared) -> dict[Criterion, Gap]:
    if prepared.protected is None:
        return {}
    rows = holdout.held_out
    _, level = levels_of(holdout.frame[prepared.protected.name], prepared.inputs.bands)
    return all_gaps(rows.pool.target, predicted, rows.outcomes, by_level(level, rows.sampling))


def _selection_score(fit: Fit, scored: ScoredPool, config: TrainingSettings) -> float:
    """Under a proper loss the risks alone choose, so a decision rule changes no probability."""
    model, validation, (risks, scores) = fit.model, scored.validation, fit.validation_scores
    truth, predicted = validation.held_out.outcomes, model.decide(scores, validation.frame)
    if isinstance(loss := scored.benchmark.loss, ProperLoss):
        score = validation.selection_score(loss(truth, risks), scored.benchmark)
    else:
        threshold = fit.common_rule.threshold if fit.common_rule else None
        benchmark = validation.benchmark(loss_for(model.target, "error", threshold))
        score = validation.selection_score(
            prediction_losses(model.target, truth, predicted), benchmark
        )
    if config.fairness and (model.adjustment or not isinstance(loss, ProperLoss)):
        gap = _gaps(predicted, validation, scored.prepared)[config.fairness].gap
        score += float(np.fmax(gap - config.tolerance, 0))
    return score


def _skills(risks: Floats, scored: ScoredPool) -> dict[str, Skill]:
    rows, skills = scored.test.held_out, {}
    losses = [loss_for(rows.pool.target, name) for name in get_args(LossName)]
    for loss in {loss.key: loss for loss in losses}.values():
        value, error = skill(loss, rows.outcomes, risks, scored.baseline, rows.sampling)
        skills[loss.key] = Skill(value=value, error=error)
    return skills
