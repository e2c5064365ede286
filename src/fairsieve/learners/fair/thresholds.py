"""One cut-off for each protected value, meeting the tolerance at the least error."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from fairsieve.arrays import Floats
from fairsieve.groups.rules import Rule
from fairsieve.learners.fair.constraint import Constraint, locate

_MAX_CUTOFFS = 400
_BEYOND_ANY_SCORE = 30.0


@dataclass(frozen=True)
class Thresholds:
    values: tuple[Rule, ...]
    cutoffs: tuple[float, ...]
    """In log odds. Zero is the ordinary cut-off, a probability of one half."""

    def adjust(self, odds: Floats, frame: pd.DataFrame) -> Floats:
        value = locate(self.values, frame, fallback="the ordinary cut-off of one half")
        return np.asarray(odds - np.array([*self.cutoffs, 0.0])[value])

    def rules(self) -> list[str]:
        return [
            f"for fairness, if {value}: select above a probability of {expit(cutoff):.3f}"
            for value, cutoff in zip(self.values, self.cutoffs, strict=True)
        ]


@dataclass(frozen=True)
class _Options:
    """One protected value's possible cut-offs, from selecting no row to selecting all."""

    cutoffs: Floats
    rates: Floats
    errors: Floats

    @classmethod
    def of(cls, odds: Floats, constraint: Constraint, value: int) -> "_Options":
        rows = np.flatnonzero((constraint.protected == value) & (constraint.weights > 0))
        rows = rows[np.argsort(-odds[rows], kind="stable")]
        ranked, weights = odds[rows], constraint.weights[rows]
        padded = np.r_[2 * _BEYOND_ANY_SCORE, ranked, -2 * _BEYOND_ANY_SCORE]
        # Rows with equal scores cannot be told apart, so no cut may fall between them.
        cuts = np.flatnonzero(-np.diff(padded) > 1e-9)
        even = cuts[np.searchsorted(cuts, np.linspace(0, len(rows), _MAX_CUTOFFS))]
        cuts = np.unique(even) if len(cuts) > _MAX_CUTOFFS else cuts
        selected = np.r_[0, np.cumsum(weights * constraint.counted[rows])]
        errors = np.r_[0, np.cumsum(np.where(constraint.actual[rows], -weights, weights))]
        return cls(
            (padded[cuts] + padded[cuts + 1]) / 2, selected[cuts] / selected[-1], errors[cuts]
        )


def fit_thresholds(odds: Floats, constraint: Constraint) -> Thresholds:
    """Where only deciding everyone alike would meet the tolerance, come as near as possible."""
    cutoffs = np.zeros(len(constraint.values))
    if constraint.gap(odds > 0) > constraint.tolerance:
        options = [_Options.of(odds, constraint, value) for value in constraint.compared]
        # Rates move in steps of one row, so a narrower window could only be hit by luck.
        width = max(constraint.tolerance, 0.5 / constraint.sizes.min())
        while True:
            chosen = _best_within(options, width)
            rates = [each.rates[place] for each, place in zip(options, chosen, strict=True)]
            if width >= 1 or (max(rates) > 0 and min(rates) < 1):
                break
            width *= 1.5
        cutoffs[constraint.compared] = [
            each.cutoffs[n] for each, n in zip(options, chosen, strict=True)
        ]
    return Thresholds(constraint.values, tuple(cutoffs.tolist()))


def _best_within(options: list[_Options], width: float) -> list[int]:
    """Slide a window over the rates. Inside it, each value takes its own best cut-off."""
    floors = np.unique(np.concatenate([each.rates for each in options]))[:, None]
    total, choices = np.zeros(len(floors)), []
    for each in options:
        errors = np.where(
            (floors <= each.rates) & (each.rates <= floors + width), each.errors, np.inf
        )
        choices.append(errors.argmin(axis=1))
        total += errors.min(axis=1)
    return [int(choice[total.argmin()]) for choice in choices]
