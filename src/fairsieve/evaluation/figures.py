"""Each kind of figure for all G groups at once, as columns of the shape (G,).

A figure that has an interval comes with `_low` and `_high`, at the level 1 − `alpha`. One that
is undefined is NaN.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from fairsieve.arrays import Array, Floats, Indices, Mask
from fairsieve.evaluation.calibration import log_odds, recalibrate
from fairsieve.evaluation.ranking import auc, auc_size
from fairsieve.groups.means import Estimate, GroupMeans
from fairsieve.io.spelling import as_text
from fairsieve.stats.intervals import mean_interval, positive_interval, ratio

Columns = dict[str, Floats]

_EPSILON = np.finfo(float).eps  # Where scikit-learn clips probabilities too.


def _columns(name: str, value: Floats, interval: tuple[Floats, Floats]) -> Columns:
    low, high = (np.where(np.isnan(value), np.nan, each) for each in interval)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def rate_columns(name: str, rate: Estimate, alpha: float) -> Columns:
    return _columns(name, rate.mean, mean_interval(*rate, alpha, is_rate=True))


def decision_figures(means: GroupMeans, actual: Mask, selected: Mask, alpha: float) -> Columns:
    return (
        rate_columns("selection_rate", means.estimate(selected), alpha)
        | rate_columns("true_positive_rate", means.estimate(selected, actual), alpha)
        | rate_columns("false_positive_rate", means.estimate(selected, ~actual), alpha)
        | rate_columns("precision", means.estimate(actual, selected), alpha)
    )


def class_recalls(
    means: GroupMeans, classes: Sequence[object], truth: Array, predicted: Array, alpha: float
) -> Columns:
    columns: Columns = {}
    for code, label in enumerate(classes):
        recall = means.estimate(predicted == code, truth == code)
        columns |= rate_columns(f"recall_{as_text(label)}", recall, alpha)
    return columns


def quantity_figures(means: GroupMeans, truth: Floats, predicted: Floats, alpha: float) -> Columns:
    """RMSE and MAE in the target's units, and R² = 1 − mean squared error / variance."""

    def with_interval(errors: Floats) -> tuple[Floats, tuple[Floats, Floats]]:
        mean = means.mean(errors)
        return mean, positive_interval(mean, means.variance(errors), means.kish_sizes(), alpha)

    squared, (low, high) = with_interval((truth - predicted) ** 2)
    centred = truth - truth.mean()
    spread = means.mean(centred**2) - means.mean(centred) ** 2
    spread = np.where(spread > 1e-12 * means.mean(centred**2), spread, 0)
    return (
        _columns("rmse", np.sqrt(squared), (np.sqrt(low), np.sqrt(high)))
        | _columns("mae", *with_interval(np.abs(truth - predicted)))
        | {"r2": 1 - ratio(squared, spread)}
    )


def log_loss_figures(
    means: GroupMeans, truth: Indices, probabilities: Floats, baseline: Floats, alpha: float
) -> Columns:
    """`probabilities` is (n, K), and `baseline`, which is the same for everyone, (K,)."""
    logs = np.log(np.clip(probabilities, _EPSILON, 1 - _EPSILON))
    losses, weighted = -logs[np.arange(len(truth)), truth], probabilities * logs
    # A group that happens to hold no surprise would look far too sure of its loss. So the variance
    # is at least what the probabilities themselves imply: Σ p ln² p − (Σ p ln p)² for each row.
    implied = np.einsum("ij,ij->i", weighted, logs) - np.einsum("ij->i", weighted) ** 2
    mean, size = means.estimate(losses)
    variance = np.fmax(means.variance(losses), ratio(means.mean(implied), size))
    interval = positive_interval(mean, variance, means.kish_sizes(), alpha)
    of_baseline = means.mean(-np.log(np.clip(baseline, _EPSILON, 1 - _EPSILON))[truth])
    return _columns("log_loss", mean, interval) | {"baseline_log_loss": of_baseline}


def score_figures(means: GroupMeans, actual: Mask, scores: Floats, alpha: float) -> Columns:
    """Scores on any scale have an AUC. The rest is undefined unless they are probabilities."""
    are_chances = bool(scores.min() >= 0 and scores.max() <= 1)
    chances = scores if are_chances else np.full(len(scores), np.nan)
    odds, found = log_odds(chances), np.full((5, len(means.rows)), np.nan)
    for group, rows in enumerate(means.cells.rows_in_each(np.argsort(scores))):
        labels, weights, own = actual[rows], means.weights[rows], odds[rows]
        if not weights.any():
            continue
        area, influence = auc(scores[rows], labels, weights)
        found[:2, group] = area, means.squares_of(influence, rows)
        if are_chances:
            fit = recalibrate(own, labels, weights)
            found[2, group] = fit.saved_loss(own, labels, weights)
            if fit.converged and own[-1] > own[0] and 0 < area < 1:
                influence = fit.slope_influence(own, labels, weights)
                found[3:, group] = fit.slope, means.squares_of(influence, rows)
    area, area_variance, saved, slope, slope_variance = found

    rarer = np.minimum(means.kish_sizes(actual), means.kish_sizes(~actual))
    reach = np.sqrt(slope_variance) * special.stdtrit(np.maximum(rarer - 1, 1), 1 - alpha / 2)
    observed, expected = (
        rate_columns("positive_rate", means.estimate(actual), alpha),
        means.mean(chances),
    )
    over_expected = [ratio(each, expected) for each in observed.values()]
    brier, sizes = means.estimate((chances - actual) ** 2), means.kish_sizes()
    return (
        observed
        | {"mean_score": expected, "calibration_gap": expected - observed["positive_rate"]}
        | _columns("brier", brier.mean, mean_interval(*brier, alpha, is_rate=False))
        | rate_columns("auc", Estimate(area, auc_size(area, area_variance, rarer)), alpha)
        | _columns("calibration_ratio", over_expected[0], (over_expected[1], over_expected[2]))
        | _columns("calibration_slope", slope, (slope - reach, slope + reach))
        # Fitting two numbers saves χ²₂ / 2n by chance alone, which has the mean 1 / n.
        | {"mendable_loss": np.maximum(saved - ratio(np.ones_like(sizes), sizes), 0)}
        | {"mendable_loss_low": saved + ratio(np.full_like(sizes, np.log(alpha)), sizes)}
    )
