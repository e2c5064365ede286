"""Alerts on how well the model does, against how it did on its test rows.

A figure has changed if its difference exceeds the root of the summed squares of the two intervals'
arms that face each other (Newcombe, 1998).
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Mask
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.io.spelling import as_text
from fairsieve.model import Model
from fairsieve.model.summary import compared_figures
from fairsieve.monitoring.scan import Scan
from fairsieve.report.wording import CRITERIA, percent, quantity
from fairsieve.results import Alert, Result

_MORE_LOSS, _LESS_AUC, _MISCALIBRATION, _WIDER_GAP = 1.1, 0.05, 1.25, 0.05
"""The least changes that matter: a factor, a difference, a factor and a difference."""
_OTHER_MIX = 0.25
"""If this share of the rows would have to change source, only sources' losses are comparable."""
_RATIO = "calibration_ratio"
_MOST_SCOPES = 3
_LEAST_SURPRISES = 10
"""With fewer rows outside the commonest class, the intervals of a loss or an AUC do not hold."""


class _Figure(NamedTuple):
    kind: str
    subject: str


_FIGURES = {
    "log_loss": _Figure("loss", "The log loss"),
    "rmse": _Figure("loss", "The RMSE"),
    "auc": _Figure("ranking", "The AUC"),
    _RATIO: _Figure("calibration", "Observed over expected outcomes"),
}


def _has_risen(now: Floats, then: Floats) -> Mask:
    """From values with their intervals: (scopes, 3)."""
    noise = np.hypot(now[:, 0] - now[:, 1], then[:, 2] - then[:, 0])
    return np.asarray(now[:, 0] - then[:, 0] > noise)


def _is_worse(key: str, now: Floats, then: Floats) -> Mask:
    new, old = now[:, 0], then[:, 0]
    if key == "auc":
        return np.asarray(_has_risen(then, now) & (new < old - _LESS_AUC))
    if key == _RATIO:
        too_low = _has_risen(now, then) & (new > _MISCALIBRATION) & (now[:, 1] > 1)
        too_high = _has_risen(then, now) & (new < 1 / _MISCALIBRATION) & (now[:, 2] < 1)
        return np.asarray(too_low | too_high)
    return np.asarray(_has_risen(now, then) & (new > _MORE_LOSS * old))


def outcome_alerts(predicted: Predictions, scan: Scan, model: Model) -> Iterator[Alert]:
    """For each figure: everyone's, or else that of a few groups and sources."""
    if not (known := predicted.with_outcomes()) or known.scores is None:
        return
    groups, sources = scan.usable_groups(), scan.sample().meta["source"]
    if predicted.has_outcome is not None:
        sources = sources[predicted.has_outcome]
    rows = known.rows
    scopes = Scopes.of_groups(rows, groups), Scopes.of_sources(rows, sources, scan.sources)
    figures = compared_figures(known, scopes)
    places = [{}, *({"group": str(g)} for g in groups[1:]), *({"source": s} for s in scan.sources)]

    truth = known.rows.outcomes
    is_rarer = truth != np.bincount(truth).argmax() if model.target.classes else np.isfinite(truth)
    rarer = np.hstack([each.means.people(is_rarer) for each in scopes])

    for name, now in figures.items():
        key, _, code = name.partition(" ")
        then: Floats
        then, before = np.full(now.shape, 1.0 if key == _RATIO else np.nan), "ideally"
        if (summary := model.summary) and name in summary.figures:
            stored = pd.DataFrame(summary.figures[name], [*summary.groups, *summary.sources])
            then, before = stored.reindex([*groups, *scan.sources]).to_numpy(copy=True), "before"
            if key != _RATIO and summary.other_mix(Counter(sources), of_test=True) > _OTHER_MIX:
                then[: len(groups)] = np.nan
        is_judged = (rarer >= _LEAST_SURPRISES) | (key == _RATIO)
        worse = np.flatnonzero(_is_worse(key, now, then) & is_judged)
        for scope in [0] if 0 in worse else worse[:_MOST_SCOPES].tolist():
            new, low, high = map(quantity, now[scope])
            detail = f"it is {new} ({low} to {high}), against {quantity(then[scope, 0])} {before}"
            kind, subject = _FIGURES[key]
            subject += f" of {as_text(model.target.classes[int(code)])}" if code else ""
            yield Alert.about(subject, detail, kind=kind, column=scan.target, **places[scope])


def fairness_alerts(result: Result, model: Model) -> Iterator[Alert]:
    if not (summary := model.summary) or not summary.names.protected:
        return
    column = summary.names.protected.name
    for criterion, gap in result.chosen.fairness.items():
        now = np.array([[gap.gap, gap.low, gap.high]], float)
        old, tolerance = summary.gaps.get(criterion), summary.tolerances.get(criterion, np.inf)
        then = np.array([[old.gap, old.low, old.high] if old else [np.nan] * 3])
        is_wider = _has_risen(now, then)[0] and now[0, 0] > then[0, 0] + _WIDER_GAP
        # A tolerance is met on average, so a large batch can surely miss it by a hair.
        is_broken = now[0, 1] > tolerance and now[0, 0] > tolerance + _WIDER_GAP
        if is_wider or is_broken:
            against = (
                f"a tolerance of {percent(tolerance)}"
                if is_broken
                else f"{percent(then[0, 0])} before"
            )
            subject = f"The gap in {CRITERIA[criterion]} between the values of {column}"
            new, low, high = map(percent, now[0])
            detail = f"it is {new} ({low} to {high}), against {against}"
            yield Alert.about(subject, detail, kind="fairness", column=column)
