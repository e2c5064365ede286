"""From faults in batches to findings about sources."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Mask
from fairsieve.errors import listing
from fairsieve.screening.auto.batches import Batches
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.column_tests import Fault
from fairsieve.screening.auto.columns import find_faults
from fairsieve.screening.auto.constants import BEARING, DISPLACED, MAX_COLUMNS, RELIANCE
from fairsieve.screening.auto.levels import Levels
from fairsieve.screening.auto.periods import Periods
from fairsieve.screening.findings import Finding


@dataclass(frozen=True)
class ColumnReport:
    findings: dict[int, list[Finding]] = field(default_factory=lambda: defaultdict(list))
    slight: dict[int, list[Finding]] = field(default_factory=lambda: defaultdict(list))
    """In columns that the consensus hardly relies on."""
    notes: list[str] = field(default_factory=list)


def check_columns(
    rows: BinnedRows, core: Mask, gains: pd.Series, target: str, alpha: float
) -> ColumnReport:
    """`gains` say how much the consensus relies on each column."""
    gains = gains[rows.sources.patterns.columns].sort_values(ascending=False, kind="stable")
    indicators = rows.sources.indicators
    outcomes = indicators @ np.arange(1.0, indicators.shape[1] + 1)
    columns = [Levels.of(rows.frame[name], rows) for name in gains.index[:MAX_COLUMNS]]
    columns.append(Levels.of(pd.Series(outcomes, name=target), rows))
    scores = np.column_stack([each.scores(outcomes, core[rows.source_of_row]) for each in columns])

    report, found = ColumnReport(), list[tuple[int, Finding]]()
    sound = np.zeros(len(outcomes), int)
    if rows.periods and (batches := Batches.of(rows, core, rows.periods.of_row)).by_period:
        faults, _ = find_faults(columns, scores, batches, alpha := alpha / 2)
        found += _in_periods(faults, batches, rows.periods)
        sound[batches.rows[np.isin(batches.of_row, [fault.batch for fault in faults])]] = -1
        report.notes.extend(_shared_drift(columns, batches))
    faults, bearings = find_faults(columns, scores, batches := Batches.of(rows, core, sound), alpha)
    found += [
        (int(batches.sources[f.batch]), Finding(f.kind, f.column, None, f.detail)) for f in faults
    ]

    relied_on = set(gains.index[gains > RELIANCE * gains.sum()])
    relied_on |= {
        name for name, each in bearings.items() if each > BEARING * max(bearings.values())
    }
    swaps = {(s, f.rule) for s, f in found if f.kind == "swapped" and f.column in relied_on}
    for source, each in found:
        matters = each.column in relied_on or (
            each.kind == "swapped" and (source, each.rule) in swaps
        )
        (report.findings if matters else report.slight)[source].append(each)
    return report


def _in_periods(
    faults: list[Fault], batches: Batches, periods: Periods
) -> Iterator[tuple[int, Finding]]:
    """One finding for a column's fault in periods that follow each other."""
    ordered = sorted(faults, key=lambda fault: (fault.column, fault.batch))
    runs = groupby(
        enumerate(ordered),
        lambda each: (each[1].column, batches.sources[each[1].batch], each[1].batch - each[0]),
    )
    for (column, source, _), run in runs:
        own = [fault for _, fault in run]
        rule = periods.rule(*batches.periods[[own[0].batch, own[-1].batch]])
        yield int(source), Finding(own[0].kind, column, rule, f"where {rule}, {own[0].detail}")


def _shared_drift(columns: list[Levels], batches: Batches) -> list[str]:
    def drift(levels: Levels) -> Floats:
        """The share of the rows that have clearly moved to other levels, in each period."""
        shares = batches.shares(levels.of_row, len(levels))
        return np.asarray(np.abs(batches.drift(shares)).sum(axis=1) / 2)

    if not batches.by_period or not batches.votes.any():
        return []
    rows = np.bincount(batches.periods, batches.sizes * batches.votes)
    drifting = [
        each.name
        for each in columns
        if (drift(each) - np.sqrt(len(each) / np.maximum(rows, 1)) > DISPLACED / 2).any()
    ]
    return (
        [
            f"Most sources change over time together, in {listing(drifting)}. That is drift, and no fault of any one."
        ]
        if drifting
        else []
    )
