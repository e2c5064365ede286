"""The gap between the protected values that are treated most and least favourably."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Indices, Mask
from fairsieve.data.target import Target
from fairsieve.groups.declared import partition
from fairsieve.metrics.intervals import rate_interval
from fairsieve.metrics.report import CONFIDENCE

Criterion = Literal["demographic_parity", "equal_opportunity"]

MIN_ROWS = 30
"""A protected value with fewer rows is left out of a gap, as long as two others remain."""


@dataclass(frozen=True)
class Gap:
    gap: float = np.nan
    low: float = np.nan
    high: float = np.nan


def counted_rows(criterion: Criterion, actual: Mask) -> Mask:
    """Parity compares selection rates among all rows; opportunity, among the truly positive."""
    return actual if criterion == "equal_opportunity" else np.ones(len(actual), bool)


def compared_values(protected: Indices) -> Indices:
    """The values to compare, given the protected value of each counted row."""
    rows = np.bincount(protected)
    sizeable = np.flatnonzero(rows >= MIN_ROWS)
    return sizeable if len(sizeable) >= 2 else np.flatnonzero(rows)


def measure_gap(
    criterion: Criterion,
    selected: Mask,
    actual: Mask,
    protected: Indices,
    weights: Floats | None = None,
) -> Gap:
    """The highest rate minus the lowest. Undefined unless two values have a rate."""
    counted = counted_rows(criterion, actual)
    values = compared_values(protected[counted])
    if len(values) < 2:
        return Gap()
    mass = counted * (1.0 if weights is None else weights)
    rates = np.bincount(protected, mass * selected)[values] / np.bincount(protected, mass)[values]
    rows = np.bincount(protected, counted)[values].astype(float)
    low, high = rate_interval(rates * rows, rows, (1 - CONFIDENCE) / len(values))
    widest = np.subtract.outer(high, low)[~np.eye(len(values), dtype=bool)].max()
    return Gap(float(np.ptp(rates)), float(max(0, low.max() - high.min())), float(widest))


def both_gaps(
    target: Target, predicted: Array, truth: Array, column: pd.Series
) -> dict[Criterion, Gap]:
    """The positive class's gaps or, where no class is the positive one, the widest of any class."""
    if not target.classes:
        return {}
    _, protected = partition(column)
    classes = range(len(target.classes)) if target.positive is None else [target.positive]
    return {
        criterion: max(
            (
                measure_gap(criterion, predicted == each, truth == each, protected)
                for each in classes
            ),
            key=lambda found: np.nan_to_num(found.gap, nan=-1),
        )
        for criterion in get_args(Criterion)
    }
