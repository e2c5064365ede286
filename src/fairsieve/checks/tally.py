"""Histograms of every column in several scopes: everyone, groups or sources. Those of separate rows
add up, so a file of any size can be tallied a batch at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Indices, sums_by
from fairsieve.checks.bins import Bins, CategoryBins, NumberBins
from fairsieve.groups.cells import Cells
from fairsieve.groups.means import GroupMeans
from fairsieve.stats.intervals import ratio
from fairsieve.table.rare import common_values
from fairsieve.table.weights import Sampling

_ROWS, _WEIGHT, _SQUARES = _TOTALS = range(3)
_EXTRAS = 3
_EXAMPLES = 3


@dataclass(frozen=True)
class Histogram:
    """One column in S scopes."""

    bins: Bins
    shares: Floats
    """The share of the weight in each bin: (S, width)."""
    mean: Floats
    deviation: Floats
    size: Floats
    """How many independent rows each scope is worth."""
    outliers: Floats
    """The rows beyond the limits."""

    @classmethod
    def of_shares(cls, bins: Bins, shares: Floats, size: Floats) -> "Histogram":
        unknown = np.full(len(size), np.nan)
        return cls(bins, shares, unknown, unknown, size, np.zeros(len(size)))

    def __getitem__(self, scopes: Array | list[int]) -> "Histogram":
        parts = self.shares, self.mean, self.deviation, self.size, self.outliers
        return Histogram(self.bins, *(each[scopes] for each in parts))

    @cached_property
    def run_shares(self) -> Floats:
        """The share of the weight in each run of bins: (S, runs)."""
        below = np.column_stack([np.zeros(len(self.shares)), self.shares.cumsum(axis=1)])
        first, stop = self.bins.runs.T
        return np.asarray((below[:, stop] - below[:, first]).clip(0, 1).round(12))


@dataclass(frozen=True)
class Tally:
    """The sums from which each column's histogram in each scope follows."""

    bins: tuple[Bins, ...]
    sums: Floats
    """For each scope: its rows, Σ w, and Σ W² over each person's weight W. Then for each column
    the Σ w in each bin, Σ w x, Σ w x², and the rows beyond its limits."""
    strangers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Of each category, a few values that have no bin of their own, and are not rare."""

    @classmethod
    def of(
        cls, bins: Sequence[Bins], frame: pd.DataFrame, sampling: Sampling, *scopes: Cells
    ) -> "Tally":
        """Tally the rows in the scopes of each set of cells in turn. The default is everyone."""
        weights, strangers = sampling.weights, {}
        scopes = scopes or (GroupMeans.of_everyone(sampling).cells,)
        parts = [[_totals(cells, sampling)] for cells in scopes]
        for each in bins:
            places, numbers = each.place(values := frame[each.name])
            if isinstance(each, CategoryBins) and (is_other := places == len(each.levels)).any():
                common = common_values(others := values[is_other], sampling.people[is_other])
                if common:
                    counts = others.astype("str").value_counts().loc[common]
                    strangers[each.name] = counts.nlargest(_EXAMPLES).index.tolist()
            known = np.nan_to_num(numbers)
            beyond = each.are_beyond(numbers) if isinstance(each, NumberBins) else 0 * known
            extras = weights * known, weights * known**2, 1.0 * beyond
            for own, cells in zip(parts, scopes, strict=True):
                own.append(_column_sums(cells, places, each.width, weights, extras))
        return cls(tuple(bins), np.vstack([np.hstack(own) for own in parts]), strangers)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.bins, self.sums + other.sums, {**other.strangers, **self.strangers})

    def __getitem__(self, scopes: Array | list[int] | slice) -> "Tally":
        return replace(self, sums=self.sums[scopes])

    def followed_by(self, *others: "Tally") -> "Tally":
        return replace(self, sums=np.vstack([self.sums, *(each.sums for each in others)]))

    @property
    def rows(self) -> Floats:
        return self.sums[:, _ROWS]

    @property
    def weights(self) -> Floats:
        return self.sums[:, _WEIGHT]

    def mixed(self, weights: Floats) -> "Tally":
        """One scope, in which each of these has the given weight. Several may be the same rows, so
        it is worth no more than the largest of them."""
        factors = np.nan_to_num(ratio(weights, self.weights))
        sums = factors @ self.sums
        least = sums[_WEIGHT] ** 2 / max(self._sizes.max(), 1)
        sums[_SQUARES] = max(factors**2 @ self.sums[:, _SQUARES], least)
        return replace(self, sums=sums[None])

    @property
    def _sizes(self) -> Floats:
        """Each scope's effective size (Kish), which takes a person's rows to be all alike."""
        return np.nan_to_num(ratio(self.weights**2, self.sums[:, _SQUARES]))

    @cached_property
    def histograms(self) -> dict[str, Histogram]:
        ends = np.cumsum([len(_TOTALS), *(each.width + _EXTRAS for each in self.bins)])
        found, sizes = {}, self._sizes
        for each, sums in zip(self.bins, np.split(self.sums, ends, axis=1)[1:], strict=False):
            counts, moments, outliers = sums[:, :-_EXTRAS], sums[:, -_EXTRAS:-1], sums[:, -1]
            mean, square = ratio(moments, counts[:, :-1].sum(axis=1, keepdims=True)).T
            deviation = np.sqrt(np.where(square - mean**2 > 1e-12 * square, square - mean**2, 0))
            shares = np.nan_to_num(ratio(counts, self.weights[:, None]))
            found[each.name] = Histogram(each, shares, mean, deviation, sizes, outliers)
        return found


def _totals(cells: Cells, sampling: Sampling) -> Floats:
    squares = GroupMeans(cells, sampling).squares(sampling.weights)
    return np.column_stack([cells.group_sums(), cells.group_sums(sampling.weights), squares])


def _column_sums(
    cells: Cells, places: Indices, width: int, weights: Floats, extras: Sequence[Floats]
) -> Floats:
    counts = sums_by(cells.of_row.astype(np.intp) * width + places, weights, len(cells) * width)
    totals = map(cells.cell_sums, extras)
    return cells.by_group(np.vstack([counts.reshape(len(cells), width).T, *totals])).T
