"""Logistic recalibration (Cox, 1958): P(y) = expit(a + b η), for scores with the log odds η."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit

from fairsieve.arrays import Floats, Mask
from fairsieve.stats.newton import fit_logistic

WEAK_PRIOR = 4.0
"""A precision for each coefficient that steadies a fit on few rows, and yields to many."""
_TOLERANCE = 1e-8
"""The slope is a figure that users read, so it is found to about seven digits."""


def log_odds(probabilities: Floats) -> Floats:
    return np.asarray(logit(np.clip(probabilities, 1e-6, 1 - 1e-6)))


class Recalibration(NamedTuple):
    intercept: float
    slope: float
    converged: bool
    """Whether the best slope is finite. It is not if there is only one class, or if the scores
    separate the classes."""

    def chances(self, odds: Floats) -> Floats:
        return np.asarray(expit(self.intercept + self.slope * odds))

    def saved_loss(self, odds: Floats, actual: Mask, weights: Floats) -> float:
        """The mean log loss that recalibrating would save on these rows."""
        sign = 2.0 * actual - 1
        gains = log_expit(sign * (self.intercept + self.slope * odds)) - log_expit(sign * odds)
        return float(gains @ weights / weights.sum())

    def slope_influence(self, odds: Floats, actual: Mask, weights: Floats) -> Floats:
        """Each row's weighted influence on the slope, whose squares sum to its variance: (n,)."""
        chances = self.chances(odds)
        variances = weights * chances * (1 - chances)
        centred = odds - variances @ odds / variances.sum()
        return np.asarray(weights * (actual - chances) * centred / (variances @ centred**2))


def recalibrate(
    odds: Floats,
    actual: Mask,
    weights: Floats,
    prior: float = 1e-9,
    centre: tuple[float, float] = (0.0, 1.0),
) -> Recalibration:
    """The most likely a and b, under the penalty ½ `prior` ‖(a, b) − `centre`‖²."""
    features, positives = np.array([np.ones(len(odds)), odds]), weights * actual
    change = fit_logistic(features, positives, weights, centre @ features, prior, _TOLERANCE)
    intercept, slope = centre + change
    yes, no = odds.compress(positives > 0), odds.compress(positives < weights)
    overlap = len(yes) and len(no) and yes.min() < no.max() and no.min() < yes.max()
    return Recalibration(float(intercept), float(slope), bool(overlap))
