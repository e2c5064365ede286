"""Labels that disagree, as a finding: in the user's own names, and with the size of the effect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.checks.findings import Finding
from fairsieve.groups.bands import fit_levels
from fairsieve.groups.rules import Rule
from fairsieve.screening.auto.checks import CheckResults
from fairsieve.screening.auto.score_tests import LEVEL, likelihood_gain
from fairsieve.screening.encoded import EncodedSources
from fairsieve.table.roles import Roles

_MAX_GROUPS_WEIGHED = 20


@dataclass(frozen=True)
class Rates:
    """How often an indicator holds in each row, and the log odds that the consensus gives it."""

    indicator: str
    odds: Floats
    counts: Floats
    yes: Floats
    given_rows: Indices

    @classmethod
    def of(cls, found: CheckResults, source: int) -> "Rates":
        block, indicator = found.relation.blocks[source], found.relation.indicator
        return cls(indicator, found.expected[source], block.counts, block.yes, block.given_rows)

    def _within(self, inside: Mask) -> tuple[float, float]:
        seen, expected = self.yes[inside].sum(), self.counts[inside] @ expit(self.odds[inside])
        size = self.counts[inside].sum()
        return seen / size, expected / size

    def compared(self, inside: Mask, by_halves: bool = False) -> dict[str, Any]:
        """The facts of a finding: the seen and expected rates, and the rows. A wrong slope shows
        `by_halves`: in the rows that the consensus finds likelier, and in the rest."""
        parts = [inside]
        if by_halves:
            likelier = self.odds > np.average(self.odds[inside], weights=self.counts[inside])
            if (inside & likelier).any() and (inside & ~likelier).any():
                parts = [inside & likelier, inside & ~likelier]
        rows = int(self.given_rows[inside].sum())
        return {"indicator": self.indicator, "rates": list(map(self._within, parts)), "rows": rows}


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
            facts = _by_column(omnibus, source, sources)
            return Finding("labels", roles.target_column, facts, test="labels by column")

    found, rule = results[place], groups[group] if group else None
    is_level = found.deviates[source, :, group].argmax() == LEVEL and found.relation.is_label
    facts = Rates.of(found, source).compared(groups[group].holds(rows), by_halves=not is_level)
    if found.relation.is_label:
        return Finding("labels", roles.target_column, facts, rule=rule)
    return Finding("protected", roles.protected, facts, rule=rule)


def _failed_groups(found: CheckResults, source: int) -> list[int]:
    failed = np.flatnonzero(found.severity[source].max(axis=0) > 1)
    strongest = np.argsort(-found.deviates[source].max(axis=0)[failed], kind="stable")
    return [int(group) for group in failed[strongest[:_MAX_GROUPS_WEIGHED]]]


def _by_column(found: CheckResults, source: int, sources: EncodedSources) -> dict[str, Any]:
    """The column that the omnibus check points to, and its most surprising value."""
    column = (
        found.relation.features[found.omnibus[source].worst_column] or sources.patterns.columns[0]
    )
    values, codes = fit_levels(sources.patterns[column])
    codes, rates = codes[sources.samples[source].patterns], Rates.of(found, source)
    surprise = np.bincount(codes, rates.yes - rates.counts * expit(rates.odds)) ** 2
    value = int(np.argmax(surprise / (np.bincount(codes, rates.counts) + 5)))
    where = sources.periods.in_time(values[value]) if sources.periods else values[value]
    return rates.compared(codes == value) | {"feature": column, "among": where}
