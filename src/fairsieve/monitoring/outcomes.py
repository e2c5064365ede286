"""Alerts on how well the model does, against how it did on its test rows.

Some rows have no counterpart there: those of a new source, of one period, or the part that has
outcomes so far. They are compared with what their own scores promise, as far as the test rows kept
that promise.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import compress
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.special import entr, ndtri

from fairsieve.arrays import Floats, Mask
from fairsieve.checks.findings import Finding
from fairsieve.evaluation.comparison import Measurement, compare
from fairsieve.evaluation.fairness import Criterion
from fairsieve.evaluation.losses import LogLoss
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.groups.cells import Cells
from fairsieve.groups.means import GroupMeans
from fairsieve.io.spelling import as_text
from fairsieve.model.summary import CONFIDENCE, EXPECTED_FIGURES, compared_figures
from fairsieve.monitoring.scan import Scan
from fairsieve.results import Result
from fairsieve.stats import intervals

_MORE_LOSS, _LESS_AUC, _MISCALIBRATION, _WIDER_GAP = 1.1, 0.05, 1.25, 0.05
"""The least changes that matter: a factor, a difference, a factor and a difference."""
_OTHER_MIX = 0.25
"""If this share of the rows would have to change source, groups differ from the test rows'."""
_RATIO = "calibration_ratio"
_MOST_GROUPS = 3
_FOR_FEW_EVENTS = 0.01
"""A period has few events, so the far ends of its intervals fail more often than they should."""
_NEARLY_ALL, _WIDESPREAD = 0.98, 0.8
_KINDS = {"log_loss": "loss", "rmse": "loss", "auc": "ranking", _RATIO: "calibration"}


def _has_risen(now: Floats, then: Floats) -> Mask:
    """Where a figure is surely higher. Each side is a value and its interval: (scopes, 3)."""
    return compare(Measurement.of_interval(*now.T), Measurement.of_interval(*then.T)).is_higher()


def _widened(figures: Floats, confidence: float, share: Floats | float) -> Floats:
    """Figures whose intervals fail only this share as often."""
    factor = ndtri((1 - confidence) * share / 2) / ndtri((1 - confidence) / 2)
    return _stretched(figures, factor)


def _stretched(figures: Floats, factor: Floats | float) -> Floats:
    return np.asarray(figures[:, :1] + factor * (figures - figures[:, :1]))


def _doubt(predicted: Predictions) -> float:
    """How many times wider the test rows' intervals are for the rows of one decision. Scores can be
    right overall and off among those, and only the test rows of that decision tell. They hold a
    share s of the information Σ p (1 − p), which widens an interval by 1 / √s."""
    if not predicted.is_selective or predicted.scores is None:
        return 1.0
    information = (predicted.scores * (1 - predicted.scores)).sum(axis=1) + 1e-12
    return float(np.sqrt(information.sum() / information[predicted.has_outcome].sum()))


def _is_worse(key: str, now: Floats, then: Floats, is_stranger: Mask) -> Mask:
    """Where the figure `key` has surely changed for the worse, and by enough to matter. Honest
    sites differ, so a source without test rows may be twice as far off."""
    new, old, leeway = now[:, 0], then[:, 0], 1 + is_stranger
    if key == "auc":
        return np.asarray(_has_risen(then, now) & (new < old - leeway * _LESS_AUC))
    if key == _RATIO:
        too_low = _has_risen(now, then) & (new > _MISCALIBRATION**leeway) & (now[:, 1] > 1)
        too_high = _has_risen(then, now) & (new < 1 / _MISCALIBRATION**leeway) & (now[:, 2] < 1)
        return np.asarray(too_low | too_high)
    return np.asarray(_has_risen(now, then) & (new > _MORE_LOSS**leeway * old))


def outcome_alerts(predicted: Predictions, scan: Scan, other_mix: float) -> list[Finding]:
    """The alerts of the sources that do worse, and then those of the remaining rows. `other_mix` is
    the share of the rows that would have to change source to be like the test rows."""
    assert predicted.has_outcome is not None
    found = list(_alerts(predicted, scan, other_mix > _OTHER_MIX))
    of_sources = [each for each in found if each.source]
    is_blamed = scan.sample().meta["source"].isin({each.source for each in of_sources}).to_numpy()
    if not of_sources or is_blamed[predicted.has_outcome].mean() >= _WIDESPREAD:
        of_others = [each for each in found if not each.source]
        return of_others or of_sources
    rest = replace(predicted, has_outcome=predicted.has_outcome & ~is_blamed)
    return [*of_sources, *(each for each in _alerts(rest, scan, True) if not each.source)]


def _alerts(predicted: Predictions, scan: Scan, is_other_mix: bool) -> Iterator[Finding]:
    """For each figure, an alert for each source where it got worse. Then one for everyone, or else
    for a few groups, or else for the worst period."""
    if not (known := predicted.with_outcomes()) or (has := predicted.has_outcome) is None:
        return
    groups, rows, count = scan.usable_groups(), predicted.rows, len(scan.periods)
    by_period = Cells(scan.periods.of_row, np.eye(count + 1, count * (count > 1), dtype=bool))
    families = [
        Scopes.of_groups(rows, groups),
        Scopes.of_sources(rows, scan.sample().meta["source"], scan.sources),
        Scopes([""] * by_period.membership.shape[1], GroupMeans(by_period, rows.sampling)),
    ]
    places = [(family, n) for family in families for n in range(len(family.names))]
    scopes = [each.among(has) for each in families]
    figures, truth = compared_figures(known, scopes), known.outcomes
    is_rarer = truth != np.bincount(truth).argmax() if known.target.classes else np.isfinite(truth)
    rarer = np.hstack([each.means.people(is_rarer) for each in scopes if each.names])

    is_group, is_source, is_period = (
        np.array([own is family for own, _ in places]) for family in families
    )
    is_partial, is_selective = has.mean() < _NEARLY_ALL, predicted.is_selective
    is_unlike = is_partial | is_period | (is_group & is_other_mix)
    shares = scan.periods.share_of_a_year * np.where(is_period, _FOR_FEW_EVENTS, 1)[:, None]
    names = [family.names[n] for family, n in places]
    tested = _tested_sources(scan)
    is_stranger = is_source & [each not in tested for each in names]
    for name, now in figures.items():
        if name in EXPECTED_FIGURES:
            continue
        key, _, code = name.partition(" ")
        then, basis = _usual(name, names, is_unlike, figures, scan)
        then = _stretched(then, _doubt(predicted))
        worse = _is_worse(key, _widened(now, CONFIDENCE, shares), then, is_stranger)
        worse &= (rarer >= intervals.FEWEST_RARE_ROWS) | (key == _RATIO)
        # The test rows do not say how well the model does in the approved part of a group.
        worse[1 : len(groups)] &= not is_selective
        worst = np.argsort(-np.nan_to_num(np.abs(now[:, 0] - then[:, 0])), kind="stable")
        others = [0] if worse[0] else np.flatnonzero(worse & is_group)[:_MOST_GROUPS].tolist()
        others = others or worst[(worse & is_period)[worst]][:1].tolist()
        for scope in [*np.flatnonzero(worse & is_source).tolist(), *others]:
            family, place = places[scope]
            focus = has & family.means.cells.membership[family.means.cells.of_row, place]
            excess = _excess(predicted, focus, key, then[scope, 0])
            among = has if is_period[scope] else focus
            stretch = scan.periods.stretch(excess, among, focus, rows.sampling)
            facts: dict[str, Any] = {"figure": key, "basis": basis[scope], "usual": then[scope, 0]}
            facts["label"] = as_text(known.target.classes[int(code)]) if code else None
            facts["now"] = tuple(now[scope])
            facts["least_move"] = _least_move(
                predicted, focus, name, now[scope, 0] - facts["usual"]
            )
            if is_period[scope]:
                facts["period"] = scan.periods.in_words(scan.periods.starts[place])
            rule = groups[scope] if is_group[scope] and scope else None
            source = scan.sources[place] if is_source[scope] else None
            finding = Finding(_KINDS[key], scan.target, facts, rule=rule)
            yield scan.placed(finding, stretch, source, names_the_only_source=False)


def _least_move(predicted: Predictions, focus: Mask, name: str, change: float) -> float:
    """How far a fault must move the scores in the `focus` to change a figure by so much. By the
    triangle inequality, Σ |Δ| ≥ |change| Σ p for observed over expected, and Σ Δ² ≥ n change² for
    the RMSE. The other figures set no such bound."""
    key, _, code = name.partition(" ")
    if key != _RATIO:
        return float(focus.sum() * change**2) if key == "rmse" else 0.0
    scores = np.asarray(predicted.scores)[:, int(code)] if code else np.asarray(predicted.score)
    return float(abs(change) * scores[focus].sum())


def _tested_sources(scan: Scan) -> list[str]:
    if not (summary := scan.model.summary) or not summary.outputs:
        return []
    return list(compress(summary.sources, summary.outputs.rows[len(summary.groups) :]))


def _usual(
    name: str, scopes: list[Any], is_unlike: Mask, figures: Mapping[str, Floats], scan: Scan
) -> tuple[Floats, list[str]]:
    """What a figure is compared with in each scope, (scopes, 3), and what that rests on."""
    summary, key = scan.model.summary, name.partition(" ")[0]
    if not summary or name not in summary.figures:
        return np.full((len(scopes), 3), 1.0 if key == _RATIO else np.nan), ["ideal"] * len(scopes)

    def stored(figure: str) -> pd.DataFrame:
        table = pd.DataFrame(summary.figures[figure], [*summary.groups, *summary.sources])
        return table.reindex(scopes).reset_index(drop=True)

    then = stored(name)
    # A source or a period without figures takes everyone's. A group may differ by its nature.
    borrows = then[0].isna().to_numpy() & [isinstance(each, str) for each in scopes]
    then[borrows] = then.iloc[0].to_numpy()
    usual, is_unlike = then.to_numpy(copy=True), (is_unlike | borrows) & (key != _RATIO)
    promise = f"expected_{name}"
    if promise not in figures or scan.model.adjustment:
        usual[is_unlike] = np.nan
    else:
        old = stored(promise)[0].to_numpy(copy=True) if promise in summary.figures else usual[:, 0]
        new, old = figures[promise][:, :1], np.where(borrows, old[0], old)[:, None]
        usual[is_unlike] = (usual + new - old if key == "auc" else usual * new / old)[is_unlike]
    return usual, ["expected" if each else "test" for each in is_unlike]


def _excess(predicted: Predictions, focus: Mask, key: str, usual: float) -> Floats:
    """For each row, a number whose mean is 0 while the model is right. Of the errors and the
    excess of the loss, it is the one that stands out most in the `focus`."""
    scores, outcomes = predicted.scores, predicted.outcomes
    assert scores is not None
    if not predicted.target.classes:
        errors = outcomes - predicted.decisions
        return np.asarray(errors**2 - usual**2 if key == "rmse" else errors)
    errors = (outcomes[:, None] == np.arange(scores.shape[1])) - scores
    excesses = np.column_stack([errors, LogLoss()(outcomes, scores) - entr(scores).sum(axis=1)])
    own = excesses[focus]
    return excesses[:, np.argmax(np.abs(own.mean(axis=0)) / (own.std(axis=0) + 1e-12))]


def fairness_alerts(result: Result, scan: Scan) -> Iterator[Finding]:
    """An alert for each gap that surely got wider, or is surely beyond the model's tolerance."""
    model, share = scan.model, scan.periods.share_of_a_year
    if not (summary := model.summary) or not summary.names.protected:
        return
    first, measured = summary.names.protected[0].name, result.chosen.fairness_by_column
    gaps = ((name, *each) for name in model.protected for each in measured.get(name, {}).items())
    for column, criterion, gap in gaps:
        now = np.array([[gap.gap, gap.low, gap.high]], float)
        old = summary.gaps.get(column, {}).get(cast(Criterion, criterion))
        tolerance = summary.tolerances.get(criterion, np.inf) if column == first else np.inf
        then = np.array([[old.gap, old.low, old.high] if old else [np.nan] * 3])
        wide = _widened(now, intervals.CONFIDENCE, share)
        is_wider = _has_risen(wide, then)[0] and now[0, 0] > then[0, 0] + _WIDER_GAP
        # A tolerance is met on average, so a large batch can surely miss it by a hair.
        is_broken = wide[0, 1] > tolerance and now[0, 0] > tolerance + _WIDER_GAP
        if is_wider or is_broken:
            facts = {"criterion": criterion, "now": tuple(now[0]), "is_tolerance": is_broken}
            usual = tolerance if is_broken else then[0, 0]
            finding = Finding("fairness", column, facts | {"usual": usual})
            yield scan.placed(finding, scan.throughout)
