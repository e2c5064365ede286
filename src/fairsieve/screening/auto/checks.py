"""Whether a source's level or slope along the consensus differs by more than honest sources do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.screening.auto.batches import robust_spread
from fairsieve.screening.auto.constants import (
    FEW_SOURCES,
    MAX_SLOPE_SPREAD,
    SPREAD_FLOOR,
    UNRELATED,
    VARIED_LEVELS,
)
from fairsieve.screening.auto.relations import Block, Relation
from fairsieve.stats.newton import fit_logistic

LEVEL, SLOPE = 0, 1
_WEAK_PRIOR = 0.2


@dataclass(frozen=True)
class CheckResults:
    """Every source against a core, on one relation."""

    relation: Relation
    expected: Sequence[Floats]
    differences: Floats
    """(sources, 2): for another level and for a flatter slope, the deviate over its critical
    value. Above 1, the source differs."""
    slopes: Floats
    """(sources, 2): each source's slope, and the others'. Both are weighted by its precision."""
    level_spread: float


def severity(results: Sequence[CheckResults]) -> Floats:
    """Above 1, a source does harm. Either some slope is surely flatter, and most of the mean slope
    is lost, or it has one outcome throughout where the others' level is surely another."""
    level, flatter = np.max([each.differences for each in results], axis=0).T
    own, usual = np.sum([each.slopes for each in results], axis=0).T
    # About 1 if the labels are unrelated to the rows, and 2 if they are reversed.
    lost = 1 - own / usual
    spread = max(each.level_spread for each in results)
    unrelated = np.minimum(flatter, lost / np.interp(spread, (0, VARIED_LEVELS), UNRELATED))
    return np.asarray(np.where(results[0].relation.is_constant, level, unrelated))


def run_checks(relation: Relation, core: Indices, alpha: float) -> CheckResults:
    """`alpha` is the false-alarm rate for one source, in each check.

    Each check is z = (θ_core − θ) / √(noise + noise of θ_core + τ²), where θ is the source's level
    or slope, and τ² is the variance of θ among honest sources. All have the shape (sources, 2).
    """
    expected = relation.consensus(core)
    fits = [_calibration(*each) for each in zip(relation.blocks, expected, strict=True)]
    effects, noise = np.array(fits).transpose(1, 0, 2)
    noise += np.square(SPREAD_FLOOR)
    # Tampering blurs a pattern. That some sources show it more sharply must not excuse that.
    own = effects[:, SLOPE].copy()
    effects[:, SLOPE] = np.minimum(own, 1)
    is_peer = np.isin(np.arange(len(fits)), core) & ~relation.is_constant
    centre, centre_noise, spread = _among_others(effects, noise, is_peer)
    of_levels, of_slopes = map(robust_spread, effects[is_peer].T, noise[is_peer].T)
    spread[:, SLOPE] = np.minimum(spread[:, SLOPE], MAX_SLOPE_SPREAD**2 + of_slopes**2)
    # A member is in the consensus that the others are measured from, so its own deviation also
    # moves their centre, the other way. Without this, it would count twice in a small core. It is
    # at most half of a core.
    own_share = np.minimum(centre_noise / (centre_noise + noise), 0.5)
    shortfall = (centre - effects) * (1 - is_peer[:, None] * own_share)
    deviates = shortfall / np.sqrt(noise + centre_noise + spread)
    deviates[:, LEVEL] = np.abs(deviates[:, LEVEL]) * relation.has_level
    # A consensus that fits chance is too steep for all, so the slope is taken relative to theirs.
    slopes = np.column_stack([own, np.maximum(centre[:, SLOPE], 1e-3)])
    differences = deviates / -ndtri([alpha / 2, alpha])
    return CheckResults(relation, expected, differences, slopes / noise[:, [SLOPE]], of_levels)


def _calibration(block: Block, odds: Floats) -> Floats:
    """A source's level and slope along the consensus's log odds η, and their variances: (2, 2).

    The level a is fitted in η + a, and then the slope b in η + a + a' + (b − 1)(η − η̄). A variance
    is 1 / I, with the information taken halfway to the fit. That makes θ² I close to the likelihood
    ratio statistic, which the information at either end does not if the outcome is rare.
    """
    found, tolerance = [], 0.025 / block.counts.sum()
    basis = np.array([np.ones(len(odds)), odds - np.average(odds, weights=block.counts)])
    for used in (basis[:1], basis):
        fit = fit_logistic(used, block.yes, block.counts, odds, _WEAK_PRIOR, tolerance)
        halfway = expit(odds + fit @ used / 2)
        information = (used * block.counts * halfway * (1 - halfway)) @ used.T
        variances = np.linalg.inv(information + _WEAK_PRIOR * np.eye(len(used)))
        found.append((fit[-1], variances[-1, -1]))
        odds = odds + fit @ used
    (level, level_variance), (change, slope_variance) = found
    return np.array([[level, 1 + change], [level_variance, slope_variance]])


def _among_others(effects: Floats, noise: Floats, is_peer: Mask) -> tuple[Floats, Floats, Floats]:
    """For each source, the mean effect among the peers but itself, that mean's variance, and the
    variance among them beyond noise (DerSimonian and Laird's estimate).

    With w = 1 / noise over the k others: θ̄ = Σ w θ / Σ w, Var(θ̄) = 1 / Σ w, and
    τ² = (Σ w (θ − θ̄)² − (k − 1))₊ / (Σ w − Σ w² / Σ w).
    """
    weights = is_peer[:, None] / noise

    def others(values: Floats) -> Floats:
        return np.asarray(values.sum(axis=0) - values)

    total, count = np.maximum(others(weights), 1e-9), others(is_peer[:, None].astype(float))
    centre = others(weights * effects) / total
    excess = others(weights * effects**2) - total * centre**2 - np.maximum(count - 1, 0)
    spread = np.maximum(excess, 0) / np.maximum(total - others(weights**2) / total, 1e-3)
    # An estimate from few sources is often too low, and so is their mean's precision.
    spread *= 1 + FEW_SOURCES / np.maximum(count, 1)
    return centre, 1 / total, spread
