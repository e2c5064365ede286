"""Bounded samples of the table, for the steps that need rows in one place.

A sample is of whole people: those whose keys are lowest. It does not depend on how the rows are
partitioned. It does depend on all of them, so whoever made the rows cannot choose which are left
out.
"""

from collections.abc import Callable, Sequence

import numpy as np

from fairsieve.arrays import Indices, Keys
from fairsieve.table.hashing import reshuffled
from fairsieve.table.partitions import Partition, RowTable, gather_by
from fairsieve.table.rows import Part, Rows

SAMPLE_ROWS = 250_000
_BINS_TO_DOUBLE = 32
_BINS = 64 * _BINS_TO_DOUBLE + 1


def sample(table: RowTable, most: int, *parts: Part) -> Rows:
    """All the used rows of these parts if they are no more than `most`, and else that many."""
    return _sampled([table], most, parts, lambda _: 0)[0]


def sample_of_each(table: RowTable, most: int, *parts: Part) -> tuple[Rows, dict[str, int]]:
    """The samples of the sources that have such rows, in order of name, and their sizes."""
    names = sorted(name for name, own in table.by_source.items() if own.count(*parts))
    place = {name: number for number, name in enumerate(names)}
    tables = [table.by_source[name] for name in names]
    rows, sizes = _sampled(tables, most, parts, lambda each: place[each.source])
    return rows, dict(zip(names, sizes, strict=True))


def _sampled(
    tables: Sequence[RowTable], most: int, parts: Sequence[Part], owner: Callable[[Partition], int]
) -> tuple[Rows, list[int]]:
    """Sample each table. Workers first count their keys, and then send only the rows needed."""
    salts = {
        place: sum(each.checksum for each in table.partitions) % 2**64
        for place, table in enumerate(tables)
        if table.count(*parts) > most
    }

    def keys_of(each: Partition) -> Keys:
        return reshuffled(each.people[each.used(*parts)], salts[owner(each)])

    large = RowTable([each for place in salts for each in tables[place].partitions])
    counts = {place: np.zeros(_BINS, int) for place in salts}
    found = large.each(lambda each: np.unique(_bins(keys_of(each)), return_counts=True))
    for each, (bins, rows_in_bin) in zip(large.partitions, found, strict=True):
        counts[owner(each)][bins] += rows_in_bin
    last_bin = {place: int(np.sum(own.cumsum() < most)) for place, own in counts.items()}

    def choose(each: Partition) -> Indices:
        chosen = np.flatnonzero(each.used(*parts))
        if owner(each) not in salts:
            return chosen
        is_low = _bins(keys := keys_of(each)) <= last_bin[owner(each)]
        return np.asarray(chosen[is_low][_lowest(keys[is_low], most)])

    partitions = [each for table in tables for each in table.partitions]
    rows, sizes = gather_by(partitions, choose)
    ends = np.bincount(list(map(owner, partitions)), sizes).astype(int).cumsum()
    kept = np.split(np.arange(len(rows)), ends[:-1])
    for place, salt in salts.items():
        kept[place] = kept[place][_lowest(reshuffled(rows.people[kept[place]], salt), most)]
    return Rows.concatenate([rows[np.concatenate(kept)]]), list(map(len, kept))


def _bins(keys: Keys) -> Indices:
    """Bin keys on a log scale, so that a bin adds 2% to a sample, however small a share that is."""
    return np.asarray(np.log2(keys + 1.0) * _BINS_TO_DOUBLE, np.intp)


def _lowest(keys: Keys, most: int) -> Indices:
    """Return the positions of the lowest keys. The last person's rows may be cut short."""
    return np.sort(np.argsort(keys, kind="stable")[:most])


def equal_share(sizes: Sequence[int], total: int) -> int:
    """The most rows that each source may give, if all together give no more than `total`. What a
    small source leaves goes to the others."""
    ordered = np.sort(sizes)
    shares = (total - np.cumsum(ordered) + ordered) // np.arange(len(ordered), 0, -1)
    is_cut = ordered > shares
    return int(shares[is_cut.argmax()] if is_cut.any() else ordered[-1])
