"""Which shifts in the columns and the outputs become alerts, and where each is said to be.

An alert takes evidence that holds over all columns and scopes at once, and a size that matters.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairsieve.arrays import Floats, Indices, sums_by
from fairsieve.checks.bins import NumberBins, in_run
from fairsieve.checks.findings import Finding
from fairsieve.checks.shifts import described, sizes, surest_runs, with_swaps
from fairsieve.checks.tally import Histogram, Tally
from fairsieve.model.summary import PREDICTION, SCORE, Summary
from fairsieve.monitoring.mix import source_mix
from fairsieve.monitoring.periods import Stretch
from fairsieve.monitoring.scan import Scan, Subject
from fairsieve.monitoring.windows import Windows
from fairsieve.results import Drift

LEAST_SIZE = 0.2
"""The least shift that matters, as Cohen's h. It is that of a small effect."""
_SHARES_OF_CHANCE = (0.4, 0.4, 0.2)
"""How the chance of a false alert is shared among everyone, the groups and the sources."""
_SLIGHT_MOVE = 0.1
"""As a share of the rarer side's mean probability."""
_WIDESPREAD = 0.8
"""A shift in scopes that hold this share of the rows is everyone's."""
_NEARLY_ALL = 0.9
_FOR_SIMPLICITY = 0.85
"""What evidence is multiplied by for each condition that it takes to say where a shift is."""


class _Lead(NamedTuple):
    """A run of bins whose share has surely changed, in all rows or in one cell of the windows."""

    run: int
    evidence: float
    cell: int | None = None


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

    @cached_property
    def _mix(self) -> Floats:
        now = self.scan.total("columns")[self._groups :]
        return source_mix(self.summary, now, self.scan.sources)

    def _lacks_past(self, stored: Histogram) -> Floats:
        """1 for each new source that the training or test rows had too little of."""
        known = np.array(self.summary.sources, object)[stored.size[self._groups :] > 0]
        return 1.0 * ~np.isin(np.array(self.scan.sources, object), known)

    @cached_property
    def _source_shares(self) -> Floats:
        weights = self.scan.total("columns").weights[self._groups :]
        return np.asarray(weights / weights.sum())

    def other_mix(self, of_test: bool = False) -> float:
        return self.summary.other_mix(self._source_shares @ self._mix, of_test)

    @cached_property
    def _windows(self) -> Windows:
        return Windows.of(self.scan.periods, self.scan.source_codes, self.scan.sample().sampling)

    @cached_property
    def _in_windows(self) -> Floats:
        """Each source's share in each window: (cells, sources)."""
        return self._windows.shares(self.scan.source_codes, len(self.scan.sources))

    def _expected(self, stored: Tally) -> Tally:
        """The tally to expect in each scope. Honest sources differ, so each is compared with its
        own past, and everyone with a mix of the sources that have come."""
        mix = self._mix * (stored.rows > 0)
        mix[:, 0] += 1 - mix.sum(axis=1)
        everyone, *sources = map(stored.mixed, [self._source_shares @ mix, *mix])
        return everyone.followed_by(stored[1 : self._groups], *sources)

    def _least_sizes(self, subject: Subject, stored: Histogram, expected: Histogram) -> Floats:
        """The least size of a shift that matters in each scope.

        A group's own mix of sources is unknown. So it is allowed twice the change that the mix
        explains for everyone, and a part of what sources differ by. A source without a past may
        differ half as much again as any known one does, and its scores lack an own part.
        """
        by_mix = sizes(expected[[0]], stored[[0]]).max()
        known = self._groups + np.flatnonzero(stored.size[self._groups :])
        spread = sizes(stored[known], stored[[0]]).max(initial=0)
        of_groups = np.full(self._groups - 1, 2 * by_mix + spread * self.other_mix())
        is_new = self._lacks_past(stored)
        of_everyone = spread * (self._source_shares @ is_new) * (subject == "outputs")
        allowed: Floats = np.hstack([of_everyone, of_groups, 1.5 * spread * is_new])
        return LEAST_SIZE + allowed

    def _shifts(
        self, subject: Subject, stored: Tally, chance: float, changed: Collection[str | None] = ()
    ) -> list[Finding]:
        """The shifts, each in its scope and time. The `changed` columns are known to differ for
        everyone."""
        now, expected = self.scan.total(subject), self._expected(stored)
        chance /= len(now.bins) * (2 if len(self._windows) else 1)
        counts = np.array([1, self._groups - 1, len(self.scan.sources)])
        chances = np.repeat(_SHARES_OF_CHANCE / counts.clip(1), counts) * chance
        found = {}
        for name, histogram in now.histograms.items():
            if name in self.scan.ignored:
                continue
            then = expected.histograms[name]
            least = self._least_sizes(subject, stored.histograms[name], then)
            surest = surest_runs(histogram, then, chances, least)
            found[name] = {scope: _Lead(*each) for scope, each in surest.items()}
            for scope, lead in self._in_time(subject, then, chance, least):
                if scope not in found[name] or lead.evidence > found[name][scope].evidence:
                    found[name][scope] = lead

        by_scope = defaultdict(list)
        broken = {*changed, *(name for name, own in found.items() if 0 in self._located(own, now))}
        for name, leads in found.items():
            # Where a column has changed for everyone, its groups hold other people than they did.
            sound = {s: lead for s, lead in leads.items() if not broken & {*self._columns(s)}}
            for located in self._located(sound, now):
                lead = leads[located]
                scope = located or self._only_source(subject, expected.histograms[name], lead)
                by_scope[scope].append(self._dated(subject, name, scope, lead, expected))
        return [shift for _, own in sorted(by_scope.items()) for shift in with_swaps(own)]

    def _in_time(
        self, subject: Subject, then: Histogram, chance: float, least: Floats
    ) -> Iterator[tuple[int, _Lead]]:
        """One column's shifts in windows of time, each with its scope."""
        if not len(windows := self._windows):
            return
        bins, by_source = then.bins, then[np.arange(self._groups, len(then.size))]
        places = bins.place(self.scan.watched(subject)[bins.name])[0]
        size = np.minimum(1 / (self._in_windows**2 @ (1 / by_source.size.clip(1))), then.size.max())
        new = Histogram.of_shares(bins, windows.shares(places, bins.width), windows.sizes)
        old = Histogram.of_shares(bins, self._in_windows @ by_source.shares, size)
        scopes = np.where(windows.sources < 0, 0, self._groups + windows.sources)
        # A window of few sources is allowed what those are.
        allowed = np.maximum(least[scopes], self._in_windows**2 @ least[self._groups :])
        for cell, each in surest_runs(new, old, chance / len(windows), allowed).items():
            yield int(scopes[cell]), _Lead(*each, cell)

    def _excess(self, subject: Subject, then: Histogram, scope: int, run: int) -> Floats:
        """Whether each sampled row lies in a run of bins, less the chance that it would."""
        usual = scope if 0 < scope < self._groups else self._groups + self.scan.source_codes
        inside = in_run(then.bins, self.scan.watched(subject)[then.bins.name], *then.bins.runs[run])
        return np.asarray(inside - then.run_shares[usual, run])

    def _only_source(self, subject: Subject, then: Histogram, lead: _Lead) -> int:
        """The scope of the source that makes up nearly all of everyone's shift, or else everyone's.
        A large source's own test is the weaker one, since its past has fewer rows."""
        codes, weights = self.scan.source_codes, self.scan.sample().sampling.weights
        weights = weights if lead.cell is None else weights * self._windows.rows_in(lead.cell)
        excess = sums_by(codes, weights * self._excess(subject, then, 0, lead.run))
        top = int((shares := excess / (excess.sum() or 1)).argmax())
        is_minor = (
            weights[codes == top].sum() < _WIDESPREAD * shares[top].clip(max=1) * weights.sum()
        )
        return self._groups + top if shares[top] > _NEARLY_ALL and is_minor else 0

    def _dated(
        self, subject: Subject, name: str, scope: int, lead: _Lead, expected: Tally
    ) -> tuple[Finding, Histogram, Histogram]:
        """A shift as it looks in the stretch of time where it holds, with the two histograms."""
        scan, frame, whole = self.scan, self.scan.watched(subject), self.scan.total(subject)
        rule = self.summary.groups[scope] if 0 < scope < self._groups else None
        source = scan.sources[scope - self._groups] if scope >= self._groups else None
        then = expected.histograms[name]
        sampling = scan.sample().sampling
        among = scan.rows_of(rule, source)
        excess = self._excess(subject, then, scope, lead.run)
        focus = among if lead.cell is None else among & self._windows.rows_in(lead.cell)
        stretch = scan.periods.stretch(excess, among, focus, sampling)
        now, then, run = whole.histograms[name][[scope]], then[[scope]], lead.run
        if lead.cell is not None or stretch.since is not None or stretch.until is not None:
            if stretch.since is None and stretch.until is None:
                stretch = Stretch(focus)
            part = Tally.of([then.bins], frame[[name]][stretch.rows], sampling[stretch.rows])
            now = part.histograms[name]
            run = surest_runs(now, then, 1, 0).get(0, (run, 0))[0]
        shift = described(now, then, run, whole.strangers.get(name, ()))
        shift = replace(shift, rule=rule, facts={**shift.facts, "evidence": lead.evidence})
        return scan.placed(shift, stretch, source), now, then

    def _columns(self, scope: int) -> list[str]:
        return self.summary.groups[scope].columns if scope < self._groups else []

    def _located(self, shifts: Mapping[int, _Lead], now: Tally) -> list[int]:
        """The scopes that a column's shift is reported in. They are everyone, or some sources, or
        some groups on the same columns, whichever hold the most evidence."""
        families = defaultdict(list)
        for scope in shifts:
            families[scope >= self._groups, *self._columns(scope)].append(scope)

        def merit(scopes: list[int]) -> tuple[bool, float]:
            is_confined = now.weights[scopes].sum() < _WIDESPREAD * now.weights[0]
            conditions = len(self._columns(scopes[0])) + (scopes[0] >= self._groups)
            evidence = sum(shifts[scope].evidence for scope in scopes)
            return is_confined or scopes == [0], evidence * _FOR_SIMPLICITY**conditions

        return max(families.values(), key=merit, default=[])

    def column_alerts(self, chance: float) -> list[Finding]:
        """The shifts in the columns, the surest first."""
        found, alerts = self._shifts("columns", self.summary.columns, chance), list[Finding]()
        for shift in sorted(found, key=lambda each: -each.facts["evidence"]):
            if not any(_regroups(cause, shift) for cause in alerts):
                alerts.append(shift)
        return alerts

    def output_alerts(self, chance: float, in_columns: Sequence[Finding]) -> Iterator[Finding]:
        """The shifts in the model's decisions, and then in its scores."""
        if not self.summary.outputs:
            return
        has_classes = bool(self.scan.model.target.classes)
        changed = [each.column for each in in_columns if not each.rule and not each.source]
        for shift in self._shifts("outputs", self.summary.outputs, chance, changed):
            facts = {**shift.facts, "output": "score" if has_classes else PREDICTION}
            if is_label := shift.column == PREDICTION:
                rows = shift.facts["rows"].mean() * self.scan.checked.total()
                facts |= {"output": PREDICTION, "decisions": round(rows * np.ptp(facts["shares"]))}
            if is_label or not has_classes or not self._is_slight(shift):
                yield replace(
                    shift, kind="selection" if is_label else "score", column=None, facts=facts
                )

    def _is_slight(self, shift: Finding) -> bool:
        """Whether a probability is nearly the same for all rows, old and new. A tiny move then
        changes every row's bin."""
        assert self.summary.outputs
        new, old = (t.histograms[SCORE] for t in (self.scan.total("outputs"), self.summary.outputs))
        now, before = shift.facts.get("means") or (new.mean[0], old.mean[0])
        moved = abs(now - before) + max(new.deviation[0], old.deviation[0])
        return bool(moved < _SLIGHT_MOVE * min(before, 1 - before))

    def by_period(self) -> dict[str, Floats]:
        """The size of each column's largest shift in each period, for everyone."""
        scan, found = self.scan, {}
        if not len(scan.periods):
            return {}
        count, weights = len(scan.periods) + 1, scan.sample().sampling.weights

        def shares(levels: Indices, width: int) -> Floats:
            cells = scan.periods.of_row * width + levels
            sums = sums_by(cells, weights, count * width).reshape(count, -1)
            return np.asarray(sums[:-1] / sums[:-1].sum(axis=1, keepdims=True))

        mix = shares(scan.source_codes, len(scan.sources))
        for name, then in self._expected(self.summary.columns)[self._groups :].histograms.items():
            bins, any_size = then.bins, np.ones(count - 1)
            now = shares(bins.place(scan.sample().frame[name])[0], bins.width)
            both = (Histogram.of_shares(bins, each, any_size) for each in (now, mix @ then.shares))
            found[name] = sizes(*both).max(axis=1).round(3)
        return found

    def drift(self) -> list[Drift]:
        """How far each column and output has moved, with or without an alert, the largest first."""
        found = self._drift("columns", self.summary.columns)
        if self.summary.outputs:
            found += self._drift("outputs", self.summary.outputs)
        return sorted(found, key=lambda each: -each.size)

    def _drift(self, subject: Subject, stored: Tally) -> list[Drift]:
        now = self.scan.total(subject)
        new, old = now[:1].histograms, self._expected(stored)[:1].histograms
        return [_drift_of(new[name], old[name], subject == "outputs") for name in new]


def _regroups(cause: Finding, shift: Finding) -> bool:
    """Whether a shift in a group may only mean that the cause has moved rows into it or out of it.
    The group must depend on the cause's column, and the cause must have moved enough rows."""
    if not shift.rule or cause.column not in {*shift.rule.columns} - {shift.column}:
        return False
    moved, needed = (f.facts["rows"].sum() * np.ptp(f.facts["shares"]) for f in (cause, shift))
    return bool(moved >= needed)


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
