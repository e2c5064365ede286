"""What a file shows of itself in the vote on the schema, in bounded memory."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.util import hash_array

from fairsieve.io.unstructured import structured
from fairsieve.table.frames import appended, joined


@dataclass(frozen=True)
class Profile:
    """A sample of one file, with the distinct values that the sample missed."""

    sample: pd.DataFrame
    """All of a small file's rows, and a random sample of a large one's."""
    rare: Mapping[str, pd.Series] = field(default_factory=dict)
    """The values that the sample lacks, once each. So no class or spelling is overlooked."""
    countless: frozenset[str] = frozenset()
    """The columns that have too many values to list."""

    @classmethod
    def of(cls, pieces: Iterable[pd.DataFrame], rows: int, values: int) -> "Profile":
        """Profile a file, keeping at most so many rows, and so many distinct values of a column."""
        sample, total = pd.DataFrame(), 0
        found: dict[str, pd.Series] = {}
        countless: set[str] = set()
        for piece in pieces:
            sample, total = joined([sample, piece]) if total else piece, total + len(piece)
            if total <= rows:
                continue
            for name, column in structured(sample).items():
                if (name := str(name)) not in countless:
                    found[name] = _both(found.get(name), column).drop_duplicates()
                    if len(found[name]) > values:
                        countless.add(name)
                        del found[name]
            lowest = np.argpartition(hash_array(sample.index.to_numpy()), rows)[:rows]
            sample = sample.iloc[np.sort(lowest)]
        rare = {name: each[~each.isin(sample[name])] for name, each in found.items()}
        return cls(sample, {k: each for k, each in rare.items() if len(each)}, frozenset(countless))

    def values(self, name: str) -> pd.Series:
        """The sample's column, and then its rare values."""
        return self._with_rare[name] if name in self.rare else self.sample[name]

    @cached_property
    def _with_rare(self) -> dict[str, pd.Series]:
        return {name: _both(self.sample[name], rare) for name, rare in self.rare.items()}

    def rarities(self) -> pd.DataFrame:
        """A table that holds the rare values, and is filled up from the sample."""
        rows = max(map(len, self.rare.values()), default=0)
        columns = {
            name: self.values(name)[::-1].iloc[np.arange(rows) % len(self.values(name))].array
            for name in self.sample.columns
        }
        return pd.DataFrame(columns)


def _both(first: pd.Series | None, second: pd.Series) -> pd.Series:
    return second if first is None else pd.Series(appended([first, second]), name=second.name)
