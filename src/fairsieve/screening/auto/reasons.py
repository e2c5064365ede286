"""Labels that disagree, as a finding: in the user's own names, and with the size of the effect."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.errors import counted
from fairsieve.groups.bands import fit_levels
from fairsieve.groups.rules import Rule
from fairsieve.screening.auto.checks import CheckResults
from fairsieve.screening.auto.score_tests import LEVEL, likelihood_gain
from fairsieve.screening.encoded import EncodedSources
from fairsieve.screening.findings import Finding
from fairsieve.table.roles import Roles

_MAX_GROUPS_WEIGHED = 20


@dataclass(frozen=True)
class Rates:
    """Of some rows: how often a fact holds, and the log odds that the consensus gives it."""

    indicator: str
    odds: Floats
    counts: Floats
    yes: Floats
    given_rows: Indices

    @classmethod
    def of(cls, found: CheckResults, source: int) -> "Rates":
        block, indicator = found.relation.blocks[source], found.relation.indicator
        return cls(indicator, found.expected[source], block.counts, block.yes, block.given_rows)

    def _within(self, inside: Mask) -> tuple[float, float, int]:
        seen, expected = self.yes[inside].sum(), self.counts[inside] @ expit(self.odds[inside])
        size = self.counts[inside].sum()
        return seen / size, expected / size, int(self.given_rows[inside].sum())

    def level(self, inside: Mask) -> str:
        seen, expected, rows = self._within(inside)
        return f"{seen:.0%} have {self.indicator}, {expected:.0%} expected, {counted(rows, 'row')}"

    def slope(self, inside: Mask) -> str:
        likelier = self.odds > np.average(self.odds[inside], weights=self.counts[inside])
        if not (inside & likelier).any() or not (inside & ~likelier).any():
            return self.level(inside)
        high, low = (self._within(inside & half) for half in (likelier, ~likelier))
        return (
            f"{high[0]:.0%} have {self.indicator} where {high[1]:.0%} is expected, and "
            f"{low[0]:.0%} where {low[1]:.0%} is expected, {counted(high[2] + low[2], 'row')}"
        )


def linear_finding(
    source: int,
    results: Sequence[CheckResults],
    groups: Sequence[Rule],
    sources: EncodedSources,
    roles: Roles,
) -> Finding:
    """Of the failed checks, the one that accounts for most of the disagreement."""
    rows = sources.patterns.iloc[sources.samples[source].patterns]

    def gain_of(found: CheckResults, group: int) -> float:
        rates, inside = Rates.of(found, source), groups[group].holds(rows)
        return likelihood_gain(rates.odds[inside], rates.counts[inside], rates.yes[inside])

    failures = [
        (gain_of(each, group), place, group)
        for place, each in enumerate(results)
        for group in _failed_groups(each, source)
    ]
    gain, place, group = max(failures, default=(0.0, 0, 0))
    omnibus = max(results, key=lambda each: each.omnibus_severity[source])
    if not group and omnibus.omnibus_severity[source] > 1:
        beyond = omnibus.omnibus[source]
        if not failures or beyond.statistic - beyond.degrees > gain:
            return Finding(
                "labels", roles.target_column, None, _by_column(omnibus, source, sources)
            )

    found, rule = results[place], groups[group] if group else None
    rates, where = Rates.of(found, source), f" where {rule}" if rule else ""
    is_level = found.deviates[source, :, group].argmax() == LEVEL and found.relation.is_label
    size = (rates.level if is_level else rates.slope)(groups[group].holds(rows))
    if found.relation.is_label:
        detail = f"labels disagree with the other sources{where}: {size}"
        return Finding("labels", roles.target_column, rule, detail)
    detail = f"the protected column disagrees with the other sources{where}: {size}"
    return Finding("protected", roles.protected, rule, detail)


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
    codes, rates = codes[sources.samples[source].patterns], Rates.of(found, source)
    surprise = np.bincount(codes, rates.yes - rates.counts * expit(rates.odds)) ** 2
    value = int(np.argmax(surprise / (np.bincount(codes, rates.counts) + 5)))
    size = rates.level(codes == value)
    where = sources.periods.in_time(values[value]) if sources.periods else values[value]
    return f"labels follow {column} unlike the other sources': where {where}, {size}"
