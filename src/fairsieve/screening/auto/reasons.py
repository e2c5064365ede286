"""A failed check as a sentence, in the user's own names and with the size of the effect."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from fairsieve.arrays import Mask
from fairsieve.errors import counted
from fairsieve.groups.bands import fit_levels
from fairsieve.groups.rules import Rule
from fairsieve.screening.auto.checks import CheckResults
from fairsieve.screening.auto.score_tests import LEVEL, likelihood_gain
from fairsieve.screening.encoded import EncodedSources

_MAX_GROUPS_WEIGHED = 20


def reason_for(
    source: int, results: Sequence[CheckResults], groups: Sequence[Rule], sources: EncodedSources
) -> str:
    """Of the failed checks, the one that accounts for most of the disagreement."""
    rows = sources.patterns.iloc[sources.samples[source].patterns]
    failures = [
        (
            likelihood_gain(
                each.relation.blocks[source], each.expected[source], groups[group].holds(rows)
            ),
            place,
            group,
        )
        for place, each in enumerate(results)
        for group in _failed_groups(each, source)
    ]
    gain, place, group = max(failures, default=(0.0, 0, 0))
    omnibus = max(results, key=lambda each: each.omnibus_severity[source])
    if not group and omnibus.omnibus_severity[source] > 1:
        beyond = omnibus.omnibus[source]
        if not failures or beyond.statistic - beyond.degrees > gain:
            return _by_column(omnibus, source, sources)

    found = results[place]
    is_level = found.deviates[source, :, group].argmax() == LEVEL and found.relation.is_label
    size = (_level if is_level else _slope)(found, source, groups[group].holds(rows))
    subject = "labels disagree" if found.relation.is_label else "the protected column disagrees"
    where = f" where {groups[group]}" if group else ""
    return f"{subject} with the other sources{where}: {size}"


def _failed_groups(found: CheckResults, source: int) -> list[int]:
    failed = np.flatnonzero(found.severity[source].max(axis=0) > 1)
    strongest = np.argsort(-found.deviates[source].max(axis=0)[failed], kind="stable")
    return [int(group) for group in failed[strongest[:_MAX_GROUPS_WEIGHED]]]


def _by_column(found: CheckResults, source: int, sources: EncodedSources) -> str:
    """The column that the omnibus check points to, and its most surprising value."""
    column = (
        found.relation.features[found.omnibus[source].worst_column] or sources.patterns.columns[0]
    )
    values, codes = fit_levels(sources.patterns[column])
    codes = codes[sources.samples[source].patterns]
    block, chances = found.relation.blocks[source], expit(found.expected[source])
    surprise = np.bincount(codes, block.yes - block.counts * chances) ** 2
    value = int(np.argmax(surprise / (np.bincount(codes, block.counts) + 5)))
    size = _level(found, source, codes == value)
    return f"labels follow {column} unlike the other sources': where {values[value]}, {size}"


def _rates(found: CheckResults, source: int, inside: Mask) -> tuple[float, float, int]:
    block, chances = found.relation.blocks[source], expit(found.expected[source])
    seen, expected = (each[inside].sum() for each in (block.yes, block.counts * chances))
    size = block.counts[inside].sum()
    return seen / size, expected / size, int(block.given_rows[inside].sum())


def _level(found: CheckResults, source: int, inside: Mask) -> str:
    seen, expected, rows = _rates(found, source, inside)
    indicator = found.relation.indicator
    return f"{seen:.0%} have {indicator}, {expected:.0%} expected, {counted(rows, 'row')}"


def _slope(found: CheckResults, source: int, inside: Mask) -> str:
    odds, counts = found.expected[source], found.relation.blocks[source].counts
    likelier = odds > np.average(odds[inside], weights=counts[inside])
    if not (inside & likelier).any() or not (inside & ~likelier).any():
        return _level(found, source, inside)
    high, low = (_rates(found, source, inside & half) for half in (likelier, ~likelier))
    return (
        f"{high[0]:.0%} have {found.relation.indicator} where {high[1]:.0%} is expected, and "
        f"{low[0]:.0%} where {low[1]:.0%} is expected, {counted(high[2] + low[2], 'row')}"
    )
