"""Values of a numeric target that are no measurements, such as 999999 for "unknown".

A heavy tail thins out gradually, and a sentinel lies beyond a gap. Let d₁ ≥ d₂ ≥ … be the distances
of the distinct values from their median. In a Pareto tail of weight h, the scaled spacings
k ln(dₖ / dₖ₊₁) are independent and exponential with mean h (Rényi's representation). So if the next
m spacings sum to T, a scaled spacing as large as s has the chance

    p = (1 + s / T)⁻ᵐ

A value that c rows share has s = c ln(dₖ / dₖ₊₁), as it would if the tail were cut off there. So an
honest top code, which the tail runs up to, is kept.
"""

import re
import warnings
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.errors import DataWarning, counted, named
from fairsieve.io.spelling import as_text

_MIN_ROWS = 20
_MAX_SENTINELS = 20
"""More distinct values than these are a population of their own."""
_SPACINGS = 30
_PRIOR_SPACINGS, _PRIOR_WEIGHT = 4, 0.75
"""A few spacings of a heavy tail are assumed, or a handful of values could pass for a light one."""
_REPEATED = 3
_MOST_SHARE_OF_CODES, _MOST_SHARE_OF_OTHERS = 0.5, 0.1
_UNLIKELY, _VERY_UNLIKELY = 1e-3, 1e-6
_CODE_GAP, _REPEATED_GAP, _SINGLE_GAP, _VAST_GAP = np.log([3, 30, 100, 1000])
"""How many times further out than all the rest a value must lie. One that looks like no code needs
a far wider gap, because a rare large claim may leave one."""
_CODE = re.compile(r"-?(9{2,}(\.9+)?|9{2,}[5-8]|8{3,}|7{3,})|-[1789]|-(77|88|98)")
_LARGEST_INTEGERS = {n for bits in (15, 16, 31, 32, 63) for n in (2.0**bits - 1, -(2.0**bits))}
_KEPT_IN_A_TALLY = 200
_LISTED_PLACES = 20


def value_tally(values: pd.Series | Floats) -> pd.Series:
    """The number of rows with each value, in order. Of many values it keeps both ends and a few
    from between them, each of which also counts the rows up to the next."""
    numbers = np.asarray(values, float)
    found, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    if len(found) <= 3 * _KEPT_IN_A_TALLY:
        return pd.Series(counts, found)
    end = np.arange(_KEPT_IN_A_TALLY)
    middle = np.linspace(len(end), len(found) - len(end) - 1, len(end)).astype(int)
    kept = np.concatenate([end, middle, len(found) - len(end) + end])
    return pd.Series(np.add.reduceat(counts, kept), found[kept])


def pooled(tallies: Iterable[pd.Series]) -> pd.Series:
    together: pd.Series = pd.concat([value_tally(np.zeros(0)), *tallies])
    return together.groupby(level=0).sum()


def find_sentinels(tally: pd.Series) -> tuple[float, ...]:
    """Find the sentinels in the `value_tally` of all rows."""
    if tally.sum() < _MIN_ROWS:
        return ()
    found = _beyond_a_gap(tally)
    if negative := _negative_codes(tally.drop(found)):
        found += negative + _beyond_a_gap(tally.drop(found + negative))
    return tuple(sorted(found))


def _looks_like_code(value: float) -> bool:
    return value in _LARGEST_INTEGERS or _CODE.fullmatch(as_text(value)) is not None


def _beyond_a_gap(tally: pd.Series) -> list[float]:
    """The most values that are each parted from all the rest by an unlikely gap."""
    if len(tally) < 3:
        return []
    values = tally.index.to_numpy(float)
    distances = np.abs(values - values[(len(values) - 1) // 2])
    order = np.argsort(-distances, kind="stable")[:-1]  # The median itself has no distance.
    values, counts, logs = values[order], tally.to_numpy()[order], np.log(distances[order])
    spacings = -np.diff(logs)
    for far in range(min(_MAX_SENTINELS, len(spacings)), 0, -1):
        gaps, repeats = logs[:far] - logs[far], counts[:far]
        if gaps[-1] < _CODE_GAP:
            continue
        # Only the outer half of the other values is a tail.
        tail = spacings[far:][: min(_SPACINGS, (len(spacings) - far) // 2)]
        total = tail @ np.arange(1, len(tail) + 1) + _PRIOR_SPACINGS * _PRIOR_WEIGHT
        chances = (1 + repeats * gaps / total) ** -(len(tail) + _PRIOR_SPACINGS)

        is_code = np.array([*map(_looks_like_code, values[:far])]) & (not _are_prices(values[far:]))
        is_parted = (is_code | (gaps >= _VAST_GAP)) & (chances < _UNLIKELY)
        if len(tail) > _PRIOR_SPACINGS:
            is_wide = gaps >= np.where(repeats >= _REPEATED, _REPEATED_GAP, _SINGLE_GAP)
            is_parted |= is_wide & (chances < _VERY_UNLIKELY)
        shares = repeats / tally.sum()
        are_few = (
            shares.sum() < _MOST_SHARE_OF_CODES and shares[~is_code].sum() < _MOST_SHARE_OF_OTHERS
        )
        if is_parted.all() and are_few:
            return list(values[:far].tolist())
    return []


def _are_prices(values: Floats) -> bool:
    """Whether most values end in 9. Beside 19.99 and 249, a 999 is just another price."""
    return bool(np.mean([as_text(each).endswith("9") for each in values[:_SPACINGS]]) > 0.5)


def _negative_codes(tally: pd.Series) -> list[float]:
    """Codes such as -999 in a quantity that is otherwise never negative. They need not be far out,
    but must not continue the lowest values, as -1 does below 0, 1 and 2."""
    negative, others = tally[tally.index < 0], tally.index[tally.index >= 0]
    if negative.empty or len(others) < 3:
        return []
    is_most = negative.sum() >= _MOST_SHARE_OF_CODES * tally.sum()
    if is_most or not all(map(_looks_like_code, negative.index)):
        return []
    lowest = others[:5]
    is_apart = (negative.index <= -9) | (lowest[0] - negative.index > lowest[-1] - lowest[0])
    return list(negative.index[is_apart].tolist())


def describe_places(unit: object, places: Sequence[object], file: str = "") -> str:
    """Return a phrase such as "lines 4, 9, 17 of north.csv"."""
    listed = named(list(map(str, places)), _LISTED_PLACES)
    listed += f" of {file}" if file else ""
    return f"{unit or 'row'}{'s' if len(places) > 1 else ''} {listed}"


def describe_sentinels(
    values: Collection[float],
    column: str,
    places: str,
    advice: str = "If such values are real, set `keep_extremes`",
) -> str:
    """Describe the rows. Only codes are quoted, since any other value may be someone's number."""
    codes = [as_text(each) for each in sorted(set(values)) if _looks_like_code(each)]
    what = f"looks like a code for unknown ({', '.join(codes[:4])})" if codes else ""
    if len(codes) < len(set(values)):
        what += f"{' or ' if codes else ''}is far beyond all other values"
    return f"{counted(len(values), 'row')} whose {column!r} {what}, at {places}. {advice}"


def warn_of_sentinels(outcomes: Floats, name: str) -> None:
    """Warn of sentinels, on behalf of a function that is handed arrays and uses every row."""
    found = np.flatnonzero(np.isin(outcomes, find_sentinels(value_tally(outcomes))))
    if len(found):
        places = describe_places("position", found.tolist())
        advice = "Unless such values are real, leave those rows out, as a run does"
        rows = describe_sentinels(outcomes[found].tolist(), name, places, advice)
        warnings.warn(f"Used {rows}.", DataWarning, stacklevel=3)
