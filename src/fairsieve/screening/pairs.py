"""Solving one small problem for each pair of sources, many pairs at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import isqrt

import numpy as np

from fairsieve.arrays import Floats, Indices
from fairsieve.threads import parallel_map

_RIDGE = 1e-4
_BATCH_FLOATS = 5_000_000


@dataclass(frozen=True)
class Pairs:
    first: Indices
    second: Indices
    curvature: Floats
    """Each pair's Gram matrix: the sum of its two sources'. (pairs, width, width)"""
    inverse: Floats

    def __len__(self) -> int:
        return len(self.first)

    def both_ways(self) -> "Pairs":
        return Pairs(
            np.concatenate([self.first, self.second]),
            np.concatenate([self.second, self.first]),
            np.concatenate([self.curvature] * 2),
            np.concatenate([self.inverse] * 2),
        )

    def by_source(self) -> Iterator[tuple[int, Indices, Indices]]:
        """Each source, the pairs in which it comes first, and those in which it comes second."""
        for source in np.union1d(self.first, self.second):
            yield (
                source,
                np.flatnonzero(self.first == source),
                np.flatnonzero(self.second == source),
            )

    def solve(self, vectors: Floats) -> Floats:
        return np.asarray(np.matvec(self.inverse, vectors.astype(np.float32)))

    def normalised(self, vectors: Floats) -> Floats:
        """Scaled so that the scores they give have a mean square of 1."""
        squares = np.vecdot(vectors, np.matvec(self.curvature, vectors)) / 2
        return np.asarray(vectors / np.sqrt(np.maximum(squares, 1e-20))[:, None])


def for_each_pair(
    solve: Callable[[Pairs], Floats], grams: Floats, only_with_first: bool = False
) -> Floats:
    """A square table of what `solve` gives for each pair, which it is handed in batches."""
    sources, width, _ = grams.shape
    first, second = np.triu_indices(1 if only_with_first else sources, k=1, m=sources)
    ridged = grams + _RIDGE / 2 * np.eye(width)

    def solve_batch(among: Indices) -> Floats:
        curvature, inverse = np.empty((2, len(among), width, width), np.float32)
        for place, pair in enumerate(among):
            curvature[place] = both = ridged[first[pair]] + ridged[second[pair]]
            inverse[place] = np.linalg.inv(both)
        return solve(Pairs(first[among], second[among], curvature, inverse))

    # In square tiles of the table, a source's rows are read once for many of its pairs.
    side = max(1, isqrt(_BATCH_FLOATS) // width)
    tiled = np.lexsort((second // side, first // side))
    batches = np.array_split(tiled, len(tiled) * width**2 // _BATCH_FLOATS + 1)
    table = np.zeros((sources, sources))
    table[first[tiled], second[tiled]] = np.concatenate(parallel_map(solve_batch, batches))
    return table + table.T
