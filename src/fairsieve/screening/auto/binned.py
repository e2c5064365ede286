"""The sources row by row, in the form that trees and the search for slices take."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices, Keys, Mask, sums_by
from fairsieve.groups.conditions import Conditions
from fairsieve.groups.rules import Rule, in_days
from fairsieve.io.spelling import is_number_column
from fairsieve.screening.auto.constants import SINGLED_VALUES
from fairsieve.screening.encoded import MAX_DESIGN_EFFECT, EncodedSources
from fairsieve.table.hashing import combined, deal, occurrences

_MIN_REPEATS = 4


@dataclass(frozen=True)
class BinnedRows:
    sources: EncodedSources
    frame: pd.DataFrame
    conditions: Conditions
    weights: Floats
    """A person's rows share a weight of 1. The user's weights play no part: they say whom a row
    stands for, and not how much its label proves."""
    in_first_half: Mask

    @classmethod
    def of(cls, sources: EncodedSources) -> "BinnedRows":
        frame = sources.patterns.iloc[sources.pattern_of_row].reset_index(drop=True)
        draws = _draws(sources)
        draw = pd.factorize(draws)[0]
        # Any change to any row deals the halves anew, so no source can put its slice in just one.
        halves = deal(draws, 2, f"halves of {np.unique(draws).sum()}") == 0
        weights = 1 / np.bincount(draw)[draw]
        return cls(sources, frame, _conditions(frame, sources), weights, halves)

    def blanked(self, cells: Mask) -> "BinnedRows":
        """With these cells missing: (rows, columns)."""
        frame = self.frame.mask(cells)
        return replace(self, frame=frame, conditions=_conditions(frame, self.sources))

    def places(self, columns: Collection[str]) -> tuple[int, ...]:
        """The positions of these columns, and of the parts of those that are dates."""
        origins = (self.sources.date_parts.get(name, name) for name in self.frame.columns)
        return tuple(place for place, name in enumerate(origins) if name in columns)

    @cached_property
    def codes(self) -> Floats:
        """Each cell's bin within its column: (rows, columns)."""
        return np.asarray(self.conditions.bins - self.conditions.bins.min(axis=0), np.float32)

    def recoded(self, rows: Indices, values: Mapping[str, pd.Series]) -> Floats:
        """The codes of these rows, if some columns had other values. A new number gets the code of
        the nearest one."""
        codes = self.codes[rows]
        for name, new in values.items():
            (place, *_), column = self.places([name]), self.frame[name]
            are_numbers = is_number_column(column) and is_number_column(new)
            kind = float if are_numbers else object
            known = pd.Series(self.codes[:, place], column.astype(kind)).groupby(level=0).first()
            found = known.reindex(new.astype(kind), method="nearest" if are_numbers else None)
            # The last bin holds the missing values.
            codes[:, place] = found.where(new.notna().to_numpy()).fillna(self.codes[:, place].max())
        return codes

    @property
    def source_of_row(self) -> Indices:
        return self.sources.source_of_row

    @property
    def source_count(self) -> int:
        return len(self.sources.names)

    @cached_property
    def rows_of(self) -> list[Indices]:
        """Each source's rows."""
        ends = np.cumsum(np.bincount(self.source_of_row))
        return np.split(np.arange(len(self.frame)), ends[:-1])

    @cached_property
    def period_of_row(self) -> Indices:
        """Each row's period, or -1 if it has none."""
        if (periods := self.sources.periods) is None:
            return np.zeros(len(self.frame), int)
        return np.asarray(self.frame[periods.column].fillna(-1), int)

    @cached_property
    def deliveries(self) -> Indices:
        """A number for each row's source and period."""
        width = int(self.period_of_row.max()) + 2
        return self.source_of_row * width + self.period_of_row + 1

    def by_source(self, values: Floats, rows: Indices | slice = slice(None)) -> Floats:
        """The weighted sum in each source of `values`, which belong to these rows."""
        return sums_by(self.source_of_row[rows], self.weights[rows] * values, self.source_count)

    def counts(self, rows: Indices) -> Floats:
        """The weight of these rows in each source."""
        return sums_by(self.source_of_row[rows], self.weights[rows], self.source_count)

    @cached_property
    def sizes(self) -> Floats:
        return sums_by(self.source_of_row, self.weights)

    def inside(self, conjunction: tuple[int, ...]) -> Indices:
        return self.conditions.select(np.arange(len(self.frame)), conjunction)

    def names_a_period(self, conjunction: tuple[int, ...]) -> bool:
        periods, conditions = self.sources.periods, self.conditions.all
        return bool(periods and any(conditions[n].column == periods.column for n in conjunction))

    def rule(self, conjunction: tuple[int, ...]) -> Rule:
        """The conjunction as a rule, in the terms of the user's own table."""
        chosen = self.conditions.rule(conjunction).conditions
        rule = Rule(
            tuple(
                day
                for c in chosen
                for day in (in_days(c) if f"{c.column}.month" in self.frame else [c])
            )
        )
        return self.sources.periods.in_time(rule) if self.sources.periods else rule


def _conditions(frame: pd.DataFrame, sources: EncodedSources) -> Conditions:
    singled = {name: _singled_out(frame[name], sources.source_of_row) for name in frame.columns}
    return Conditions.of(frame, singled, sources.readings)


def _draws(sources: EncodedSources) -> Keys:
    """A key for each independent draw, which is a person within a source.

    Without IDs, equal rows are taken for one person, unless most sources have such a row. A draw
    holds at most a few times the usual number of rows, or a slice could hide behind one ID.
    """
    source, pattern = sources.source_of_row, sources.pattern_of_row
    people = pd.Series(combined(sources.person_of_row, source.astype(np.uint64)))
    most = MAX_DESIGN_EFFECT * np.median(
        np.bincount(source) / sums_by(source, ~people.duplicated().to_numpy())
    )
    if people.is_unique:
        holders = np.bincount(np.concatenate([each.patterns for each in sources.samples]))
        is_common = 2 * holders[pattern] > len(sources.names)
        people = people.where(is_common, people.groupby([source, pattern]).transform("min"))
    return combined(keys := people.to_numpy(), (occurrences(keys) // most).astype(np.uint64))


def _singled_out(values: pd.Series, source: Indices) -> list[Any]:
    """The values that a trigger may use: the commonest, those that one source has unusually
    often, and the ends of most sources' range."""
    codes, found = pd.factorize(values, sort=True)
    known, sizes = codes >= 0, np.bincount(source)
    pairs, counts = np.unique(codes[known] * len(sizes) + source[known], return_counts=True)
    value, holder = np.divmod(pairs, len(sizes))
    totals, excess = sums_by(value, counts), np.zeros(len(found))
    expected = totals[value] * sizes[holder] / len(source)
    np.maximum.at(excess, value, (counts - expected) / np.sqrt(expected + 1))
    ranked = np.r_[[np.argsort(-each, kind="stable")[:SINGLED_VALUES] for each in (totals, excess)]]
    chosen = ranked[totals[ranked] >= _MIN_REPEATS]
    if is_number_column(values) and known.any():
        ends = pd.Series(value).groupby(holder).agg(["min", "max"]).median()
        chosen = np.r_[chosen, ends.to_numpy(int)]
    return list(found[np.unique(chosen)].tolist())
