"""What every cut-off would do in each group, for the report's curves and its explorer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fairsieve.arrays import Floats, Mask, sums_by
from fairsieve.evaluation.fairness import MIN_PEOPLE
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.groups.rules import Rule
from fairsieve.results import Curves
from fairsieve.stats.intervals import ratio
from fairsieve.table.weights import quantiles

FEWEST_CASES = 10
"""With fewer cases, a group's recall says too little to be drawn or ranked."""
_MAX_GROUPS, _QUANTILES, _EVEN_STEPS = 40, 50, 20
_MAX_BINS, _EVENTS_IN_A_BIN = 10, 15


def curves(
    predictions: Predictions, groups: Sequence[Rule], threshold: float | None
) -> list[Curves]:
    """The curves of the positive class, at the same cut-offs for everyone, who comes first, and
    for the largest groups that are one value of one column. `threshold` is among the cut-offs."""
    positive, scores = predictions.target.positive, predictions.score
    if positive is None or scores is None:
        return []
    groups = [each for each in groups if len(each.columns) <= 1]
    means = Scopes.of_groups(predictions.rows, groups).means
    actual, weights = predictions.outcomes == positive, means.weights
    if min(means.people(actual)[0], means.people(~actual)[0]) < FEWEST_CASES:
        return []
    cutoffs = round_cutoffs(scores, actual, weights)
    if threshold is not None and np.isfinite(threshold):
        cutoffs = np.union1d(cutoffs, [threshold])
    sizeable = np.flatnonzero(means.people() >= min(MIN_PEOPLE, means.people()[0]))
    largest = sizeable[np.argsort(-means.rows[sizeable], kind="stable")][: 1 + _MAX_GROUPS]
    return [
        Curves(
            group=str(groups[n]),
            column=next(iter(groups[n].columns), None),
            **_by_cutoff(cutoffs, actual[own], scores[own], weights[own]),
            **_calibration(actual[own], scores[own], weights[own]),
        )
        for n in sorted(largest.tolist())
        for own in [means.cells.rows_in(n)]
    ]


def round_cutoffs(scores: Floats, actual: Mask, weights: Floats) -> Floats:
    """Rising cut-offs that a person might type: even steps over the range of the scores, such as
    0.01, and short numbers near their quantiles, where even steps would be too coarse."""
    low, high = scores.min(), scores.max()
    span = 1 if 0 <= low <= high <= 1 else (high - low) or 1
    digits = -int(np.floor(np.log10(span / _EVEN_STEPS)))
    steps = np.arange(np.floor(low * 10.0**digits), np.ceil(high * 10.0**digits) + 1)
    # Among all rows and among the cases, which a rare outcome keeps at the top.
    shares = np.arange(1, _QUANTILES) / _QUANTILES
    dense = np.ravel([quantiles(scores[own], shares, weights[own]) for own in (actual, ...)])
    short = [
        float(f"{each:.2g}") if abs(each) < 10.0**-digits else round(each, digits + 1)
        for each in dense.tolist()
    ]
    return np.union1d([round(each / 10.0**digits, digits) for each in steps.tolist()], short)


def _by_cutoff(cutoffs: Floats, actual: Mask, scores: Floats, weights: Floats) -> dict[str, Any]:
    reached = np.searchsorted(cutoffs, scores, "right")

    def selected(amounts: Floats) -> Floats:
        """For each cut-off, the sum over the rows that score at least that much."""
        return np.flip(np.cumsum(np.flip(sums_by(reached, amounts, len(cutoffs) + 1)[1:])))

    hits, alarms = selected(weights * actual), selected(weights * ~actual)
    return {
        "rows": len(scores),
        "cases": actual.sum(),
        "cutoffs": cutoffs.tolist(),
        "selected": selected(np.ones(len(scores))).tolist(),
        "found": selected(1.0 * actual).tolist(),
        "selection_rate": _shares(hits + alarms, weights.sum()),
        "recall": _shares(hits, weights @ actual),
        "false_positive_rate": _shares(alarms, weights @ ~actual),
        "precision": _shares(hits, hits + alarms),
    }


def _calibration(actual: Mask, scores: Floats, weights: Floats) -> dict[str, Any]:
    count = int(np.clip(min(actual.sum(), (~actual).sum()) // _EVENTS_IN_A_BIN, 2, _MAX_BINS))
    bins = np.searchsorted(quantiles(scores, np.arange(1, count) / count, weights), scores)
    totals = sums_by(bins, weights)
    predicted, observed = (sums_by(bins, weights * each)[totals > 0] for each in (scores, actual))
    return {
        "predicted": (predicted / totals[totals > 0]).tolist(),
        "observed": _shares(observed, totals[totals > 0]),
    }


def _shares(parts: Floats, wholes: Floats | float) -> list[float]:
    return [round(each, 8) for each in ratio(parts, np.asarray(wholes)).tolist()]
