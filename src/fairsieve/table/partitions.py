"""The table of rows: from admission to the report, a row keeps all that is known about it.

Its values and its keys are held in storage. Only its part and its use, two bytes, travel with the
table. No row is ever removed: one that plays no part is marked with the reason, so it is counted.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Indices, Keys, Mask
from fairsieve.io.spelling import categorical
from fairsieve.table.frames import stack
from fairsieve.table.hashing import is_among
from fairsieve.table.keys import row_keys, with_people
from fairsieve.table.rare import Vocabulary, pool_rare
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part, Rows, Use
from fairsieve.table.storage.frames import Held, load
from fairsieve.workers import workers

_Value = TypeVar("_Value")
_KEYS = ("person", "content", "time", "weight")
_ROWS_IN_A_TASK = 50_000


@dataclass(frozen=True, eq=False)
class Partition:
    """Some or all of the rows of one source in one file."""

    source: str
    file: str
    values: Held
    keys: Held
    """Each row's keys, as `with_people` gives them."""
    checksum: int
    """The sum of its people's keys."""
    parts: Indices
    uses: Indices
    factor: float = 1.0
    """The factor by which screening multiplies its weights in learning."""
    vocabulary: Vocabulary = field(default_factory=dict)
    """The values that may be shown. Every other is pooled, wherever the rows are read."""
    blanked: Mapping[str, Mask] = field(default_factory=dict)
    """For each column that screening found faulty, the rows in which it is read as missing."""
    outvoted: Mask | bool = False
    """The rows that no majority of sources supports. They teach only their own source's part."""

    @classmethod
    def of(cls, source: str, file: str, values: Held, keys: Held) -> "Partition":
        people, parts, uses = (load(keys)[name].to_numpy() for name in ("person", "part", "use"))
        return cls(source, file, values, keys, int(people.sum()), parts.copy(), uses.copy())

    def __len__(self) -> int:
        return len(self.uses)

    @property
    def frame(self) -> pd.DataFrame:
        return pool_rare(self.blanked_frame, self.vocabulary)

    @property
    def blanked_frame(self) -> pd.DataFrame:
        frame = self.given_frame
        blanks = {name: frame[name].mask(rows) for name, rows in self.blanked.items()}
        return frame.assign(**blanks) if blanks else frame

    @property
    def given_frame(self) -> pd.DataFrame:
        """Its values with the rare ones still apart. Nothing that is published may hold them."""
        return load(self.values)

    def key(self, name: str) -> Array:
        return load(self.keys)[name].to_numpy()

    @property
    def people(self) -> Keys:
        return self.key("person")

    def used(self, *parts: Part) -> Mask:
        """Which rows are used, in any of these parts or in any at all."""
        is_wanted = np.array([not parts or part in parts for part in Part])
        return np.asarray((self.uses == Use.USED) & is_wanted[self.parts])

    @cached_property
    def counts(self) -> Indices:
        """The number of used rows in each part."""
        return np.bincount(self.parts[self.uses == Use.USED], minlength=len(Part))

    @property
    def rows_outvoted(self) -> int:
        return int(np.sum(self.outvoted & self.used()))

    def set_aside(self, rows: Mask | bool, reason: Use) -> Self:
        """Mark rows as unused. A row keeps the first reason for which it was set aside."""
        is_new = rows & (self.uses == Use.USED)
        return replace(self, uses=np.where(is_new, np.int8(reason), self.uses))

    def blank(self, column: str, rows: Mask) -> Self:
        """Read a column as missing in these rows, besides any in which it is blanked already."""
        earlier = self.blanked.get(column, False)
        return replace(self, blanked={**self.blanked, column: rows | earlier})

    def with_parts(self, parts: Array | Part) -> Self:
        return replace(self, parts=np.full(len(self), parts, np.int8))

    def rows(self, chosen: Array) -> Rows:
        return gathered([(self, chosen)])


def gathered(parts: Sequence[tuple[Partition, Array]]) -> Rows:
    """The chosen rows of each partition. They are picked at once, since pandas takes as long over
    twenty rows as over thousands."""
    partitions, frames = [each for each, _ in parts], [each.blanked_frame for each, _ in parts]
    starts = np.cumsum([0, *map(len, partitions)])
    places = [np.arange(len(each))[chosen] for each, chosen in parts]
    rows = np.concatenate([own + start for own, start in zip(places, starts, strict=False)])
    owner = np.repeat(np.arange(len(parts)), list(map(len, places)))

    def picked(columns: Iterable[Any]) -> Array:
        return np.asarray(np.concatenate(list(columns))[rows])

    meta: dict[Any, Any] = {
        "source": categorical([(owner, [each.source for each in partitions])]),
        "file": categorical([(owner, [each.file for each in partitions])]),
        "line": picked(frame.index for frame in frames),
        "factor": np.array([each.factor for each in partitions])[owner],
        "part": picked(each.parts for each in partitions),
        "outvoted": picked(np.broadcast_to(each.outvoted, len(each)) for each in partitions),
    }
    keys = [load(each.keys) for each in partitions]
    # A test file's keys name each row's own source.
    names = (*_KEYS, "source") if all("source" in own for own in keys) else _KEYS
    for name in names:
        meta[name] = picked(own[name].to_numpy() for own in keys)
    # The partitions of one table share their vocabulary.
    frame = pool_rare(stack(frames).iloc[rows].reset_index(drop=True), partitions[0].vocabulary)
    return Rows(frame, pd.DataFrame(meta, copy=False))


def gather_by(
    partitions: Sequence[Partition], choose: Callable[[Partition], Array]
) -> tuple[Rows, list[int]]:
    """The chosen rows, and their number in each partition. Small partitions share a task."""

    def gather(chunk: list[Partition]) -> tuple[Rows, list[int]]:
        chosen = [np.arange(len(each))[choose(each)] for each in chunk]
        return gathered(list(zip(chunk, chosen, strict=True))), list(map(len, chosen))

    found = workers().map(gather, _chunks(partitions))
    return Rows.concatenate([rows for rows, _ in found]), [n for _, sizes in found for n in sizes]


def _chunks(partitions: Sequence[Partition]) -> list[list[Partition]]:
    tasks = np.cumsum(list(map(len, partitions))) // _ROWS_IN_A_TASK
    by_task = groupby(zip(tasks, partitions, strict=True), itemgetter(0))
    return [[each for _, each in own] for _, own in by_task]


def partition_of(source: str, file: str, frame: pd.DataFrame, roles: Roles, seed: int) -> Partition:
    """Make the partition of a source that is one conformed table in memory."""
    (keys,) = with_people(source, [row_keys(frame, roles, seed)], seed)
    return Partition.of(source, file, frame, keys)


@dataclass(frozen=True)
class RowTable:
    """The partitions of all sources. A stage maps over them, or else takes a sample."""

    partitions: Sequence[Partition]

    @classmethod
    def of_frames(cls, frames: Mapping[str, pd.DataFrame], roles: Roles, seed: int) -> "RowTable":
        """Make a table in memory from one conformed frame for each source."""
        return cls([partition_of(name, name, frame, roles, seed) for name, frame in frames.items()])

    @cached_property
    def by_source(self) -> dict[str, "RowTable"]:
        found: dict[str, list[Partition]] = {}
        for partition in self.partitions:
            found.setdefault(partition.source, []).append(partition)
        return {name: RowTable(partitions) for name, partitions in found.items()}

    @property
    def sources(self) -> list[str]:
        """The names of the sources that have a row in use."""
        return [name for name, own in self.by_source.items() if own.count()]

    def __add__(self, other: "RowTable") -> "RowTable":
        return RowTable([*self.partitions, *other.partitions])

    def of_sources(self, names: Collection[str]) -> "RowTable":
        return RowTable([each for each in self.partitions if each.source in names])

    def only(self, *parts: Part) -> "RowTable":
        """A view in which just the rows of these parts are used."""
        return self.marked(lambda each: each.set_aside(~each.used(*parts), Use.OTHER_PART))

    def as_given(self) -> "RowTable":
        """A view in which no value is pooled or blanked, to score or recognise rows as they
        came."""
        return self.marked(lambda each: replace(each, vocabulary={}, blanked={}))

    def marked(self, change: Callable[[Partition], Partition]) -> "RowTable":
        """Change each partition in this process. The change must read no stored rows."""
        return RowTable(list(map(change, self.partitions)))

    def map(self, change: Callable[[Partition], Partition]) -> "RowTable":
        return RowTable(self.each(change))

    def each(self, work: Callable[[Partition], _Value]) -> list[_Value]:
        return workers().map(work, self.partitions)

    def choose(self, choice: Callable[[Rows], Mask]) -> list[Mask]:
        """For each partition, those of its used rows that `choice` picks."""

        def chosen(chunk: list[Partition]) -> list[Mask]:
            used = np.concatenate(masks := [each.used() for each in chunk])
            if used.any():
                used[used] = choice(gathered(list(zip(chunk, masks, strict=True))))
            return np.split(used, np.cumsum(list(map(len, chunk)))[:-1])

        return [each for own in workers().map(chosen, _chunks(self.partitions)) for each in own]

    def each_source(self, work: Callable[["RowTable"], _Value]) -> dict[str, _Value]:
        results = workers().map(work, list(self.by_source.values()))
        return dict(zip(self.by_source, results, strict=True))

    def count(self, *parts: Part) -> int:
        wanted = list(parts or Part)
        return sum(int(each.counts[wanted].sum()) for each in self.partitions)

    def uses(self) -> Counter[Use]:
        counts = (np.bincount(each.uses, minlength=len(Use)) for each in self.partitions)
        return Counter(dict(zip(Use, sum(counts, np.zeros(len(Use), int)).tolist(), strict=True)))

    def column(self, name: str, *parts: Part) -> Array:
        """Gather one of the keys, for the used rows of these parts, into this process."""
        return np.concatenate([each.key(name)[each.used(*parts)] for each in self.partitions])

    def holds_people(self, people: Keys) -> Mask:
        """Mark those of the people who have a row in use."""

        def found(rows: Partition) -> Keys:
            own = rows.people[rows.used()]
            return np.unique(own[is_among(own, people)])

        return is_among(people, np.concatenate(self.each(found)))

    def gather(self, *parts: Part) -> Rows:
        """All the used rows of these parts, for a table that is known to be small."""
        return gather_by(self.partitions, lambda each: each.used(*parts))[0]
