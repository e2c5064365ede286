"""Whether a departure is more than sampling error and the spread among honest sources explain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.screening.auto.constants import (
    FEW_SOURCES,
    INFORMATIVE_VARIANCE,
    LINEAR_SHARES,
    MAX_DISPERSION,
    OMNIBUS_CEILING,
    OMNIBUS_FLOOR,
    PRIOR_ROWS,
    SHARPER,
    SPREAD_CEILING,
    SPREAD_FLOOR,
)
from fairsieve.screening.auto.relations import Relation
from fairsieve.screening.auto.score_tests import LEVEL, SLOPE, Omnibus, ScoreTests
from fairsieve.threads import parallel_map


@dataclass(frozen=True)
class CheckResults:
    """Every source against a core, on one relation. A severity above 1 fails."""

    relation: Relation
    expected: Sequence[Floats]
    severity: Floats
    """(sources, 2, groups): for the level and the slope in each group."""
    deviates: Floats
    """The same departures in standard errors, which says which explains a failure best."""
    omnibus_severity: Floats
    omnibus: Sequence[Omnibus]

    @property
    def worst(self) -> Floats:
        return np.asarray(np.maximum(self.severity.max(axis=(1, 2)), self.omnibus_severity))


def run_checks(
    relation: Relation, core: Indices, tested_groups: Mask, alpha: float
) -> CheckResults:
    """`alpha` is the false-alarm rate for one source, before it is shared among the checks.

    Each check is z = |θ − θ_core| / √(noise + noise of θ_core + τ²), where θ is the source's
    score over its information, and τ² is the variance of θ among honest sources. The severity is
    z over its critical value. All of these have the shape (sources, 2, groups).
    """
    expected = relation.consensus(core)
    found = [ScoreTests.of(*each) for each in zip(relation.blocks, expected, strict=True)]
    information, skew = np.array([d.information for d in found]), np.array([d.skew for d in found])
    effects = np.array([d.score for d in found]) / information
    # Where the consensus is wrong about a group, residuals vary more than it predicts.
    observed = np.sum([found[s].observed_variance for s in core], axis=0)
    predicted = np.sum([found[s].model_variance for s in core], axis=0)
    noise = (
        np.clip((observed + PRIOR_ROWS) / (predicted + PRIOR_ROWS), 1, MAX_DISPERSION) / information
    )

    floor, ceiling = (_limits(table, effects.shape[2]) for table in (SPREAD_FLOOR, SPREAD_CEILING))
    centre, centre_noise, spread = _among_others(effects, noise + floor**2, core)
    spread = np.minimum(floor**2 + spread, ceiling**2)
    # A member is in the consensus that the others are measured from, so its own deviation also
    # moves their centre, the other way. Without this, it would count twice in a small core. It is
    # at most half of a core.
    own_share = centre_noise / (centre_noise + noise + floor**2)
    is_member = np.isin(np.arange(len(found)), core)[:, None, None]
    departure = (effects - centre) * (1 - is_member * np.minimum(own_share, 0.5))
    # Tampering blurs or reverses a pattern. A sharper one than usual gets the widest allowance.
    spread[:, SLOPE] = np.where(
        departure[:, SLOPE] > 0, (SHARPER * ceiling[SLOPE]) ** 2, spread[:, SLOPE]
    )
    variance = noise + centre_noise + spread
    deviates = _deviates(departure, variance, skew / information * (noise / variance))

    severity = deviates / _critical(relation.is_label, tested_groups, alpha)
    by_noise_alone = _deviates(departure, noise, skew / information)
    omnibus_severity: Floats = np.zeros(len(found))
    omnibus: list[Omnibus] = []
    if relation.is_label:
        recalibrated = zip(relation.blocks, (d.recalibrated for d in found), strict=True)
        omnibus = parallel_map(lambda each: Omnibus.of(*each), recalibrated)
        omnibus_severity = _omnibus_severity(omnibus, core, alpha * LINEAR_SHARES["omnibus"])
    return CheckResults(relation, expected, severity, by_noise_alone, omnibus_severity, omnibus)


def _limits(table: dict[str, tuple[float, float]], groups: int) -> Floats:
    return np.array([table["overall"], *[table["group"]] * (groups - 1)]).T


def _among_others(effects: Floats, noise: Floats, core: Indices) -> tuple[Floats, Floats, Floats]:
    """For each source, the mean effect in the rest of the core, that mean's variance, and the
    variance among them beyond noise (DerSimonian and Laird's estimate).

    With w = 1 / noise over the k others: θ̄ = Σ w θ / Σ w, Var(θ̄) = 1 / Σ w, and
    τ² = (Σ w (θ − θ̄)² − (k − 1))₊ / (Σ w − Σ w² / Σ w).
    """
    inside = np.isin(np.arange(len(effects)), core)[:, None, None]
    weights = np.where(inside, 1 / noise, 0.0)

    def others(values: Floats) -> Floats:
        return np.asarray(values.sum(axis=0) - values)

    total = np.maximum(others(weights), 1e-9)
    centre = others(weights * effects) / total
    informative = others(np.minimum(1.0, INFORMATIVE_VARIANCE * weights))
    excess = others(weights * effects**2) - total * centre**2 - np.maximum(informative - 1, 0)
    spread = np.maximum(excess, 0) / np.maximum(total - others(weights**2) / total, 1e-3)
    # An estimate from few sources is often too low, and so is their mean's precision.
    spread *= 1 + FEW_SOURCES / np.maximum(informative, 1)
    return centre, 1 / total, spread


def _deviates(departure: Floats, variance: Floats, skew: Floats) -> Floats:
    """Standard normal deviates. Rare outcomes have a heavier tail on one side, where a Poisson
    tail with the same skew stands in for the normal one.

    z = |d| √(h(u) / v), with u = skew · d / v and Bennett's h(u) = 2 ((1 + u) ln(1 + u) − u) / u².
    """
    lean = np.maximum(skew * departure / variance, 1e-4)
    flattening = 2 * ((1 + lean) * np.log1p(lean) - lean) / lean**2
    return np.asarray(np.abs(departure) * np.sqrt(flattening / variance))


def _critical(is_label: bool, tested_groups: Mask, alpha: float) -> Floats:
    """The deviate at which each check fails. Infinite for a check that is not made."""
    # A group has three tails: two for its level, and one for a blurred slope.
    groups = max(1, int(tested_groups.sum()) - 1)
    rates = np.tile(tested_groups * alpha * LINEAR_SHARES["groups"] / (3 * groups), (2, 1))
    if is_label:
        rates[:, 0] = alpha * LINEAR_SHARES["level"], alpha * LINEAR_SHARES["slope"]
    else:
        # A partner may serve more of one protected group: that is its population.
        rates[LEVEL], rates[SLOPE, 0] = 0, alpha * LINEAR_SHARES["protected"]
    rates[LEVEL] /= 2
    return np.asarray(-special.ndtri(rates))


def _omnibus_severity(found: Sequence[Omnibus], core: Indices, alpha: float) -> Floats:
    """√Q over its limit, √(χ² quantile) + √(allowed mean square × information): (sources,)."""
    statistic, degrees, information = np.array(
        [(o.statistic, o.degrees, o.information) for o in found]
    ).T
    # The consensus is itself estimated, which adds to every source's statistic.
    others = information[core].sum() - information * np.isin(np.arange(len(found)), core)
    inflation = 1 + information / np.maximum(others, information)
    squares = np.maximum(statistic - inflation * degrees, 0) / information
    usual = np.quantile(squares[core], 0.5, method="lower")
    allowed = OMNIBUS_FLOOR**2 + min(4 * usual, OMNIBUS_CEILING**2)
    limit = np.sqrt(inflation * special.chdtri(degrees, alpha)) + np.sqrt(allowed * information)
    return np.asarray(np.sqrt(statistic) / limit)
