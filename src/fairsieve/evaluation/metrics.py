"""The metrics: functions that measure predictions in all G scopes at once.

Each takes the predictions, the scopes and `alpha`, and returns its figures as columns of the shape
(G,), or nothing if it does not apply to these predictions. A figure that has an interval comes with
`_low` and `_high`, at the level 1 − `alpha`. A figure that is undefined in a scope is NaN there.
"""

import numpy as np
from scipy import special

from fairsieve.arrays import Floats, Mask, sums_by
from fairsieve.evaluation.calibration import log_odds, recalibrate
from fairsieve.evaluation.losses import prediction_losses
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.groups.means import Estimate
from fairsieve.io.spelling import as_text
from fairsieve.stats.intervals import mean_interval, positive_interval, ratio

Columns = dict[str, Floats]

_EPSILON = np.finfo(float).eps  # Where scikit-learn clips probabilities too.


def _columns(name: str, value: Floats, interval: tuple[Floats, Floats]) -> Columns:
    low, high = (np.where(np.isnan(value), np.nan, each) for each in interval)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def rate_columns(name: str, rate: Estimate, alpha: float) -> Columns:
    """A rate with Clopper and Pearson's interval."""
    return _columns(name, rate.mean, mean_interval(*rate, alpha, is_rate=True))


def _as_probabilities(scores: Floats) -> Floats:
    """The scores if they all lie between 0 and 1, and otherwise NaN for each."""
    return scores if scores.min() >= 0 and scores.max() <= 1 else np.full(len(scores), np.nan)


def risk(predictions: Predictions, scopes: Scopes, alpha: float) -> Columns:
    """The error rate, or a quantity's mean bounded loss, and the independent rows it is worth."""
    target = predictions.target
    losses = prediction_losses(target, predictions.outcomes, predictions.decisions)
    mean, size = scopes.means.estimate(losses)
    low, high = mean_interval(mean, size, alpha, is_rate=bool(target.classes))
    return {"risk": mean, "low": low, "high": high, "effective_rows": size}


def decision_rates(predictions: Predictions, scopes: Scopes, alpha: float) -> Columns:
    """How often the positive class is predicted, how often rightly, and how often it is true."""
    if (positive := predictions.target.positive) is None:
        return {}
    actual, selected = predictions.outcomes == positive, predictions.decisions == positive
    estimate = scopes.means.estimate
    return (
        rate_columns("selection_rate", estimate(selected), alpha)
        | rate_columns("true_positive_rate", estimate(selected, actual), alpha)
        | rate_columns("false_positive_rate", estimate(selected, ~actual), alpha)
        | rate_columns("precision", estimate(actual, selected), alpha)
        | rate_columns("positive_rate", estimate(actual), alpha)
    )


def class_recalls(predictions: Predictions, scopes: Scopes, alpha: float) -> Columns:
    """Of more than two classes, the share of each class's rows for which it is predicted."""
    if len(classes := predictions.target.classes) <= 2:
        return {}
    columns: Columns = {}
    for code, label in enumerate(classes):
        recall = scopes.means.estimate(predictions.decisions == code, predictions.outcomes == code)
        columns |= rate_columns(f"recall_{as_text(label)}", recall, alpha)
    return columns


def quantity_errors(predictions: Predictions, scopes: Scopes, alpha: float) -> Columns:
    """RMSE and MAE in the target's units, and R² = 1 − mean squared error / variance."""
    if predictions.target.classes:
        return {}
    means, truth, predicted = scopes.means, predictions.outcomes, predictions.decisions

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


def log_loss(predictions: Predictions, scopes: Scopes, alpha: float) -> Columns:
    """The mean of −ln p_y, where p_y is the probability of the true class, and the baseline's."""
    target, probabilities = predictions.target, predictions.scores
    if probabilities is None or not target.classes:
        return {}
    means, truth, baseline = scopes.means, predictions.outcomes, predictions.baseline_scores()
    if probabilities.ndim == 1:  # The positive class against all others.
        chances, rate = _as_probabilities(probabilities), baseline[target.positive]
        probabilities = np.column_stack([1 - chances, chances])
        truth, baseline = (truth == target.positive).astype(int), np.array([1 - rate, rate])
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


def ranking_and_calibration(predictions: Predictions, scopes: Scopes, alpha: float) -> Columns:
    """The positive class's AUC, on any scale, and if its scores are probabilities, their Brier
    score and calibration. They are measured together because they share one sort of the rows."""
    positive, scores = predictions.target.positive, predictions.score
    if positive is None or scores is None:
        return {}
    means, actual = scopes.means, predictions.outcomes == positive
    chances = _as_probabilities(scores)
    are_chances = not np.isnan(chances).all()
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
    observed = rate_columns("positive_rate", means.estimate(actual), alpha)
    expected = means.mean(chances)
    over_expected, low, high = (ratio(each, expected) for each in observed.values())
    brier, sizes = means.estimate((chances - actual) ** 2), means.kish_sizes()
    return (
        {"mean_score": expected, "calibration_gap": expected - observed["positive_rate"]}
        | _columns("brier", brier.mean, mean_interval(*brier, alpha, is_rate=False))
        | rate_columns("auc", Estimate(area, auc_size(area, area_variance, rarer)), alpha)
        | _columns("calibration_ratio", over_expected, (low, high))
        | _columns("calibration_slope", slope, (slope - reach, slope + reach))
        # Fitting two numbers saves χ²₂ / 2n by chance alone, which has the mean 1 / n.
        | {"mendable_loss": np.maximum(saved - ratio(np.ones_like(sizes), sizes), 0)}
        | {"mendable_loss_low": saved + ratio(np.full_like(sizes, np.log(alpha)), sizes)}
    )


def auc(scores: Floats, actual: Mask, weights: Floats) -> tuple[float, Floats]:
    """P(a positive row scores above a negative one), with ties as halves, for rows in rising order
    of score. Also each row's weighted influence on it (DeLong et al., 1988): (n,)."""
    tie = np.cumsum(np.r_[False, scores[1:] != scores[:-1]])
    positive, negative = sums_by(tie, weights * actual), sums_by(tie, weights * ~actual)
    positives, negatives = positive.sum(), negative.sum()
    if not positives or not negatives:
        return np.nan, np.zeros(len(scores))
    outranked = (np.cumsum(negative) - negative / 2) / negatives
    outranking = 1 - (np.cumsum(positive) - positive / 2) / positives
    area = float(positive @ outranked / positives)
    influence = np.where(
        actual, ((outranked - area) / positives)[tie], ((outranking - area) / negatives)[tie]
    )
    return area, weights * influence


def auc_size(area: Floats, variance: Floats, rarer: Floats) -> Floats:
    """The number of trials of which the AUC is as precise a rate: A (1 − A) / variance.

    `rarer` is the effective size of the rarer class. Useless scores have 3 trials for each of
    those rows, and no estimate may claim more; a perfect ranking is given 1.
    """
    varies = variance > 1e-15
    trials = np.nan_to_num(area * (1 - area)) / np.where(varies, variance, 1)
    return np.where(varies, np.minimum(trials, 3 * rarer), rarer)
