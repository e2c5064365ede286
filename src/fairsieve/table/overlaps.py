"""Rows that two files share because one was copied from the other.

Equal rows are ordinary in a table of categories, so a match alone proves nothing. Two files
overlap if they match more often than independent samples of one population would.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy import sparse, special

from fairsieve.arrays import Floats, Indices, Keys, Mask, sums_by
from fairsieve.table.frames import looks_like_id, tally
from fairsieve.table.hashing import combined, occurrences, row_hashes
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles
from fairsieve.workers import workers

COMPARED_ROWS = 2_000_000
"""The most rows by which pairs of files are found, being those whose keys are lowest. Each pair
that is found is then compared in full."""
_FALSE_MATCH_RATE = 1e-3
"""The chance that any two independent files are taken to overlap."""
_MIN_KINDS = 10
"""The fewest distinct rows for which an even match cannot be luck."""
_FEW_KINDS = 500
"""A file with no more kinds of row than these is compared by all of them, however large it is."""


@dataclass(frozen=True)
class Overlap:
    """The rows that one partition has copied from another file."""

    original: int
    copy: int
    """Positions among the partitions: the first of the original file, and any of the copy's."""
    rows: Mask
    """The rows of the copy that the original holds too."""


@dataclass(frozen=True)
class _Observations:
    """A file's used rows, in which a person's repeated row is one observation."""

    contents: Keys
    people: Keys
    of_row: Indices
    """Each row's observation, or -1 if it is not used."""

    @classmethod
    def of(cls, file: Sequence[Partition], columns: list[str] | None) -> "_Observations":
        hashes = (row_hashes(p.given_frame[columns]) if columns else p.key("content") for p in file)
        used = np.concatenate([each.used() for each in file])
        contents, people = np.concatenate(list(hashes))[used], RowTable(file).column("person")
        of_row = np.full(len(used), -1)
        # Sorted by key, so that nothing depends on the order of the rows.
        _, first, of_row[used] = np.unique(
            combined(people, contents), return_index=True, return_inverse=True
        )
        return cls(contents[first], people[first], of_row)

    @property
    def keys(self) -> Keys:
        return combined(self.people, self.contents)


@dataclass(frozen=True)
class _Sketch:
    """A file's observations whose keys are low. All files choose the same kinds and people."""

    kinds: Keys
    counts: Indices
    complete_to: np.uint64
    """No kind up to this one is left out."""
    people: Keys
    keys: Keys

    @classmethod
    def of(cls, file: _Observations, share: float, has_ids: bool) -> "_Sketch":
        kinds, counts = np.unique(hash_array(file.contents), return_counts=True)
        kept = max(int(np.sum(kinds / 2.0**64 <= share)), _FEW_KINDS)
        last = kinds[kept] - np.uint64(1) if kept < len(kinds) else np.uint64(2**64 - 1)
        chosen = (file.people / 2.0**64 <= share) & has_ids
        return cls(kinds[:kept], counts[:kept], last, file.people[chosen], file.keys[chosen])


def find_overlaps(
    partitions: Sequence[Partition], roles: Roles, originals: int | None = None
) -> list[Overlap]:
    """Find the files that overlap, of which the earlier is the original. Only the first `originals`
    are compared with the others, if that is given. A file's partitions must be adjacent."""
    files = [list(own) for _, own in groupby(partitions, lambda each: (each.source, each.file))]
    if len(files) < 2:
        return []
    columns, level = _compared_columns(partitions, roles), _FALSE_MATCH_RATE / len(files) ** 2
    share, has_ids = COMPARED_ROWS / max(RowTable(partitions).count(), 1), bool(roles.id_column)
    sketches = workers().map(
        lambda file: _Sketch.of(_Observations.of(file, columns), share, has_ids), files
    )
    firsts = range(len(files) if originals is None else originals)
    suspects = workers().run(lambda: _suspects(sketches, firsts, level))

    def compared(job: tuple[list[Partition], list[tuple[list[Partition], bool]]]) -> list[Mask]:
        copy = _Observations.of(job[0], columns)
        pairs = ((_Observations.of(file, columns), by_id) for file, by_id in job[1])
        return [
            np.append(_held_by(original, copy, by_id, level), False)[copy.of_row]
            for original, by_id in pairs
        ]

    jobs = [
        (files[copy], [(files[original], by_id) for original, by_id in own.items()])
        for copy, own in suspects.items()
    ]
    starts, overlaps = np.cumsum([0, *map(len, files)]).tolist(), []
    for (copy, own), masks in zip(suspects.items(), workers().map(compared, jobs), strict=True):
        ends = np.cumsum(list(map(len, files[copy])))[:-1]
        overlaps += [
            Overlap(starts[original], starts[copy] + place, rows)
            for original, mask in zip(own, masks, strict=True)
            for place, rows in enumerate(np.split(mask, ends))
            if rows.any()
        ]
    return sorted(overlaps, key=lambda each: (each.original, each.copy))


def _compared_columns(partitions: Sequence[Partition], roles: Roles) -> list[str] | None:
    """Return the columns to compare, without row numbers, or None for all of the content."""
    largest = roles.content(max(partitions, key=len).given_frame)
    # Sources all have the schema's columns, but a file that comes before them may lack the time.
    shared = [str(name) for name in largest if name in partitions[0].frame]
    numbering = [
        name for name in shared if name != roles.time_column and looks_like_id(largest[name])
    ]
    content = [name for name in shared if name not in numbering]
    columns = content if len(content) > 1 else shared
    is_all = all(columns == list(roles.content(partitions[end].frame)) for end in (0, -1))
    return None if is_all else columns


def _suspects(files: Sequence[_Sketch], firsts: range, level: float) -> dict[int, dict[int, bool]]:
    """For each copy, its originals, and whether their IDs show it."""
    last = min(file.complete_to for file in files)
    counts = _count_matrix(
        [file.kinds[file.kinds <= last] for file in files],
        np.concatenate([file.counts[file.kinds <= last] for file in files]),
    )
    found: dict[int, dict[int, bool]] = defaultdict(dict)
    for original, copy, _ in _by_content(counts, firsts, level):
        found[copy][original] = False
    for original, copy in _by_person(files, counts.sum(axis=0), level):
        if original in firsts:
            found[copy][original] = True
    return dict(found)


def _count_matrix(keys: Sequence[Keys], counts: Indices | None = None) -> sparse.csr_array:
    """How often each file (down) holds each key (across)."""
    file_of_key = np.repeat(np.arange(len(keys)), list(map(len, keys)))
    return tally(file_of_key, np.concatenate(keys), len(keys), counts)


def _by_person(files: Sequence[_Sketch], counts: Floats, level: float) -> Iterator[tuple[int, int]]:
    """Pairs in which one ID has the same row more often than two people have. Partners that
    each number their rows from 1 share IDs too, but not what stands beside them."""
    people, rows = (_count_matrix([getattr(f, key) for f in files]) for key in ("people", "keys"))
    matches = sparse.triu(rows @ rows.T, k=1).tocoo()
    if not matches.nnz:
        return
    chance = (counts * (counts - 1.0)).sum() / (counts.sum() * (counts.sum() - 1.0))
    tries = (people @ people.T).tocsr()[matches.row, matches.col]
    # The binomial tail P(at least so many matches), as an incomplete beta function.
    is_linked = special.betainc(matches.data, tries - matches.data + 1, chance) < level
    yield from zip(matches.row[is_linked].tolist(), matches.col[is_linked].tolist(), strict=True)


def _by_content(
    counts: sparse.csr_array, firsts: range, level: float
) -> Iterator[tuple[int, int, float]]:
    """Pairs whose counts of each kind of row are too alike, and about how many rows they share."""
    by_kind = counts.tocsc()
    totals = np.array([counts.sum(axis=1), np.diff(counts.indptr), counts.power(-1).sum(axis=1)])
    for original in firsts:
        own = slice(*counts.indptr[original : original + 2])
        common = by_kind[:, counts.indices[own]].tocoo()
        if not (is_later := common.row > original).any():
            continue
        others, other = np.unique(common.row[is_later], return_inverse=True)
        a, b = counts.data[own][common.col[is_later]], common.data[is_later]
        shared = _shared_rows(a, b, other, totals[:, original], totals[:, others], level)
        for place in np.flatnonzero(shared):
            yield original, int(others[place]), float(shared[place])


def _shared_rows(
    a: Floats, b: Floats, other: Indices, ours: Floats, theirs: Floats, level: float
) -> Floats:
    """How many rows one file shares with each of F others, or 0 if chance explains it: (F,).

    `a` and `b` are the two files' counts of each kind of row that both hold, and `other` says
    which file `b` is from. `ours` (3,) and `theirs` (3, F) hold each file's rows n, kinds of
    row, and Σ 1 / count. With t = a + b and r = n_b / n_a, summing over all kinds of either file,

        X² = Σ (r a² + b² / r − 2ab) / t        Pearson's statistic of homogeneity
        T  = X² − Σ (r a + b / r) / t           the same without each row's match with itself

    For independent files, T has mean 0 and variance 2 Σ (1 − 1 / t), and each shared row lowers
    it by 2 / t. Where a few frequent kinds make up the files, X² has the sharper lower tail.
    """

    def total(terms: Floats) -> Floats:
        return sums_by(other, terms, theirs.shape[1])

    (n_a, kinds_a, inverse_a), (n_b, kinds_b, inverse_b) = ours, theirs
    t, r, both = a + b, n_b / n_a, n_a + n_b
    pearson = np.maximum(both - total(a * b / t) * both**2 / (n_a * n_b), 0)
    statistic = pearson - r * (kinds_a - total(b / t)) - (kinds_b - total(a / t)) / r
    kinds = kinds_a + kinds_b - total(np.ones(len(t)))
    variance = 2 * (kinds - inverse_a - inverse_b + total(1 / a + 1 / b - 1 / t))
    is_too_even = (special.ndtr(statistic / np.sqrt(np.maximum(variance, 1))) < level) | (
        (special.chdtr(kinds - 1, pearson) < level) & (np.minimum(kinds_a, kinds_b) >= _MIN_KINDS)
    )
    matched = total(np.minimum(a, b))
    estimate = -statistic * matched / (2 * total(np.minimum(a, b) / t))
    return np.where(is_too_even, np.clip(estimate, 0, matched), 0)


def _held_by(original: _Observations, copy: _Observations, by_id: bool, level: float) -> Mask:
    """Which observations of the copy to count as the shared ones.

    Without IDs, a rare row that both hold is surely one of them. Of a frequent kind, the same share
    is taken as of the whole file, since equal rows cannot be told apart. Either file's share may
    give the larger count, which stands, so a file that lies wholly in the other is found whole.
    """
    if by_id:
        return np.isin(copy.keys, original.keys)
    counts = _count_matrix([original.contents, copy.contents])
    shared = sum(rows for _, _, rows in _by_content(counts, range(1), level))
    theirs, ours = (
        pd.Series(file.contents).value_counts().reindex(copy.contents, fill_value=0).to_numpy()
        for file in (original, copy)
    )
    expected = shared * np.maximum(ours / len(copy.contents), theirs / len(original.contents))
    return np.asarray(occurrences(copy.contents) < np.minimum(theirs, np.ceil(expected - 1e-6)))
