"""Newton's method, which fits every penalised linear model, and a small logistic fit by it."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fairsieve.arrays import Array, Floats

Objective = Callable[[Floats], tuple[float, Callable[[], Floats]]]
"""Given coefficients, it returns its value and a function that finds the Newton step −H⁻¹g there.
The step is the costly part, and is not needed at every point that is tried."""

_MAX_STEPS = 50
_MAX_HALVINGS = 60


def minimise(objective: Objective, start: Floats, tolerance: float) -> Floats:
    """The coefficients that minimise a convex objective.

    A step that does not lower the objective is halved until it does. The search ends when a whole
    step changes the objective by at most `tolerance`, or else with a `ConvergenceWarning`.
    """
    point = start
    value, find_step = objective(point)
    for _ in range(_MAX_STEPS):
        step = find_step()
        new_value, find_step = objective(point + step)
        if abs(value - new_value) <= tolerance:
            return point + step
        for _ in range(_MAX_HALVINGS):
            if new_value <= value:
                break
            step = step / 2
            new_value, find_step = objective(point + step)
        point, value = point + step, new_value
    warnings.warn(
        f"A linear model did not converge in {_MAX_STEPS} steps, so its scores may be off. Look "
        "for extreme values or weights.",
        ConvergenceWarning,
        stacklevel=2,
    )
    return point


def logistic_loss(odds: Floats, positives: Array, weights: Floats) -> float:
    """Σ w ln(1 + exp η) − y η, for rows with the log odds η and the weight w, of which y is on
    the positive class."""
    # ln(1 + exp η) = max(η, 0) + ln(1 + exp −|η|). Working in place saves two copies of the rows.
    rest = np.copysign(odds, -1)
    np.log1p(np.exp(rest, out=rest), out=rest)
    return float(weights @ np.maximum(odds, 0) + weights @ rest - positives @ odds)


def fit_logistic(
    features: Floats,
    positives: Floats,
    weights: Floats,
    offsets: Floats,
    penalties: Floats | float,
    tolerance: float = 1e-6,
) -> Floats:
    """The β that minimises `logistic_loss`(offsets + β X) + ½ Σ λ_j β_j², to within `tolerance`
    for each unit of weight.

    The features X are few and dense: (p, n). β and the penalties λ are (p,), and the rest (n,).
    """
    ridge, observed = np.eye(len(features)) * penalties, features @ positives

    def objective(fit: Floats) -> tuple[float, Callable[[], Floats]]:
        odds = offsets + fit @ features

        def step() -> Floats:
            chances = (np.tanh(odds / 2) + 1) / 2  # This is expit, in half of SciPy's time.
            expected = weights * chances
            gradient = observed - features @ expected - ridge @ fit
            information = features * (expected * (1 - chances)) @ features.T + ridge
            return np.linalg.solve(information, gradient)

        return logistic_loss(odds, positives, weights) + float(fit @ ridge @ fit) / 2, step

    return minimise(objective, np.zeros(len(features)), tolerance * weights.sum())
