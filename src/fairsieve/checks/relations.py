"""How the columns go together. A column that was shuffled or joined wrongly keeps its values, and
loses that.

Each column gives a few variables: a number its rank, and a category a flag for each of its
commonest values. With z a row's variables, standardised within its source, and r their usual
correlations across columns, what the row keeps of column j's relations is

    u_j = Σ_{a ∈ j} z_a Σ_b r_ab z_b / Σ_{a ∈ j} Σ_b r_ab².

Its mean is 1 among usual rows, and 0 if the column has nothing to do with the rest of its row.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.checks.bins import CategoryBins
from fairsieve.checks.tally import Histogram, Tally

_MOST_VARIABLES, _FLAGS_OF_A_CATEGORY, _RAREST_FLAG = 120, 4, 0.03
_MOST_ROWS, FEWEST_ROWS = 30_000, 200
_WEAKEST, _NOISE = 0.05, 4.0
"""A correlation counts from this size, and from so many standard errors."""
LEAST_STRENGTH = 0.03
"""The sum of squared correlations that a column needs in order to be checked."""
_LEAST_SPREAD = 0.3
"""A variable is left out in a source where it varies less than this, beside the training rows."""


@dataclass(frozen=True)
class Relations:
    """The usual correlations of k variables, which follow from the training rows' histograms."""

    correlations: Floats
    """(k, k), and 0 within a column."""
    usual: Floats
    """The mean of u in each of the summary's sources, or NaN, and then in all of them taken as one:
    (sources + 1, columns)."""

    @classmethod
    def of(cls, tally: Tally, frame: pd.DataFrame, sources: Indices, count: int) -> "Relations":
        """`sources` numbers each row's source below `count`, and gives all others that number."""
        rows = slice(None, None, -(-len(frame) // _MOST_ROWS))
        found, sources = Variables.of(tally, frame[rows], sources[rows]), sources[rows]
        r = found.values.T.astype(float) @ found.values / len(sources)
        is_real = np.abs(r) > max(_WEAKEST, _NOISE / np.sqrt(len(sources)))
        r = np.where(is_real & (found.columns[:, None] != found.columns), r, 0).round(3)
        kept = pd.DataFrame(found.kept(r)).groupby(sources)
        usual = kept.mean()[kept.size() >= FEWEST_ROWS].reindex(range(count))
        pooled = Variables.of(tally, frame[rows], np.zeros_like(sources)).kept(r).mean(axis=0)
        return cls(r.astype(np.float32), np.vstack([usual, pooled]).astype(np.float32).round(2))


@dataclass(frozen=True)
class Variables:
    """The variables of n rows."""

    names: Sequence[str]
    columns: Indices
    """Each variable's column among the `names`: (k,)."""
    values: Floats
    """(n, k), standardised within each source, and 0 where they do not vary."""
    varies: Mask
    """(sources, k)"""
    sources: Indices

    @classmethod
    def of(cls, tally: Tally, frame: pd.DataFrame, sources: Indices) -> "Variables":
        histograms, sources = tally[:1].histograms, pd.factorize(sources)[0]
        scores = [(n, s) for n, each in enumerate(histograms.values()) for s in _scores(each)]
        scores = scores[:_MOST_VARIABLES]
        places = {n: (bins := tally.bins[n]).place(frame[bins.name])[0] for n in dict(scores)}
        values = np.empty((len(frame), len(scores)), np.float32)
        varies, sizes = np.empty((sources.max() + 1, len(scores)), bool), np.bincount(sources)
        for place, (column, by_bin) in enumerate(scores):
            own = by_bin[places[column]]
            own -= (np.bincount(sources, own) / sizes)[sources]
            spreads = np.sqrt(np.bincount(sources, own**2) / sizes)
            varies[:, place] = spreads > _LEAST_SPREAD
            values[:, place] = own / np.where(varies[:, place], spreads, np.inf)[sources]
        columns = np.array([column for column, _ in scores], int)
        return cls(list(histograms), columns, values, varies, sources)

    def between_columns(self, correlations: Floats) -> Floats:
        """The sum of the squared correlations between each two columns: (columns, columns)."""
        return np.asarray(self._of_column.T @ correlations**2 @ self._of_column)

    def kept(self, correlations: Floats, without: Collection[str] = ()) -> Floats:
        """u, (n, columns), leaving some columns out. It is NaN where the relations are too weak."""
        is_used = np.array([self.names[each] not in without for each in self.columns], bool)
        r = (correlations * np.outer(is_used, is_used)).astype(np.float32)
        strengths = (self.varies * (self.varies @ r**2)) @ self._of_column
        strengths[strengths < LEAST_STRENGTH] = np.nan
        return np.asarray(
            (self.values * (self.values @ r)) @ self._of_column / strengths[self.sources]
        )

    @property
    def _of_column(self) -> Floats:
        return np.asarray(self.columns[:, None] == np.arange(len(self.names)), np.float32)


def _scores(histogram: Histogram) -> Iterator[Floats]:
    """A column's variables, each as its value in each bin, with a variance of 1 in training."""
    shares = histogram.shares[0]
    if isinstance(histogram.bins, CategoryBins):
        common = np.argsort(-shares.round(9), kind="stable")[:_FLAGS_OF_A_CATEGORY]
        common = common[shares[common] >= _RAREST_FLAG]
        # The last flag would follow from the others.
        common = common[:-1] if shares[common].sum() > 1 - _RAREST_FLAG else common
        candidates = [1.0 * (np.arange(len(shares)) == each) for each in common]
    else:
        candidates = [np.r_[shares[:-1].cumsum() - shares[:-1] / 2, shares[:-1].sum() / 2]]
    for each in candidates:
        if (spread := np.sqrt(shares @ (each - shares @ each) ** 2)) > 0.05:
            yield each / spread
