"""Discrepancy: the largest gap between one linear classifier's errors on two sources.

Konstantinov, Frantar, Alistarh and Lampert (ICML 2020). Every estimate is the gap of an actual
classifier, so it never exceeds the true maximum.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairsieve.arrays import Floats
from fairsieve.screening.encoded import SourceSample
from fairsieve.screening.pairs import Pairs, for_each_pair
from fairsieve.threads import parallel_map

_SHARPNESS = np.geomspace(1.5, 12, 10, dtype=np.float32)


def discrepancies(
    samples: Sequence[SourceSample], only_with_first: bool = False, steps: int = len(_SHARPNESS)
) -> Floats:
    """A square table. With several indicators of the target, the worst of them."""
    grams = parallel_map(lambda sample: sample.gram(sample.counts / sample.rows), samples)
    indicators = [_Errors.of(samples, each) for each in range(samples[0].yes.shape[1])]

    def worst(pairs: Pairs) -> Floats:
        gaps = [_largest_gaps(samples, pairs, each, steps) for each in indicators]
        return np.asarray(np.max(gaps, axis=0))

    return for_each_pair(worst, np.array(grams), only_with_first)


def discrepancies_to(reference: SourceSample, others: Sequence[SourceSample]) -> Floats:
    return discrepancies([reference, *others], only_with_first=True)[0, 1:]


class _Errors(NamedTuple):
    """A source's error is that of always saying no, plus a cost for each row given a yes:
    for decisions h on its m patterns, error = always_no + costs · h, with costs = (n − 2y) / Σ n.
    `moments` is Xᵀ costs: (sources, width)."""

    always_no: Floats
    costs: list[Floats]
    moments: Floats

    @classmethod
    def of(cls, samples: Sequence[SourceSample], place: int) -> "_Errors":
        costs = [((s.counts - 2 * s.yes[:, place]) / s.rows).astype(np.float32) for s in samples]
        moments = [cost @ s.design for cost, s in zip(costs, samples, strict=True)]
        always_no = [s.yes[:, place].sum() / s.rows for s in samples]
        return cls(np.array(always_no), costs, np.array(moments))


def _largest_gaps(
    samples: Sequence[SourceSample], pairs: Pairs, errors: _Errors, steps: int
) -> Floats:
    """Fit least squares with one source's labels flipped, then climb an ever sharper gap.

    The gap of w is |error₁ − error₂| for the decisions [Xw > 0]. Each step follows the gradient
    with tanh(sharpness · Xw) in their place. `weights` is (pairs, width), and the result (pairs,).
    """
    always_no, costs, moments = errors
    weights = pairs.normalised(pairs.solve(moments[pairs.first] - moments[pairs.second]))
    constant_gap = always_no[pairs.first] - always_no[pairs.second]
    best = np.abs(constant_gap)
    sides = [
        (source, np.concatenate([left, right]), np.repeat([1, -1], [len(left), len(right)]))
        for source, left, right in pairs.by_source()
    ]
    for step, sharpness in enumerate(_SHARPNESS[:steps], 1):
        gap, slope = constant_gap.copy(), np.zeros_like(weights)
        for source, among, sign in sides:
            design, cost = samples[source].design, costs[source]
            scores = (sharpness * weights[among]) @ design.T
            gap[among] += sign * ((scores > 0).astype(np.float32) @ cost)
            if step < steps:
                slope[among] += sign[:, None] * (((1 - np.tanh(scores) ** 2) * cost) @ design)
        best = np.maximum(best, np.abs(gap))
        if step < steps:
            move = pairs.normalised(pairs.solve(slope)) / (2 * sharpness)
            weights = pairs.normalised(weights + move)
    return np.asarray(np.minimum(best, 1.0))
