"""Bounded samples of the table, for the steps that need rows in one place.

A sample is of whole people: those whose keys are lowest. It does not depend on how the rows are
partitioned. It does depend on all of them, so whoever made the rows cannot choose which are left
out.
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from fairsieve.arrays import Indices, Keys
from fairsieve.table.hashing import reshuffled
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.rows import Part, Rows
from fairsieve.workers import workers

SAMPLE_ROWS = 250_000
_BINS_TO_DOUBLE = 32
_BINS = 64 * _BINS_TO_DOUBLE + 1


def sample(table: RowTable, most: int, *parts: Part) -> Rows:
    """All the used rows of these parts if they are no more than `most`, and else that many."""
    return samples([table], most, *parts)[0]


def samples(tables: Sequence[RowTable], most: int, *parts: Part) -> list[Rows]:
    """One of each table. Workers first count their keys, and then send only the rows needed."""
    large = {
        place: sum(each.checksum for each in table.partitions) % 2**64
        for place, table in enumerate(tables)
        if table.count(*parts) > most
    }
    counts = np.zeros((len(tables), _BINS), int)
    jobs = [(place, each) for place in large for each in tables[place].partitions]

    def count(job: tuple[int, Partition]) -> tuple[Indices, Indices]:
        place, each = job
        keys = reshuffled(each.people[each.used(*parts)], large[place])
        return np.unique(_bins(keys), return_counts=True)

    for (place, _), (bins, found) in zip(jobs, workers().map(count, jobs), strict=True):
        counts[place, bins] += found
    last_bin = (counts.cumsum(axis=1) < most).sum(axis=1)

    def take(job: tuple[int, Partition]) -> Rows:
        place, each = job
        chosen = np.flatnonzero(each.used(*parts))
        if place in large:
            keys = reshuffled(each.people[chosen], large[place])
            is_low = _bins(keys) <= last_bin[place]
            chosen = chosen[is_low][_lowest(keys[is_low], most)]
        return each.rows(chosen)

    jobs = [(place, each) for place, table in enumerate(tables) for each in table.partitions]
    taken, found_rows = iter(workers().map(take, jobs)), []
    for place, table in enumerate(tables):
        own = list(islice(taken, len(table.partitions)))
        rows = Rows.concatenate(own) if len(own) > 1 or len(tables) == 1 else own[0]
        is_cut = place in large
        found_rows.append(
            rows[_lowest(reshuffled(rows.people, large[place]), most)] if is_cut else rows
        )
    return found_rows


def _bins(keys: Keys) -> Indices:
    """On a log scale, so that a bin adds 2% to a sample, however small a share that is."""
    return np.asarray(np.log2(keys + 1.0) * _BINS_TO_DOUBLE, np.intp)


def _lowest(keys: Keys, most: int) -> Indices:
    """The last person may have any number of rows, and is cut short."""
    return np.sort(np.argsort(keys, kind="stable")[:most])


def equal_share(sizes: Sequence[int], total: int) -> int:
    """The most rows that each source may give, if all together give no more than `total`. What a
    small source leaves goes to the others."""
    ordered = np.sort(sizes)
    shares = (total - np.cumsum(ordered) + ordered) // np.arange(len(ordered), 0, -1)
    is_cut = ordered > shares
    return int(shares[is_cut.argmax()] if is_cut.any() else ordered[-1])
