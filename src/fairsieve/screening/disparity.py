"""Disparity and disbalance, of Iofinova, Konstantinov and Lampert's FLEA (TMLR 2022).

Disparity is the most that one linear classifier's parity gap differs between two sources. A source
that lacks one side of the protected column shows no gap, whatever the classifier.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fairsieve.arrays import Floats
from fairsieve.screening.encoded import EncodedSources, SourceSample
from fairsieve.screening.pairs import Pairs, for_each_pair

_STEPS = 10
_MOMENTUM = 0.5


def disbalances(sources: EncodedSources) -> Floats:
    shares = sources.protected_shares
    return np.asarray(np.abs(shares[:, None] - shares[None]).max(axis=2))


def disparities(sources: EncodedSources) -> Floats:
    """A square table. With more than two protected values, the worst one against the rest."""
    samples = sources.samples
    table = np.zeros((len(samples), len(samples)))
    for side in sources.protected_sides:
        contrasts = [_contrast(sample, side) for sample in samples]
        grams = [s.gram(abs(contrast) / 2) for s, contrast in zip(samples, contrasts, strict=True)]
        found = for_each_pair(partial(_either_way, samples, contrasts), np.array(grams))
        table = np.maximum(table, found)
    return table


def _either_way(samples: Sequence[SourceSample], contrasts: list[Floats], pairs: Pairs) -> Floats:
    return np.asarray(_largest(samples, contrasts, pairs.both_ways()).reshape(2, -1).max(axis=0))


def _contrast(sample: SourceSample, side: int) -> Floats:
    """Row weights whose product with decisions is the parity gap."""
    inside = sample.counts * (sample.protected == side)
    outside = sample.counts - inside
    if not inside.any() or not outside.any():
        return np.zeros(len(inside), np.float32)
    return np.asarray(inside / inside.sum() - outside / outside.sum(), dtype=np.float32)


def _largest(samples: Sequence[SourceSample], contrasts: list[Floats], pairs: Pairs) -> Floats:
    """Minimise the log loss of telling the sides apart on the first source, plus the size of
    the parity gap on the second.

    A quarter of the pair's Gram matrix bounds the curvature of both terms, so each step solves a
    quadratic with one absolute value in closed form, and needs no line search. `weights` is
    (pairs, width), and the result, the largest difference in parity gaps on the way, is (pairs,).
    """
    weights = np.zeros(pairs.inverse.shape[:2], np.float32)
    landed, best = weights, np.zeros(len(pairs))
    sides = list(pairs.by_source())
    for _ in range(_STEPS):
        loss_slope, gap_slope = np.zeros_like(weights), np.zeros_like(weights)
        soft_gap, difference = np.zeros(len(pairs)), np.zeros(len(pairs))
        for source, first, second in sides:
            design, contrast = samples[source].design, contrasts[source]
            # Probabilities are (1 + tanh(score / 2)) / 2, and NumPy's tanh is its fastest curve.
            fitted = np.tanh((weights[first] / 2) @ design.T)
            difference[first] += (fitted > 0).astype(np.float32) @ contrast
            loss_slope[first] = (fitted * abs(contrast) - contrast) @ design / 4
            probed = np.tanh((weights[second] / 2) @ design.T)
            difference[second] -= (probed > 0).astype(np.float32) @ contrast
            soft_gap[second] = probed @ contrast / 2
            gap_slope[second] = ((1 - probed**2) * contrast) @ design / 4
        best = np.maximum(best, np.abs(difference))

        loss_step, gap_step = 4 * pairs.solve(loss_slope), 4 * pairs.solve(gap_slope)
        reach = np.maximum(np.vecdot(gap_slope, gap_step), 1e-12)
        force = np.clip((soft_gap - np.vecdot(gap_slope, loss_step)) / reach, -1, 1)
        previous, landed = (
            landed,
            weights - loss_step - force[:, None].astype(np.float32) * gap_step,
        )
        weights = landed + _MOMENTUM * (landed - previous)
    return best
