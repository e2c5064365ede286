"""What the periods show: when a source's fault began and ended."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from fairsieve.arrays import Floats, Indices, Mask, sums_by
from fairsieve.checks.findings import Finding
from fairsieve.screening.auto.batches import Batches, median
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.constants import CLEAR_EDGE, DISPLACED
from fairsieve.screening.auto.harm import Fault
from fairsieve.screening.auto.levels import Levels
from fairsieve.screening.periods import Periods


@dataclass(frozen=True)
class History:
    """The sources' rows in batches of one period each."""

    rows: BinnedRows
    periods: Periods
    batches: Batches

    def faults(
        self, faults: Mapping[tuple[int, str], Finding], columns: Mapping[str, Levels]
    ) -> Iterator[Fault]:
        """Merge a column's faults in consecutive periods into one. They are by batch and column."""
        sources, periods = self.batches.sources.tolist(), self.batches.periods.tolist()
        runs: list[tuple[str, list[int]]] = []
        for column, batch in sorted((column, batch) for batch, column in faults):
            follows = (sources[batch - 1], periods[batch - 1] + 1) == (
                sources[batch],
                periods[batch],
            )
            if follows and (batch - 1, column) in faults:
                runs[-1][1].append(batch)
            else:
                runs.append((column, [batch]))
        for column, run in runs:
            own = self.rows.rows_of[source := sources[run[0]]]
            start, end = self._span(columns[column], own, periods[run[0]], periods[run[-1]])
            rule, times = self.periods.rule(start, end), self.rows.sources.time_of_row[own]
            # The middle period is the likeliest to be broken throughout.
            middle = run[len(run) // 2]
            fault = faults[middle, column]
            measured = self.periods.rule(*self.periods.span(periods[middle], periods[middle]))
            facts = {**fault.facts, "measured": None if measured == rule else measured}
            finding = replace(fault, facts=facts, rule=rule if rule.conditions else None)
            yield Fault(source, finding, own[(start <= times) & (times < end)])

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
        sizes = sums_by(batches.of_row, self.rows.weights[batches.rows])
        shares[batches.sources, batches.periods] = sizes / self.rows.sizes[batches.sources]
        return np.asarray(
            np.abs(shares - median(shares[batches.voters])).sum(axis=1) / 2 > DISPLACED
        )
