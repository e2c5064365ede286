"""What is done about each source's labels: slices are set aside, and the rest must hold up."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.checks.findings import Finding
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.consensus import Consensus
from fairsieve.screening.auto.constants import CLEAR, CLEAR_EDGE, DEPTH, ROUNDS
from fairsieve.screening.auto.reasons import Rates
from fairsieve.screening.auto.slice_search import condition_cost
from fairsieve.screening.auto.slices import Slice, SliceTests
from fairsieve.stats.newton import fit_logistic, logistic_loss

_WEAK_PRIOR = 0.2


@dataclass(frozen=True)
class _Explanation:
    finding: Finding
    inside: Mask
    cost: float
    """What choosing its rule gains by chance, in log likelihood."""


@dataclass(frozen=True)
class LabelChecks:
    rows: BinnedRows
    consensuses: Sequence[Consensus]
    core: Mask
    target: str

    def findings(
        self,
        linear: Mapping[int, Finding],
        mended: Collection[int],
        declared: Collection[str],
        alpha: float,
    ) -> dict[int, list[Finding]]:
        """Each source's findings. One slice can hide another, so the rest of a source in which any
        is found is searched again.

        The `linear` findings are about whole sources as they came. Where a column is `mended`, or
        a slice is set aside, that may have been their cause, and the rest is judged anew.
        """
        chosen: dict[int, list[_Explanation]] = {source: [] for source in range(len(self.core))}
        failed = {source for source, each in linear.items() if each.action == "reject"}
        # A straight line misjudges some populations, so the trees may acquit.
        acquitted = {s for s in failed if not self._is_constant(s) and self._skill(s) > CLEAR}
        whole = {source: linear[source] for source in failed - acquitted - {*mended}}
        rest, searched, floor = self, np.arange(len(self.core)), 0.0
        for _ in range(ROUNDS):
            tests = SliceTests(rest.rows, self.core)
            share = alpha * len(searched) / len(self.core)
            slices, floor = tests.find(rest.consensuses, searched, declared, share, floor)
            weights, trimmed = rest.rows.weights.copy(), []
            for source in sorted({s for each in slices for s in each.convicted} & {*searched}):
                own = self.rows.rows_of[source]
                new = self._explanations(source, slices, whole.pop(source, None), weights[own] > 0)
                is_new = np.any([each.inside for each in new], axis=0)
                # A wider rule takes the place of one that it holds.
                chosen[source] = [e for e in chosen[source] if (e.inside & ~is_new).any()] + new
                if all(each.finding.action == "set_aside" for each in new):
                    weights[own[is_new]] = 0
                    trimmed.append(source)
            if not len(searched := np.array(trimmed, int)):
                break
            rest = rest._weighted(weights)

        found = {source: [each.finding for each in own] for source, own in chosen.items()}
        for source in searched.tolist():  # Each search found more.
            found[source][-1] = replace(found[source][-1], action="reject")
        for source, findings in found.items():
            if source in whole:
                findings.append(whole[source])
            elif findings or source in mended:
                if all(each.action == "set_aside" for each in findings):
                    findings += filter(None, [rest._of_the_rest(source, source in failed)])
            elif source in acquitted:
                findings.append(replace(linear[source], test="blurred", action="note"))
            else:
                findings += filter(None, [linear.get(source)])
        return found

    def _weighted(self, weights: Floats) -> "LabelChecks":
        rows = replace(self.rows, weights=weights)
        return replace(self, rows=rows, consensuses=[c.refitted(rows) for c in self.consensuses])

    def _explanations(
        self, source: int, slices: Sequence[Slice], whole: Finding | None, left: Mask
    ) -> list[_Explanation]:
        """One fault can fail many checks. Keep the best explanation, and then each that still
        explains much of the rows that are `left`."""
        rows, own = self.rows, self.rows.rows_of[source]
        options = [self._of_slice(each, own) for each in slices if source in each.convicted]
        options += [_Explanation(whole, left, 0)] if whole else []

        def worth(option: _Explanation) -> float:
            kept = own[option.inside & left]
            return max(_misfit(c, kept, rows.weights[kept]) for c in self.consensuses) - option.cost

        chosen, least = [], -np.inf
        while options and worth(best := max(options, key=worth)) > least:
            chosen.append(best)
            left, least = left & ~best.inside, DEPTH * condition_cost(rows.conditions)
            options = [o for o in options if 2 * np.sum(o.inside & left) > o.inside.sum()]
        return chosen

    def _of_slice(self, found: Slice, own: Indices) -> _Explanation:
        rows, departure = self.rows, found.departure
        inside = np.isin(own, rows.conditions.select(own, found.conjunction))
        odds = departure.consensus.shared_odds[own]
        usual = odds + found.usual_shift * departure.basis(odds)
        facts = self._rates(departure.consensus, own, usual).compared(inside, bool(departure.slope))
        rule, cost = rows.rule(found.conjunction), condition_cost(rows.conditions)
        finding = Finding("slice", self.target, facts, rule=rule, test="labels", action="set_aside")
        return _Explanation(finding, inside, cost * len(found.conjunction))

    def _rates(self, consensus: Consensus, own: Indices, odds: Floats) -> Rates:
        weights = self.rows.weights[own]
        yes = weights * consensus.yes[own]
        return Rates(consensus.indicator, odds, weights, yes)

    def _used(self, source: int) -> Indices:
        own = self.rows.rows_of[source]
        return np.asarray(own[self.rows.weights[own] > 0])

    def _is_constant(self, source: int) -> bool:
        return len(np.unique(self.rows.sources.outcomes[self._used(source)])) == 1

    def _skill(self, source: int) -> float:
        """The log likelihood by which the consensus predicts a source better than its mere level
        does, as a mean over the indicators. It is negative if the labels are unrelated to the rows.
        """
        own, gains = self._used(source), []
        counts = self.rows.sources.count_of_row[own]
        for consensus in self.consensuses:
            odds, yes = consensus.shared_odds[own], counts * consensus.yes[own]
            gains.append(_least_loss(0 * odds, yes, counts) - _least_loss(odds, yes, counts))
        return float(np.mean(gains))

    def _of_the_rest(self, source: int, has_failed: bool) -> Finding | None:
        """The rest of a source harms if it has one outcome where the consensus expects others. If
        the whole `has_failed`, so does a rest that its mere level predicts clearly better."""
        if not len(own := self._used(source)):
            return None
        weights, is_constant = self.rows.weights[own], self._is_constant(source)
        losses = [
            logistic_loss(each.shared_odds[own], weights * each.yes[own], weights)
            for each in self.consensuses
        ]
        if is_constant:
            harms = (has_failed or len(own) < len(self.rows.rows_of[source])) and max(
                losses
            ) > CLEAR_EDGE
        else:
            harms = has_failed and self._skill(source) < -CLEAR
        if not harms:
            return None
        worst = self.consensuses[losses.index(max(losses))]
        rates = self._rates(worst, own, worst.shared_odds[own])
        facts = rates.compared(np.ones(len(own), bool), by_halves=not is_constant)
        return Finding("labels", self.target, facts, action="reject")


def _least_loss(odds: Floats, yes: Floats, weights: Floats, with_slope: bool = False) -> float:
    """The log loss of η + a, or of η + a + b (η − mean η), with the best a and b."""
    basis = np.array([np.ones(len(odds)), odds - odds.mean()])[: 1 + with_slope]
    fit = fit_logistic(basis, yes, weights, odds, _WEAK_PRIOR)
    return logistic_loss(odds + fit @ basis, yes, weights)


def _misfit(consensus: Consensus, rows: Indices, weights: Floats) -> float:
    """The log likelihood that some rows gain by a level and a slope of their own."""
    if not len(rows):
        return 0.0
    odds, yes = consensus.shared_odds[rows], weights * consensus.yes[rows]
    return logistic_loss(odds, yes, weights) - _least_loss(odds, yes, weights, with_slope=True)
