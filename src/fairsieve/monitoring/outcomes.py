"""Alerts on how well the model does, against how it did on its test rows."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Mask
from fairsieve.checks.findings import Finding
from fairsieve.evaluation.comparison import Measurement, compare
from fairsieve.evaluation.fairness import Criterion
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.io.spelling import as_text
from fairsieve.model import Model
from fairsieve.model.summary import compared_figures
from fairsieve.monitoring.scan import Scan
from fairsieve.results import Result

_MORE_LOSS, _LESS_AUC, _MISCALIBRATION, _WIDER_GAP = 1.1, 0.05, 1.25, 0.05
"""The least changes that matter: a factor, a difference, a factor and a difference."""
_OTHER_MIX = 0.25
"""If this share of the rows would have to change source, only sources' losses are comparable."""
_RATIO = "calibration_ratio"
_MOST_SCOPES = 3
_FEWEST_RARE_ROWS = 10
"""The fewest rows outside the commonest class with which a loss or an AUC has an interval."""
_KINDS = {"log_loss": "loss", "rmse": "loss", "auc": "ranking", _RATIO: "calibration"}


def _has_risen(now: Floats, then: Floats) -> Mask:
    """Where a figure is surely higher. Each side is a value and its interval: (scopes, 3)."""
    return compare(Measurement.of_interval(*now.T), Measurement.of_interval(*then.T)).is_higher()


def _is_worse(key: str, now: Floats, then: Floats) -> Mask:
    """Where the figure `key` has surely changed for the worse, and by enough to matter."""
    new, old = now[:, 0], then[:, 0]
    if key == "auc":
        return np.asarray(_has_risen(then, now) & (new < old - _LESS_AUC))
    if key == _RATIO:
        too_low = _has_risen(now, then) & (new > _MISCALIBRATION) & (now[:, 1] > 1)
        too_high = _has_risen(then, now) & (new < 1 / _MISCALIBRATION) & (now[:, 2] < 1)
        return np.asarray(too_low | too_high)
    return np.asarray(_has_risen(now, then) & (new > _MORE_LOSS * old))


def outcome_alerts(predicted: Predictions, scan: Scan, model: Model) -> Iterator[Finding]:
    """For each figure that got worse, an alert for everyone, or else a few groups or sources."""
    if not (known := predicted.with_outcomes()) or known.scores is None:
        return
    groups, sources = scan.usable_groups(), scan.sample().meta["source"]
    if predicted.has_outcome is not None:
        sources = sources[predicted.has_outcome]
    rows = known.rows
    scopes = Scopes.of_groups(rows, groups), Scopes.of_sources(rows, sources, scan.sources)
    figures = compared_figures(known, scopes)
    places: list[dict[str, Any]] = [{}, *({"rule": each} for each in groups[1:])]
    places += [{"source": each} for each in scan.sources]

    truth = known.rows.outcomes
    is_rarer = truth != np.bincount(truth).argmax() if model.target.classes else np.isfinite(truth)
    rarer = np.hstack([each.means.people(is_rarer) for each in scopes])

    for name, now in figures.items():
        key, _, code = name.partition(" ")
        then: Floats
        then, is_ideal = np.full(now.shape, 1.0 if key == _RATIO else np.nan), True
        if (summary := model.summary) and name in summary.figures:
            stored = pd.DataFrame(summary.figures[name], [*summary.groups, *summary.sources])
            then, is_ideal = stored.reindex([*groups, *scan.sources]).to_numpy(copy=True), False
            if key != _RATIO and summary.other_mix(Counter(sources), of_test=True) > _OTHER_MIX:
                then[: len(groups)] = np.nan
        is_judged = (rarer >= _FEWEST_RARE_ROWS) | (key == _RATIO)
        worse = np.flatnonzero(_is_worse(key, now, then) & is_judged)
        label = as_text(model.target.classes[int(code)]) if code else None
        for scope in [0] if 0 in worse else worse[:_MOST_SCOPES].tolist():
            facts: dict[str, Any] = {"figure": key, "label": label, "is_ideal": is_ideal}
            facts |= {"now": tuple(now[scope]), "usual": then[scope, 0]}
            yield Finding(_KINDS[key], scan.target, facts, **places[scope])


def fairness_alerts(result: Result, model: Model) -> Iterator[Finding]:
    """An alert for each gap that surely got wider, or is surely beyond the model's tolerance."""
    if not (summary := model.summary) or not summary.names.protected:
        return
    first, measured = summary.names.protected[0].name, result.chosen.fairness_by_column
    for column, (criterion, gap) in (
        (name, each) for name in model.protected for each in measured.get(name, {}).items()
    ):
        now = np.array([[gap.gap, gap.low, gap.high]], float)
        old = summary.gaps.get(column, {}).get(cast(Criterion, criterion))
        tolerance = summary.tolerances.get(criterion, np.inf) if column == first else np.inf
        then = np.array([[old.gap, old.low, old.high] if old else [np.nan] * 3])
        is_wider = _has_risen(now, then)[0] and now[0, 0] > then[0, 0] + _WIDER_GAP
        # A tolerance is met on average, so a large batch can surely miss it by a hair.
        is_broken = now[0, 1] > tolerance and now[0, 0] > tolerance + _WIDER_GAP
        if is_wider or is_broken:
            facts = {"criterion": criterion, "now": tuple(now[0]), "is_tolerance": is_broken}
            usual = tolerance if is_broken else then[0, 0]
            yield Finding("fairness", column, facts | {"usual": usual})
