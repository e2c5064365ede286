"""Which shifts in the columns and the outputs become alerts, and where each is said to be.

An alert takes evidence that holds over all columns and scopes at once, and a size that matters.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairsieve.arrays import Floats, Indices, sums_by
from fairsieve.checks.bins import NumberBins
from fairsieve.checks.findings import Finding
from fairsieve.checks.shifts import find_shifts, sizes, with_swaps
from fairsieve.checks.tally import Histogram, Tally
from fairsieve.model.summary import PREDICTION, Summary
from fairsieve.monitoring.scan import Scan, Subject
from fairsieve.results import Drift
from fairsieve.table.target import Target

LEAST_SIZE = 0.2
"""The least shift that matters, as Cohen's h. It is that of a small effect."""
_SHARES_OF_CHANCE = (0.4, 0.4, 0.2)
"""How the chance of a false alert is shared among everyone, the groups and the sources."""
_SLIGHT_MOVE = 0.1
"""As a share of the rarer side's mean probability."""
_WIDESPREAD = 0.8
"""A shift in scopes that hold this share of the rows is everyone's."""
_FOR_SIMPLICITY = 0.85
"""What evidence is multiplied by for each condition that it takes to say where a shift is."""


@dataclass(frozen=True)
class DriftTests:
    """New rows against a model's summary of its training rows.

    The scopes are the model's groups, of which the first is everyone, and the new sources.
    """

    summary: Summary
    scan: Scan

    @cached_property
    def _groups(self) -> int:
        return len(self.summary.groups)

    def _counterparts(self, stored: Tally) -> Indices:
        """Each new source's scope in the summary, or everyone's if it has none there."""
        scopes = enumerate(self.summary.sources, self._groups)
        known = {name: scope for scope, name in scopes if stored.rows[scope]}
        return np.array([known.get(name, 0) for name in self.scan.sources])

    def _expected(self, stored: Tally, now: Tally) -> Tally:
        """The tally to expect in each scope. Honest sources differ, so each is compared with its
        own past, and everyone with a mix of the sources that have come."""
        counterparts = self._counterparts(stored)
        weights = sums_by(counterparts, now.weights[self._groups :], len(stored.rows))
        return stored.mixed(weights).followed_by(stored[1 : self._groups], stored[counterparts])

    def _least_sizes(
        self, stored: Histogram, expected: Histogram, is_new: Floats, other_mix: float
    ) -> Floats:
        """The least size of a shift that matters in each scope.

        A group's own mix of sources is unknown. So it is allowed twice the change that the mix
        explains for everyone, and a part of what sources differ by. A source without a past may
        differ half as much again as any known one does.
        """
        by_mix = sizes(expected[[0]], stored[[0]]).max()
        known = self._groups + np.flatnonzero(stored.size[self._groups :])
        spread = sizes(stored[known], stored[[0]]).max(initial=0)
        of_groups = np.full(self._groups - 1, 2 * by_mix + spread * other_mix)
        allowed: Floats = np.hstack([0, of_groups, 1.5 * spread * is_new])
        return LEAST_SIZE + allowed

    def _shifts(
        self, subject: Subject, stored: Tally, chance: float, changed: Collection[str | None] = ()
    ) -> dict[int, list[Finding]]:
        """The shifts in each scope. The `changed` columns are known to differ for everyone."""
        now = self.scan.total(subject)
        expected, is_new = self._expected(stored, now), 1.0 * (self._counterparts(stored) == 0)
        counts = np.array([1, self._groups - 1, len(is_new)])
        chances = np.repeat(_SHARES_OF_CHANCE / counts.clip(1), counts) * chance / len(now.bins)
        found, other_mix = {}, self.summary.other_mix(self.scan.checked)
        for name, histogram in now.histograms.items():
            then, strangers = expected.histograms[name], now.strangers.get(name, ())
            least = self._least_sizes(stored.histograms[name], then, is_new, other_mix)
            found[name] = find_shifts(histogram, then, chances, least, strangers)

        by_scope = defaultdict(list)
        broken = {*changed, *(name for name, own in found.items() if 0 in self._located(own, now))}
        for name, shifts in found.items():
            # Where a column has changed for everyone, its groups hold other people than they did.
            sound = {s: shift for s, shift in shifts.items() if not broken & {*self._columns(s)}}
            for scope in self._located(sound, now):
                histograms = (each.histograms[name][[scope]] for each in (now, expected))
                by_scope[scope].append((shifts[scope], *histograms))
        return {scope: with_swaps(each) for scope, each in sorted(by_scope.items())}  # type: ignore[arg-type]

    def _columns(self, scope: int) -> list[str]:
        return self.summary.groups[scope].columns if scope < self._groups else []

    def _located(self, shifts: Mapping[int, Finding], now: Tally) -> list[int]:
        """The scopes that a column's shift is reported in. They are everyone, or some sources, or
        some groups on the same columns, whichever hold the most evidence."""
        families = defaultdict(list)
        for scope in shifts:
            families[scope >= self._groups, *self._columns(scope)].append(scope)

        def merit(scopes: list[int]) -> tuple[bool, float]:
            is_confined = now.weights[scopes].sum() < _WIDESPREAD * now.weights[0]
            conditions = len(self._columns(scopes[0])) + (scopes[0] >= self._groups)
            evidence = sum(shifts[scope].facts["evidence"] for scope in scopes)
            return is_confined or scopes == [0], evidence * _FOR_SIMPLICITY**conditions

        return max(families.values(), key=merit, default=[])

    def _placed(self, shift: Finding, scope: int) -> Finding:
        """The shift with its group or source."""
        if scope >= self._groups:
            return replace(shift, source=self.scan.sources[scope - self._groups])
        return replace(shift, rule=self.summary.groups[scope]) if scope else shift

    def column_alerts(self, chance: float) -> list[Finding]:
        """The shifts in the columns, the surest first."""
        by_scope = self._shifts("columns", self.summary.columns, chance)
        found = [self._placed(each, scope) for scope, own in by_scope.items() for each in own]
        return sorted(found, key=lambda each: -each.facts["evidence"])

    def output_alerts(
        self, chance: float, target: Target, in_columns: Sequence[Finding]
    ) -> Iterator[Finding]:
        """The shifts in the model's scores and decisions."""
        if not self.summary.outputs:
            return
        changed = [each.column for each in in_columns if not each.rule and not each.source]
        for scope, shifts in self._shifts("outputs", self.summary.outputs, chance, changed).items():
            for shift in shifts:
                is_label = shift.column == PREDICTION
                if target.classes and not is_label and self._is_slight(str(shift.column), scope):
                    continue
                output = "prediction" if is_label or not target.classes else "score"
                kind = "selection" if is_label else "score"
                yield self._placed(Finding(kind, None, {**shift.facts, "output": output}), scope)

    def _is_slight(self, score: str, scope: int) -> bool:
        """Whether a probability is nearly the same for all rows, old and new. A tiny move then
        changes every row's bin."""
        assert self.summary.outputs
        now = self.scan.total("outputs")
        new, old = (t.histograms[score] for t in (now, self._expected(self.summary.outputs, now)))
        moved = np.abs(new.mean - old.mean) + np.maximum(new.deviation, old.deviation)
        return bool((moved < _SLIGHT_MOVE * np.minimum(old.mean, 1 - old.mean))[scope])

    def drift(self) -> list[Drift]:
        """How far each column and output has moved, with or without an alert, the largest first."""
        found = self._drift("columns", self.summary.columns)
        if self.summary.outputs:
            found += self._drift("outputs", self.summary.outputs)
        return sorted(found, key=lambda each: -each.size)

    def _drift(self, subject: Subject, stored: Tally) -> list[Drift]:
        now = self.scan.total(subject)
        new, old = now[:1].histograms, self._expected(stored, now)[:1].histograms
        return [_drift_of(new[name], old[name], subject == "outputs") for name in new]


def _drift_of(now: Histogram, then: Histogram, is_output: bool) -> Drift:
    run = int((size := sizes(now, then)[0]).round(9).argmax())
    has_mean = isinstance(now.bins, NumberBins) and now.bins.edges
    return Drift(
        column=now.bins.name,
        is_output=is_output,
        size=size[run],
        values=now.bins.describe(*now.bins.runs[run]),
        share=now.run_shares[0, run],
        share_before=then.run_shares[0, run],
        mean=now.mean[0] if has_mean else None,
        mean_before=then.mean[0] if has_mean else None,
    )
