"""Target encoding, for columns of so many codes that trees would overfit by splitting them."""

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
    """Σ w (y − ȳ) / (Σ w + m) over the rows of each code. A missing value is the last code."""

    column: int
    table: Floats
    """(codes, k)"""

    def __call__(self, codes: Floats) -> Floats:
        return self.table[_places(codes[:, self.column], len(self.table))]


def _places(codes: Floats, width: int) -> Indices:
    return np.asarray(np.nan_to_num(codes, nan=width - 1), np.intp)


def fit_rates(
    encoder: Encoder, codes: Floats, targets: Floats, sampling: Sampling
) -> tuple[tuple[Rates, ...], list[Floats]]:
    """Also gives each row's rates from other people's rows alone, which is what trees must learn
    from: a rate that holds the row's own outcome would give it away."""
    weights, folds = sampling.weights, sampling.folds(_FOLDS, "rates")
    totals = weights @ targets
    commonest = np.argsort(-totals, kind="stable")[:_MAX_CLASSES]
    terms = weights * (targets - totals / weights.sum()).T[commonest]
    fitted, unseen = [], []
    for column, feature in enumerate(encoder.features):
        if not isinstance(feature, TextFeature) or len(feature.levels) <= _FEW_LEVELS:
            continue
        places = _places(codes[:, column], feature.width)
        by_fold = [
            sums_by(places * _FOLDS + folds, each, feature.width * _FOLDS)
            for each in (weights, *terms)
        ]
        sums = np.column_stack(by_fold).reshape(feature.width, _FOLDS, -1)
        fitted.append(Rates(column, _shrunk(whole := sums.sum(axis=1))))
        unseen.append(_shrunk(whole[places] - sums[places, folds]))
    return tuple(fitted), unseen


def _shrunk(sums: Floats) -> Floats:
    return sums[:, 1:] / (sums[:, :1] + _PRIOR_ROWS)
