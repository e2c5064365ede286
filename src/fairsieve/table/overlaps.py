"""Rows that two files share because one was copied from the other.

Equal rows are ordinary in a table of categories, so a match alone proves nothing. Two files
overlap if they match more often than independent samples of one population would.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, special

from fairsieve.arrays import Floats, Indices, Keys, Mask, sums_by
from fairsieve.table.frames import looks_like_id, tally
from fairsieve.table.hashing import combined, occurrences, row_hashes
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Partition

_FALSE_MATCH_RATE = 1e-3
"""The chance that any two independent files are taken to overlap."""
_MIN_KINDS = 10
"""Files with fewer kinds of row can match evenly by luck."""


@dataclass(frozen=True)
class Overlap:
    original: int
    copy: int
    """Both are positions among the partitions."""
    rows: Mask
    """The rows of the copy that the original holds too."""


@dataclass(frozen=True)
class _Observations:
    """A partition's used rows, in which a person's repeated row is one observation."""

    contents: Keys
    people: Keys
    of_row: Indices
    """Each row's observation, or -1 if it is not used."""

    @classmethod
    def of(cls, partition: Partition, columns: list[str]) -> "_Observations":
        used, contents = partition.used(), row_hashes(partition.frame[columns])
        keys, of_row = combined(partition.people, contents)[used], np.full(len(partition), -1)
        # Sorted by key, so that nothing depends on the order of the rows.
        _, first, of_row[used] = np.unique(keys, return_index=True, return_inverse=True)
        return cls(contents[used][first], partition.people[used][first], of_row)

    @property
    def keys(self) -> Keys:
        return combined(self.people, self.contents)


def find_overlaps(
    partitions: Sequence[Partition], roles: Roles, originals: int | None = None
) -> list[Overlap]:
    """Of two partitions that overlap, the earlier is the original. Only the first `originals`
    are compared with the others, if that number is given."""
    if len(partitions) < 2:
        return []
    columns = _compared_columns(partitions, roles)
    files = [_Observations.of(partition, columns) for partition in partitions]
    level = _FALSE_MATCH_RATE / len(files) ** 2
    firsts = range(len(files) if originals is None else originals)
    pairs = {
        (original, copy): _copied(files[original], files[copy], shared)
        for original, copy, shared in _by_content(files, firsts, level)
    }
    for original, copy in _by_person(files, level) if roles.id_column else ():
        if original in firsts:
            pairs[original, copy] = np.isin(files[copy].keys, files[original].keys)
    return [
        Overlap(original, copy, np.append(copied, False)[files[copy].of_row])
        for (original, copy), copied in sorted(pairs.items())
    ]


def _compared_columns(partitions: Sequence[Partition], roles: Roles) -> list[str]:
    """A copy is still a copy when its rows are numbered anew."""
    largest = roles.content(max(partitions, key=len).frame)
    shared = [name for name in largest if all(name in each.frame for each in partitions)]
    numbering = [
        name for name in shared if name != roles.time_column and looks_like_id(largest[name])
    ]
    content = [str(name) for name in shared if name not in numbering]
    return content if len(content) > 1 else list(map(str, shared))


def _holdings(keys: Sequence[Keys]) -> sparse.csr_array:
    """How often each file (down) holds each key (across)."""
    file_of_key = np.repeat(np.arange(len(keys)), list(map(len, keys)))
    return tally(file_of_key, np.concatenate(keys), len(keys))


def _by_person(files: Sequence[_Observations], level: float) -> Iterator[tuple[int, int]]:
    """Pairs in which one ID has the same row more often than two people have. Partners that
    each number their rows from 1 share IDs too, but not what stands beside them."""
    people, rows = (_holdings([getattr(f, key) for f in files]) for key in ("people", "keys"))
    matches = sparse.triu(rows @ rows.T, k=1).tocoo()
    if not matches.nnz:
        return
    counts = pd.Series(np.concatenate([file.contents for file in files])).value_counts()
    chance = (counts * (counts - 1.0)).sum() / (counts.sum() * (counts.sum() - 1.0))
    tries = (people @ people.T).tocsr()[matches.row, matches.col]
    # The binomial tail P(at least so many matches), as an incomplete beta function.
    is_linked = special.betainc(matches.data, tries - matches.data + 1, chance) < level
    yield from zip(matches.row[is_linked].tolist(), matches.col[is_linked].tolist(), strict=True)


def _by_content(
    files: Sequence[_Observations], firsts: range, level: float
) -> Iterator[tuple[int, int, float]]:
    """Pairs whose counts of each kind of row are too alike, and about how many rows they share."""
    counts = _holdings([file.contents for file in files])
    by_kind = counts.tocsc()
    totals = np.array([counts.sum(axis=1), np.diff(counts.indptr), counts.power(-1).sum(axis=1)])
    for original in firsts:
        own = slice(*counts.indptr[original : original + 2])
        common = by_kind[:, counts.indices[own]].tocoo()
        is_later = common.row > original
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


def _copied(original: _Observations, copy: _Observations, shared: float) -> Mask:
    """Which observations of the copy to count as the shared ones.

    A rare row that both hold is surely one of them. Of a frequent kind, the same share is taken
    as of the whole file, since equal rows cannot be told apart.
    """
    theirs, ours = (
        pd.Series(file.contents).value_counts().reindex(copy.contents, fill_value=0).to_numpy()
        for file in (original, copy)
    )
    share = shared / len(copy.contents)
    return np.asarray(occurrences(copy.contents) < np.minimum(theirs, np.ceil(share * ours - 1e-6)))
