"""Target encoding, for columns of so many codes that trees would overfit by splitting them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairsieve.arrays import Floats, Indices, sums_by
from fairsieve.table.encoding import Encoder, TextFeature
from fairsieve.table.weights import Sampling

_FEW_LEVELS = 16
_PRIOR_ROWS = 10
_FOLDS = 5
_MAX_CLASSES = 8


@dataclass(frozen=True)
class Rates:
    """One column's target encoding: Σ w (y − ȳ) / (Σ w + m) over the rows of each code. A missing
    value is the last code."""

    column: int
    table: Floats
    """(codes, k)"""

    def __call__(self, codes: Floats) -> Floats:
        return self.table[_places(codes[:, self.column], len(self.table))]


def _places(codes: Floats, width: int) -> Indices:
    return np.asarray(np.nan_to_num(codes, nan=width - 1), np.intp)


@dataclass(frozen=True)
class Centring:
    """A map from targets (n, classes) to y − ȳ for the commonest classes: (n, k)."""

    commonest: Indices
    means: Floats

    @classmethod
    def of(cls, targets: Floats, weights: Floats) -> "Centring":
        totals = weights @ targets
        commonest = np.argsort(-totals, kind="stable")[:_MAX_CLASSES]
        return cls(commonest, totals[commonest] / weights.sum())

    def __call__(self, targets: Floats) -> Floats:
        return targets[:, self.commonest] - self.means


@dataclass(frozen=True)
class RateSums:
    """Σ w and Σ w (y − ȳ), for each column of many codes: (codes, folds, 1 + k). Those of separate
    rows add up."""

    by_column: dict[int, Floats]

    @classmethod
    def of(cls, encoder: Encoder, codes: Floats, centred: Floats, sampling: Sampling) -> "RateSums":
        weights, folds, by_column = sampling.weights, sampling.folds(_FOLDS, "rates"), {}
        for column, feature in enumerate(encoder.features):
            if isinstance(feature, TextFeature) and len(feature.levels) > _FEW_LEVELS:
                bins = _places(codes[:, column], feature.width) * _FOLDS + folds
                terms = (weights, *(weights * centred.T))
                sums = [sums_by(bins, each, feature.width * _FOLDS) for each in terms]
                by_column[column] = np.column_stack(sums).reshape(feature.width, _FOLDS, -1)
        return cls(by_column)

    @classmethod
    def total(cls, parts: Sequence["RateSums"], unit: float) -> "RateSums":
        """The sums over all parts, with the weights divided by `unit`."""
        columns = parts[0].by_column
        return cls({c: np.sum([p.by_column[c] for p in parts], axis=0) / unit for c in columns})

    def rates(self) -> tuple[Rates, ...]:
        return tuple(Rates(c, _shrunk(sums.sum(axis=1))) for c, sums in self.by_column.items())

    def unseen(self, codes: Floats, sampling: Sampling) -> list[Floats]:
        """Each row's rates from other people's rows alone, which is what trees must learn from: a
        rate that holds the row's own outcome would give it away."""
        folds, found = sampling.folds(_FOLDS, "rates"), []
        for column, sums in self.by_column.items():
            places = _places(codes[:, column], len(sums))
            found.append(_shrunk(sums.sum(axis=1)[places] - sums[places, folds]))
        return found


def _shrunk(sums: Floats) -> Floats:
    return sums[:, 1:] / (sums[:, :1] + _PRIOR_ROWS)
