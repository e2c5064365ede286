"""One alert for each cause, in the order of what each does to the decisions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fairsieve.arrays import Indices
from fairsieve.checks.bins import in_run
from fairsieve.checks.findings import Finding
from fairsieve.model.reasons.background import background
from fairsieve.monitoring.scan import Scan

_ROWS_TRIED, _MOST_MEASURED = 500, 20
_MOVED = 0.25
"""A quantity's prediction counts as changed if it moves by so many standard deviations."""
_NOTICEABLE = 0.05
"""The mean move of the scores, in their standard deviations, from which a column explains
others."""


def by_cause(
    in_columns: Sequence[Finding], symptoms: Sequence[Finding], scan: Scan
) -> list[Finding]:
    """The columns' alerts, each with the `symptoms` that it explains, and then the other symptoms.
    Those that change most decisions come first."""
    measured = [_with_effect(each, scan) for each in in_columns[:_MOST_MEASURED]]
    causes = [*sorted(measured, key=_rank), *in_columns[_MOST_MEASURED:]]
    has_changed = {each.source for each in symptoms if _is_beyond(measured, each)}
    for symptom in symptoms:
        is_of_no_column = "figure" in symptom.facts and symptom.source in has_changed
        first = len(in_columns) if is_of_no_column else 0
        place = next((n for n in range(first, len(causes)) if _explains(causes[n], symptom)), None)
        if place is None:
            causes.append(symptom)
        else:
            facts = causes[place].facts
            kinds = tuple(dict.fromkeys([*facts.get("symptoms", ()), symptom.kind]))
            causes[place] = replace(causes[place], facts={**facts, "symptoms": kinds})
    return sorted(causes, key=_rank)


def _rank(alert: Finding) -> float:
    """An alert whose effect is unknown comes after those that change a decision."""
    return -float(alert.facts.get("decisions", 0.5))


def _explains(cause: Finding, symptom: Finding) -> bool:
    is_same_place = (cause.source, cause.rule) == (symptom.source, symptom.rule)
    if "output" in cause.facts:
        return "output" in symptom.facts and is_same_place
    if "figure" in cause.facts:
        return "figure" in symptom.facts and is_same_place and bool(cause.source)
    if cause.facts.get("move", 0) < _NOTICEABLE:
        return False
    if "output" in symptom.facts:
        return cause.source is None or symptom.source in (None, cause.source)
    # Other people are no reason for a model to do worse, while a fault is.
    return cause.kind != "shifted" and cause.source in (None, symptom.source) and not cause.rule


def _is_beyond(faults: Sequence[Finding], symptom: Finding) -> bool:
    """Whether the faults move the scores by under half of what the symptom takes. The outcomes have
    then changed too, and a fault must not hide that."""
    moved = sum(each.facts["total_move"] for each in faults if _explains(each, symptom))
    return bool(moved < symptom.facts.get("least_move", 0) / 2)


def _with_effect(alert: Finding, scan: Scan) -> Finding:
    """The alert with about how many `decisions` it changes, from scoring some of its rows again
    with the fault undone, and with the mean `move` of their scores. The `total_move` is Σ |Δ| over
    the sample's rows, or Σ Δ² for a quantity."""
    model, sample, name = scan.model, scan.sample(), str(alert.column)
    if name not in {each.name for each in model.ensemble.pool.encoder.features}:
        return alert
    affected, share = _affected(alert, scan)
    if not len(affected):
        return alert
    rows = sample[affected[np.argsort(sample.people[affected], kind="stable")[:_ROWS_TRIED]]]
    features = scan.preparer.inputs(rows.frame)
    mended = features.assign(**{name: _undone(alert, features, scan)})
    scores = model.scores_of(mended, rows.meta["source"])
    moves = np.abs(scores - scan.scores_of(rows)).max(axis=1)
    total = share * len(affected) * np.mean(moves if model.target.classes else moves**2)
    moves /= max(scan.scores_of(sample).std(axis=0).max(), 1e-12)
    changed = moves > _MOVED
    if model.target.classes:
        changed = model.decide(scores, mended) != rows.meta["label"].to_numpy()
    count = share * len(affected) * scan.checked.total() / len(sample)
    effect = {"decisions": round(count * changed.mean()), "move": share * moves.mean()}
    return replace(alert, facts={**alert.facts, **effect, "total_move": total})


def _affected(alert: Finding, scan: Scan) -> tuple[Indices, float]:
    """The rows that may hold a wrong value, and the share of them that do."""
    rows, facts = np.flatnonzero(alert.facts["rows"]), alert.facts
    if "factor" in facts or "partner" in facts or "run" not in facts:
        return rows, 1.0
    bins = next(each for each in scan.model.watch.bins if each.name == alert.column)
    inside = in_run(bins, scan.sample().frame[bins.name].iloc[rows], *facts["run"])
    new, old = facts["shares"]
    if new < old:
        new, old, inside = 1 - new, 1 - old, ~inside
    # If a share f of the rows got such a value, new = f + (1 − f) old.
    return rows[inside], float((new - old) / (1 - old) / new) if old < 1 else 0.0


def _undone(alert: Finding, features: pd.DataFrame, scan: Scan) -> pd.Series:
    """The column as it should have been, or else as drawn from the training rows' values."""
    model, name = scan.model, str(alert.column)
    if partner := alert.facts.get("partner"):
        return features[str(partner)]
    if factor := alert.facts.get("factor"):
        return features[name] / float(factor)
    drawn = background(model.scored, model.ensemble.pool.encoder, model.summary, len(features))
    return drawn[name].set_axis(features.index)
