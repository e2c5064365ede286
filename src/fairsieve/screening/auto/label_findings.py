"""One fault can fail many checks. Of those, keep the few that explain a source's labels best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairsieve.arrays import Indices, Mask
from fairsieve.checks.findings import Finding
from fairsieve.groups.rules import EVERYONE
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.consensus import Consensus
from fairsieve.screening.auto.constants import DEPTH
from fairsieve.screening.auto.reasons import Rates
from fairsieve.screening.auto.score_tests import likelihood_gain
from fairsieve.screening.auto.slice_search import condition_cost
from fairsieve.screening.auto.slices import Slice


@dataclass(frozen=True)
class _Explanation:
    finding: Finding
    inside: Mask
    cost: float
    """What choosing its rule gains by chance, in log likelihood."""


def label_findings(
    rows: BinnedRows,
    source: int,
    consensuses: Sequence[Consensus],
    slices: Sequence[Slice],
    linear: Finding | None,
    target: str,
) -> list[Finding]:
    """The best explanation, and then each that still explains much of the rows that are left."""
    own, cost = rows.rows_of[source], condition_cost(rows.conditions)
    options = [_of_slice(each, rows, own, target) for each in slices if source in each.convicted]
    chosen = []
    if linear and options and linear.kind == "labels":
        options.append(
            _Explanation(linear, (linear.rule or EVERYONE).holds(rows.frame.iloc[own]), 0)
        )
    elif linear:
        chosen.append(linear)

    def worth(option: _Explanation) -> float:
        kept = own[option.inside & left]
        weights = rows.weights[kept]
        gains = (
            likelihood_gain(c.shared_odds[kept], weights, weights * c.yes[kept])
            for c in consensuses
        )
        return max(gains) / 2 - option.cost

    left, least = np.ones(len(own), bool), -np.inf
    while options and worth(best := max(options, key=worth)) > least:
        chosen.append(best.finding)
        left, least = left & ~best.inside, DEPTH * cost
        options = [each for each in options if 2 * np.sum(each.inside & left) > each.inside.sum()]
    return chosen


def _of_slice(found: Slice, rows: BinnedRows, own: Indices, target: str) -> _Explanation:
    inside = np.isin(own, rows.conditions.select(own, found.conjunction))
    departure, rule = found.departure, rows.rule(found.conjunction)
    odds, weights = departure.consensus.shared_odds[own], rows.weights[own]
    usual = odds + found.usual_shift * departure.basis(odds)
    yes = weights * departure.consensus.yes[own]
    rates = Rates(departure.consensus.indicator, usual, weights, yes, np.ones(len(own), int))
    facts = rates.compared(inside, by_halves=bool(departure.slope))
    finding = Finding("slice", target, facts, rule=rule, test="labels")
    return _Explanation(finding, inside, condition_cost(rows.conditions) * len(found.conjunction))
