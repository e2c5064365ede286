"""Select a learner, and complete the record."""

from collections.abc import Sequence

import numpy as np

from fairsieve.arrays import Array
from fairsieve.evaluation.curves import curves
from fairsieve.evaluation.evaluate import evaluate
from fairsieve.evaluation.losses import LogLoss, prediction_losses
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.evaluation.records import (
    baseline_record,
    positive_label,
    who_gets_what,
)
from fairsieve.results import (
    GroupRecord,
    GuardRecord,
    Result,
    SourceFigures,
    StratumRecord,
)
from fairsieve.training.evaluate import Trained, group_table, on_test_rows
from fairsieve.training.sites import SiteTrials, gains
from fairsieve.training.strata import stratum_records
from fairsieve.training.train import ScoredPool

_EXPLAINED_CELLS, _EXPLAINED_ROWS = 2_000_000, (30, 500)
"""Explaining a row of someone else's estimator takes the square of its columns."""


def select(
    result: Result, scored: ScoredPool, learners: Sequence[Trained], trials: SiteTrials | None
) -> Result:
    """The record of a run that selects the learner with the lowest score on validation rows. A tie
    goes to the learner listed first."""
    selected = min(learners, key=lambda learner: learner.record.validation_score or 0)
    prepared, protected = scored.prepared, scored.prepared.protected_columns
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
        "backtest": prepared.history.backtest,
        "unripe": prepared.history.unripe,
        "threshold": selected.record.threshold,
        "guard": _guard(scored, selected),
        "learners": [learner.record for learner in learners],
        "groups": groups,
        "by_source": _by_source(predictions, trials),
        "new_site": trials.new_site if trials else [],
        "strata": _strata(scored, selected),
        **who_gets_what(predictions, protected, prepared.bands),
        **selected.model.uses(protected),
        "curves": curves(predictions, declared, selected.record.threshold),
        "importance": _importance(scored, selected),
    }
    return result.model_copy(update=update)


def _importance(scored: ScoredPool, selected: Trained) -> dict[str, float]:
    model, test = selected.model, scored.prepared.test
    most = np.clip(_EXPLAINED_CELLS // len(model.schema.names) ** 2, *_EXPLAINED_ROWS)
    rows = np.flatnonzero(test.sampling.weights)
    rows = np.random.default_rng(0).permutation(rows)[:most]
    _, terms = model.attributions(test.features.iloc[rows], test.source_names.iloc[rows])
    sizes = np.average(np.abs(terms), axis=0, weights=test.sampling.weights[rows])
    return {model.term_names[n]: float(sizes[n]) for n in np.argsort(-sizes, kind="stable")}


def _strata(scored: ScoredPool, selected: Trained) -> list[StratumRecord]:
    if not (is_stratum := selected.groups["stratum"]).any():
        return []
    model = selected.model
    scores = model.ensemble.bounded(scored.test.with_own_parts(scored.test.global_scores))
    threshold = model.decision.threshold if model.decision else None
    of_global_model = on_test_rows(scored, scores, model.target.decide(scores, threshold))
    before = group_table(scored, of_global_model, threshold)
    return stratum_records(before[is_stratum], selected.groups[is_stratum])


def _guard(scored: ScoredPool, selected: Trained) -> GuardRecord | None:
    model, test, rows = selected.model, scored.test, scored.prepared.test
    if model.guard is None or test.bag_scores is None:
        return None

    def mean(values: Array) -> float:
        return float(np.average(values, weights=rows.sampling.weights))

    has_classes = bool(model.target.classes)
    scores = model.with_own_parts(model.ensemble.blend(test), test.placed)
    return GuardRecord(
        sources=model.guard.guarded,
        bags=scored.prepared.bags,
        risk_without=mean(
            prediction_losses(model.target, rows.outcomes, model.decide(scores, test.frame))
        ),
        log_loss_without=mean(LogLoss()(rows.outcomes, scores)) if has_classes else None,
        certified=mean(model.certified(test.bag_scores, test.frame, test.placed))
        if has_classes
        else None,
    )


def _by_source(predictions: Predictions, trials: SiteTrials | None) -> list[SourceFigures]:
    """The figures of each source's test rows, with intervals that hold for all sources at once."""
    sources = predictions.rows.source_names
    scopes = Scopes.of_sources(predictions.rows, sources, sorted(sources.unique()))
    table = evaluate(predictions, scopes)
    if trials:
        table = table.join(gains(predictions, trials.alone, scopes))
    rows = table.rename(columns={"group": "source"}).to_dict("records")
    return [SourceFigures.model_validate(row) for row in rows]
