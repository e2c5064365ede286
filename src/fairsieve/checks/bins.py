"""A column as a few bins, and the runs of neighbouring bins whose shares are compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices, Keys, Mask
from fairsieve.io.numbers import numbers_of
from fairsieve.io.spelling import distinct
from fairsieve.io.unstructured import is_prose_column, is_vector_column, matrix_of, texts_of
from fairsieve.table.encoding import MAX_LEVELS, TextFeature
from fairsieve.table.rare import common_values
from fairsieve.table.schema import Column
from fairsieve.table.weights import Sampling, order_statistics

MIN_ROWS = 20
"""The fewest training rows with which a value, group or source gets figures of its own. Fewer would
say too much about a few people, and too little about the next rows."""
_QUANTILES = np.array([0.5, 2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 98, 99.5]) / 100
_YEARS_OFF = 30
_LARGEST = float(np.finfo(np.float32).max)


def measure(values: pd.Series) -> Floats:
    """A number as it is, and the length of prose or of a vector. In single precision, so that a
    value stays in its bin however it was stored."""
    numbers: Floats
    if is_prose_column(values):
        numbers = np.asarray(texts_of(values).str.len(), float)
    elif is_vector_column(values):
        numbers = np.linalg.norm(matrix_of(values).astype(float), axis=1)
    else:
        numbers = numbers_of(values)
    return np.asarray(numbers.clip(-_LARGEST, _LARGEST).astype(np.float32), float)


def number_in_words(number: float) -> str:
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def _limits(numbers: Floats, least_margin: float = 0) -> tuple[float, ...]:
    """The plausible limits, twice the range beyond either end. They are rounded, since the ends are
    someone's values."""
    margin = max(2 * float(np.ptp(numbers)), least_margin) if len(numbers) else 0
    if not margin:
        return ()
    step = 10 ** np.floor(np.log10(margin) - 0.5)
    low, high = np.floor((numbers.min() - margin) / step), np.ceil((numbers.max() + margin) / step)
    return float(low * step), float(high * step)


@dataclass(frozen=True)
class NumberBins:
    """The bins of a number: below the first edge, on it, between it and the next, and so on. The
    last is for missing values."""

    name: str
    edges: tuple[float, ...] = ()
    of_length: bool = False
    limits: tuple[float, ...] = ()
    """The least and the most that is plausible, if that is known."""

    @classmethod
    def fit(cls, values: pd.Series, weights: Floats, of_length: bool = False) -> "NumberBins":
        known = ~np.isnan(numbers := measure(values))
        if not known.any():
            return cls(str(values.name))
        ordered, ranks = order_statistics(numbers[known], weights[known])
        edges = np.unique(ordered[np.searchsorted(ranks, _QUANTILES * ranks[-1])])
        limits = () if of_length else _limits(numbers[known])
        return cls(str(values.name), tuple(edges.tolist()), of_length, limits)

    @property
    def width(self) -> int:
        return 2 * len(self.edges) + 2

    def place(self, values: pd.Series) -> tuple[Indices, Floats]:
        """Each row's bin, and its number."""
        numbers = measure(values)
        bins = np.searchsorted(self.edges, numbers) + np.searchsorted(self.edges, numbers, "right")
        return np.where(np.isnan(numbers), self.width - 1, bins), numbers

    def are_beyond(self, numbers: Floats) -> Mask:
        low, high = self.limits or (-np.inf, np.inf)
        return (numbers < low) | (numbers > high)

    @cached_property
    def runs(self) -> Indices:
        """The runs of bins, each as its first bin and the one after its last: (runs, 2)."""
        missing = self.width - 1
        tails = (run for cut in range(1, missing) for run in ((0, cut), (cut, missing)))
        singles = ((each, each + 1) for each in range(1, missing - 1))
        return np.array([*tails, *singles, (missing, missing + 1)])

    def describe(self, first: int, stop: int) -> str:
        edges, missing = list(map(number_in_words, self.edges)), self.width - 1
        if first == missing:
            return "missing"
        if stop == first + 1 and first % 2:
            return f"exactly {edges[first // 2]}"
        if first == 0:
            return f"below {edges[stop // 2]}" if stop % 2 else f"at most {edges[stop // 2 - 1]}"
        if stop == missing:
            return (
                f"at least {edges[first // 2]}" if first % 2 else f"above {edges[first // 2 - 1]}"
            )
        return f"between {edges[first // 2 - 1]} and {edges[first // 2]}"


@dataclass(frozen=True)
class CategoryBins:
    """The bins of a category: one for each common value, one for the rest, and one for missing."""

    name: str
    levels: tuple[str, ...]

    @classmethod
    def fit(cls, values: pd.Series, people: Keys) -> "CategoryBins":
        codes, found = distinct(values)
        counts = pd.Series(np.bincount(codes[codes >= 0], minlength=len(found)), found)
        counts = counts.loc[common_values(values, people)]
        common = counts[counts >= MIN_ROWS].nlargest(MAX_LEVELS)
        return cls(str(values.name), tuple(sorted(common.index)))

    @property
    def width(self) -> int:
        return len(self.levels) + 2

    def place(self, values: pd.Series) -> tuple[Indices, Floats]:
        codes = TextFeature(self.name, self.levels).codes(values)
        return np.nan_to_num(codes, nan=self.width - 1).astype(np.intp), np.zeros(len(values))

    @cached_property
    def runs(self) -> Indices:
        return np.column_stack([np.arange(self.width), np.arange(self.width) + 1])

    def describe(self, first: int, stop: int) -> str:
        return [*map(repr, self.levels), "rare or unknown to the model", "missing"][first]


Bins = NumberBins | CategoryBins


def in_run(bins: Bins, values: pd.Series, first: int, stop: int) -> Mask:
    """Whether each value lies in the bins from `first` up to `stop`."""
    places = bins.place(values)[0]
    return (places >= first) & (places < stop)


def fit_bins(column: Column, values: pd.Series, sampling: Sampling) -> Bins:
    """A column's bins. Dates always move on, so only missing ones count, and those decades off."""
    if column.kind == "text":
        return CategoryBins.fit(values, sampling.people)
    if column.kind == "date":
        return NumberBins(column.name, limits=_limits(measure(values.dropna()), _YEARS_OFF))
    return NumberBins.fit(values, sampling.weights, of_length=column.kind != "number")
