"""A margin as a sum of terms, one for each of a model's d columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.table.frames import stack

_CELLS_AT_ONCE = 5_000_000


@dataclass(frozen=True)
class Terms:
    """An additive explanation of n rows: each of k margins is base + Σ over the d columns."""

    base: Floats
    """(k,)"""
    by_column: Floats
    """(n, d, k)"""

    def __add__(self, other: "Terms") -> "Terms":
        return Terms(self.base + other.base, self.by_column + other.by_column)

    def __mul__(self, factor: float) -> "Terms":
        return Terms(self.base * factor, self.by_column * factor)

    def __matmul__(self, matrix: Floats) -> "Terms":
        return Terms(self.base @ matrix, self.by_column @ matrix)

    def shifted(self, constant: Floats | float) -> "Terms":
        return Terms(self.base + constant, self.by_column)

    def summing_to(self, margins: Floats) -> "Terms":
        """The terms, made to add up to these margins. What is left over is shared among the
        columns, in proportion to their size."""
        left, sizes = margins - self.base - self.by_column.sum(axis=1), np.abs(self.by_column)
        sizes = np.where(sizes.any(axis=1, keepdims=True), sizes, 1.0)
        shares = sizes / sizes.sum(axis=1, keepdims=True)
        return Terms(self.base, self.by_column + left[:, None] * shares)


def column_of(feature: str, columns: Sequence[str]) -> int:
    """The position of a feature's column. A date's month, weekday and hour belong to the date."""
    return columns.index(feature if feature in columns else feature.rpartition(".")[0])


def sampled_terms(
    margins: Callable[[pd.DataFrame], Floats],
    frame: pd.DataFrame,
    others: pd.DataFrame,
    columns: Sequence[str],
) -> Terms:
    """Shapley values of any function, estimated (Štrumbelj and Kononenko, 2014). Each of the others
    is turned into the row one column at a time, in a random order or that order's reverse, and
    each column gets the mean change that it made. So the terms add up exactly."""
    count, walks, random = len(columns), len(others), np.random.default_rng(0)
    orders = [random.permutation(count) for _ in range(0, walks, 2)]
    turns = np.array([each for order in orders for each in (order, count - 1 - order)])[:walks]
    is_own = turns[:, None, :] < np.arange(count + 1)[:, None]  # (walks, steps, columns)

    def of_rows(rows: pd.DataFrame) -> Floats:
        both, own = stack([others, rows]), walks + np.arange(len(rows))[:, None, None]

        def hybrid(name: str) -> pd.Series:
            places = np.where(is_own[..., column_of(name, columns)], own, np.arange(walks)[:, None])
            return both[name].take(places.ravel()).reset_index(drop=True)

        found = margins(pd.DataFrame({name: hybrid(name) for name in both.columns}))
        changes = np.diff(found.reshape(len(rows), walks, count + 1, -1), axis=2)
        return np.asarray(np.take_along_axis(changes, turns[None, :, :, None], 2).mean(axis=1))

    step = max(_CELLS_AT_ONCE // is_own.size, 1)
    parts = [of_rows(frame.iloc[start : start + step]) for start in range(0, len(frame), step)]
    return Terms(margins(others).mean(axis=0), np.concatenate(parts))
