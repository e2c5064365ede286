"""What the periods show: when a source's fault began and ended."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from fairsieve.arrays import Floats, Indices, Mask, sums_by
from fairsieve.screening.auto.batches import Batches, median
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.column_tests import Fault
from fairsieve.screening.auto.constants import CLEAR_EDGE, DISPLACED
from fairsieve.screening.auto.levels import Levels
from fairsieve.screening.findings import Finding
from fairsieve.screening.periods import Periods


@dataclass(frozen=True)
class History:
    rows: BinnedRows
    periods: Periods
    batches: Batches

    def findings(
        self, faults: Sequence[Fault], columns: Mapping[str, Levels]
    ) -> Iterator[tuple[int, Finding, Indices]]:
        """One for a column's fault in periods that follow each other, with its source and rows."""
        sources, periods = self.batches.sources.tolist(), self.batches.periods.tolist()
        ordered = enumerate(sorted(faults, key=lambda fault: (fault.column, fault.batch)))
        runs = groupby(
            ordered,
            lambda each: (each[1].column, sources[each[1].batch], periods[each[1].batch] - each[0]),
        )
        for (column, source, _), numbered in runs:
            run, own = [fault for _, fault in numbered], self.rows.rows_of[source]
            start, end = self._span(
                columns[column], own, periods[run[0].batch], periods[run[-1].batch]
            )
            rule, times = self.periods.rule(start, end), self.rows.sources.time_of_row[own]
            # The middle period is the likeliest to be broken throughout.
            fault = run[len(run) // 2]
            measured = self.periods.rule(*self.periods.span(*[periods[fault.batch]] * 2))
            aside = "" if measured == rule else f" (measured in {measured})"
            detail = f"where {rule}, {fault.detail}{aside}"
            finding = Finding(fault.kind, column, rule if rule.conditions else None, detail)
            yield source, finding, own[(start <= times) & (times < end)]

    def _span(self, levels: Levels, own: Indices, first: int, last: int) -> tuple[float, float]:
        """Faults do not keep to the calendar. Each edge moves, by up to a period, to where the
        rows' log likelihood ratios Σ ln (f_broken(a) / f_sound(a)) put it, if they are clear."""
        times, level = self.rows.sources.time_of_row[own], levels.of_row[own]
        times = np.floor(times) if self.periods.are_dates else times

        def within(start: float, end: float) -> Mask:
            return (start <= times) & (times < end)

        def log_shares(rows: Mask) -> Floats:
            counts = sums_by(level[rows], None, len(levels)) + 0.5
            return np.asarray(np.log(counts / counts.sum()))

        start, end = self.periods.span(first, last)
        earliest, latest = self.periods.span(first - 1, last + 1)
        ratios = (log_shares(within(start, end)) - log_shares(~within(earliest, latest)))[level]
        moments, moment = np.unique(times[near := within(earliest, latest)], return_inverse=True)
        edges, before = np.r_[moments, latest], np.r_[0, np.cumsum(sums_by(moment, ratios[near]))]
        since, until = before[np.searchsorted(edges, [start, end])]
        if since - before[edges < end].min() > CLEAR_EDGE:
            start = edges[before[edges < end].argmin()]
        if before[edges > start].max() - until > CLEAR_EDGE:
            end = edges[edges > start][before[edges > start].argmax()]
        return float(start), float(end)

    def out_of_step(self) -> Mask:
        """The sources whose rows are mostly from other periods than the median voter's."""
        batches = self.batches
        shares = np.zeros((len(batches.voters), len(self.periods)))
        shares[batches.sources, batches.periods] = batches.sizes / self.rows.sizes[batches.sources]
        return np.asarray(
            np.abs(shares - median(shares[batches.voters])).sum(axis=1) / 2 > DISPLACED
        )
