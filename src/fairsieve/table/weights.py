"""Rows that carry weights, and that may belong to the same person."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Indices, Keys, sums_by
from fairsieve.errors import InputError
from fairsieve.io.dtypes import as_pandas
from fairsieve.io.spelling import as_text, respell
from fairsieve.table.hashing import combined, deal, person_keys, salt

_BLOCKS, _TURNS = 60, 2
"""Each fold holds this many stretches of time. With more, a model could learn a stretch from its
neighbours, and with one it would never see the season that it is tested on."""


@dataclass(frozen=True)
class Sampling:
    """Each row's weight and person. People are independent, and a person's rows are not."""

    weights: Floats
    people: Keys
    blocks: Indices | None = None
    """Each row's place in time, from 0 to 59, which folds then follow in place of its person."""

    @classmethod
    def of(cls, rows: int, sample_weight: Any = None, ids: Any = None, seed: int = 0) -> "Sampling":
        """Check the weights and IDs that a public function was given, one for each row."""
        positions = np.arange(rows, dtype=np.uint64) ^ salt(seed, "position")
        weights = _as_weights(sample_weight, rows)
        return cls(weights, person_keys(_as_ids(ids, rows), positions, seed))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Array) -> "Sampling":
        blocks = None if self.blocks is None else self.blocks[rows]
        return Sampling(self.weights[rows], self.people[rows], blocks)

    @cached_property
    def person_of_row(self) -> Indices:
        """Each row's person, numbered from 0."""
        return pd.factorize(self.people)[0]

    @cached_property
    def has_repeats(self) -> bool:
        return not pd.Index(self.people).is_unique

    @cached_property
    def is_simple(self) -> bool:
        """Whether the rows are independent draws of equal weight."""
        return not self.has_repeats and bool((self.weights == self.weights[:1]).all())

    @property
    def effective_size(self) -> float:
        """Kish's (Σ W)² / Σ W², over each person's total weight W."""
        if self.is_simple:
            return float(len(self))
        totals = np.bincount(self.person_of_row, self.weights / self.weights.max())
        return float(totals.sum() ** 2 / (totals @ totals))

    def folds(self, ways: int, purpose: str) -> Indices:
        """Each row's fold. Stretches of time go to the folds in turn, unless one would stay
        empty."""
        if self.blocks is not None:
            stretches = self.blocks * ways * _TURNS // _BLOCKS
            if len(np.unique(stretches % ways)) == ways:
                return stretches % ways
        return deal(self.people, ways, purpose)

    def in_blocks(self, times: Floats) -> "Sampling":
        """The same rows in blocks of time, each person in that of their first row.

        Rows of one day, or of one incident, are alike in ways that later rows will not be. Folds
        that keep them together show what a model is worth at another time.
        """
        first = pd.Series(times).groupby(self.people).transform("min").to_numpy()
        earlier = np.searchsorted(np.sort(first), first)
        return replace(self, blocks=earlier * _BLOCKS // len(self))

    def scaled(self, total: float) -> "Sampling":
        """Scale the weights so that they sum to `total`."""
        if (self.weights == self.weights[:1]).all():  # No rounding errors where none need be.
            return replace(self, weights=np.full(len(self), total / max(len(self), 1)))
        return replace(self, weights=self.weights * (total / self.weights.sum()))

    def merge_repeats(self, contents: Keys) -> tuple[Indices, "Sampling"]:
        """One row for each person's rows of equal content, with their total weight.

        So a repeated row and a weight of 2 become the same thing. Also gives the rows that stay.
        """
        merged = pd.factorize(combined(self.people, contents))[0]
        first = np.unique(merged, return_index=True)[1]
        return first, Sampling(sums_by(merged, self.weights), self.people[first])


def _as_weights(sample_weight: Any, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    try:
        weights = np.asarray(sample_weight, dtype=float)
    except (TypeError, ValueError):
        weights = np.full(rows, np.nan)
    if weights.shape != (rows,) or not np.isfinite(weights).all() or weights.min() < 0:
        raise InputError(f"sample_weight must be {rows:,} finite numbers, none of them negative.")
    if not weights.any():
        raise InputError("sample_weight is zero for every row. At least one must be non-zero.")
    return weights


def _as_ids(ids: Any, rows: int) -> pd.Series | None:
    if ids is None:
        return None
    if np.shape(ids) == (rows, 1):
        ids = np.asarray(ids)[:, 0]
    if np.shape(ids) != (rows,):
        raise InputError(f"ids must be one value for each of {rows:,} rows, not {np.shape(ids)}.")
    # As text, since floats would merge long numbers.
    return respell(pd.Series(as_pandas(ids)), as_text)


def order_statistics(values: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """The values in order, and how many rows there are up to and including each.

    The lightest row counts as one row, and a row that is k times as heavy as k rows.
    """
    if weights is None:
        return np.sort(values), np.arange(1.0, len(values) + 1)
    order = np.argsort(values := values[weights > 0])
    weights = weights[weights > 0]
    return values[order], np.cumsum(weights[order] / weights.min()).round(6)


def quantiles(values: Floats, shares: Floats, weights: Floats | None = None) -> Floats:
    """`np.quantile` of the values, each repeated as often as `order_statistics` says."""
    ordered, ranks = order_statistics(values, weights)
    position = shares * (ranks[-1] - 1)
    below, above = (
        ordered[np.searchsorted(ranks, rounded(position), "right").clip(max=len(ordered) - 1)]
        for rounded in (np.floor, np.ceil)
    )
    return np.asarray(below + (above - below) * (position % 1))
