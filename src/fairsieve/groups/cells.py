"""Rows with the same memberships form a cell, so sums over groups are small matrix products."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from fairsieve.arrays import Array, Floats, Indices, Mask, sums_by
from fairsieve.groups.rules import Condition, Rule, which_hold


@dataclass(frozen=True)
class Cells:
    """A partition of the rows into cells, in each of which all rows are in the same groups."""

    of_row: Indices
    membership: Mask
    """Whether each cell (down) lies in each group (across)."""
    _rows: dict[int, Indices] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def of(cls, frame: pd.DataFrame, groups: Sequence[Rule]) -> "Cells":
        by_column: dict[str, dict[Condition, list[int]]] = defaultdict(lambda: defaultdict(list))
        for place, group in enumerate(groups):
            for condition in group.conditions:
                by_column[condition.column][condition].append(place)

        of_row: Indices = np.zeros(len(frame), np.intp)
        answers: list[tuple[Mask, Indices, Iterable[list[int]]]] = []
        for column, conditions in by_column.items():
            if len(frame) == 1:  # As in most requests. There is nothing to merge.
                met, codes = which_hold(list(conditions), frame[column]), of_row
            else:
                codes, distinct = pd.factorize(frame[column], use_na_sentinel=False)
                met = which_hold(list(conditions), pd.Series(distinct, name=column))
                packed = np.array([*map(bytes, np.packbits(met, axis=1))], object)
                pattern_of_value, patterns = pd.factorize(packed)
                of_row = pd.factorize(of_row * len(patterns) + pattern_of_value[codes])[0]
            answers.append((met, codes, conditions.values()))

        example = np.empty(of_row.max(initial=-1) + 1, np.intp)
        example[of_row] = np.arange(len(frame))
        membership = np.ones((len(example), len(groups)), bool, order="F")
        for met, value_of_row, askers in answers:
            for by_cell, places in zip(met[value_of_row[example]].T, askers, strict=True):
                membership[:, places] &= by_cell[:, None]
        return cls(of_row, membership)

    @classmethod
    def of_levels(cls, level_of_row: Indices, levels: int) -> "Cells":
        """Make one cell for each of some groups that do not overlap."""
        return cls(level_of_row, np.eye(levels, dtype=bool))

    def __len__(self) -> int:
        return len(self.membership)

    def rows_in(self, group: int) -> Indices:
        if group not in self._rows:
            self._rows[group] = np.flatnonzero(self.membership[:, group][self.of_row])
        return self._rows[group]

    def rows_in_each(self, order: Indices) -> list[Indices]:
        """Every group's rows, each in the given order of all rows."""
        by_group = sparse.csr_array(self.membership)[self.of_row[order]].tocsc()
        return np.split(order[by_group.indices], by_group.indptr[1:-1])

    def cell_sums(self, values: Array | None = None, rows: Array | slice = slice(None)) -> Floats:
        """Sum `values`, which belong to `rows`, in each cell; count rows if there are none."""
        return sums_by(self.of_row[rows], values, len(self))

    def group_sums(self, values: Array | None = None) -> Floats:
        return self.by_group(self.cell_sums(values))

    def by_group(self, by_cell: Floats) -> Floats:
        """Turn sums by cell into sums by group, both on the last axis."""
        return np.asarray(self._incidence @ by_cell.T).T

    @cached_property
    def _incidence(self) -> sparse.csr_array:
        return sparse.csr_array(self.membership.T, dtype=float)

    def select(self, groups: Sequence[int] | Indices) -> "Cells":
        return Cells(self.of_row, self.membership[:, groups])
