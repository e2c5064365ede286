"""The gap between the protected values that are treated most and least favourably."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from fairsieve.arrays import Indices, Mask
from fairsieve.evaluation.predictions import Predictions
from fairsieve.groups.bands import Bands, levels_of
from fairsieve.groups.cells import Cells
from fairsieve.groups.means import GroupMeans
from fairsieve.stats.intervals import CONFIDENCE, mean_interval, range_interval, ratio
from fairsieve.table.weights import Sampling

Criterion = Literal["demographic_parity", "equal_opportunity", "equalized_odds"]
ToleranceStatus = Literal["met", "missed", "inconclusive", "vacuous"]

MIN_PEOPLE = 30
"""A protected value with fewer people is left out of a gap, as long as two others remain."""


@dataclass(frozen=True)
class Gap:
    """The highest protected value's rate minus the lowest one's, with its interval."""

    gap: float = np.nan
    low: float = np.nan
    high: float = np.nan
    ratio: float = np.nan
    ratio_low: float = np.nan
    ratio_high: float = np.nan
    """The lowest rate over the highest, which the four-fifths rule wants to be 0.8 or more."""
    is_vacuous: bool = False
    """Whether some value has nobody selected, or else everyone is."""

    def status(self, tolerance: float) -> ToleranceStatus:
        if self.low > tolerance:
            return "missed"
        if self.is_vacuous:
            return "vacuous"
        return "met" if self.high <= tolerance else "inconclusive"

    def meets(self, tolerance: float) -> bool:
        return bool(self.gap <= tolerance and not self.is_vacuous)


def by_level(protected: Indices, sampling: Sampling) -> GroupMeans:
    """Means for each protected value, given the value of each row."""
    return GroupMeans(Cells.of_levels(protected, int(protected.max(initial=0)) + 1), sampling)


def counted_rows(criterion: Criterion, actual: Mask) -> list[Mask]:
    """The rows among which each of the criterion's rates is taken: all, for parity; the truly
    positive, for opportunity; those and then the truly negative, for equalised odds."""
    if criterion == "demographic_parity":
        return [np.ones(len(actual), bool)]
    return [actual] if criterion == "equal_opportunity" else [actual, ~actual]


def compared_values(levels: GroupMeans, counted: Mask) -> Indices:
    """The protected values with enough people among the counted rows to be compared."""
    people = levels.people(counted)
    sizeable = np.flatnonzero(people >= MIN_PEOPLE)
    return sizeable if len(sizeable) >= 2 else np.flatnonzero(people)


def measure_gap(criterion: Criterion, selected: Mask, actual: Mask, levels: GroupMeans) -> Gap:
    """The widest gap in any rate of the criterion. It is undefined unless two values have one."""
    each = counted_rows(criterion, actual)
    gaps = [gap_among(counted, selected, levels, (1 - CONFIDENCE) / len(each)) for counted in each]
    differences = np.max([(gap.gap, gap.low, gap.high) for gap in gaps], axis=0)
    ratios = np.fmin.reduce([(gap.ratio, gap.ratio_low, gap.ratio_high) for gap in gaps])
    gap, low, high, share, share_low, share_high = map(float, (*differences, *ratios))
    return Gap(gap, low, high, share, share_low, share_high, gaps[0].is_vacuous)


def gap_among(counted: Mask, selected: Mask, levels: GroupMeans, alpha: float) -> Gap:
    """The gap in the share of the counted rows that is selected, at the level 1 − `alpha`."""
    values = compared_values(levels, counted)
    if len(values) < 2:
        return Gap()
    rates, sizes = (each[values] for each in levels.estimate(selected, counted))
    low, high = mean_interval(rates, sizes, alpha / len(values), is_rate=True)
    # A value that is too small to compare is shut out if, at the others' rate, 5 would be selected.
    has_nobody = (levels.people(selected) == 0) & (levels.people(counted) > 0)
    due = levels.people() * np.average(selected, weights=levels.weights)
    is_shut_out = rates.min() == 0 or (due[has_nobody] >= 5).any()
    least, most = range_interval(low, high)
    others = ~np.eye(len(values), dtype=bool)
    return Gap(
        gap=round(float(np.ptp(rates)), 12),  # So that a gap at the tolerance is not a hair above.
        low=least,
        high=most,
        ratio=float(ratio(rates.min(), rates.max())),
        ratio_low=float(np.divide.outer(low, high)[others].min()) if rates.any() else np.nan,
        ratio_high=float(np.fmin(1, ratio(high.min(), low.max()))) if rates.any() else np.nan,
        is_vacuous=bool(is_shut_out or selected.all()),
    )


def fairness_gaps(
    predictions: Predictions,
    protected: str | None,
    bands: Bands,
    criteria: Sequence[Criterion] = get_args(Criterion),
) -> dict[Criterion, Gap]:
    """Each criterion's gap between the values of the protected column: the positive class's or,
    where no class is the positive one, the widest of any class. Only parity needs no outcomes."""
    target, gaps = predictions.target, dict[Criterion, Gap]()
    if not protected or not target.classes:
        return {}
    classes = range(len(target.classes)) if target.positive is None else [target.positive]
    known = predictions.with_outcomes()
    for criterion in criteria:
        if own := predictions if criterion == "demographic_parity" else known:
            levels = by_level(levels_of(own.rows.features[protected], bands)[1], own.rows.sampling)
            found = [
                measure_gap(criterion, own.decisions == code, own.outcomes == code, levels)
                for code in classes
            ]
            gaps[criterion] = max(found, key=lambda each: np.nan_to_num(each.gap, nan=-1))
    return gaps
