"""The table of rows: from admission to the report, a row keeps all that is known about it.

No row is ever removed. One that plays no part is marked with the reason, so it can be counted.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Indices, Keys, Mask
from fairsieve.io.numbers import numbers_of
from fairsieve.table.frames import stack
from fairsieve.table.hashing import numbered, person_keys, reshuffled, row_hashes, salt
from fairsieve.table.roles import Roles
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


@dataclass(frozen=True)
class Rows:
    frame: pd.DataFrame
    """The values, in the agreed schema."""
    meta: pd.DataFrame
    """For the same rows: `source`, `file`, `line`, the key of the `person`, `time`, `weight`, the
    `factor` that screening puts on that weight in learning, `part` and `use`."""

    @classmethod
    def concatenate(cls, parts: Sequence["Rows"]) -> "Rows":
        metas = [each.meta for each in parts]
        meta = stack(metas) if len(metas) > 1 else metas[0].reset_index(drop=True)
        return cls(stack([each.frame for each in parts]), meta)

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Array | slice) -> Self:
        return replace(self, frame=self.frame.iloc[rows], meta=self.meta.iloc[rows])

    @property
    def people(self) -> Keys:
        return self.meta["person"].to_numpy()

    @property
    def uses(self) -> Indices:
        return self.meta["use"].to_numpy()

    @property
    def times(self) -> Floats:
        return self.meta["time"].to_numpy()

    @cached_property
    def sampling(self) -> Sampling:
        return Sampling(self.meta["weight"].to_numpy(), self.people)

    def used(self, *parts: Part) -> Mask:
        """Which rows are used, in any of these parts or in any at all."""
        in_parts = np.isin(self.meta["part"].to_numpy(), parts or list(Part))
        return np.asarray((self.uses == Use.USED) & in_parts)

    def with_meta(self, **columns: Any) -> Self:
        return replace(self, meta=self.meta.assign(**columns))

    def set_aside(self, rows: Mask | bool, reason: Use) -> Self:
        """A row keeps the first reason for which it was set aside."""
        return self.with_meta(use=np.where(rows & self.used(), np.int8(reason), self.uses))


@dataclass(frozen=True)
class Partition(Rows):
    """The rows of one source in one file."""

    source: str
    file: str


def partitions_of(
    source: str, files: Mapping[str, pd.DataFrame], roles: Roles, seed: int
) -> list[Partition]:
    """A source's conformed tables, by file, with each person dealt into a part at random.

    A row without an ID is known by its source, its values and its number among the equal rows of
    that source. So rows keep their part when files grow, or are cut into more files.
    """
    unweighted = [
        frame.drop(columns=roles.weight_column or [], errors="ignore") for frame in files.values()
    ]
    keys = numbered(np.concatenate(list(map(row_hashes, unweighted)))) ^ salt(seed, source)
    by_file = np.split(keys, np.cumsum(list(map(len, unweighted)))[:-1])
    return [
        _partition(source, file, frame, person_keys(frame.get(roles.id_column), own, seed), roles)
        for (file, frame), own in zip(files.items(), by_file, strict=True)
    ]


def _partition(
    source: str, file: str, frame: pd.DataFrame, people: Keys, roles: Roles
) -> Partition:
    def numbers(column: str | None, otherwise: float) -> Floats:
        return numbers_of(frame[column]) if column in frame else np.full(len(frame), otherwise)

    def constant(text: str) -> Any:
        return pd.Categorical.from_codes(np.zeros(len(frame), np.int8), pd.Index([text]))

    weights = numbers(roles.weight_column, 1.0)
    use = np.select(
        [frame[roles.target_column].isna(), ~(weights > 0)], [Use.NO_TARGET, Use.NO_WEIGHT]
    )
    meta = {
        "source": constant(source),
        "file": constant(file),
        "line": frame.index.to_numpy(np.int32),
        "person": people,
        "time": numbers(roles.time_column, np.nan),
        "weight": weights,
        "factor": np.ones(len(frame)),
        "part": np.searchsorted(PART_BOUNDS, people / 2.0**64).astype(np.int8),
        "use": use.astype(np.int8),
    }
    return Partition(frame, pd.DataFrame(meta, frame.index, copy=False), source, file)


@dataclass(frozen=True)
class RowTable:
    """A step maps over the partitions, or gathers the rows that it needs in one place."""

    partitions: Sequence[Partition]

    @classmethod
    def of_frames(cls, frames: Mapping[str, pd.DataFrame], roles: Roles, seed: int) -> "RowTable":
        """From one conformed table for each source."""
        each = (partitions_of(name, {name: frame}, roles, seed) for name, frame in frames.items())
        return cls([partition for (partition,) in each])

    @cached_property
    def by_source(self) -> dict[str, "RowTable"]:
        found: dict[str, list[Partition]] = {}
        for partition in self.partitions:
            found.setdefault(partition.source, []).append(partition)
        return {name: RowTable(partitions) for name, partitions in found.items()}

    @property
    def sources(self) -> list[str]:
        """Those that have a row in use."""
        return [name for name, own in self.by_source.items() if own.count()]

    def __add__(self, other: "RowTable") -> "RowTable":
        return RowTable([*self.partitions, *other.partitions])

    def of_sources(self, names: Collection[str]) -> "RowTable":
        return RowTable([each for each in self.partitions if each.source in names])

    def only(self, *parts: Part) -> "RowTable":
        """The used rows of these parts."""
        return self.map(lambda each: each[each.used(*parts)])

    def map(self, change: Callable[[Partition], Partition]) -> "RowTable":
        return RowTable(list(map(change, self.partitions)))

    def count(self, *parts: Part) -> int:
        return sum(int(each.used(*parts).sum()) for each in self.partitions)

    def uses(self) -> Counter[Use]:
        counts = (np.bincount(each.uses, minlength=len(Use)) for each in self.partitions)
        return Counter(dict(zip(Use, sum(counts, np.zeros(len(Use), int)).tolist(), strict=True)))

    def column(self, name: str, *parts: Part) -> Array:
        """One column of `meta`, for the used rows of these parts."""
        return np.concatenate([p.meta[name].to_numpy()[p.used(*parts)] for p in self.partitions])

    def gather(self, *parts: Part, step: int = 1) -> Rows:
        """The used rows of these parts, or every `step`-th of them."""
        chosen = [each[np.flatnonzero(each.used(*parts))[::step]] for each in self.partitions]
        return Rows.concatenate([each for each in chosen if len(each)] or chosen[:1])

    def sample(self, most: int, *parts: Part) -> Rows:
        """At most so many of the used rows, as a random sample of whole people. It depends on all
        of them, so whoever made the rows cannot choose which are left out."""
        if self.count(*parts) <= most:
            return self.gather(*parts)
        people = self.column("person", *parts)
        keys = partial(reshuffled, purpose=int(np.unique(people).sum()))
        last = np.partition(keys(people), most - 1)[most - 1]
        rows = self.map(lambda each: each[keys(each.people) <= last]).gather(*parts)
        # The last person may have any number of rows.
        return rows[np.sort(np.argsort(keys(rows.people), kind="stable")[:most])]
