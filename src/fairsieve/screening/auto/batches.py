"""Rows in batches, and what to expect of any figure of a batch.

A batch is a source, which is compared with the other sources. Or it is one period of a source, which
is compared with that source's other periods, less what all sources did then. Figures have the
shape (batches, …), and are NaN where they are undefined.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from fairsieve.arrays import Floats, Indices, Mask, sums_by
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.constants import MIN_ROWS_TO_COMPARE

MEDIAN_OF_CHI_SQUARED = 0.455
"""With one degree of freedom. It turns a median square into a variance."""


def median(values: Floats, axis: int = 0, share: float = 0.5) -> Floats:
    """Or another quantile, of the values that are defined. The axis stays, with a length of 1."""
    ordered = np.sort(values, axis=axis)
    last = np.maximum((~np.isnan(values)).sum(axis=axis, keepdims=True) - 1, 0)
    low, high = (
        np.take_along_axis(ordered, f(share * last).astype(int), axis) for f in (np.floor, np.ceil)
    )
    return np.asarray((low + high) / 2)


@dataclass(frozen=True)
class Batches:
    rows: Indices
    weights: Floats
    of_row: Indices
    """For those rows."""
    sources: Indices
    periods: Indices
    sizes: Floats
    """Of each batch."""
    voters: Mask
    """Of all sources, those that others are compared with."""

    @classmethod
    def of(cls, binned: BinnedRows, voters: Mask, period_of_row: Indices) -> "Batches":
        """Rows of the period -1 are left out, and so are batches too small to judge."""
        width = max(period_of_row.max() + 1, 1)
        keys = binned.source_of_row * width + period_of_row.clip(0)
        sizes = sums_by(keys, binned.weights * (period_of_row >= 0))
        kept = np.flatnonzero(sizes >= MIN_ROWS_TO_COMPARE)
        rows = np.flatnonzero(np.isin(keys, kept) & (period_of_row >= 0))
        of_row = np.searchsorted(kept, keys[rows])
        return cls(
            rows, binned.weights[rows], of_row, kept // width, kept % width, sizes[kept], voters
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
        """Of values for all rows, (rows, k): (batches, k)."""
        shares = self.weights / self.sizes[self.of_row]
        shape = len(self), len(values)
        return np.asarray(sparse.csr_array((shares, (self.of_row, self.rows)), shape) @ values)

    def shares(self, levels: Indices, size: int) -> Floats:
        """Of each level in each batch: (batches, size)."""
        counts = np.bincount(self.of_row * size + levels[self.rows], self.weights, len(self) * size)
        return np.asarray(counts.reshape(-1, size) / self.sizes[:, None])

    def _grid(self, figures: Floats) -> Floats:
        grid = np.full((len(self.voters), self.periods.max() + 1, *figures.shape[1:]), np.nan)
        grid[self.sources, self.periods] = figures
        return grid

    def drift(self, figures: Floats) -> Floats:
        """How far the median voter is from its usual figure in each period: (periods, …)."""
        grid = self._grid(figures)[self.voters]
        return np.asarray(median(grid - median(grid, axis=1))[0])

    def expected(self, figures: Floats) -> Floats:
        grid = self._grid(figures)
        usual = median(median(grid, axis=1)[self.voters])

        def history(own: Floats) -> Floats:
            # Toward the other sources, so that good periods are not blamed where most are bad.
            low, high = median(own, 1, 1 / 3), median(own, 1, 2 / 3)
            return np.asarray(np.clip(usual, low, high)[self.sources, 0])

        if not self.by_period:
            return np.broadcast_to(usual[0], figures.shape)
        # A source may move with the others or stay as it was. Only doing neither is a departure.
        drift = np.nan_to_num(self.drift(figures))
        moved, steady = history(grid - drift) + drift[self.periods], history(grid)
        return np.asarray(np.clip(figures, np.minimum(moved, steady), np.maximum(moved, steady)))

    def variance(self, departures: Floats, noise: Floats) -> Floats:
        """Of honest departures: the batch's noise, that of a median of k voters, π / 2k times the
        median noise, and the median voter's excess over its own noise."""
        noise = np.broadcast_to(noise, departures.shape)
        excess = median((departures**2 - noise)[self.votes]) / MEDIAN_OF_CHI_SQUARED
        peers = max(len(np.unique(self.sources[self.votes])), 1)
        of_median = np.pi / 2 / peers * (noise if self.by_period else median(noise[self.votes]))
        return np.asarray(noise + of_median + np.fmax(excess, 0))

    def compare(self, figures: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """What is expected of each figure, and its departure from that as a normal deviate."""
        departures = figures - (expected := self.expected(figures))
        return expected, departures / np.sqrt(self.variance(departures, noise))
