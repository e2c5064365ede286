"""Labels that disagree, as a finding: in the user's own names, and with the size of the effect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from fairsieve.arrays import Floats, Mask
from fairsieve.checks.findings import Finding
from fairsieve.screening.auto.checks import LEVEL, SLOPE, CheckResults


@dataclass(frozen=True)
class Rates:
    """How often an indicator holds in each row, and the log odds that the consensus gives it."""

    indicator: str
    odds: Floats
    counts: Floats
    yes: Floats

    def _within(self, inside: Mask) -> tuple[float, float]:
        seen, expected = self.yes[inside].sum(), self.counts[inside] @ expit(self.odds[inside])
        size = self.counts[inside].sum()
        return seen / size, expected / size

    def compared(self, inside: Mask, by_halves: bool = False) -> dict[str, Any]:
        """The facts of a finding: the seen and expected rates. A wrong slope shows
        `by_halves`: in the rows that the consensus finds likelier, and in the rest."""
        parts = [inside]
        if by_halves:
            likelier = self.odds > np.average(self.odds[inside], weights=self.counts[inside])
            if (inside & likelier).any() and (inside & ~likelier).any():
                parts = [inside & likelier, inside & ~likelier]
        return {"indicator": self.indicator, "rates": list(map(self._within, parts))}


def linear_finding(
    source: int, results: Sequence[CheckResults], column: str, harms: bool
) -> Finding | None:
    """How a source differs most in a column, which is the target or the protected one. Harmful
    labels reject it, and a harmful protected column is blanked."""
    is_label = results[0].relation.is_label
    for check in (SLOPE, LEVEL):
        found = results[int(np.argmax([each.differences[source, check] for each in results]))]
        if found.differences[source, check] > 1:
            break
    else:
        return None
    block = found.relation.blocks[source]
    rates = Rates(found.relation.indicator, found.expected[source], block.counts, block.yes)
    is_flatter = check == SLOPE
    facts = rates.compared(np.ones(len(block.counts), bool), by_halves=is_flatter)
    if not is_label:
        return Finding("protected", column, facts, action="blank" if harms else "note")
    if harms:
        return Finding("labels", column, facts, action="reject")
    return Finding(
        "labels", column, facts, test="blurred" if is_flatter else "level", action="note"
    )
