"""Columns that were probably filled in after the outcome.

An honest predictor makes the outcome likelier by degrees. A leak makes it certain, at once and for
many rows: some of the column's values, or its being present at all, go with one class alone.
"""

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices, Mask, sums_by
from fairsieve.io.spelling import is_number_column

LEAST_SHARE = 0.24
"""The share of a class's rows that a column must give away. Sound columns reach a fifth: a capital
gain of some sizes all but settles a high income."""
_CERTAIN = 0.97
"""The share of a bin's rows that must be of the class."""
_BY_DEGREES = 0.2
"""The most rows of the class, beside those that are given away, that may lie in bins which are
more than halfway to certainty."""
_COMMONEST_CLASS = 0.65
"""A class that most rows have is near certain in many honest ways."""
_BINS, _ROWS_IN_A_BIN, _MIN_ROWS = 40, 8, 20


def given_away(values: pd.Series, has_class: Mask) -> float:
    """The share of a class's rows that this column gives away, or 0 if it looks honest."""
    rows, rate = int(has_class.sum()), has_class.mean()
    if rows < _MIN_ROWS or rate > _COMMONEST_CLASS:
        return 0.0
    bins = _bins(values, has_class)
    of_class, sizes = sums_by(bins, has_class), np.maximum(sums_by(bins), 1)
    # A bin of a few rows is pure by chance, unless the class is rare.
    is_certain = (of_class >= _CERTAIN * sizes) & (rate**of_class < 0.01)
    is_likely = (of_class < _CERTAIN * sizes) & (of_class > (1 + rate) / 2 * sizes)
    certain, likely = of_class[is_certain].sum(), of_class[is_likely].sum()
    is_leak = certain >= max(LEAST_SHARE * rows, _MIN_ROWS / 2) and likely <= _BY_DEGREES * certain
    return float(certain / rows) if is_leak else 0.0


def _bins(values: pd.Series, has_class: Mask) -> Indices:
    """Each category is a bin, and so is being missing. Numbers are cut where the class's rows are
    dense, and a value that many of them share is a bin of its own."""
    if not is_number_column(values):
        return pd.factorize(values, use_na_sentinel=False)[0]
    numbers: Floats = values.to_numpy(float, na_value=np.nan)
    own = numbers[has_class & ~np.isnan(numbers)]
    shares = np.linspace(0, 1, np.clip(len(own) // _ROWS_IN_A_BIN, 1, _BINS) + 1)
    cuts = np.unique(np.quantile(own, shares, method="nearest")) if len(own) else own
    distinct, counts = np.unique(own, return_counts=True)
    piles = np.nextafter(distinct[np.isin(distinct, cuts) & (counts >= _ROWS_IN_A_BIN)], np.inf)
    # The last cut moves up, so that the class's highest value stays with its neighbours.
    edges = np.unique(
        [*cuts[:-1], *np.nextafter(piles, -np.inf), *piles, *np.nextafter(cuts[-1:], np.inf)]
    )
    return np.where(np.isnan(numbers), len(edges) + 1, np.searchsorted(edges, numbers, "right"))
