"""The last step of every learner under a proper loss: make its probabilities mean what they say."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from fairsieve.arrays import Floats, Indices
from fairsieve.evaluation.calibration import WEAK_PRIOR
from fairsieve.table.weights import Sampling

MIN_ROWS_TO_CALIBRATE = 200
_MAX_ROWS = 200_000


def _logs(scores: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(scores, 1e-6)))


@dataclass(frozen=True)
class Calibration:
    """softmax(slope · ln p + biases), with one bias for each class: Platt's scaling for two."""

    slope: float
    biases: tuple[float, ...]

    def __call__(self, scores: Floats) -> Floats:
        return np.asarray(special.softmax(self.slope * _logs(scores) + self.biases, axis=1))


def fit_calibration(scores: Floats, truth: Indices, sampling: Sampling) -> Calibration:
    """The calibration with the least log loss on these out-of-fold scores, (n, K)."""
    rows = np.arange(0, len(truth), len(truth) // _MAX_ROWS + 1)
    # Classes run down, since sums over a short last axis are slow.
    logs = np.ascontiguousarray(_logs(scores[rows]).T)
    seen = truth[rows] == np.arange(scores.shape[1])[:, None]
    shares, prior = sampling[rows].scaled(1).weights, WEAK_PRIOR / sampling[rows].effective_size
    unchanged = np.r_[1.0, np.zeros(len(logs))]

    def objective(fit: Floats) -> tuple[float, Floats]:
        fitted = special.log_softmax(fit[0] * logs + fit[1:, None], axis=0)
        residuals, change = (np.exp(fitted) - seen) * shares, fit - unchanged
        value = -np.sum(fitted * seen, axis=0) @ shares + prior * change @ change / 2
        return float(value), np.r_[np.sum(residuals * logs), residuals.sum(axis=1)] + prior * change

    bounds = [(0.01, None), *[(None, None)] * len(logs)]
    slope, *biases = optimize.minimize(objective, unchanged, jac=True, bounds=bounds).x.tolist()
    return Calibration(slope, tuple(biases))
