"""Weighted means by group, and how many independent rows each is worth."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fairsieve.arrays import Array, Floats, Indices, Mask, sums_by
from fairsieve.groups.cells import Cells
from fairsieve.stats.intervals import ratio
from fairsieve.table.weights import Sampling

# The strength of two priors, which keep the variance honest where few people bear on it. Both
# were set by simulated coverage: see benchmarks/coverage.py.
_PRIOR_PEOPLE = 3.0
_PRIOR_EVENTS = 20.0


class Estimate(NamedTuple):
    """Each group's mean and effective size. Those of a group with no weight are NaN and 0."""

    mean: Floats
    size: Floats
    """The effective sample size: as many independent rows would give as precise a mean."""


@dataclass(frozen=True)
class GroupMeans:
    """Weighted means over n rows in G groups. `values` have the shape (n,), and results (G,)."""

    cells: Cells
    sampling: Sampling

    @classmethod
    def of_everyone(cls, sampling: Sampling) -> "GroupMeans":
        return cls(Cells.of_levels(np.zeros(len(sampling), int), 1), sampling)

    @cached_property
    def weights(self) -> Floats:
        """The rows' weights, scaled to at most 1 so that squares neither overflow nor vanish."""
        return self.sampling.weights / (self.sampling.weights.max(initial=0) or 1)

    @cached_property
    def rows(self) -> Floats:
        return self.cells.group_sums()

    @cached_property
    def total_weights(self) -> Floats:
        return self.cells.group_sums(self.weights)

    def mean(self, values: Array) -> Floats:
        return ratio(self.cells.group_sums(self.weights * values), self.total_weights)

    def people(self, among: Mask | bool = True) -> Floats:
        return self._over_people(self._by_person(self.weights * among) > 0)

    def squares(self, terms: Floats, rows: Indices | slice = slice(None)) -> Floats:
        """Σ over people of (Σ of their terms)²: the variance of a sum of terms with mean zero.
        The terms belong to `rows`."""
        if not self.sampling.has_repeats:
            return self.cells.by_group(self.cells.cell_sums(terms**2, rows))
        of_all_rows = np.zeros(len(self.sampling))
        of_all_rows[rows] = terms
        return self._over_people(self._by_person(of_all_rows) ** 2)

    def squares_of(self, terms: Floats, rows: Indices) -> float:
        """`squares` for the one group that these rows make up."""
        if self.sampling.has_repeats:
            terms = sums_by(pd.factorize(self.sampling.person_of_row[rows])[0], terms)
        return float(terms @ terms)

    def variance(self, values: Floats) -> Floats:
        """The sandwich estimate of each mean's variance. See `estimate`."""
        weights, sums = self._by_person(self.weights), self._by_person(self.weights * values)
        ww, wl, ll = map(self._over_people, (weights**2, weights * sums, sums**2))
        mean = self.mean(values)
        return ratio(np.maximum(ll - 2 * mean * wl + mean**2 * ww, 0), self.total_weights**2)

    def kish_sizes(self, among: Mask | bool = True) -> Floats:
        """(Σ W)² / Σ W², over each person's weight W: the size if a person's rows all agree."""
        weights = self.weights * among
        if self.sampling.is_simple:
            return self.cells.group_sums(weights)
        return np.nan_to_num(ratio(self.cells.group_sums(weights) ** 2, self.squares(weights)))

    def estimate(self, values: Array, among: Mask | bool = True) -> Estimate:
        """The mean m of the values in the rows `among`, and its effective size s² / Var(m)
        (Korn and Graubard, 1998), where s² is the weighted variance of the values.

        With W a person's weight and L their weighted sum of values, the sandwich estimate is
        Var(m) = Σ (L − m W)² / (Σ W)². That is too low whenever the few heavy people happen to
        have no event. So it is raised toward s² ρ Σ W² / (Σ W)², where ρ is the share of the
        variance that lies between people, and the more so the fewer events there are.
        """
        weights = self.weights * among
        total = self.cells.group_sums(weights)
        mean = ratio(self.cells.group_sums(weights * values), total)
        if self.sampling.is_simple:
            return Estimate(mean, total)

        person_weights, sums = self._by_person(weights), self._by_person(weights * values)
        square_sums = self._by_person(weights * np.square(values, dtype=float))
        ww, wl, ll = map(self._over_people, (person_weights**2, person_weights * sums, sums**2))
        wq = self._over_people(person_weights * square_sums)
        kish = np.nan_to_num(ratio(total**2, ww))
        variance = ratio(self._over_people(square_sums), total) - mean**2
        sandwich = np.maximum(ll - 2 * mean * wl + mean**2 * ww, 0)

        level = ratio(wl**2, ww)
        between = np.where(wq - level > 1e-9 * wq, ratio(ll - level, wq - level), 1.0)
        between = (between * (kish - 1) + _PRIOR_PEOPLE) / (kish - 1 + _PRIOR_PEOPLE)
        doubt = _PRIOR_EVENTS / (_PRIOR_EVENTS + np.maximum(variance * (kish - 1), 0))
        raised = sandwich + doubt * np.maximum(variance * between * ww - sandwich, 0)
        varies = variance > 1e-12 * mean**2
        return Estimate(mean, np.where(varies, ratio(variance * total**2, raised), kish))

    def _by_person(self, terms: Floats) -> Floats:
        """Sum each person's terms within each group."""
        return np.asarray(self._pairs[0] @ terms) if self.sampling.has_repeats else terms

    def _over_people(self, totals: Array) -> Floats:
        """Sum what `_by_person` gives within each group."""
        if not self.sampling.has_repeats:
            return self.cells.group_sums(totals)
        return sums_by(self._pairs[1], totals, len(self.rows))

    @cached_property
    def _pairs(self) -> tuple[sparse.csr_array, Indices]:
        """For the P pairs of a group and a person in it: a (P, n) matrix that sums rows into
        pairs, and each pair's group."""
        rows = [self.cells.rows_in(group) for group in range(len(self.rows))]
        people = [pd.factorize(self.sampling.person_of_row[own])[0] for own in rows]
        sizes = np.array([own.max(initial=-1) + 1 for own in people])
        starts = np.cumsum(sizes) - sizes
        pair = np.concatenate([own + start for own, start in zip(people, starts, strict=True)])
        entries = np.ones(len(pair)), (pair, np.concatenate(rows))
        summing = sparse.csr_array(entries, shape=(sizes.sum(), len(self.sampling)))
        return summing, np.repeat(np.arange(len(sizes)), sizes)
