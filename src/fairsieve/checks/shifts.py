"""How a column's new rows differ from the earlier ones: how surely, how much, and in what way.

A run of bins holds a share p of n new rows, and held q of m earlier ones, with r the share of both
together. The evidence is n KL(p ‖ r) + m KL(q ‖ r), which chance takes past t with a probability
of about 2 exp(−t) at most. The size is Cohen's h = 2 |asin √p − asin √q|, by which 50% and 60%
are as far apart as 1% and 4%, or none and 1%.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import special

from fairsieve.arrays import Floats
from fairsieve.checks.bins import CategoryBins, NumberBins, number_in_words
from fairsieve.checks.columns import ColumnSummary, Facts, diagnose
from fairsieve.checks.findings import Finding
from fairsieve.checks.tally import Histogram
from fairsieve.stats.intervals import ratio

_ALIKE = 0.25
"""Two numbers look alike if their means and spreads are within this many standard deviations."""
_FOR_MISSING = 1.1
"""The factor that favours a shift in missing values, which moves every other share too."""


def sizes(now: Histogram, then: Histogram) -> Floats:
    """Cohen's h for the share of each run: (scopes, runs)."""
    angles = [np.arcsin(np.sqrt(each.run_shares)) for each in (now, then)]
    return np.asarray(2 * np.abs(angles[0] - angles[1]))


def evidences(now: Histogram, then: Histogram) -> Floats:
    """The evidence that the share of each run has changed: (scopes, runs)."""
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
) -> dict[int, Finding]:
    """For each scope that has one, the surest shift of those that are large enough. `chance` is
    that of finding one in a scope that has not changed."""
    return {
        scope: described(now[[scope]], then[[scope]], run, strangers)
        for scope, (run, _) in surest_runs(now, then, chance, least_size).items()
    }


def surest_runs(
    now: Histogram, then: Histogram, chance: Floats | float, least_size: Floats | float
) -> dict[int, tuple[int, float]]:
    """The run of bins of each shift that `find_shifts` gives, and its evidence."""
    size, evidence = sizes(now, then), evidences(now, then)
    needed = np.log(2 * size.shape[1] / np.reshape(chance, (-1, 1)))
    counts = (evidence > needed) & (size >= np.reshape(least_size, (-1, 1)))
    # Of a run and the rest, which have the same evidence, the one that grew is easier to read.
    merit = counts * evidence * (1 + 1e-6 * (now.run_shares > then.run_shares))
    merit[:, -1] *= _FOR_MISSING
    best, scopes = merit.argmax(axis=1), np.flatnonzero(counts.any(axis=1)).tolist()
    return {scope: (int(best[scope]), float(evidence[scope, best[scope]])) for scope in scopes}


def outliers(now: Histogram) -> Finding | None:
    """The first scope's rows beyond the plausible limits. A single such row may matter, since
    someone acts on its score."""
    if not isinstance(now.bins, NumberBins) or not (rows := round(now.outliers[0])):
        return None
    facts = {"rows": rows, "limits": now.bins.limits}
    return Finding("range", now.bins.name, facts, test="outliers")


def described(now: Histogram, then: Histogram, run: int, strangers: Sequence[str]) -> Finding:
    """One scope's shift in a run of bins, of the kind that the checks of a column give it."""
    bins, new, old = now.bins, now.run_shares[0, run], then.run_shares[0, run]
    first, stop = bins.runs[run]
    facts: Facts = {"values": bins.describe(first, stop), "shares": (new, old)}
    facts |= {"size": sizes(now, then)[0, run], "run": (first, stop)}
    facts["of_length"] = isinstance(bins, NumberBins) and bins.of_length
    found = None
    if first == bins.width - 1:
        found = diagnose(bins.name, ColumnSummary(missing=new), ColumnSummary(missing=old))
    elif isinstance(bins, CategoryBins) and first == len(bins.levels) and new > old:
        found = Finding("new values", bins.name, {"examples": strangers})
    elif not np.isnan(means := (now.mean[0], then.mean[0])).any():
        found = diagnose(bins.name, *_summaries(now, then))
        facts["means"] = means if isinstance(bins, NumberBins) else None
    found = found or Finding("shifted", bins.name)
    return replace(found, facts={**found.facts, **facts})


def _summaries(now: Histogram, then: Histogram) -> tuple[ColumnSummary, ColumnSummary]:
    """The new and the earlier rows of one scope. One value counts only if it is the only one."""
    top = int(now.shares[0, :-1].argmax())
    if isinstance(now.bins, CategoryBins):
        value, is_constant = now.bins.describe(top, top + 1), now.shares[0, top] == 1
        new, old = ColumnSummary(), ColumnSummary()
    else:
        value, is_constant = number_in_words(now.mean[0]), not now.deviation[0] and now.size[0] > 1
        new, old = (
            ColumnSummary(h.size[0], h.mean[0], h.deviation[0], outside=h.shares[0, [0, -2]].sum())
            for h in (now, then)
        )
    if is_constant:
        new = replace(new, value=value, value_share=1.0)
        old = replace(old, value=value, value_share=then.shares[0, top])
    return new, old


def with_swaps(shifts: Sequence[tuple[Finding, Histogram, Histogram]]) -> list[Finding]:
    """One scope's shifts, with the kind `swapped` where two numbers each look as the other did."""

    def resembles(now: Histogram, then: Histogram) -> bool:
        apart = np.abs([now.mean - then.mean, now.deviation - then.deviation])
        return bool((apart < _ALIKE * then.deviation).all())

    found = {shift.column: shift for shift, _, _ in shifts}
    for (one, now, then), (other, its_now, its_then) in combinations(shifts, 2):
        if resembles(now, its_then) and resembles(its_now, then) and not resembles(now, then):
            for own, partner in ((one, other), (other, one)):
                facts = {**own.facts, "partner": partner.column}
                found[own.column] = replace(own, kind="swapped", facts=facts)
    return list(found.values())
