"""The gap between the protected values that are treated most and least favourably."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, get_args

import numpy as np

from fairsieve.arrays import Indices, Mask
from fairsieve.evaluation.predictions import Predictions
from fairsieve.groups.bands import Bands, levels_of
from fairsieve.groups.cells import Cells
from fairsieve.groups.means import GroupMeans
from fairsieve.groups.rules import Rule
from fairsieve.stats.intervals import CONFIDENCE, mean_interval, range_interval, ratio
from fairsieve.table.examples import Examples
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


@dataclass(frozen=True)
class ProtectedValues:
    """The values of a protected column, or the pairs of values of two, among some rows."""

    columns: tuple[str, ...]
    values: Sequence[Rule]
    levels: GroupMeans

    @classmethod
    def of(cls, rows: Examples, columns: tuple[str, ...], bands: Bands) -> "ProtectedValues":
        values, of_row = levels_of(rows.features[columns[0]], bands)
        for name in columns[1:]:
            more, codes = levels_of(rows.features[name], bands)
            pairs, of_row = np.unique(of_row * len(more) + codes, return_inverse=True)
            both = zip(*np.divmod(pairs, len(more)), strict=True)
            values = [Rule(values[a].conditions + more[b].conditions) for a, b in both]
        return cls(columns, values, by_level(of_row, rows.sampling))

    @property
    def name(self) -> str:
        return " and ".join(self.columns)

    @property
    def is_intersection(self) -> bool:
        return len(self.columns) > 1

    @property
    def everyone(self) -> Mask:
        return np.ones(len(self.levels.weights), bool)

    def can_compare(self, counted: Mask) -> bool:
        """An intersection is compared only where two of its values have enough people."""
        sizeable = self.levels.people(counted) >= MIN_PEOPLE
        return not self.is_intersection or sizeable.sum() >= 2


def protected_values(
    rows: Examples, protected: Sequence[str], bands: Bands
) -> list[ProtectedValues]:
    """Those of each protected column, and then of each pair that can be compared."""
    families = [*combinations(protected, 1), *combinations(protected, 2)]
    found = (ProtectedValues.of(rows, columns, bands) for columns in families)
    return [each for each in found if each.can_compare(each.everyone)]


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


Gaps = Mapping[str, Mapping[Criterion, Gap]]
"""Each criterion's gap, by the name of a protected column or of a pair of them."""


def fairness_gaps(predictions: Predictions, protected: Sequence[str], bands: Bands) -> Gaps:
    """The gaps in the positive class or, where no class is the positive one, the widest of any
    class. Only parity needs no outcomes."""
    target, gaps = predictions.target, defaultdict[str, dict[Criterion, Gap]](dict)
    classes = range(len(target.classes)) if target.positive is None else [target.positive]
    known = None if predictions.is_selective else predictions.with_outcomes()
    for criterion in get_args(Criterion) if classes else ():
        own = predictions if criterion == "demographic_parity" else known
        for among in protected_values(own.rows, protected, bands) if own else ():
            assert own
            found = [
                measure_gap(criterion, own.decisions == code, own.outcomes == code, among.levels)
                for code in classes
                if all(map(among.can_compare, counted_rows(criterion, own.outcomes == code)))
            ]
            if found:
                gaps[among.name][criterion] = max(found, key=lambda g: np.nan_to_num(g.gap, nan=-1))
    return dict(gaps)
