"""Rows in memory, each with all that is known about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Keys
from fairsieve.table.frames import stack
from fairsieve.table.weights import Sampling

PART_BOUNDS = (0.6, 0.8)
"""The share of the rows at which training ends, and then validation."""


class Part(IntEnum):
    TRAINING = 0
    VALIDATION = 1
    TEST = 2


class Use(IntEnum):
    """Whether a row is used, and if not, why."""

    USED = 0
    NO_TARGET = 1
    NO_WEIGHT = 2
    NO_TIME = 3
    UNTRUSTED = 4
    COPY = 5
    """Another file holds the same row."""
    TESTED = 6
    """The row, or its person, is also among the test rows."""
    TRIMMED = 7
    """A finding covers it, and the rest of its source is salvaged."""
    OTHER_PART = 8
    """The table is a view of some parts alone, and the row is in another."""
    SENTINEL = 9
    """Its numeric target is a code for unknown, or absurd."""
    UNRIPE = 10
    """It is too recent for its outcome to be final."""


@dataclass(frozen=True)
class Rows:
    frame: pd.DataFrame
    """The values, in the agreed schema."""
    meta: pd.DataFrame
    """Each row's `source`, `file`, `line`, the keys of its `person` and of its `content`, its
    `time`, `weight`, the `factor` that screening puts on that weight in learning, its `part`, and
    whether it is `outvoted`."""

    @classmethod
    def concatenate(cls, parts: Sequence["Rows"]) -> "Rows":
        parts = [each for each in parts if len(each)] or parts[:1]
        if len(parts) == 1:
            return cls(*(each.reset_index(drop=True) for each in (parts[0].frame, parts[0].meta)))
        return cls(stack([each.frame for each in parts]), stack([each.meta for each in parts]))

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Array | slice) -> Self:
        return replace(self, frame=self.frame.iloc[rows], meta=self.meta.iloc[rows])

    @property
    def people(self) -> Keys:
        return self.meta["person"].to_numpy()

    @property
    def contents(self) -> Keys:
        return self.meta["content"].to_numpy()

    @property
    def times(self) -> Floats:
        return self.meta["time"].to_numpy()

    @cached_property
    def sampling(self) -> Sampling:
        return Sampling(self.meta["weight"].to_numpy(), self.people)

    def with_meta(self, **columns: Any) -> Self:
        return replace(self, meta=self.meta.assign(**columns))

    def in_order(self) -> "Rows":
        """The rows in the order of their keys, so that no fit depends on the order of a file."""
        order = np.lexsort((self.meta["source"].astype("str"), self.contents, self.people))
        return Rows.concatenate([self[order]])

    def first_of_each(self) -> Self:
        """Drop the repeats of a person's row, which are one observation, as a heavier row is."""
        if not self.sampling.has_repeats:
            return self
        return self[np.sort(self.sampling.merge_repeats(self.contents)[0])]
