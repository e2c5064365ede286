"""How a column's new rows differ from the earlier ones: how surely, how much, and in what way.

A run of bins holds a share p of n new rows, and held q of m earlier ones, with r the share of both
together. The evidence is n KL(p ‖ r) + m KL(q ‖ r), which chance takes past t with a probability
of about 2 exp(−t) at most. The size is Cohen's h = 2 |asin √p − asin √q|, by which 50% and 60%
are as far apart as 1% and 4%, or none and 1%.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import special

from fairsieve.arrays import Floats
from fairsieve.checks.bins import CategoryBins, NumberBins, number_in_words
from fairsieve.checks.tally import Histogram
from fairsieve.errors import counted, such_as
from fairsieve.stats.intervals import ratio

_OTHER_UNITS = 1.5
"""The least factor that is taken for a change of units."""
_ALIKE = 0.25
_FOR_MISSING = 1.1
"""Missing values move every other share too, and are the plainer thing to say."""


@dataclass(frozen=True)
class Shift:
    kind: str
    column: str
    detail: str
    size: float
    evidence: float = 0.0


def sizes(now: Histogram, then: Histogram) -> Floats:
    """(scopes, runs)"""
    angles = [np.arcsin(np.sqrt(each.run_shares)) for each in (now, then)]
    return np.asarray(2 * np.abs(angles[0] - angles[1]))


def evidences(now: Histogram, then: Histogram) -> Floats:
    """(scopes, runs)"""
    pairs = [(each.size[:, None], each.run_shares) for each in (now, then)]
    (n, p), (m, q) = pairs
    both = np.nan_to_num(ratio(n * p + m * q, n + m)).clip(1e-15, 1 - 1e-15)
    first, second = (
        rows * (special.rel_entr(share, both) + special.rel_entr(1 - share, 1 - both))
        for rows, share in pairs
    )
    return np.asarray(first + second)


def find_shifts(
    now: Histogram,
    then: Histogram,
    chance: Floats | float,
    least_size: Floats | float,
    strangers: Sequence[str] = (),
) -> dict[int, Shift]:
    """For each scope that has one, the surest shift of those that are large enough. `chance` is
    that of finding one in a scope that has not changed."""
    size, evidence = sizes(now, then), evidences(now, then)
    needed = np.log(2 * size.shape[1] / np.reshape(chance, (-1, 1)))
    counts = (evidence > needed) & (size >= np.reshape(least_size, (-1, 1)))
    # Of a run and the rest, which have the same evidence, the one that grew is easier to read.
    merit = counts * evidence * (1 + 1e-6 * (now.run_shares > then.run_shares))
    merit[:, -1] *= _FOR_MISSING
    best = merit.argmax(axis=1)
    found = {}
    for scope in np.flatnonzero(counts.any(axis=1)).tolist():
        run = int(best[scope])
        kind, detail = diagnose(now[[scope]], then[[scope]], run, strangers)
        found[scope] = Shift(kind, now.bins.name, detail, size[scope, run], evidence[scope, run])
    return found


def outliers(now: Histogram) -> Shift | None:
    """In the first scope. A single such row may matter, since someone acts on its score."""
    if not isinstance(now.bins, NumberBins) or not (rows := round(now.outliers[0])):
        return None
    low, high = (f"{limit:g}" for limit in now.bins.limits)
    detail = f"in {counted(rows, 'row')} it is outside {low} to {high}, a generous range"
    return Shift("range", now.bins.name, detail, np.pi)


def _share_beyond(histogram: Histogram) -> float:
    """Of a number's first scope, beyond its outer edges."""
    return float(histogram.shares[0, [0, -2]].sum())


def diagnose(
    now: Histogram, then: Histogram, run: int, strangers: Sequence[str] = ()
) -> tuple[str, str]:
    """For one scope: the kind of its shift, and a clause that describes it."""
    bins, new, old = now.bins, now.run_shares[0, run], then.run_shares[0, run]
    first, stop = bins.runs[run]
    what = "lengths" if isinstance(bins, NumberBins) and bins.of_length else "values"
    detail = f"{new:.1%} of its {what} are {bins.describe(first, stop)}, against {old:.1%} before"
    if first == bins.width - 1:
        return "missing" if new > old else "shifted", detail
    if isinstance(bins, CategoryBins):
        if first == len(bins.levels) and new > old:
            return "new values", detail + such_as(strangers)
        return "constant" if now.shares.max() == 1 else "shifted", detail

    means = now.mean[0], then.mean[0]
    if np.isnan(means).any():
        return "shifted", detail
    mean, earlier = map(number_in_words, means)
    if not now.deviation[0] and now.size[0] > 1:
        return "constant", f"its {what} are all {mean}, where the mean was {earlier}"
    detail += f"; the mean went from {earlier} to {mean}"
    if factor := _common_factor(now, then):
        return "units", f"{detail}, as if multiplied by {factor:.2g}"
    return "range" if _share_beyond(now) > 0.05 + 2 * _share_beyond(then) else "shifted", detail


def _common_factor(now: Histogram, then: Histogram) -> float | None:
    """By which both the mean and the spread grew, if there is one."""
    if not now.mean[0] * then.mean[0] > 0 or not now.deviation[0] * then.deviation[0]:
        return None
    level, spread = np.log([now.mean[0] / then.mean[0], now.deviation[0] / then.deviation[0]])
    is_common = abs(level) > np.log(_OTHER_UNITS) and abs(level - spread) < _ALIKE * abs(level)
    return float(np.exp(level)) if is_common else None


def with_swaps(shifts: Sequence[tuple[Shift, Histogram, Histogram]]) -> list[Shift]:
    """Of one scope's shifts, those where two numbers each look as the other did are renamed."""

    def resembles(now: Histogram, then: Histogram) -> bool:
        apart = np.abs([now.mean - then.mean, now.deviation - then.deviation])
        return bool((apart < _ALIKE * then.deviation).all())

    found = {shift.column: shift for shift, _, _ in shifts}
    for (one, now, then), (other, its_now, its_then) in combinations(shifts, 2):
        if resembles(now, its_then) and resembles(its_now, then) and not resembles(now, then):
            for own, partner in ((one, other), (other, one)):
                detail = f"it looks swapped with {partner.column}: {own.detail}"
                found[own.column] = replace(own, kind="swapped", detail=detail)
    return list(found.values())
