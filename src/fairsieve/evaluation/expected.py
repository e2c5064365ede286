"""How well a model does if its probabilities are right, which needs no outcomes.

Each row counts as p positives and 1 − p negatives, as in NannyML's confidence-based performance
estimation. A figure's band holds what the outcomes would show, by chance alone. All of it holds
only while the outcome follows from the row as it did.
"""

import numpy as np
from scipy.special import entr, ndtri

from fairsieve.arrays import Floats, sums_by
from fairsieve.evaluation.evaluate import Metric
from fairsieve.evaluation.metrics import Columns
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.stats.intervals import ratio


def _expected(predictions: Predictions, scopes: Scopes, alpha: float) -> Columns:
    scores, target, means = predictions.scores, predictions.target, scopes.means
    if not target.classes or scores is None:
        return {}
    sizes = means.kish_sizes()

    def banded(name: str, value: Floats, variance: Floats, top: float = 1) -> Columns:
        """`variance` is that of one row's influence on the figure."""
        reach = -ndtri(alpha / 2) * np.sqrt(ratio(variance, sizes))
        ends = {"": value, "_low": value - reach, "_high": value + reach}
        return {f"expected_{name}{end}": each.clip(0, top) for end, each in ends.items()}

    losses = entr(scores).sum(axis=1)
    squares = (scores * np.log(scores.clip(1e-15)) ** 2).sum(axis=1)
    found = banded("log_loss", means.mean(losses), means.mean(squares - losses**2), np.inf)
    if target.positive is None:
        return found
    p, selected = scores[:, target.positive], 1.0 * (predictions.decisions == target.positive)
    noise, hits = p * (1 - p), means.mean(p * selected)
    rate, share = means.mean(p), means.mean(selected)
    recall, inside = ratio(hits, rate), means.mean(noise * selected)
    spread = inside * (1 - recall) ** 2 + (means.mean(noise) - inside) * recall**2
    found |= banded("recall", recall, ratio(spread, rate**2))
    found |= banded("precision", ratio(hits, share), ratio(inside, share**2))
    own = (means.cells.rows_in(scope) for scope in range(len(scopes.names)))
    aucs = np.array([_auc(p[rows], means.weights[rows]) for rows in own]).reshape(-1, 2)
    return found | banded("auc", *aucs.T)


def _auc(p: Floats, weights: Floats) -> tuple[float, float]:
    """The AUC, and the variance of a row's influence on it. A row that turns positive adds
    (F₀ − AUC) / π − (1 − F₁ − AUC) / (1 − π), where F₀ and F₁ are the shares of the negatives and
    of the positives below it, and π is the mean of p."""
    if not weights.sum():
        return np.nan, np.nan
    values, places = np.unique(p, return_inverse=True)
    shares = sums_by(places, weights) / weights.sum()
    if not 0 < (rate := shares @ values) < 1:
        return np.nan, np.nan
    positives, negatives = shares * values / rate, shares * (1 - values) / (1 - rate)
    lower_negatives, lower_positives = (e.cumsum() - e / 2 for e in (negatives, positives))
    auc = positives @ lower_negatives
    influence = (lower_negatives - auc) / rate - (1 - lower_positives - auc) / (1 - rate)
    return float(auc), float(shares @ (values * (1 - values) * influence**2))


EXPECTED = Metric(_expected)
