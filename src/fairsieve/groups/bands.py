"""A column as a few levels: its values, or bands of them that are fitted once and then kept."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices
from fairsieve.groups.rules import Condition, Rule
from fairsieve.io.numbers import numbers_of
from fairsieve.io.spelling import as_text, is_number_column, respell
from fairsieve.table.weights import order_statistics

Bands = Mapping[str, Sequence[float]]
"""The cuts of each column that is banded."""

_MAX_NUMBERS_UNBANDED = 10
_MAX_CODES = 30
_BANDS = 4


def round_quantiles(numbers: Floats, parts: int, weights: Floats | None = None) -> list[float]:
    """Cuts near the quantiles, each with as few digits as leave it about where it was."""
    ordered, ranks = order_statistics(numbers, weights)
    rows_before, rows = np.r_[0, ranks], ranks[-1]
    positions = np.ceil(np.arange(1, parts) / parts * (rows - 1))
    cuts = set()
    for exact in ordered[np.searchsorted(ranks, positions, "right").clip(max=len(ordered) - 1)]:
        if exact == ordered[0]:
            # A pile at the minimum, such as zero counts, gets a band to itself.
            exact = ordered[min(np.searchsorted(ordered, exact, "right"), len(ordered) - 1)]
        for digits in range(1, 18):
            cut = float(f"{exact:.{digits}g}")
            below, below_exact = rows_before[np.searchsorted(ordered, [cut, exact])]
            if below and abs(below - below_exact) <= rows / parts / 5:
                cuts.add(cut)
                break
    return sorted(cuts)


def fit_bands(frame: pd.DataFrame, columns: Iterable[str], weights: Floats | None = None) -> Bands:
    """Cut those of the columns that hold more than a few numbers at their quartiles."""
    bands = {}
    for name in columns:
        if name in frame and is_number_column(frame[name]):
            numbers = numbers_of(frame[name])
            known = ~np.isnan(numbers) & (True if weights is None else weights > 0)
            if len(pd.unique(numbers[known])) > _MAX_NUMBERS_UNBANDED:
                own = None if weights is None else weights[known]
                bands[name] = round_quantiles(numbers[known], _BANDS, own)
    return bands


def about_banded_codes(values: pd.Series, bands: Bands, fix: str) -> list[str]:
    """Warn if a banded protected column may hold codes, since bands would hide a gap in them."""
    if str(values.name) not in bands:
        return []
    known = values.dropna().unique()
    if len(known) > _MAX_CODES or (known % 1).any():
        return []
    return [
        f"The protected column {values.name!r} is cut into bands, but its {len(known)} whole "
        f"numbers may be codes. {fix} to compare each one."
    ]


def levels_of(values: pd.Series, bands: Bands) -> tuple[list[Rule], Indices]:
    """A column's values or bands as rules, and the position of each row's rule among them."""
    column = str(values.name)
    if cuts := bands.get(column):
        above = [Condition(column, ">=", cut) for cut in cuts]
        below = [Condition(column, "<", cut) for cut in cuts]
        inner = [(above[low], below[high]) for low, high in pairwise(range(len(cuts)))]
        rules = [Rule(band) for band in [tuple(below[:1]), *inner, tuple(above[-1:])]]
        codes = np.searchsorted(cuts, numbers_of(values), side="right")
    else:
        spelled = values if is_number_column(values) else respell(values, as_text)
        codes, found = pd.factorize(spelled, sort=True)
        rules = [Rule((Condition.of_value(column, value, found),)) for value in found.tolist()]
    if values.isna().any():
        codes = np.where(values.isna(), len(rules), codes)
        rules.append(Rule((Condition(column, "is missing"),)))
    return rules, codes


def fit_levels(values: pd.Series, weights: Floats | None = None) -> tuple[list[Rule], Indices]:
    """`levels_of`, with bands that are fitted on these very rows."""
    frame = values.to_frame(str(values.name))
    return levels_of(values, fit_bands(frame, frame.columns, weights))
