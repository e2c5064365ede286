"""Prose and vectors, each reduced to what it says about the target, so that filters can use it.

One ridge regression is fitted on all sources, and no row is scored by a fit that saw it. Every
source thus gets the same reading, and one whose labels are wrong agrees with it less.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.io.unstructured import unstructured_columns
from fairsieve.table.blocks import fit_reading
from fairsieve.table.hashing import deal, row_hashes

_FOLDS = 5
_PENALTY = 2.0
_MOST_ROWS = 40_000


def readings(
    features: pd.DataFrame, indicators: Mask, counts: Floats, source: Indices
) -> dict[str, Floats]:
    """For each such column, a score for each indicator. The first has the column's own name."""
    sizes = np.bincount(source, counts)
    # No source counts for more than the median one, or a large one could dictate the reading.
    weights = counts * np.minimum(1, np.median(sizes) / sizes)[source]
    found: dict[str, Floats] = {}
    for name in unstructured_columns(features):
        scores = _cross_fitted(features[name], indicators, weights / weights.mean())
        found |= {f"{name} ({n + 1})" if n else name: each for n, each in enumerate(scores.T)}
    return found


def _cross_fitted(values: pd.Series, indicators: Mask, weights: Floats) -> Floats:
    """Folds go by content, so a repeated text is never scored by a fit that saw its twin."""
    keys, scores = row_hashes(values.to_frame()), np.full(indicators.shape, np.nan)
    folds = deal(keys, _FOLDS, "readings")
    order = np.lexsort((weights, *indicators.T, keys))
    known = order[values.notna().to_numpy()[order]]
    taught = known[:_MOST_ROWS]
    if len(np.unique(folds[taught])) < 2:
        return scores
    reading = fit_reading(values.iloc[taught])
    if not (matrix := reading.matrix(values.iloc[taught])).shape[1]:
        return scores
    for fold in np.unique(folds[known]):
        others, held = folds[taught] != fold, known[folds[known] == fold]
        ridge = Ridge(_PENALTY, solver="lsqr", tol=1e-3)
        ridge.fit(matrix[others], indicators[taught[others]].astype(float), weights[taught[others]])
        for rows in np.array_split(held, len(held) // _MOST_ROWS + 1):
            scores[rows] = ridge.predict(reading.matrix(values.iloc[rows])).reshape(len(rows), -1)
    return scores.round(4)
