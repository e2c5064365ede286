"""Select a learner, and complete the record."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats
from fairsieve.errors import counted, listing
from fairsieve.evaluation.curves import curves
from fairsieve.evaluation.disparities import disparities
from fairsieve.evaluation.evaluate import evaluate
from fairsieve.evaluation.losses import LogLoss, prediction_losses
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.evaluation.records import (
    about_one_sided_groups,
    about_rare_outcomes,
    baseline_record,
    positive_label,
)
from fairsieve.report.wording import percent, risk_name
from fairsieve.results import (
    GroupRecord,
    GuardRecord,
    Result,
    SourceFigures,
    StratumRecord,
)
from fairsieve.training.evaluate import Trained, group_table, on_test_rows, protected_name
from fairsieve.training.prepare import Prepared
from fairsieve.training.settings import TrainingSettings
from fairsieve.training.strata import stratum_records
from fairsieve.training.train import ScoredPool, validation_constraint

_EXPLAINED_CELLS, _EXPLAINED_ROWS = 2_000_000, (30, 500)
"""Explaining a row of someone else's estimator takes the square of its columns."""


def select(
    result: Result, scored: ScoredPool, learners: Sequence[Trained], config: TrainingSettings
) -> Result:
    """The record of a run that selects the learner with the lowest score on validation rows. A tie
    goes to the learner listed first."""
    selected = min(learners, key=lambda learner: learner.record.validation_score or 0)
    prepared = scored.prepared
    predictions = on_test_rows(scored, selected.scores, selected.decisions)
    declared = [group for group in prepared.groups if group not in prepared.strata]
    groups = [
        GroupRecord.model_validate({"learner": learner.record.name, **row})
        for learner in learners
        for row in learner.groups.to_dict("records")
    ]
    update = {
        "selected": selected.record.name,
        "split": prepared.split,
        "samples": [*result.samples, *prepared.samples],
        "baseline": baseline_record(predictions),
        "positive": positive_label(predictions.target),
        "threshold": selected.record.threshold,
        "guard": _guard(scored, selected),
        "learners": [learner.record for learner in learners],
        "groups": groups,
        "by_source": _by_source(predictions, prepared.test_sources),
        "strata": _strata(scored, selected),
        "disparities": disparities(predictions, protected_name(prepared), prepared.bands),
        "curves": curves(predictions, declared),
        "importance": _importance(scored, selected),
    }
    result = result.model_copy(update=update)
    return result.noting(*training_notes(result, scored, selected, config))


def _importance(scored: ScoredPool, selected: Trained) -> dict[str, float]:
    model, test = selected.model, scored.prepared.test
    most = np.clip(_EXPLAINED_CELLS // len(model.schema.names) ** 2, *_EXPLAINED_ROWS)
    rows = np.flatnonzero(test.sampling.weights)
    rows = np.random.default_rng(0).permutation(rows)[:most]
    _, terms = model.attributions(test.features.iloc[rows], selected.scores[rows])
    sizes = np.average(np.abs(terms), axis=0, weights=test.sampling.weights[rows])
    return {model.schema.names[n]: float(sizes[n]) for n in np.argsort(-sizes, kind="stable")}


def _strata(scored: ScoredPool, selected: Trained) -> list[StratumRecord]:
    if not (is_stratum := selected.groups["stratum"]).any():
        return []
    model = selected.model
    scores = model.ensemble.bounded(scored.test.global_scores)
    threshold = model.decision.threshold if model.decision and not model.adjustment else None
    of_global_model = on_test_rows(scored, scores, model.target.decide(scores, threshold))
    before = group_table(scored, of_global_model, threshold)
    return stratum_records(before[is_stratum], selected.groups[is_stratum])


def _guard(scored: ScoredPool, selected: Trained) -> GuardRecord | None:
    model, test, rows = selected.model, scored.test, scored.prepared.test
    if model.guard is None or test.bag_scores is None:
        return None

    def mean(values: Array) -> float:
        return float(np.average(values, weights=rows.sampling.weights))

    scores, has_classes = (
        model.ensemble.blend(test),
        bool(model.target.classes),
    )
    return GuardRecord(
        sources=model.guard.guarded,
        bags=scored.prepared.bags,
        risk_without=mean(
            prediction_losses(model.target, rows.outcomes, model.decide(scores, test.frame))
        ),
        log_loss_without=mean(LogLoss()(rows.outcomes, scores)) if has_classes else None,
        certified=mean(model.certified(test.bag_scores, test.frame)) if has_classes else None,
    )


def _by_source(predictions: Predictions, sources: pd.Series) -> list[SourceFigures]:
    """The figures of each source's test rows, with intervals that hold for all sources at once."""
    names = sorted(sources.astype("str").unique())
    table = evaluate(predictions, Scopes.of_sources(predictions.rows, sources, names))
    rows = table.rename(columns={"group": "source"}).to_dict("records")
    return [SourceFigures.model_validate(row) for row in rows]


_FEW_POSITIVES = 20


def training_notes(
    result: Result, scored: ScoredPool, selected: Trained, config: TrainingSettings
) -> list[str]:
    prepared, target = scored.prepared, selected.model.target
    losses = prediction_losses(target, prepared.test.outcomes, selected.decisions)
    return [
        *prepared.notes,
        *_about_samples(prepared),
        *selected.notes,
        *_about_decisions(result, scored, config),
        *_about_returning_people(result, prepared, losses),
        *_about_undefined_figures(result, scored),
    ]


def _about_samples(prepared: Prepared) -> list[str]:
    parts = [f"{each.rows:,} of the {each.total:,} {each.of} rows" for each in prepared.samples]
    note = (
        f"Learning and the figures rest on random samples: {', '.join(parts)}. A very small group "
        "or stratum can be missed. Raise `sample_rows` to use more."
    )
    return [note] if parts else []


def _about_decisions(result: Result, scored: ScoredPool, config: TrainingSettings) -> list[str]:
    validation = scored.validation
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
            "fitted on all sources' validation rows, which can move it. Fix it with --threshold "
            "to close that."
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
    scopes, notes = scored.test.scopes, []
    if unseen := [
        str(g) for g, rows in zip(scopes.names, scopes.means.rows, strict=True) if not rows
    ]:
        notes.append(f"No test rows fell in {counted(len(unseen), 'group')}: {listing(unseen, 3)}.")
    return notes + about_one_sided_groups(result)


def _about_returning_people(result: Result, prepared: Prepared, losses: Floats) -> list[str]:
    """A note on the test rows' people who also have training rows, as a split by time allows."""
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
