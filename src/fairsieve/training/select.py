"""Select a learner, and complete the record."""

from collections.abc import Sequence

import numpy as np

from fairsieve.arrays import Array, Floats
from fairsieve.errors import counted, listing
from fairsieve.evaluation.curves import curves
from fairsieve.evaluation.disparities import disparities
from fairsieve.evaluation.losses import LogLoss, prediction_losses
from fairsieve.evaluation.records import about_one_sided_groups, about_rare_outcomes, positive_label
from fairsieve.evaluation.report import measure_baseline, measure_groups
from fairsieve.groups.cells import Cells
from fairsieve.groups.means import GroupMeans
from fairsieve.io.spelling import distinct
from fairsieve.report.wording import percent, risk_name
from fairsieve.results import (
    Baseline,
    Curves,
    Disparity,
    GroupRecord,
    GuardRecord,
    Result,
    SourceFigures,
    StratumRecord,
)
from fairsieve.training.evaluate import Trained, group_table
from fairsieve.training.prepare import Prepared
from fairsieve.training.settings import TrainingSettings
from fairsieve.training.strata import stratum_records
from fairsieve.training.train import ScoredPool, validation_constraint

_FEW_POSITIVES = 20
_EXPLAINED_CELLS, _EXPLAINED_ROWS = 2_000_000, (30, 500)
"""Explaining a row of someone else's estimator takes the square of its columns."""


def select(
    result: Result, scored: ScoredPool, learners: Sequence[Trained], config: TrainingSettings
) -> Result:
    """On validation rows alone. A tie goes to the learner listed first."""
    selected = min(learners, key=lambda learner: learner.record.validation_score or 0)
    prepared, target, test = scored.prepared, selected.model.target, scored.prepared.test
    groups = [
        GroupRecord.model_validate({"learner": learner.record.name, **row})
        for learner in learners
        for row in learner.groups.to_dict("records")
    ]
    update = {
        "selected": selected.record.name,
        "split": prepared.split,
        "samples": [*result.samples, *prepared.samples],
        "baseline": Baseline(
            **measure_baseline(target, test.outcomes, test.sampling, scored.baseline)
        ),
        "positive": positive_label(target),
        "threshold": selected.record.threshold,
        "guard": _guard(scored, selected),
        "learners": [learner.record for learner in learners],
        "groups": groups,
        "by_source": _by_source(scored, selected),
        "strata": _strata(scored, selected),
        "disparities": _disparities(prepared, selected),
        "curves": _curves(scored, selected),
        "importance": _importance(scored, selected),
    }
    result = result.model_copy(update=update)
    losses = prediction_losses(target, test.outcomes, selected.test_predictions)
    return result.noting(
        *prepared.notes,
        *_about_samples(prepared),
        *selected.notes,
        *_about_decisions(result, scored, config),
        *_about_returning_people(result, prepared, losses),
        *_about_undefined_figures(result, scored),
    )


def _disparities(prepared: Prepared, selected: Trained) -> list[Disparity]:
    if prepared.protected is None:
        return []
    test, predicted = prepared.test, (selected.model.target, selected.test_predictions)
    protected = test.features[prepared.protected.name]
    return disparities(protected, prepared.inputs.bands, test.sampling, *predicted, test.outcomes)


def _curves(scored: ScoredPool, selected: Trained) -> list[Curves]:
    if (positive := selected.model.target.positive) is None:
        return []
    test, actual = scored.test, scored.prepared.test.outcomes == positive
    declared = [each for each in test.groups if each not in scored.prepared.strata]
    return curves(declared, test.means, actual, selected.test_scores[:, positive])


def _importance(scored: ScoredPool, selected: Trained) -> dict[str, float]:
    model, test = selected.model, scored.prepared.test
    most = np.clip(_EXPLAINED_CELLS // len(model.schema.names) ** 2, *_EXPLAINED_ROWS)
    rows = np.flatnonzero(test.sampling.weights)
    rows = np.random.default_rng(0).permutation(rows)[:most]
    _, terms = model.attributions(test.features.iloc[rows], selected.test_scores[rows])
    sizes = np.average(np.abs(terms), axis=0, weights=test.sampling.weights[rows])
    return {model.schema.names[n]: float(sizes[n]) for n in np.argsort(-sizes, kind="stable")}


def _about_samples(prepared: Prepared) -> list[str]:
    parts = [f"{each.rows:,} of the {each.total:,} {each.of} rows" for each in prepared.samples]
    note = (
        f"Learning and the figures rest on random samples: {', '.join(parts)}. A very small group "
        "or stratum can be missed. Raise `sample_rows` to use more."
    )
    return [note] if parts else []


def _strata(scored: ScoredPool, selected: Trained) -> list[StratumRecord]:
    if not (is_stratum := selected.groups["stratum"]).any():
        return []
    model = selected.model
    scores = model.ensemble.bounded(scored.test.held_out.predictions.own_scores(0))
    threshold = model.decision.threshold if model.decision and not model.adjustment else None
    before = group_table(scored, scores, model.target.decide(scores, threshold), threshold)
    return stratum_records(before[is_stratum], selected.groups[is_stratum])


def _guard(scored: ScoredPool, selected: Trained) -> GuardRecord | None:
    model, test, rows = selected.model, scored.test, scored.prepared.test
    if model.guard is None or test.opinions is None:
        return None

    def mean(values: Array) -> float:
        return float(np.average(values, weights=rows.sampling.weights))

    scores, has_classes = (
        model.ensemble.blend(test.held_out.predictions),
        bool(model.target.classes),
    )
    return GuardRecord(
        sources=model.guard.guarded,
        bags=scored.prepared.bags,
        risk_without=mean(
            prediction_losses(model.target, rows.outcomes, model.decide(scores, test.frame))
        ),
        log_loss_without=mean(LogLoss()(rows.outcomes, scores)) if has_classes else None,
        certified=mean(model.certified(test.opinions, test.frame)) if has_classes else None,
    )


def _by_source(scored: ScoredPool, selected: Trained) -> list[SourceFigures]:
    """With intervals that hold for all sources at once."""
    (codes, names), test = distinct(scored.prepared.test_sources), scored.prepared.test
    means = GroupMeans(Cells.of_levels(codes, len(names)), test.sampling)
    outcomes = test.outcomes, selected.test_predictions, selected.test_scores
    table = measure_groups(names, means, selected.model.target, *outcomes, baseline=scored.baseline)
    table = table.rename(columns={"group": "source"}).sort_values("source")
    return [SourceFigures.model_validate(row) for row in table.to_dict("records")]


def _about_decisions(result: Result, scored: ScoredPool, config: TrainingSettings) -> list[str]:
    validation = scored.validation.held_out
    policy, notes = config.decision_policy(target := validation.pool.target)
    positives = int(np.sum(validation.outcomes == target.positive))
    if policy and policy.kind == "recall" and positives < _FEW_POSITIVES:
        notes.append(
            f"The cut-off rests on {counted(positives, 'positive validation row')}, so the recall "
            "on new rows may be far from its target."
        )
    if policy and (decisions := result.chosen.decisions) and decisions.selection_rate in (0, 1):
        which = "every" if decisions.selection_rate else "no"
        notes.append(f"The decision rule selects {which} test row. Check the {policy.kind}.")
    if (policy or config.fairness) and scored.test is scored.validation:
        notes.append(
            "The decision rule was fitted on the reference's rows, so their recall, share selected "
            "and gaps flatter it. Give --test to measure them."
        )
    if config.guard and (config.fairness or (policy and policy.kind != "threshold")):
        notes.append(
            "The guard's share of unchangeable decisions takes the cut-off as given. It was "
            "fitted on "
            "all sources' validation rows, which can move it. Fix it with --threshold to close "
            "that."
        )
    if not policy and len(target.classes) == 2:
        notes += about_rare_outcomes(result)
    if config.fairness and config.adjusts_by == "penalty":
        notes.append(
            "The penalty method alters the scores, so the model's probabilities are not risks, and "
            "their log loss and calibration say little. A threshold or a cost is part of them."
        )
    elif constraint := validation_constraint(scored, config):
        notes += constraint.small_values()
    return notes


def _about_undefined_figures(result: Result, scored: ScoredPool) -> list[str]:
    test, notes = scored.test, []
    if unseen := [str(g) for g, rows in zip(test.groups, test.means.rows, strict=True) if not rows]:
        notes.append(f"No test rows fell in {counted(len(unseen), 'group')}: {listing(unseen, 3)}.")
    return notes + about_one_sided_groups(result)


def _about_returning_people(result: Result, prepared: Prepared, losses: Floats) -> list[str]:
    """Leaving out their earlier rows would choose the training rows by what happened later."""
    returning, sampling = prepared.returning, prepared.test.sampling
    if not returning.any():
        return []
    people = len(np.unique(sampling.people[returning]))
    note = (
        f"{people:,} of the people in the test rows also have earlier rows, which the model "
        "learned from, as it will in use."
    )
    if returning.all():
        return [f"{note} Nobody is new, so use --split rows to measure it on new people."]
    risks = [
        float(np.average(losses, weights=sampling.weights * rows))
        for rows in (returning, ~returning)
    ]
    return [
        f"{note} The {risk_name(result)} is {percent(risks[0])} on them, and {percent(risks[1])} "
        f"on the {counted(int(np.sum(~returning)), 'row')} of new people."
    ]
