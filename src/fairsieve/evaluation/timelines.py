"""Each source's outcome over time, for the report's charts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, sums_by
from fairsieve.io.numbers import day_as_text
from fairsieve.results import Timeline
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles

_MAX_SOURCES, _PERIODS, _ROWS_IN_A_PERIOD = 24, 24, 50


def timelines(
    table: RowTable, roles: Roles, are_dates: bool, first: Sequence[str]
) -> list[Timeline]:
    """The outcome in periods of about equally many rows, for the `first` sources and the largest.
    Of more than two classes, it is the positive or else the first."""

    def sums_by_time(rows: Partition) -> Floats:
        """A line for each time: that time, and its rows, weight and weighted outcomes."""
        times, target = rows.key("time"), roles.target
        known = rows.used() & np.isfinite(times)
        outcomes = target.encode(rows.frame[roles.target_column][known])
        outcomes = outcomes == (target.positive or 0) if target.classes else outcomes
        weights, order = rows.key("weight")[known], np.argsort(times[known], kind="stable")
        sums = np.column_stack([np.ones(len(weights)), weights, weights * outcomes])[order]
        moments, starts = np.unique(times[known][order], return_index=True)
        return np.column_stack([moments, np.add.reduceat(sums, starts) if len(sums) else sums])

    def timeline(source: RowTable) -> Timeline:
        sums = pd.DataFrame(np.vstack([sums_by_time(each) for each in source.partitions]))
        sums = sums.groupby(0, as_index=False).sum()
        times, rows, weights, outcomes = sums.to_numpy().T
        count = np.clip(rows.sum() // _ROWS_IN_A_PERIOD, 1, _PERIODS)
        period = pd.factorize((rows.cumsum() - rows / 2) * count // max(rows.sum(), 1))[0]
        middles = sums_by(period, rows * times) / sums_by(period, rows)
        return Timeline(
            source=source.partitions[0].source,
            times=[day_as_text(t) if are_dates else t for t in middles],
            outcomes=(sums_by(period, outcomes) / sums_by(period, weights)).tolist(),
        )

    names = sorted(table.sources, key=lambda n: (n not in first, -table.by_source[n].count(), n))
    found = table.of_sources(names[:_MAX_SOURCES]).each_source(timeline)
    return [found[name] for name in names[:_MAX_SOURCES] if len(found[name].times) > 1]
