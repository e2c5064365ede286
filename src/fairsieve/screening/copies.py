"""The same data sent under several names: it gets one vote, and its rows count once."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairsieve.arrays import Indices, Mask
from fairsieve.table.frames import tally
from fairsieve.table.hashing import combined, row_hashes
from fairsieve.table.overlaps import COMPARED_ROWS, Overlap, find_overlaps
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Rows, Use

_SAME_DATA = 0.5
"""Two sources hold the same data if they share this much of it."""
_SAMPLED_PEOPLE = 200


@dataclass(frozen=True)
class Copies:
    table: RowTable
    """All rows, the largest source first, since the earlier of two partitions is the original."""
    roles: Roles
    overlaps: Sequence[Overlap]

    @classmethod
    def find(cls, table: RowTable, roles: Roles) -> "Copies":
        sizes = {name: own.count() for name, own in table.by_source.items()}
        ordered = sorted(table.partitions, key=lambda each: (-sizes[each.source], each.source))
        return cls(RowTable(ordered), roles, find_overlaps(ordered, roles))

    def shared_rows(self, among: Collection[str]) -> dict[str, dict[str, int]]:
        """For each of these sources, how many of its rows each larger one holds, or it itself
        does in an earlier file."""
        partitions, masks = self.table.partitions, dict[tuple[int, str], Mask]()
        for each in self.overlaps:
            key = each.copy, partitions[each.original].source
            masks[key] = masks.get(key, False) | each.rows
        shared: dict[str, dict[str, int]] = defaultdict(dict)
        for (copy, original), rows in masks.items():
            if original in among and (name := partitions[copy].source) in among:
                shared[name][original] = shared[name].get(original, 0) + int(rows.sum())
        return dict(shared)

    def set_aside(self, used: Collection[str]) -> RowTable:
        """The table in which only these sources are used, and a row that they share only once."""
        partitions = [
            each if each.source in used else each.set_aside(True, Use.UNTRUSTED)
            for each in self.table.partitions
        ]
        for each in self.overlaps:
            if partitions[each.original].source in used:
                partitions[each.copy] = partitions[each.copy].set_aside(each.rows, Use.COPY)
        return RowTable(sorted(partitions, key=lambda each: each.source))

    def originals(self, names: Sequence[str]) -> Indices:
        """For each of these sources, the position of the one that votes for it: itself, unless
        it holds the same data as a larger one."""
        sizes = np.array([self.table.by_source[name].count() for name in names])
        place = {name: position for position, name in enumerate(names)}
        linked = np.zeros((len(names), len(names)), bool)
        for copy, originals in self.shared_rows(place).items():
            for original, rows in originals.items():
                # Measured on the larger, or a pool of everyone's rows would take all their votes.
                linked[place[copy], place[original]] = rows >= _SAME_DATA * sizes[place[original]]
        if self.roles.id_column:
            linked |= _same_people(self.table.of_sources(place), names, self.roles)

        voter, voters = np.arange(len(names)), list[int]()
        for source in np.argsort(-sizes, kind="stable").tolist():
            if len(larger := np.flatnonzero(linked[source, voters])):
                voter[source] = voters[larger[0]]
            else:
                voters.append(source)
        return voter


def _same_people(table: RowTable, names: Sequence[str], roles: Roles) -> Mask:
    """For each pair of sources, whether most IDs are shared and those people's rows agree far
    above chance, as they do in a copy that has been altered a little: (sources, sources)."""
    sizes = list(table.each_source(lambda own: len(pd.unique(own.column("person")))).values())
    share = min(_SAMPLED_PEOPLE / np.median(sizes), COMPARED_ROWS / sum(sizes))

    def one_row_each(own: RowTable) -> Rows:
        low = [each.rows(each.used() & (each.people / 2.0**64 <= share)) for each in own.partitions]
        rows = Rows.concatenate(low)
        by_content = np.argsort(rows.contents)
        return rows[by_content[np.unique(rows.people[by_content], return_index=True)[1]]]

    by_source = table.each_source(one_row_each)
    samples = [by_source[name] for name in names]
    rows, source = Rows.concatenate(samples), np.repeat(range(len(samples)), [*map(len, samples)])
    content = roles.content(rows.frame)

    holdings = tally(source, rows.people, len(samples))
    shared = (holdings @ holdings.T).toarray()
    agreements, chance = np.zeros_like(shared), 0.0
    for name in content.columns:
        hashes = row_hashes(content[[name]])
        values = tally(source, combined(rows.people, hashes), len(samples))
        agreements += (values @ values.T).toarray()
        chance += float((pd.Series(hashes).value_counts(normalize=True) ** 2).sum())
    held = np.diag(shared)
    overlaps = shared >= np.maximum(10, _SAME_DATA * np.maximum.outer(held, held))
    return np.asarray(
        overlaps & (agreements > shared * (chance + 0.25 * (content.shape[1] - chance)))
    )
