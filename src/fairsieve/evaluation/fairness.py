"""The gap between the protected values that are treated most and least favourably."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from fairsieve.arrays import Array, Indices, Mask
from fairsieve.groups.cells import Cells
from fairsieve.groups.means import GroupMeans
from fairsieve.stats.intervals import CONFIDENCE, mean_interval, ratio
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling

Criterion = Literal["demographic_parity", "equal_opportunity", "equalized_odds"]
ToleranceStatus = Literal["met", "missed", "inconclusive", "vacuous"]

MIN_PEOPLE = 30
"""A protected value with fewer people is left out of a gap, as long as two others remain."""


@dataclass(frozen=True)
class Gap:
    gap: float = np.nan
    low: float = np.nan
    high: float = np.nan
    """The highest rate minus the lowest."""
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
    people = levels.people(counted)
    sizeable = np.flatnonzero(people >= MIN_PEOPLE)
    return sizeable if len(sizeable) >= 2 else np.flatnonzero(people)


def measure_gap(criterion: Criterion, selected: Mask, actual: Mask, levels: GroupMeans) -> Gap:
    """Undefined unless two values have a rate. Of two rates, the worse gap counts."""
    each = counted_rows(criterion, actual)
    gaps = [gap_among(counted, selected, levels, (1 - CONFIDENCE) / len(each)) for counted in each]
    differences = np.max([(gap.gap, gap.low, gap.high) for gap in gaps], axis=0)
    ratios = np.fmin.reduce([(gap.ratio, gap.ratio_low, gap.ratio_high) for gap in gaps])
    gap, low, high, share, share_low, share_high = map(float, (*differences, *ratios))
    return Gap(gap, low, high, share, share_low, share_high, gaps[0].is_vacuous)


def gap_among(counted: Mask, selected: Mask, levels: GroupMeans, alpha: float) -> Gap:
    values = compared_values(levels, counted)
    if len(values) < 2:
        return Gap()
    rates, sizes = (each[values] for each in levels.estimate(selected, counted))
    low, high = mean_interval(rates, sizes, alpha / len(values), is_rate=True)
    # A value that is too small to compare is shut out if, at the others' rate, 5 would be selected.
    has_nobody = (levels.people(selected) == 0) & (levels.people(counted) > 0)
    due = levels.people() * np.average(selected, weights=levels.weights)
    is_shut_out = rates.min() == 0 or (due[has_nobody] >= 5).any()
    others = ~np.eye(len(values), dtype=bool)
    return Gap(
        gap=round(float(np.ptp(rates)), 12),  # So that a gap at the tolerance is not a hair above.
        low=float(max(0, low.max() - high.min())),
        high=float(np.subtract.outer(high, low)[others].max()),
        ratio=float(ratio(rates.min(), rates.max())),
        ratio_low=float(np.divide.outer(low, high)[others].min()) if rates.any() else np.nan,
        ratio_high=float(np.fmin(1, ratio(high.min(), low.max()))) if rates.any() else np.nan,
        is_vacuous=bool(is_shut_out or selected.all()),
    )


def all_gaps(
    target: Target, predicted: Array, truth: Array, levels: GroupMeans
) -> dict[Criterion, Gap]:
    """The positive class's gaps or, where no class is the positive one, the widest of any class."""
    if not target.classes:
        return {}
    classes = range(len(target.classes)) if target.positive is None else [target.positive]
    return {
        criterion: max(
            (measure_gap(criterion, predicted == each, truth == each, levels) for each in classes),
            key=lambda found: np.nan_to_num(found.gap, nan=-1),
        )
        for criterion in get_args(Criterion)
    }
