"""Rows in batches, and what to expect of any figure of a batch.

A batch is a source, which is compared with the other sources. Or it is one period of a source,
which is compared with that source's other periods, less what all sources did then. Figures have the
shape (batches, …), and are NaN where they are undefined.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from fairsieve.arrays import Floats, Indices, Mask, sums_by
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.constants import DRIFT_SLACK, MIN_ROWS_TO_COMPARE
from fairsieve.screening.encoded import MAX_DESIGN_EFFECT

MEDIAN_OF_CHI_SQUARED = 0.455
"""The median of χ² with one degree of freedom. It turns a median square into a variance."""


def _order_statistic(values: Floats, axis: int, share: float, rounded: np.ufunc) -> Floats:
    last = np.maximum((~np.isnan(values)).sum(axis=axis, keepdims=True) - 1, 0)
    return np.take_along_axis(np.sort(values, axis=axis), rounded(share * last).astype(int), axis)


def median(values: Floats, axis: int = 0) -> Floats:
    """The median of the values that are defined, or NaN without a warning. The axis stays, with a
    length of 1."""
    low, high = (_order_statistic(values, axis, 0.5, each) for each in (np.floor, np.ceil))
    return (low + high) / 2


def robust_spread(effects: Floats, noise: Floats) -> float:
    """The standard deviation of some sources' effects beyond their noise, which is a variance. It
    is that of the median source, so no minority can widen it much."""
    if not len(effects):
        return 0.0
    squares = (effects - np.median(effects)) ** 2 / MEDIAN_OF_CHI_SQUARED
    return float(np.sqrt(max(np.median(squares - noise), 0)))


@dataclass(frozen=True)
class Batches:
    rows: Indices
    weights: Floats
    of_row: Indices
    """The batch of each of those rows."""
    sources: Indices
    periods: Indices
    sizes: Floats
    """The source, the period and the weight of each batch."""
    voters: Mask
    """Which sources the others are compared with."""

    @classmethod
    def of(cls, binned: BinnedRows, voters: Mask, period_of_row: Indices) -> "Batches":
        """A batch for each source and period, unless it is too small or its period is -1."""
        width = max(period_of_row.max() + 1, 1)
        keys = binned.source_of_row * width + period_of_row.clip(0)
        sizes = sums_by(keys, binned.weights * (period_of_row >= 0))
        kept = np.flatnonzero(sizes >= MIN_ROWS_TO_COMPARE)
        rows = np.flatnonzero(np.isin(keys, kept) & (period_of_row >= 0))
        of_row = np.searchsorted(kept, keys[rows])
        return cls(
            rows, binned.weights[rows], of_row, kept // width, kept % width, sizes[kept], voters
        )

    def in_clusters(self, scores: Floats) -> "Batches":
        """The same periods, each worth fewer rows if its source's rows come in clusters.

        `scores` are the columns as numbers: (rows, k). Between a source's successive periods, with
        n and n' rows, a column's mean takes a step of the variance φ (1/n + 1/n') Var x. The design
        effect φ is taken from the source's median step, less its standard error of 2.3 / √steps.
        """
        means = self.means(scores)
        noise = np.maximum(self.means(scores**2) - means**2, 0) / self.sizes[:, None]
        noise = noise[1:] + noise[:-1]
        steps = np.diff(means, axis=0) ** 2 / np.where(noise > 1e-9, noise, np.nan)
        effects = np.ones(len(self.voters))
        for source in np.unique(self.sources).tolist():
            own = steps[(self.sources[1:] == source) & (self.sources[:-1] == source)]
            if len(own := own[~np.isnan(own)]):
                effect = np.median(own) / MEDIAN_OF_CHI_SQUARED / (1 + 2.3 / np.sqrt(len(own)))
                effects[source] = np.clip(effect, 1, MAX_DESIGN_EFFECT)
        effects = effects[self.sources]
        return replace(
            self, weights=self.weights / effects[self.of_row], sizes=self.sizes / effects
        )

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def by_period(self) -> bool:
        return bool(self.periods.any())

    @cached_property
    def votes(self) -> Mask:
        return self.voters[self.sources]

    def means(self, values: Floats) -> Floats:
        """Each batch's means of values for all rows, (rows, k): (batches, k)."""
        shares = self.weights / self.sizes[self.of_row]
        shape = len(self), len(values)
        return np.asarray(sparse.csr_array((shares, (self.of_row, self.rows)), shape) @ values)

    def shares(self, levels: Indices, size: int) -> Floats:
        """The share of each level in each batch: (batches, size)."""
        counts = np.bincount(self.of_row * size + levels[self.rows], self.weights, len(self) * size)
        return np.asarray(counts.reshape(-1, size) / self.sizes[:, None])

    def _grid(self, figures: Floats) -> Floats:
        grid = np.full((len(self.voters), self.periods.max() + 1, *figures.shape[1:]), np.nan)
        grid[self.sources, self.periods] = figures
        return grid

    def _histories(self, grid: Floats) -> Floats:
        """Each source's usual figure: of the middle half of its periods, the value nearest to the
        median voter's. So good periods are not blamed where most are bad. (sources, 1, …)"""
        usual = median(median(grid, axis=1)[self.voters])
        return np.asarray(
            np.clip(
                usual,
                _order_statistic(grid, 1, 0.25, np.floor),
                _order_statistic(grid, 1, 0.75, np.ceil),
            )
        )

    def drift(self, figures: Floats) -> Floats:
        """How far the median voter is from its usual figure in each period: (periods, …). It takes
        two rounds of Tukey's median polish."""
        grid = self._grid(figures)
        first = median((grid - median(grid, axis=1))[self.voters])
        second = median((grid - self._histories(grid - first))[self.voters])
        return np.asarray(np.nan_to_num(second[0]))

    def expected(self, figures: Floats) -> Floats:
        grid = self._grid(figures)
        if not self.by_period:
            return np.broadcast_to(median(grid[self.voters])[0], figures.shape)
        # A source may stay as it was, move with the others, or be like them, or anything between.
        drift = self.drift(figures)
        moves = np.multiply.outer([1 - DRIFT_SLACK, 1 + DRIFT_SLACK], drift)
        allowed = np.array(
            [
                self._histories(grid)[self.sources, 0],
                *(self._histories(grid - drift)[self.sources, 0] + moves[:, self.periods]),
                median(grid[self.voters])[0, self.periods],
            ]
        )
        return np.asarray(np.clip(figures, np.fmin.reduce(allowed), np.fmax.reduce(allowed)))

    def variance(self, departures: Floats, noise: Floats) -> Floats:
        """The variance of honest departures: the batch's noise, that of a median of k voters
        (π / 2k times the median noise), and the median voter's excess over its own noise."""
        noise = np.broadcast_to(noise, departures.shape)
        excess = median((departures**2 - noise)[self.votes]) / MEDIAN_OF_CHI_SQUARED
        peers = max(len(np.unique(self.sources[self.votes])), 1)
        of_median = np.pi / 2 / peers * (noise if self.by_period else median(noise[self.votes]))
        return np.asarray(noise + of_median + np.fmax(excess, 0))

    def compare(self, figures: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """What is expected of each figure, and its departure from that as a normal deviate."""
        departures = figures - (expected := self.expected(figures))
        return expected, departures / np.sqrt(self.variance(departures, noise))

    def compare_shares(self, shares: Floats) -> tuple[Floats, Floats]:
        """The same for shares f of the rows, (batches, k). arcsin √f has the variance 1 / 4n,
        whatever f is."""
        angles = np.arcsin(np.sqrt(shares.clip(0, 1)))
        expected, deviates = self.compare(angles, 0.25 / self.sizes[:, None])
        return np.sin(expected.clip(0, np.pi / 2)) ** 2, deviates
