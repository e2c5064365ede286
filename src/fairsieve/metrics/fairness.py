"""The gap between the protected values that are treated most and least favourably."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from fairsieve.arrays import Array, Indices, Mask
from fairsieve.groups.cells import Cells
from fairsieve.metrics.intervals import CONFIDENCE, mean_interval
from fairsieve.metrics.means import GroupMeans
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling

Criterion = Literal["demographic_parity", "equal_opportunity"]

MIN_PEOPLE = 30
"""A protected value with fewer people is left out of a gap, as long as two others remain."""


@dataclass(frozen=True)
class Gap:
    gap: float = np.nan
    low: float = np.nan
    high: float = np.nan


def by_level(protected: Indices, sampling: Sampling) -> GroupMeans:
    """Means for each protected value, given the value of each row."""
    return GroupMeans(Cells.of_levels(protected, int(protected.max(initial=0)) + 1), sampling)


def counted_rows(criterion: Criterion, actual: Mask) -> Mask:
    """Parity compares selection rates among all rows; opportunity, among the truly positive."""
    return actual if criterion == "equal_opportunity" else np.ones(len(actual), bool)


def compared_values(levels: GroupMeans, counted: Mask) -> Indices:
    people = levels.people(counted)
    sizeable = np.flatnonzero(people >= MIN_PEOPLE)
    return sizeable if len(sizeable) >= 2 else np.flatnonzero(people)


def measure_gap(criterion: Criterion, selected: Mask, actual: Mask, levels: GroupMeans) -> Gap:
    """The highest rate minus the lowest. Undefined unless two values have a rate."""
    counted = counted_rows(criterion, actual)
    values = compared_values(levels, counted)
    if len(values) < 2:
        return Gap()
    rates, sizes = (each[values] for each in levels.estimate(selected, counted))
    low, high = mean_interval(rates, sizes, (1 - CONFIDENCE) / len(values), is_rate=True)
    widest = np.subtract.outer(high, low)[~np.eye(len(values), dtype=bool)].max()
    gap = round(float(np.ptp(rates)), 12)  # So that a gap at the tolerance is not a hair above it.
    return Gap(gap, float(max(0, low.max() - high.min())), float(widest))


def both_gaps(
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
