"""How a column goes with the rest of a row, in each batch.

Each level a of the column has a profile μ(a): the mean of the other columns' scores v among the
other sources' rows of that level. Another population keeps to those profiles. A fault in the column
breaks them, and leaves the other columns where they were.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fairsieve.arrays import Floats, Indices, Mask, sums_by
from fairsieve.screening.auto.batches import Batches, median
from fairsieve.screening.auto.levels import Levels

_SHRINKAGE = 3.0
_CODES_COMPARED = 12
_NEARLY = 0.35


@dataclass(frozen=True)
class Scores:
    """All k columns as numbers, and their moments in each batch."""

    of_row: Floats
    means: Floats
    variances: Floats
    """Each column's variance in each batch: (batches, k)."""
    correlations: Floats
    """The correlations among the columns: (k, k)."""

    @classmethod
    def of(cls, of_row: Floats, batches: Batches) -> "Scores":
        means = batches.means(of_row)
        variances = np.maximum(batches.means(of_row**2) - means**2, 0)
        voting = of_row[batches.rows[batches.votes[batches.of_row]]]
        return cls(of_row, means, variances, voting.T @ voting / len(voting))


@dataclass(frozen=True)
class Profile:
    """Each array has the shape (batches, k), with zeros for the column itself."""

    predicted: Floats
    """The mean of μ(a) over the batch's rows."""
    covariances: Floats
    """The covariance of μ(a) and v."""
    expected: Floats
    """What those would be in a population chosen by this column, Var μ(a), or by the other one,
    η² Var v, whichever is less. η² is the share of v's variance that the levels explain."""
    noise: Floats
    """Their sampling variances."""
    redundancy: float
    """The factor by which correlation among the k columns widens the noise of a sum over them."""
    structure: Floats
    """The variance of v that the levels explain in the batch itself, beyond chance."""
    codes: "_Codes"

    @classmethod
    def of(cls, levels: Levels, place: int, scores: Scores, batches: Batches) -> "Profile":
        cells, cell = np.unique(
            batches.of_row * len(levels) + levels.of_row[batches.rows], return_inverse=True
        )
        batch, level = np.divmod(cells, len(levels))
        counts = sums_by(cell, batches.weights)
        in_cell = sparse.csr_array(
            (batches.weights, (cell, batches.rows)), (len(cells), len(scores.of_row))
        )
        seen = in_cell @ scores.of_row / counts[:, None] - scores.means[batch]
        seen[:, place] = 0
        by_source = _profiles(
            seen, counts, batches.sources[batch], level, len(levels), batches.voters
        )
        profile = by_source[batches.sources[batch], level]

        mean = sparse.csr_array((counts / batches.sizes[batch], (batch, np.arange(len(cells)))))
        predicted = mean @ profile
        centred = profile - predicted[batch]
        variances, scatter = mean @ centred**2, (centred.T * counts) @ centred
        explained = median((variances / (scores.variances + 1e-9))[batches.votes])
        redundancy = max(1.0, np.sum(scatter * scores.correlations) / (np.trace(scatter) + 1e-9))
        by_chance = ((np.bincount(batch) - 1) / batches.sizes)[:, None] * scores.variances
        by_chance[:, place] = 0
        first, width = levels.first_value, 0 if levels.is_measured else _CODES_COMPARED
        usual = by_source[batches.sources, first : first + width]
        return cls(
            predicted=predicted,
            covariances=mean @ (centred * seen),
            expected=np.minimum(variances, explained * scores.variances),
            noise=variances * scores.variances / batches.sizes[:, None],
            redundancy=redundancy,
            structure=mean @ seen**2 - by_chance,
            codes=_Codes.of(seen, counts / redundancy, batch, level - first, usual),
        )

    def agreement(self, partners: Mask) -> tuple[Floats, Floats]:
        """The covariances over what is expected of them, summed over some columns, and
        that ratio's variance: (batches,). It is about 1, and 0 if the column is shuffled."""
        seen, expected, noise = (
            np.sum(each * partners, axis=1)
            for each in (self.covariances, self.expected, self.noise)
        )
        expected = np.where(expected > 1e-9, expected, np.nan)
        return seen / expected, self.redundancy * noise / expected**2


def _profiles(
    seen: Floats, counts: Floats, source: Indices, level: Indices, size: int, voters: Mask
) -> Floats:
    """For each source, μ from the voters but itself: (sources, levels, k). None of them counts
    for more in a level than the median voter does."""
    shape = len(voters) * size, len(counts)
    adding = sparse.csr_array((counts, (source * size + level, np.arange(len(counts)))), shape)
    rows = adding.sum(axis=1).reshape(len(voters), size, 1)
    votes = np.minimum(1, (median(rows[voters]) + 1) / np.maximum(rows, 1)) * voters[:, None, None]
    sums, rows = votes * (adding @ seen).reshape(len(voters), size, -1), votes * rows
    return np.asarray((sums.sum(axis=0) - sums) / (rows.sum(axis=0) - rows + _SHRINKAGE))


@dataclass(frozen=True)
class _Codes:
    """A column's commonest values, for finding two that have changed places."""

    own: Floats
    usual: Floats
    """The profiles m in the batch, and μ: (batches, codes, k)."""
    rows: Floats

    @classmethod
    def of(
        cls, seen: Floats, counts: Floats, batch: Indices, code: Indices, usual: Floats
    ) -> "_Codes":
        kept = (code >= 0) & (code < usual.shape[1])
        own, rows = np.zeros_like(usual), np.zeros_like(usual[..., :1])
        own[batch[kept], code[kept]], rows[batch[kept], code[kept], 0] = seen[kept], counts[kept]
        return cls(own, usual, rows)

    def exchanges(self, partners: Mask) -> Floats:
        """The log likelihood ratio for codes a and b having changed places: (batches, a, b).

        Code a, with n rows, has moved the share t = (m(a) − μ(a)) · d / |d|² of the way
        d = μ(b) − μ(a), and the ratio for all of the way against none is n |d|² (t − ½). Both
        codes must have moved about all of it.
        """
        usual = self.usual * partners[:, None]

        def toward(start: Floats) -> Floats:
            """start(a) · (μ(b) − μ(a))"""
            products = start @ usual.mT
            return np.asarray(products - np.diagonal(products, axis1=1, axis2=2)[..., None])

        squares = -toward(usual) - toward(usual).mT
        moved = toward(self.own - usual) / (squares + 1e-9)
        ratios = self.rows * squares * (moved - 0.5) * (np.abs(moved - 1) < _NEARLY)
        return np.asarray(np.minimum(ratios, ratios.mT))
