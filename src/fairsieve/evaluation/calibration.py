"""Logistic recalibration (Cox, 1958): P(y) = expit(a + b η), for scores with the log odds η."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit

from fairsieve.arrays import Floats, Mask

WEAK_PRIOR = 4.0
"""A precision for each coefficient that steadies a fit on few rows, and yields to many."""
_MAX_STEPS = 25


def log_odds(probabilities: Floats) -> Floats:
    return np.asarray(logit(np.clip(probabilities, 1e-6, 1 - 1e-6)))


class Recalibration(NamedTuple):
    intercept: float
    slope: float
    information: Floats
    """Of the two: (2, 2)."""
    converged: bool
    """It does not where the scores part the classes perfectly, or there is only one class."""

    def chances(self, odds: Floats) -> Floats:
        return np.asarray(expit(self.intercept + self.slope * odds))

    def saved_loss(self, odds: Floats, actual: Mask, weights: Floats) -> float:
        """The mean log loss that recalibrating would save on these rows."""
        sign = 2.0 * actual - 1
        gains = log_expit(sign * (self.intercept + self.slope * odds)) - log_expit(sign * odds)
        return float(gains @ weights / weights.sum())

    def slope_influence(self, odds: Floats, actual: Mask, weights: Floats) -> Floats:
        """Each row's weighted influence on the slope, whose squares sum to its variance: (n,)."""
        level, tilt = np.linalg.inv(self.information)[1]
        return np.asarray(weights * (actual - self.chances(odds)) * (level + tilt * odds))


def recalibrate(
    odds: Floats,
    actual: Mask,
    weights: Floats,
    prior: float = 1e-9,
    centre: tuple[float, float] = (0.0, 1.0),
) -> Recalibration:
    """By Newton's method, under the penalty ½ `prior` ‖(a, b) − `centre`‖²."""
    fit, squares, converged = np.array(centre), odds * odds, False
    for _ in range(_MAX_STEPS):
        chances = expit(fit[0] + fit[1] * odds)
        residuals, variances = weights * (actual - chances), weights * chances * (1 - chances)
        gradient = np.array([residuals.sum(), residuals @ odds]) - prior * (fit - centre)
        mixed = variances @ odds
        information = np.array([[variances.sum(), mixed], [mixed, variances @ squares]])
        information += prior * np.eye(2)
        step = np.linalg.solve(information, gradient)
        fit += step / max(1, np.abs(step).max() / 2)
        if converged := bool(np.abs(step).max() < 1e-3):
            break
    return Recalibration(float(fit[0]), float(fit[1]), information, converged)
