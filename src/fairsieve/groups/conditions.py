"""The conditions that a slice may be made of, and summing over all of them at once."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.groups.bands import round_quantiles
from fairsieve.groups.rules import Condition, Rule, which_hold
from fairsieve.io.numbers import numbers_of
from fairsieve.io.spelling import as_text, distinct, is_number_column, respell

_CUTS = 100
_MAX_VALUES = 100
_MAX_CODES = 10
_SIGNS = {">=": 0, "<": 1}

Singled = Mapping[str, Sequence[Any]]
Conjunction = tuple[int, ...]
"""Some conditions, by their positions in `Conditions.all`."""


@dataclass(frozen=True)
class Conditions:
    """The candidate conditions on a table, each of which is a set of bins of one column."""

    all: list[Condition]
    kinds: Indices
    """Each condition's kind. Thresholds of one column and direction, and like size, share one."""
    bins: Indices
    """For each row and column, its bin, numbered across all columns."""
    column_of: Indices
    covers: sparse.csr_array
    """Whether each condition (down) holds in each bin (across)."""
    ends: Indices
    """Each condition's first bin and the one after its last: (2, conditions). Its bins are
    adjacent, so its sum is the difference of two running sums."""

    @classmethod
    def of(
        cls, frame: pd.DataFrame, singled: Singled | None = None, unnamed: Collection[str] = ()
    ) -> "Conditions":
        """Bin a table. The `singled` values get a bin and a condition of their own, however rare.
        The `unnamed` columns get bins, and no conditions."""
        bins = np.empty(frame.shape, np.int32)
        conditions, columns, blocks, offset = [], [], [], 0
        for place, name in enumerate(frame.columns):
            values, special = frame[name], (singled or {}).get(name, ())
            is_number = is_number_column(values)
            to_bins, dtype = (_bin_numbers, float) if is_number else (_bin_texts, object)
            codes, known = to_bins(values, special)
            # The last bin holds the missing values, and the one before it the rare ones.
            examples = pd.Series([*known, None, None], name=name, dtype=dtype)
            bins[:, place] = offset + np.where(values.isna(), len(examples) - 1, codes)
            own = [] if name in unnamed else list(_conditions_on(values, known, special))
            block = which_hold(own, examples).T
            block[:, -2] = False
            conditions += own
            columns += [place] * len(own)
            blocks.append(sparse.csr_array(block.astype(float)))
            offset += len(examples)
        covers = sparse.block_diag(blocks, "csr")
        sizes = np.log2(covers @ np.bincount(bins.ravel(), minlength=offset) + 1).astype(int)
        keys = [
            (each.column, each.operator, each.value if each.operator == "=" else size)
            for each, size in zip(conditions, sizes, strict=True)
        ]
        kinds = pd.factorize(pd.Series(keys, dtype=object))[0]
        first = np.append(covers.sorted_indices().indices, 0)[covers.indptr[:-1]]
        ends = np.array([first, first + np.diff(covers.indptr)])
        return cls(conditions, kinds, bins, np.array(columns), covers, ends)

    @cached_property
    def bins_by_column(self) -> Indices:
        return np.ascontiguousarray(self.bins.T)

    def sums(
        self, rows: Indices, values: Floats, weights: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """For every condition, the weight of those of `rows` that meet it (by default their
        number), and the sum of their values."""
        bins, size = self.bins.take(rows, axis=0).ravel().astype(np.intp), self.covers.shape[1]

        def total(terms: Floats | None) -> Floats:
            for_each_bin = None if terms is None else np.repeat(terms[rows], self.bins.shape[1])
            return np.asarray(self.covers @ np.bincount(bins, for_each_bin, size))

        return total(weights), total(values)

    def on_rows(self, rows: Indices) -> "Conditions":
        return replace(self, bins=self.bins[rows])

    @cached_property
    def _one_hot(self) -> sparse.csr_array:
        rows, columns = self.bins.shape
        entries = np.ones(self.bins.size), self.bins.ravel(), np.arange(rows + 1) * columns
        return sparse.csr_array(entries, shape=(rows, self.covers.shape[1]))

    def sums_within(self, subsets: Sequence[Indices], terms: Floats) -> Floats:
        """For each of the terms, (t, rows), its sum over the rows of each subset that meet each
        condition: (t, subsets, conditions)."""
        rows, sizes = np.concatenate(subsets), list(map(len, subsets)) * len(terms)
        entries = terms[:, rows].ravel(), np.tile(rows, len(terms)), np.cumsum([0, *sizes])
        by_bin = sparse.csr_array(entries, shape=(len(sizes), len(self.bins))) @ self._one_hot
        running = np.zeros((len(sizes), by_bin.shape[1] + 1))
        np.cumsum(by_bin.toarray(), axis=1, out=running[:, 1:])
        sums = running.take(self.ends[1], axis=1) - running.take(self.ends[0], axis=1)
        return np.asarray(sums.reshape(len(terms), len(subsets), -1))

    def select(self, rows: Indices, conjunction: Iterable[int]) -> Indices:
        """Those of `rows` that meet all of these conditions."""
        for condition in conjunction:
            start, end = self.covers.indptr[condition : condition + 2]
            holds: Mask = np.zeros(self.covers.shape[1], bool)
            holds[self.covers.indices[start:end]] = True
            bins = self.bins_by_column[self.column_of[condition]].take(rows)
            rows = rows.compress(holds.take(bins))
        return rows

    def rule(self, conjunction: Iterable[int]) -> Rule:
        """Make the rule of these conditions, by column, with a band's two ends side by side."""
        chosen = (self.all[each] for each in conjunction)
        return Rule(tuple(sorted(chosen, key=lambda c: (c.column, _SIGNS.get(c.operator, 2)))))


def _bin_numbers(values: pd.Series, singled: Sequence[Any]) -> tuple[Indices, list[Any]]:
    """Each row's bin, and the lowest value of each bin."""
    numbers = numbers_of(values)
    known = numbers[~np.isnan(numbers)]
    edges = np.unique(known)
    if len(edges) > _CUTS:
        following = edges[np.searchsorted(edges, singled, "right").clip(max=len(edges) - 1)]
        edges = np.unique(np.r_[edges[0], round_quantiles(known, _CUTS), singled, following])
    return np.searchsorted(edges, numbers, side="right") - 1, edges.tolist()


def _bin_texts(values: pd.Series, singled: Sequence[Any]) -> tuple[Indices, list[Any]]:
    codes, texts = distinct(respell(values, as_text))
    commonest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_MAX_VALUES]
    common = np.union1d(commonest, np.flatnonzero(pd.Index(texts).isin(map(as_text, singled))))
    place = np.full(len(texts) + 1, len(common))
    place[common] = np.arange(len(common))
    return place[codes], [texts[code] for code in common]


def _conditions_on(
    values: pd.Series, known: list[Any], singled: Sequence[Any]
) -> Iterator[Condition]:
    name, is_number = str(values.name), is_number_column(values)
    if not is_number or (len(known) <= _MAX_CODES and values.nunique() == len(known)):
        every = known if is_number else distinct(values)[1]
        yield from (Condition.of_value(name, value, every) for value in known)
    else:
        yield from (Condition(name, "=", as_text(value)) for value in singled)
    if is_number and len(known) > 2:
        for edge in known[1:]:
            yield from (Condition(name, ">=", edge), Condition(name, "<", edge))
    if values.isna().any():
        yield Condition(name, "is missing")
