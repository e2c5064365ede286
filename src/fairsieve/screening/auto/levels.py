"""Each column as a few levels that suit most sources, and each level as one number."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices, Mask, sums_by
from fairsieve.io.numbers import numbers_of
from fairsieve.io.spelling import is_number_column
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.constants import MIN_ROWS_TO_COMPARE

MISSING = 0
_MAX_CODES = 20
"""A column of which most sources have more numbers than this is a measurement."""
_MAX_VALUES = 250
_QUANTILES = np.array([0.005, *np.arange(1, 8) / 8, 0.995])
_PILE = 0.25
"""A measured value gets a level of its own if it has this share of some delivery's rows."""


@dataclass(frozen=True)
class Levels:
    """Level 0 is for missing values. Then come the bands of a measurement, or one level for rare
    values, and last the `values` that have a level each, the commonest first."""

    column: pd.Series
    values: list[Any]
    cuts: Floats

    @classmethod
    def of(cls, column: pd.Series, rows: BinnedRows) -> "Levels":
        codes, found = pd.factorize(column, sort=True)
        counts = np.bincount(codes + 1, minlength=len(found) + 1)[1:]
        commonest = np.argsort(-counts, kind="stable")
        is_measured = is_number_column(column) and len(found) > _MAX_CODES
        if not is_measured or column.groupby(rows.source_of_row).nunique().median() <= _MAX_CODES:
            return cls(column, list(found[commonest[:_MAX_VALUES]]), np.empty(0))

        pairs, repeats = np.unique(
            rows.deliveries * (len(found) + 1) + codes + 1, return_counts=True
        )
        delivery, value = np.divmod(pairs, len(found) + 1)
        is_pile = repeats >= np.maximum(
            _PILE * np.bincount(rows.deliveries)[delivery], MIN_ROWS_TO_COMPARE
        )
        piles = commonest[np.isin(commonest, value[is_pile] - 1)][:_MAX_VALUES]
        by_source = column.mask(np.isin(codes, piles)).groupby(rows.source_of_row)
        cuts = by_source.quantile(_QUANTILES).groupby(level=1).median().dropna()
        return cls(column, list(found[piles]), np.unique(cuts) if len(cuts) else np.zeros(1))

    @property
    def name(self) -> str:
        return str(self.column.name)

    @property
    def is_measured(self) -> bool:
        return len(self.cuts) > 0

    @property
    def first_value(self) -> int:
        return len(self.cuts) + 2

    def __len__(self) -> int:
        return self.first_value + len(self.values)

    def encode(self, column: pd.Series) -> Indices:
        """The level of each value, which may be of another column."""
        codes, found = pd.factorize(column)
        place = pd.Index(self.values, dtype=object).get_indexer(pd.Index(found, dtype=object))
        band = (
            np.searchsorted(self.cuts, found)
            if self.is_measured and is_number_column(column)
            else 0
        )
        return np.asarray(
            np.r_[np.where(place < 0, 1 + band, self.first_value + place), MISSING][codes]
        )

    @cached_property
    def of_row(self) -> Indices:
        return self.encode(self.column)

    def scores(self, outcomes: Floats, among: Mask) -> Floats:
        """Each row as a number with mean 0 and variance 1 `among` some rows: the rank of its
        level, by value or else by the mean outcome."""
        level = self.of_row[among]
        counts = sums_by(level, None, len(self))
        # Shrunk toward the mean by ten rows, so that a rare value has no extreme rank.
        excess = sums_by(level, outcomes[among] - outcomes[among].mean(), len(self))
        order: Floats = excess / (counts + 10)
        if is_number_column(self.column):
            order = sums_by(level, np.nan_to_num(numbers_of(self.column)[among]), len(self))
            order = np.r_[(order / np.maximum(counts, 1))[: self.first_value], self.values]
            order[1 : self.first_value][counts[1 : self.first_value] == 0] = np.inf
        counts[MISSING], ranked = 0, np.argsort(order, kind="stable")
        ranks: Floats = np.empty(len(self))
        ranks[ranked] = np.cumsum(counts[ranked]) - counts[ranked] / 2 - counts.sum() / 2
        ranks[MISSING] = 0
        return np.asarray(ranks[self.of_row] / (ranks[level].std() or 1))
