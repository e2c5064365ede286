"""The same data sent under several names."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from fairsieve.arrays import Indices, Mask
from fairsieve.data.frames import looks_like_id, stack, tally
from fairsieve.data.splits import row_hashes
from fairsieve.sources.evidence import Evidence

_SHARED = 0.5
_FALSE_MATCH_RATE = 1e-3
_SAMPLED_IDS = 200


def originals(
    evidence: Evidence, identified: Mapping[str, pd.DataFrame], id_column: str | None
) -> Indices:
    """For each source, the largest one that holds the same data: itself, unless it is a copy."""
    linked = _overlap_beyond_chance(evidence)
    if id_column:
        linked |= _same_people([identified[name] for name in evidence.names], id_column)
    _, family = connected_components(sparse.csr_array(linked), directed=False)
    by_size = np.argsort([-sample.rows for sample in evidence.samples], kind="stable")
    _, largest = np.unique(family[by_size], return_index=True)
    return np.asarray(by_size[largest][family])


def _overlap_beyond_chance(evidence: Evidence) -> Mask:
    """Honest tables of categories share most of their rows, but the counts of those rows differ
    by sampling noise. Between copies, the chi-squared statistic of that difference is too small."""
    first = evidence.patterns.iloc[evidence.pattern_of_row[evidence.source_of_row == 0]]
    # A copy is still a copy when its rows are numbered anew.
    content = [name for name in first.columns if not looks_like_id(first[name])]
    patterns = row_hashes(evidence.patterns[content or first.columns])
    label = evidence.answers @ np.arange(1, evidence.answers.shape[1] + 1, dtype=np.uint64)
    sources = len(evidence.names)
    counts = tally(evidence.source_of_row, patterns[evidence.pattern_of_row] + label, sources)
    by_token, rows, kinds = counts.tocsc(), counts.sum(axis=1), np.diff(counts.indptr)

    linked = np.zeros((sources, sources), bool)
    for source in range(sources):
        own = slice(*counts.indptr[source : source + 2])
        theirs = by_token[:, counts.indices[own]].tocoo()
        ours = counts.data[own][theirs.col]
        common = np.bincount(theirs.row, ours * theirs.data / (ours + theirs.data), sources)
        degrees = np.maximum(
            kinds + kinds[source] - np.bincount(theirs.row, minlength=sources) - 1, 1
        )
        both = rows + rows[source]
        statistic = np.maximum(both - common * both**2 / (rows * rows[source]), 0)
        # A single row, or a single kind of row, matches by luck.
        plausible = np.minimum(kinds, kinds[source]) >= 10
        is_too_even = special.chdtr(degrees, statistic) < _FALSE_MATCH_RATE / sources**2
        linked[source] = plausible & is_too_even & (statistic < (1 - _SHARED) * degrees)
    return linked


def _same_people(frames: list[pd.DataFrame], id_column: str) -> Mask:
    """Most IDs are shared, and those rows agree far above chance. Partners that each number
    their rows from 1 share IDs too, but not what stands beside them."""
    pooled = stack(frames)
    source = np.repeat(np.arange(len(frames)), list(map(len, frames)))
    ids = row_hashes(pooled[[id_column]])
    share = min(1.0, _SAMPLED_IDS / np.median(list(map(len, frames))))
    once = ~pd.DataFrame({"source": source, "id": ids}).duplicated().to_numpy()
    kept = once & pooled[id_column].notna().to_numpy() & (ids / 2.0**64 <= share)
    pooled, source, ids = pooled[kept].drop(columns=id_column), source[kept], ids[kept]

    holdings = tally(source, ids, len(frames))
    shared = (holdings @ holdings.T).toarray()
    agreements, chance = np.zeros_like(shared), 0.0
    for name in pooled.columns:
        values = tally(source, hash_array(ids) + row_hashes(pooled[[name]]), len(frames))
        agreements += (values @ values.T).toarray()
        chance += float((pooled[name].value_counts(normalize=True, dropna=False) ** 2).sum())
    sizes = np.diag(shared)
    overlaps = shared >= np.maximum(10, _SHARED * np.minimum.outer(sizes, sizes))
    return np.asarray(
        overlaps & (agreements > shared * (chance + 0.25 * (pooled.shape[1] - chance)))
    )
