"""Search among half of the people, and believe only what the other half confirms."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from fairsieve.arrays import Floats, Mask
from fairsieve.evaluation.strata.search import level_out, propose
from fairsieve.groups.cells import Cells
from fairsieve.groups.conditions import Conditions
from fairsieve.groups.means import Estimate, GroupMeans
from fairsieve.groups.rules import Rule
from fairsieve.table.weights import Sampling

MAX_STRATA = 8
FALSE_DISCOVERY_RATE = 0.05
MIN_ROWS = 30
_OUTSIDE, _INSIDE = 0, 1


@dataclass(frozen=True)
class Stratum:
    rule: Rule
    risk: float
    size: float
    """Its mean loss, and the effective number of its rows, in the half that was not searched."""
    p_value: float


def confirming_half(sampling: Sampling) -> Mask:
    return np.asarray(sampling.folds(2, "strata") == 1)


def confirmed_strata(
    conditions: Conditions,
    loss: Floats,
    sampling: Sampling,
    most: int = MAX_STRATA,
    rate: float = FALSE_DISCOVERY_RATE,
    depth: int = 3,
    min_rows: int = MIN_ROWS,
) -> list[Stratum]:
    half = confirming_half(sampling)
    searching, confirming = np.flatnonzero(~half), np.flatnonzero(half)
    if len(loss) < 2 * min_rows or not len(searching) or not len(confirming):
        return []
    unseen, candidates, remaining = sampling[confirming], list[Stratum](), loss.astype(float)
    proposed = propose(conditions, searching, loss, sampling, depth, (min_rows + 1) // 2)
    while len(candidates) < most and (found := next(proposed, None)):
        rule, inside = found[0], conditions.select(confirming, found[1])
        if rule:
            sides = GroupMeans(Cells.of_levels(np.isin(confirming, inside).astype(int), 2), unseen)
            own = sides.estimate(loss[confirming])
            # It must stand out by itself, and also beyond the slices before it.
            p_value = max(
                _p_value(loss[confirming], unseen.weights, own),
                _normal_p_value(remaining[confirming], sides),
            )
            candidates.append(Stratum(rule, own.mean[_INSIDE], own.size[_INSIDE], p_value))
        level_out(remaining, sampling.weights, inside, confirming)
    if not candidates:
        return []
    adjusted = stats.false_discovery_control([each.p_value for each in candidates])
    return [each for each, p_value in zip(candidates, adjusted, strict=True) if p_value <= rate]


def _normal_p_value(loss: Floats, sides: GroupMeans) -> float:
    """The p-value of z = (mean inside − mean outside) / √(s² (1 / n_inside + 1 / n_outside))."""
    means, sizes = sides.estimate(loss)
    variance = np.cov(loss, aweights=sides.weights, ddof=0)
    if not sizes.all() or not variance > 0:
        return 1.0
    excess = means[_INSIDE] - means[_OUTSIDE]
    return float(special.ndtr(-excess / np.sqrt(variance * np.sum(1 / sizes))))


def _p_value(loss: Floats, weights: Floats, sides: Estimate) -> float:
    """The chance that as many rows, drawn at random, lose as much.

    For errors this is Fisher's exact test on the effective counts. Otherwise it is Chernoff's
    bound, min over t of exp(n (ln E[exp(t ℓ)] − t mean)), which holds however heavy the tail.
    """
    means, sizes = sides
    if not sizes.all() or not loss.std():
        return 1.0
    if are_errors(loss):
        errors, rows = np.round([means * sizes, sizes])
        drawn = rows.sum(), errors.sum(), rows[_INSIDE]
        return float(stats.hypergeom.sf(errors[_INSIDE] - 1, *drawn))
    shares, tilts = weights / weights.sum(), np.geomspace(1e-3, 30, 30) / loss.std()
    logs = (special.logsumexp(t * loss, b=shares) - t * means[_INSIDE] for t in tilts)
    return float(np.exp(sizes[_INSIDE] * min(0, *logs)))


def are_errors(loss: Floats) -> bool:
    return bool(((loss == 0) | (loss == 1)).all())
