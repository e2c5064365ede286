"""What the user wants of the decisions, and the cut-off that gives it."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
from scipy.special import expit

from fairsieve.arrays import Floats, Indices, Mask, sums_by
from fairsieve.errors import InputError
from fairsieve.evaluation.calibration import WEAK_PRIOR, log_odds, recalibrate
from fairsieve.table.weights import Sampling

PolicyKind = Literal["threshold", "recall", "capacity", "miss_cost"]

_RANGES = {
    "threshold": (-np.inf, np.finfo(float).max, "a number"),
    "recall": (0, 1, "the share of the positives to find: above 0 and at most 1, such as 0.8"),
    "capacity": (0, 1, "the share of the rows to select: above 0 and at most 1, such as 0.1"),
    "miss_cost": (0, 1e9, "a miss's cost in false alarms: a number above 0, such as 10"),
}
_CLEARLY_CHEAPER = 3.0
"""The standard errors by which a cut-off must be cheaper. The best of many is flattered."""
_TIE = 1e-9
"""Scores this close are one score. Sums in another order could put them either way round."""


@dataclass(frozen=True)
class Curve:
    """What each of m cut-offs would select, from no row to all. Each array is (m,), and counts
    weights."""

    cutoffs: Floats
    """Each cut-off lies midway between two scores. A row is selected from its cut-off up."""
    selected: Floats
    hits: Floats
    """The selected rows that are truly positive."""
    expected_hits: Floats

    @classmethod
    def of(
        cls,
        scores: Floats,
        actual: Mask,
        weights: Floats,
        chances: Floats | None = None,
        most: int = 0,
    ) -> "Curve":
        """The curve of these scores. With `most`, it keeps about so many cut-offs, spread evenly
        over the rows and over the hits."""
        order = np.flatnonzero(weights)[np.argsort(-scores[weights > 0], kind="stable")]
        ranked, step = scores[order], 1e-6 * (1 + np.abs(scores).max())
        padded = np.r_[ranked[0] + 2 * step, ranked, ranked[-1] - 2 * step]
        cuts = np.flatnonzero(-np.diff(padded) > _TIE)
        selected, hits, expected = (
            np.r_[0, np.cumsum((weights * each)[order])][cuts]
            for each in (1.0, actual, actual if chances is None else chances)
        )
        kept = np.arange(len(cuts))
        if most and len(cuts) > most:
            shares = np.linspace(0, 1, most // 2)
            kept = np.union1d(
                *(np.searchsorted(each, shares * each[-1]) for each in (selected, expected))
            )
        midpoints = (padded[cuts] + padded[cuts + 1]) / 2
        return cls(midpoints[kept], selected[kept], hits[kept], expected[kept])

    @property
    def false_alarms(self) -> Floats:
        return self.selected - self.hits

    def costs(self, break_even: float) -> Floats:
        """The expected cost, up to a constant and a factor, if selecting a row pays from this
        chance up: Σ w (break_even − chance) over the selected rows."""
        return break_even * self.selected - self.expected_hits

    def cheapest(self, break_even: Floats) -> Indices:
        """The cut-off of the least cost for each of these chances. The rows' chances must fall
        along the curve."""
        chances = np.diff(self.expected_hits) / np.diff(self.selected)
        return np.searchsorted(-np.minimum.accumulate(chances), -break_even)


@dataclass(frozen=True)
class Policy:
    """What a cut-off is chosen for: a fixed threshold, a recall, a capacity or a miss's cost."""

    kind: PolicyKind
    value: float

    @classmethod
    def of(cls, settings: Any) -> "Policy | None":
        """The policy that an object's attributes name. It has one for each kind, of which at most
        one may be set."""
        given = {k: v for k in get_args(PolicyKind) if (v := getattr(settings, k)) is not None}
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} are each a decision rule. Keep one")
        for kind, value in given.items():
            low, high, meaning = _RANGES[kind]
            if not isinstance(value, Real) or not low < float(value) <= high:
                raise InputError(f"{kind} cannot be {value!r}. It is {meaning}")
            return cls(kind, float(value))
        return None

    @property
    def is_quota(self) -> bool:
        """Whether it fixes how many rows are found or selected, and not what selecting is worth."""
        return self.kind in ("recall", "capacity")

    def cutoff(self, scores: Floats, actual: Mask, sampling: Sampling) -> float:
        """The lowest score to select, fitted on rows that the scores were not fitted on."""
        if self.kind == "threshold":
            return self.value
        curve = Curve.of(scores, actual, sampling.weights)
        if self.kind == "miss_cost":
            return self._cheapest(curve, scores, actual, sampling)
        if self.kind == "recall" and not curve.hits[-1]:
            raise InputError(
                "recall: none of the rows that set the cut-off is positive. Add rows, or choose "
                "a capacity or a threshold."
            )
        room = self.room(curve.selected, curve.hits, curve.selected[-1], curve.hits[-1])
        feasible = np.flatnonzero(room >= 0)
        return float(curve.cutoffs[feasible[0 if self.kind == "recall" else -1]])

    def room(self, selected: Floats, hits: Floats, weight: float, positives: float) -> Floats:
        """By how much a recall is exceeded, or a capacity left unused. Below 0, it is unmet."""
        if self.kind == "recall":
            return hits / positives - self.value + 1e-12
        return self.value - selected / weight + 1e-12

    def about_ties(self, selected: Mask, actual: Mask, weights: Floats) -> list[str]:
        """A sentence if the rows that a quota's cut-off was fitted on show it to be far off."""
        if not self.is_quota:
            return []
        share = np.average(selected, weights=weights * (actual if self.kind == "recall" else 1))
        if abs(share - self.value) <= max(0.01, 0.1 * min(self.value, 1 - self.value)):
            return []
        return [
            f"The rows are too few, or too many have the same score, {self}. The nearest cut-off "
            f"that keeps to the {self.kind} gives {share:.1%}."
        ]

    def _cheapest(self, curve: Curve, scores: Floats, actual: Mask, sampling: Sampling) -> float:
        """The cut-off with the least cost. Selecting pays from a true chance of 1 / (1 + cost). The
        score that recalibrates to that has little sampling noise, and stands unless the rows show
        another to be clearly cheaper."""
        best = float(curve.cutoffs[np.argmin(curve.false_alarms - self.value * curve.hits)])
        if scores.min() < 0 or scores.max() > 1:
            return best
        counts = sampling.scaled(sampling.effective_size).weights
        fit = recalibrate(log_odds(scores), actual, counts, WEAK_PRIOR)
        in_theory = float(expit((-np.log(self.value) - fit.intercept) / max(fit.slope, 0.01)))
        gains = sampling.weights * np.where(actual, self.value, -1)
        changes = 1.0 * (scores >= best) - (scores >= in_theory)
        saved = sums_by(sampling.person_of_row, gains * changes)
        return best if saved.sum() > _CLEARLY_CHEAPER * np.linalg.norm(saved) else in_theory

    def __str__(self) -> str:
        return {
            "threshold": f"for a threshold of {self.value:g}",
            "recall": f"to find {100 * self.value:g}% of the positives",
            "capacity": f"to select {100 * self.value:g}% of the rows",
            "miss_cost": f"since a miss costs {self.value:g} times a false alarm",
        }[self.kind]
