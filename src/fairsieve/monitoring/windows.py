"""Everyone and each source in windows of time, so that a recent fault is not diluted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.monitoring.periods import Periods
from fairsieve.stats.intervals import ratio
from fairsieve.table.weights import Sampling

_FEWEST_ROWS = 30
"""Fewer rows may all be of one incident, or one family."""


@dataclass(frozen=True)
class Windows:
    """The C cells that have enough rows. A cell is one window of everyone, or of one source."""

    members: sparse.csr_array
    """Each row's weight in each cell: (C, n)."""
    sources: Indices
    """Each cell's source, or −1 for everyone."""
    sampling: Sampling

    @classmethod
    def of(
        cls, periods: Periods, sources: Indices, sampling: Sampling, with_whole: bool = False
    ) -> "Windows":
        """`sources` numbers each row's source. `with_whole` adds the window of all times."""
        rows, ways = len(sources), sources.max() + 2
        cuts = [*([(np.zeros(rows, int), 1)] if with_whole else []), *periods.windows()]
        parts = [sparse.csr_array((0, rows))]
        for of_row, count in cuts:
            inside = np.flatnonzero(of_row < count)
            cells = np.r_[of_row[inside] * ways, of_row[inside] * ways + 1 + sources[inside]]
            places = cells, np.tile(inside, 2)
            parts.append(
                sparse.csr_array((sampling.weights[places[1]], places), (count * ways, rows))
            )
        members = sparse.vstack(parts, format="csr")
        kept = np.flatnonzero(np.diff(members.indptr) >= _FEWEST_ROWS)
        return cls(members[kept], kept % ways - 1, sampling)

    def __len__(self) -> int:
        return len(self.sources)

    @cached_property
    def weights(self) -> Floats:
        return np.asarray(self.members.sum(axis=1))

    @cached_property
    def sizes(self) -> Floats:
        """Each cell's effective size (Kish), which takes a person's rows to be all alike."""
        by_person = self.members
        if self.sampling.has_repeats:
            by_person = self.members @ _one_hot(self.sampling.person_of_row)
        return np.asarray(self.weights**2 / by_person.power(2).sum(axis=1))

    def means(self, values: Floats) -> Floats:
        """Each cell's mean of each of d values, from (n, d) to (C, d)."""
        return ratio(self.members @ values, self.weights[:, None])

    def shares(self, levels: Indices, count: int) -> Floats:
        """The share of each cell's weight at each level: (C, count)."""
        return ratio((self.members @ _one_hot(levels, count)).toarray(), self.weights[:, None])

    def rows_in(self, cell: int) -> Mask:
        return np.asarray(self.members[[cell]].toarray()[0] > 0)


def _one_hot(levels: Indices, count: int | None = None) -> sparse.csr_array:
    return sparse.eye_array(count or levels.max() + 1, format="csr")[levels]
