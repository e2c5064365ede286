"""Train a learner, score it for selection on validation rows, and measure it on test rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Mask
from fairsieve.evaluation.evaluate import evaluate
from fairsieve.evaluation.fairness import fairness_gaps
from fairsieve.evaluation.losses import LogLoss, LossName, loss_for
from fairsieve.evaluation.predictions import Predictions
from fairsieve.evaluation.records import decisions_of, learner_record
from fairsieve.evaluation.skill import skill
from fairsieve.groups.cells import Cells
from fairsieve.groups.rules import Rule
from fairsieve.learners.catalogue import Learner, LearnerName
from fairsieve.model import Model
from fairsieve.results import LearnerRecord, Result, Skill
from fairsieve.table.examples import Examples
from fairsieve.training.drift import as_it_would_have_stood
from fairsieve.training.settings import TrainingSettings
from fairsieve.training.train import Fit, ScoredPool, both_scores, fit_learner

_SPREAD_ROWS, _ROWS_OF_A_GROUP = 200, 3


@dataclass(frozen=True)
class Trained:
    """A learner's model, with its predictions and figures on the test rows."""

    learner: Learner
    model: Model
    record: LearnerRecord
    groups: pd.DataFrame
    """The figures of each group on the test rows."""
    scores: Floats
    decisions: Array
    """The model's scores and decisions for all test rows."""
    notes: Sequence[str]
    evaluated: Predictions
    """The predictions for a few test rows, which the saved model must reproduce."""
    as_it_stood: Predictions
    """The predictions for all test rows. Where the recipe takes its level from recent rows, these
    have that of the rows just before them."""


def selected_among(learners: Sequence[Trained], result: Result) -> Trained:
    return next(each for each in learners if each.record.name == result.selected)


def train_and_evaluate(name: LearnerName, scored: ScoredPool, config: TrainingSettings) -> Trained:
    test, prepared = scored.test, scored.prepared
    learner = Learner(name, config.loss, config.slack, config.seed, prepared.nesting)
    model = (fit := fit_learner(learner, scored, config)).model
    risks, scores = fit.validation_scores if test is scored.validation else both_scores(model, test)
    decisions = model.decide(scores, test.frame)
    predictions = on_test_rows(scored, scores, decisions)
    threshold = fit.common_rule.threshold if fit.common_rule else None
    unadjusted = on_test_rows(scored, risks, model.target.decide(risks, threshold))
    groups = group_table(scored, predictions, threshold)
    gaps = fairness_gaps(predictions, prepared.protected_columns, prepared.bands)
    more: dict[str, Any] = {
        "rules": model.rules(),
        "validation_score": _selection_score(fit, scored, config),
        "skill": _skills(predictions),
    }
    if len(model.target.classes) == 2:
        more["threshold"] = model.decision.threshold if model.decision else 0.5
    if model.decision:
        more["cutoffs"] = {str(each.value): each.cutoffs for each in model.decision.by_group}
    if config.adjusts:
        without = evaluate(replace(unadjusted, scores=None), test.scopes)
        groups["fairness_price"] = groups["risk"] - without["risk"]
        more["decisions_without_fairness"] = decisions_of(without)
    if config.fairness:
        gap = gaps[prepared.protected_columns[0]][config.fairness]
        more["tolerance_met"] = gap.meets(config.tolerance)
        more["tolerance_status"] = gap.status(config.tolerance)
    record = learner_record(name, groups, gaps, config.min_group_rows, **more)
    summary = replace(
        prepared.summary.tested(predictions, prepared.test.source_names),
        gaps=gaps,
        tolerances={config.fairness: config.tolerance} if config.fairness else {},
    )
    evaluated = predictions[rows_to_check(prepared.test, prepared.groups)]
    if test is scored.validation:
        # The model learned from these rows, so its figures come from fits that left them out.
        own = model.scores_of(features := evaluated.rows.features)
        evaluated = replace(evaluated, scores=own, decisions=model.decide(own, features))
    as_it_stood = predictions
    if config.refit and prepared.history.kind != "alike" and prepared.split.test_from:
        before = Predictions(
            prepared.validation,
            model.target,
            fit.validation_scores[1],
            prepared.validation.outcomes,
        )
        as_it_stood = as_it_would_have_stood(predictions, before)
    return Trained(
        learner,
        replace(model, ensemble=model.ensemble.pruned(), summary=summary),
        record,
        groups,
        scores,
        decisions,
        fit.notes,
        evaluated,
        as_it_stood,
    )


def rows_to_check(test: Examples, groups: Sequence[Rule]) -> Mask:
    """Rows from all over, and a few of each group, so that every specialist has its turn."""
    count = len(test.outcomes)
    chosen = np.zeros(count, bool)
    chosen[np.linspace(0, count - 1, _SPREAD_ROWS).astype(int)] = True
    for rows in Cells.of(test.features, groups).rows_in_each(np.arange(count)):
        chosen[rows[:_ROWS_OF_A_GROUP]] = True
    return chosen


def on_test_rows(scored: ScoredPool, scores: Floats, decisions: Array) -> Predictions:
    target = scored.prepared.training.target
    return Predictions(scored.prepared.test, target, scores, decisions, scored.baseline)


def group_table(
    scored: ScoredPool, predictions: Predictions, threshold: float | None
) -> pd.DataFrame:
    """The figures of every group that has test rows, with its excess over the pool's best member
    there. Errors are compared with those of the members at the same cut-off."""
    test, benchmark, prepared = scored.test, scored.benchmark, scored.prepared
    groups = evaluate(predictions, test.scopes)
    by_error = scored.validation.benchmark(loss_for(predictions.target, "error", threshold))
    excess_risks = pd.DataFrame(test.excess_risks(predictions.decisions, by_error))
    risks = groups.loc[:, :"high"]
    groups = pd.concat([risks, excess_risks, groups.drop(columns=risks.columns)], axis=1)
    if predictions.target.classes and predictions.scores is not None:
        excess = test.excess(benchmark.loss(predictions.outcomes, predictions.scores), benchmark)
        groups = groups.assign(excess_loss=excess.mean, excess_loss_error=excess.error)
        mendable = {"mendable_loss": excess.mean.clip(0), "mendable_loss_low": excess.low}
        for key, by_member in mendable.items():
            # What recalibrating would save is in log loss, so only that can be set beside it.
            is_comparable = key in groups and isinstance(benchmark.loss, LogLoss)
            groups[key] = np.fmax(by_member, groups[key]) if is_comparable else by_member
    groups = groups.assign(
        depth=[len(group.columns) for group in prepared.groups],
        stratum=groups["group"].isin(map(str, prepared.strata)),
    )
    return groups[groups["rows"] > 0]


def _selection_score(fit: Fit, scored: ScoredPool, config: TrainingSettings) -> float:
    """What the learners are chosen by, on validation rows. It rests on the risks, so that a
    decision rule changes no probability. A penalised model also pays for a gap that it leaves."""
    model, prepared, (risks, scores) = fit.model, scored.prepared, fit.validation_scores
    rows, benchmark = prepared.validation, scored.benchmark
    score = scored.validation.selection_score(benchmark.loss(rows.outcomes, risks), benchmark)
    if config.fairness and model.adjustment:
        predictions = Predictions(rows, model.target, scores, model.decide(scores, rows.features))
        (gaps,) = fairness_gaps(
            predictions, prepared.protected_columns[:1], prepared.bands
        ).values()
        score += float(np.fmax(gaps[config.fairness].gap - config.tolerance, 0))
    return score


def _skills(predictions: Predictions) -> dict[str, Skill]:
    """The skill by every loss, so that a later run can compare with it whichever it uses."""
    skills = {}
    for name in get_args(LossName):
        loss = loss_for(predictions.target, name)
        value, error = skill(predictions, loss)
        skills[loss.key] = Skill(value=value, error=error)
    return skills
