"""How far one source's rows depart from what the consensus expects, in a few named directions."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fairsieve.arrays import Floats
from fairsieve.screening.auto.relations import Block
from fairsieve.stats.newton import fit_logistic, logistic_loss

LEVEL, SLOPE = 0, 1
_TINY = 1e-6
_WEAK_PRIOR = 0.2
# Keeps a category that is rare in one source from dominating its omnibus statistic.
_OMNIBUS_RIDGE = 3.0


@dataclass(frozen=True)
class ScoreTests:
    """Rao's score statistics, each of the shape (2, groups): the level, and then the slope.

    With η the consensus's log odds, p = expit(η) and v = n p (1 − p), and summing over a group,

        level:  U = Σ (y − n p),           I = Σ v
        slope:  U = Σ (y − n p) (η − η̄),   I = Σ v (η − η̄)²,   where η̄ = Σ v η / Σ v

    The level is whether the fact holds more often than expected; the slope, whether it holds in
    the rows where the consensus expects it. A group is tested after the source's own overall level
    and slope are allowed for, so that a stricter partner does not fail in every group.
    """

    score: Floats
    information: Floats
    skew: Floats
    """The score's third cumulant over its variance."""
    observed_variance: Floats
    model_variance: Floats
    recalibrated: Floats
    """The log odds with the source's own level and slope."""

    @classmethod
    def of(cls, block: Block, odds: Floats) -> "ScoreTests":
        levelled = _recalibrated(odds, block.counts, block.yes, with_slope=False)
        fitted = _recalibrated(odds, block.counts, block.yes, with_slope=True)
        parts = _score_parts(_moments(block, odds, fitted))
        parts[:, LEVEL, :1] = _score_parts(_moments(block, odds, odds, overall=True))[:, LEVEL]
        parts[:, SLOPE, :1] = _score_parts(_moments(block, odds, levelled, overall=True))[:, SLOPE]
        score, variance, third, observed, information = parts
        skew = third / np.maximum(variance, _TINY)
        # A group that is nearly the whole source has nothing of its own to say.
        is_distinct = information > 0.05 * variance
        # One more unit of information keeps a surprise in a row or two from counting for much.
        return cls(
            score * is_distinct, information * is_distinct + 1, skew, observed, variance, fitted
        )


def likelihood_gain(odds: Floats, counts: Floats, yes: Floats) -> float:
    """The deviance that some rows save with a level and slope of their own."""
    if not counts.any():
        return 0.0
    fitted = _recalibrated(odds, counts, yes, with_slope=True)
    return 2 * (logistic_loss(odds, yes, counts) - logistic_loss(fitted, yes, counts))


def _recalibrated(odds: Floats, counts: Floats, yes: Floats, with_slope: bool) -> Floats:
    """η + a + b (η − mean η), with a and b fitted under a weak prior: (m,)."""
    basis = np.array([np.ones(len(odds)), odds - np.average(odds, weights=counts)])
    basis = basis if with_slope else basis[:1]
    change = fit_logistic(basis, yes, counts, odds, _WEAK_PRIOR, 0.025 / counts.sum())
    return np.asarray(odds + change @ basis)


def _moments(block: Block, odds: Floats, fitted: Floats, overall: bool = False) -> Floats:
    """Σ term · ηᵏ in each group, for k from 0 to 3: (4 terms, 4 powers, groups).

    With p = expit(fitted), the terms are the residual y − n p, the variance n p (1 − p), the
    third cumulant n p (1 − p) (1 − 2p), and the squared residuals y (1 − 2p) + n p².
    """
    chances = expit(fitted)
    variance = block.counts * chances * (1 - chances)
    squared = block.yes * (1 - 2 * chances) + block.counts * chances**2
    terms = np.array(
        [block.yes - block.counts * chances, variance, variance * (1 - 2 * chances), squared]
    )
    powers = np.array([np.ones(len(odds)), odds, odds * odds, odds * odds * odds])
    if overall:
        return np.asarray((terms @ powers.T)[..., None])
    by_cell = block.in_cell @ (terms[:, None] * powers).reshape(16, -1).T
    return np.asarray((by_cell.T @ block.membership).reshape(4, 4, -1))


def _score_parts(moments: Floats) -> Floats:
    """From `_moments`: the score, its variance, its third cumulant, its observed variance, and
    the information that is left once the whole source is recalibrated: (5, 2, groups)."""
    residual, variance, third, squared = moments
    centre = variance[1] / np.maximum(variance[0], _TINY)

    def about_centre(sums: Floats) -> Floats:
        return np.asarray(sums[2] - 2 * centre * sums[1] + centre**2 * sums[0])

    spread = about_centre(variance)
    cubed = third[3] - 3 * centre * third[2] + 3 * centre**2 * third[1] - centre**3 * third[0]
    # What the source's overall level and slope have already taken from a group's information.
    total, total_spread = max(variance[0, 0], _TINY), max(spread[0], _TINY)
    level_used = variance[0] ** 2 * (1 / total + (centre - centre[0]) ** 2 / total_spread)
    used = np.array([level_used, spread**2 / total_spread])
    used[:, 0] = 0
    variances = np.array([variance[0], spread])
    return np.array(
        [
            [residual[0], residual[1] - centre * residual[0]],
            variances,
            [third[0], cubed],
            [squared[0], about_centre(squared)],
            variances - used,
        ]
    )


@dataclass(frozen=True)
class Omnibus:
    """Any other linear departure. With g the gradient and H the information matrix, the statistic
    Q = gᵀ(H + λI)⁻¹g is about chi-squared, with tr((H + λI)⁻¹H) degrees of freedom."""

    statistic: float
    degrees: float
    information: float
    worst_column: int

    @classmethod
    def of(cls, block: Block, recalibrated: Floats) -> "Omnibus":
        slope, curvature = block.gradient_and_information(recalibrated)
        inverse = np.linalg.inv(curvature + _OMNIBUS_RIDGE * np.eye(len(slope)))
        worst = (
            np.argmax(slope[1:] ** 2 / (np.diag(curvature)[1:] + _OMNIBUS_RIDGE)) + 1
            if len(slope) > 1
            else 0
        )
        degrees = max(1.0, float(np.sum(inverse * curvature)))
        return cls(float(slope @ inverse @ slope), degrees, max(curvature[0, 0], _TINY), int(worst))
