"""A cut-off for each protected value: the cheapest that meet both the tolerance and the policy.

Rates are counted on the rows' labels. Costs are expected ones, from the scores as recalibrated
within each value, which are far less noisy and make each value's cost convex in its cut-off.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import optimize, sparse
from scipy.special import expit

from fairsieve.arrays import Floats, Indices
from fairsieve.evaluation.calibration import WEAK_PRIOR, log_odds, recalibrate
from fairsieve.evaluation.fairness import Criterion
from fairsieve.learners.decision.policy import Curve, Policy
from fairsieve.learners.decision.rule import DecisionRule, GroupCutoffs
from fairsieve.learners.fair.constraint import Constraint

_MAX_CUTOFFS, _MAX_CUTOFFS_TO_MIX = 1000, 200
_LEAST_SHARE = 0.25
"""No value's rate may fall below this share of the overall one, so that none is shut out."""
_SMALLEST_MIXED_SHARE = 0.005
_QUOTA_LEFT_UNUSED = 0.01
"""The share of a quota by which cheaper cut-offs may be further from it than the nearest are."""

Mixes = list[tuple[Indices, Floats]]
"""For each value: positions on its curve, and the share of its rows that gets each."""


def with_fair_cutoffs(
    common: DecisionRule, scores: Floats, features: pd.DataFrame, constraint: Constraint
) -> DecisionRule:
    """The rule with the cheapest cut-offs for each protected value that meet the constraint. Where
    only deciding everyone alike would meet it, they come as near as possible."""
    selected = scores >= common.threshold
    is_fair = constraint.measure(selected).meets(constraint.tolerance)
    if is_fair or len(constraint.adjustable) < 2 or not 0 < selected.mean() < 1:
        return common
    problem, width = _Problem.of(common, scores, constraint), constraint.tolerance
    rule = problem.rule(width)
    # Which rows draw which of several cut-offs moves the rates a little, so aim again if need be.
    for _ in range(4 if constraint.criterion == "equalized_odds" else 0):
        miss = constraint.measure(rule.select(scores, features)).gap - constraint.tolerance
        if miss > 0:
            rule = problem.rule(width := max(width - 1.2 * miss, 0))
    return rule


@dataclass(frozen=True)
class _Problem:
    """The search for fair cut-offs along each protected value's curve."""

    common: DecisionRule
    constraint: Constraint
    curves: Sequence[Curve]
    """A curve for each value that is large enough to have a cut-off of its own."""
    break_even: float
    """The true chance at the common cut-off."""
    overall_rate: float
    """The criterion's first rate under the common cut-off."""
    others: tuple[float, float]
    """The weight that is selected, and the hits, in the values that keep the common cut-off."""

    @classmethod
    def of(cls, common: DecisionRule, scores: Floats, constraint: Constraint) -> "_Problem":
        actual, sampling, odds = constraint.actual, constraint.sampling, log_odds(scores)
        weights, counts = sampling.weights, sampling.scaled(sampling.effective_size).weights
        pooled = recalibrate(odds, actual, counts, WEAK_PRIOR)
        most = _MAX_CUTOFFS_TO_MIX if constraint.criterion == "equalized_odds" else _MAX_CUTOFFS

        def curve(rows: Indices) -> Curve:
            own = recalibrate(odds[rows], actual[rows], counts[rows], WEAK_PRIOR, pooled[:2])
            chances = own._replace(slope=max(own.slope, 0.01)).chances(odds[rows])
            return Curve.of(scores[rows], actual[rows], weights[rows], chances, most)

        selected = weights * (scores >= common.threshold)
        kept = selected * ~np.isin(constraint.protected, constraint.adjustable)
        counted = constraint.counted[0]
        return cls(
            common,
            constraint,
            [curve(np.flatnonzero(constraint.protected == v)) for v in constraint.adjustable],
            float(pooled.chances(log_odds(np.array(common.threshold)))),
            selected[counted].sum() / weights[counted].sum(),
            (kept.sum(), kept[actual].sum()),
        )

    @cached_property
    def rates(self) -> list[Floats]:
        """For each value, the criterion's rates at each cut-off: (rates, cut-offs)."""
        return [_rates(curve, self.constraint.criterion) for curve in self.curves]

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the most that any value's first rate may be."""
        return _LEAST_SHARE * self.overall_rate, 1 - _LEAST_SHARE * (1 - self.overall_rate)

    @property
    def quota(self) -> Policy | None:
        policy = self.common.policy
        return policy if policy and policy.is_quota else None

    def room(self, quota: Policy, selected: Floats, hits: Floats) -> Floats:
        weights, actual = self.constraint.weights, self.constraint.actual
        totals = selected + self.others[0], hits + self.others[1]
        return quota.room(*totals, weights.sum(), weights[actual].sum())

    def rule(self, width: float) -> DecisionRule:
        solve = self._mixed if self.constraint.criterion == "equalized_odds" else self._single
        # Rates move in steps of one row, so a narrower window could only be hit by luck.
        width = max(width, 0.5 / self.constraint.sizes.min())
        while (mixes := solve(width)) is None:
            if (width := 1.5 * width) > 1.5:
                return self.common
        own = {
            value: (tuple(curve.cutoffs[places].tolist()), tuple(shares.tolist()))
            for value, curve, (places, shares) in zip(
                self.constraint.adjustable.tolist(), self.curves, mixes, strict=True
            )
        }
        by_group = (
            GroupCutoffs(value, *own.get(place, ((self.common.threshold,), (1.0,))))
            for place, value in enumerate(self.constraint.values)
        )
        return replace(self.common, by_group=tuple(by_group))

    def _single(self, width: float) -> Mixes | None:
        """One cut-off for each value. A window slides over the rates, and inside it each value
        takes its own cheapest cut-off. A quota is met by moving the chance at which selecting pays:
        a Lagrange multiplier, of which each window has its own."""
        first, last = self._windows(width)
        if not (count := first.shape[1]):
            return None

        def cheapest(break_even: Floats) -> Indices:
            return np.clip([each.cheapest(break_even) for each in self.curves], first, last)

        def total(figures: Sequence[Floats], places: Indices) -> Floats:
            return np.asarray(sum(each[at] for each, at in zip(figures, places, strict=True)))

        def room(quota: Policy, places: Indices) -> Floats:
            selected, hits = zip(*((each.selected, each.hits) for each in self.curves), strict=True)
            return self.room(quota, total(selected, places), total(hits, places))

        places = cheapest(np.full(count, self.break_even))
        if quota := self.quota:
            # In log odds. Every recall is met at a low enough chance, and every capacity at a high.
            meets = np.full(count, -20.0 if quota.kind == "recall" else 20.0)
            misses = -meets
            for _ in range(24):
                middle = (meets + misses) / 2
                is_met = room(quota, cheapest(expit(middle))) >= 0
                meets, misses = np.where(is_met, [middle, misses], [meets, middle])
            left = room(quota, found := cheapest(expit(meets)))
            if (is_met := left >= 0).any():
                near = _QUOTA_LEFT_UNUSED * min(quota.value, 1 - quota.value)
                places = found[:, is_met & (left <= left[is_met].min() + near)]
        best = total([each.costs(self.break_even) for each in self.curves], places).argmin()
        return [(np.array([place]), np.ones(1)) for place in places[:, best]]

    def _windows(self, width: float) -> Indices:
        """Each value's first and last cut-off in each window of rates in which all have one: (2,
        values, windows)."""
        least, most = self.limits
        floors = np.unique(np.concatenate([rates[0] for rates in self.rates]))
        floors = floors[(least <= floors) & (floors <= most)]
        ceilings = np.minimum(floors + width, most) + 1e-13
        first = np.array([np.searchsorted(rates, floors) for (rates,) in self.rates])
        last = np.array([np.searchsorted(rates, ceilings, "right") - 1 for (rates,) in self.rates])
        return np.stack([first, last])[:, :, (first <= last).all(axis=0)]

    def _mixed(self, width: float) -> Mixes | None:
        """Several cut-offs for each value, since one cannot move two rates apart. This is the
        linear programme of Hardt, Price and Srebro (2016), with a tolerance.

        Its variables are each value's share λ at each cut-off, and the two windows' floors f:
        minimise Σ λ cost, subject to Σ λ = 1 and f ≤ Σ λ rate ≤ f + width for each value.
        """
        count, (least, most) = len(self.curves), self.limits
        selected = np.concatenate([curve.selected for curve in self.curves])
        hits = np.concatenate([curve.hits for curve in self.curves])
        costs = np.concatenate([curve.costs(self.break_even) for curve in self.curves])

        def bounded(
            matrix: sparse.sparray, floors: Floats, low: float, high: float
        ) -> optimize.LinearConstraint:
            return optimize.LinearConstraint(sparse.hstack([matrix, floors]), low, high)

        def by_value(blocks: Sequence[Floats]) -> sparse.sparray:
            return sparse.block_diag([sparse.csr_array(np.atleast_2d(each)) for each in blocks])

        no_floors = np.zeros((count, 2))
        constraints = [
            bounded(by_value([np.ones(len(c.hits)) for c in self.curves]), no_floors, 1, 1),
            bounded(by_value(self.rates), -np.tile(np.eye(2), (count, 1)), 0, width),
            bounded(by_value([rates[0] for rates in self.rates]), no_floors, least, most),
        ]
        if quota := self.quota:
            at_none = self.room(quota, np.zeros(1), np.zeros(1))
            gains = sparse.csr_array([self.room(quota, selected, hits) - at_none])
            constraints.append(bounded(gains, no_floors[:1], -at_none[0], -at_none[0]))
        solution = optimize.milp(np.r_[costs / np.ptp(costs), 0, 0], constraints=constraints)
        if not solution.success:
            return None
        shares = np.split(solution.x[:-2], np.cumsum([len(c.hits) for c in self.curves])[:-1])
        used = [np.flatnonzero(each >= _SMALLEST_MIXED_SHARE) for each in shares]
        return [(at, each[at] / each[at].sum()) for at, each in zip(used, shares, strict=True)]


def _rates(curve: Curve, criterion: Criterion) -> Floats:
    counts = {
        "demographic_parity": [curve.selected],
        "equal_opportunity": [curve.hits],
        "equalized_odds": [curve.hits, curve.false_alarms],
    }
    return np.array([each / each[-1] for each in counts[criterion]])
