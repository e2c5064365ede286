"""Logistic regression with a penalty on the gap. It needs no protected value to predict."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
from scipy import optimize, sparse
from scipy.special import expit, log_expit

from fairsieve.arrays import Floats
from fairsieve.evaluation.calibration import log_odds
from fairsieve.learners.fair.constraint import Constraint
from fairsieve.learners.views import EncodedFrame
from fairsieve.table.encoding import Encoder

# Strength and sharpness. Sharper probabilities bring the penalised gap nearer the decisions' own.
_LADDER = ((1.0, 2.0), (2.0, 4.0), (4.0, 8.0), (8.0, 16.0), (16.0, 32.0))
_MARGIN = 0.9
# The kink at zero stalls a quasi-Newton method unless it is approached through a rounder one.
_SMOOTHING = (1e-4, 1e-8)


class Adjustment(Protocol):
    """A change to the scores themselves, after which they are no longer risks."""

    def adjust(self, odds: Floats, frame: pd.DataFrame) -> Floats: ...

    def rules(self) -> list[str]: ...


def adjusted(
    scores: Floats, frame: pd.DataFrame, adjustment: Adjustment | None, positive: int | None
) -> Floats:
    """Two classes' scores, (n, 2), after the adjustment, if there is one."""
    if adjustment is None:
        return scores
    odds = adjustment.adjust(log_odds(scores[:, positive]), frame)
    return np.asarray(expit(np.outer(odds, [1, -1] if positive == 0 else [-1, 1])))


@dataclass(frozen=True)
class Penalised:
    """A linear function of a score and the features."""

    encoder: Encoder
    coefficients: Floats

    def adjust(self, odds: Floats, frame: pd.DataFrame) -> Floats:
        return np.asarray(_design(odds, EncodedFrame(frame, self.encoder)) @ self.coefficients)

    def rules(self) -> list[str]:
        return ["for fairness: the score passes through a logistic model with a penalty on the gap"]


def _design(odds: Floats, table: EncodedFrame) -> sparse.csr_array:
    return sparse.hstack([np.c_[np.ones(len(odds)), odds], table.design], format="csr")


class _Objective:
    """The weighted log loss of expit(Xβ), a slight ridge, and strength · Σ e² / √(e² + smoothing)
    over pairs of protected values, where e = (r_a − r_b − free)₊ and r is a value's mean of
    expit(sharpness · Xβ). Calling it gives the value and the gradient in β: (width,)."""

    def __init__(
        self, design: sparse.csr_array, constraint: Constraint, loss_weights: Floats
    ) -> None:
        # Identical rows are merged: they are those with the same random projection.
        fingerprints = design @ np.random.default_rng(0).random(design.shape[1])
        _, example, merged = np.unique(fingerprints, return_index=True, return_inverse=True)
        self.design = design[example]
        self.transposed = self.design.T.tocsr()
        shares = loss_weights / loss_weights.sum()
        self.yes = np.bincount(merged, shares * constraint.actual)
        self.no = np.bincount(merged, shares * ~constraint.actual)
        masses = (
            constraint.weights * constraint.counted[0] * (constraint.protected == v)
            for v in constraint.compared
        )
        averaging = [np.bincount(merged, mass / mass.sum()) for mass in masses]
        self.averaging = np.reshape(averaging, (-1, len(example)))
        self.ridge = np.r_[0, np.full(design.shape[1] - 1, 1 / design.shape[0])]

    def __call__(
        self, coefficients: Floats, strength: float, sharpness: float, free: float, smoothing: float
    ) -> tuple[float, Floats]:
        odds = self.design @ coefficients
        loss = self.no @ odds - (self.yes + self.no) @ log_expit(odds)
        slope = (self.yes + self.no) * expit(odds) - self.yes

        soft = expit(sharpness * odds)
        rates = self.averaging @ soft
        excess = np.maximum(np.subtract.outer(rates, rates) - free, 0)
        root = np.sqrt(excess**2 + smoothing)
        push = strength * excess * (excess**2 + 2 * smoothing) / root**3
        slope += (push.sum(1) - push.sum(0)) @ self.averaging * sharpness * soft * (1 - soft)

        shrink = self.ridge * coefficients
        value = loss + strength * np.sum(excess**2 / root) + shrink @ coefficients / 2
        return float(value), self.transposed @ slope + shrink

    def minimise(self, start: Floats, strength: float, sharpness: float, free: float) -> Floats:
        for smoothing in _SMOOTHING:
            settings = (strength, sharpness, free, smoothing)
            options = {"maxiter": 300, "ftol": 1e-8}
            start = optimize.minimize(self, start, settings, "L-BFGS-B", True, options=options).x
        return start


def fit_penalised(
    odds: Floats,
    table: EncodedFrame,
    constraint: Constraint,
    loss_weights: Floats,
    strength: float | None = None,
    threshold: float = 0.5,
) -> Penalised:
    """Fit the penalised model. With a `strength`, it minimises the log loss plus that multiple of
    the gap in mean probabilities, as in FLEA. Without one, it presses harder until the gap in
    decisions is within the tolerance.

    The decisions are those of a `threshold` on the new score. During the fit it stands as the cost
    of a miss, which moves it to one half, and afterwards the score is moved back.
    """
    shift = -float(log_odds(np.array(threshold)))
    loss_weights = loss_weights * np.exp(shift * constraint.actual)
    design = _design(odds, table)
    objective = _Objective(design, constraint, loss_weights)
    coefficients: Floats = np.r_[shift, 1.0, np.zeros(design.shape[1] - 2)]
    back = np.r_[shift, np.zeros(design.shape[1] - 1)]
    if strength is not None:
        return Penalised(table.encoder, objective.minimise(coefficients, strength, 1, 0) - back)
    if not odds.any():
        coefficients = objective.minimise(coefficients, 0, 1, 0)
    for pressure in _LADDER:
        if not constraint.measure(design @ coefficients > 0).gap > constraint.tolerance:
            break
        coefficients = objective.minimise(coefficients, *pressure, _MARGIN * constraint.tolerance)
    return Penalised(table.encoder, coefficients - back)
