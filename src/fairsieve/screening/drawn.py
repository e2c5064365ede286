"""The rows on which sources are judged."""

from dataclasses import dataclass

import numpy as np

from fairsieve.arrays import Floats
from fairsieve.table.partitions import RowTable
from fairsieve.table.rows import Rows
from fairsieve.table.samples import SAMPLE_ROWS, equal_share, sample_of_each

MAX_ROWS = 50_000
"""The most rows of one source that are judged."""
_LEAST_SHARE = 200
"""The fewest that a source is cut down to. Fewer could not be searched for slices."""


@dataclass(frozen=True)
class Drawn:
    rows: Rows
    """The sampled rows, one source after the other."""
    sizes: dict[str, int]
    total_weights: Floats
    """The weight of each source's rows, as they were given and before any sampling."""

    @classmethod
    def of(cls, table: RowTable, total: int = SAMPLE_ROWS) -> "Drawn":
        quota = equal_share([own.count() for own in table.by_source.values()], total)
        rows, sizes = sample_of_each(table, int(np.clip(quota, _LEAST_SHARE, MAX_ROWS)))
        weights = table.each_source(lambda own: own.column("weight").sum())
        return cls(rows, sizes, np.array([weights[name] for name in sizes]))
