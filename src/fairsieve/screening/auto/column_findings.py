"""Faults in columns: first in each source's periods, and then in the rest of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.checks.findings import Finding, note
from fairsieve.screening.auto.batches import Batches
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.columns import find_faults, tests_of
from fairsieve.screening.auto.constants import MAX_COLUMNS, MIN_ROWS_TO_COMPARE, PERIODS
from fairsieve.screening.auto.harm import Fault
from fairsieve.screening.auto.history import History
from fairsieve.screening.auto.levels import Levels
from fairsieve.screening.auto.ranges import wild_values
from fairsieve.table.roles import Roles


@dataclass(frozen=True)
class _Checks:
    rows: BinnedRows
    core: Mask
    columns: Sequence[Levels]
    """The features, and then the target."""
    scores: Floats
    alpha: float
    found: list[Fault] = field(default_factory=list)

    def in_periods(self, history: History) -> tuple[Mask, list[str]]:
        """Check each period. Return the rows without a finding, and the columns that drift."""
        tested = tests_of(self.columns, self.scores, history.batches, self.alpha)
        is_sound = np.ones(len(self.scores), bool)
        for fault in history.faults(find_faults(tested), {c.name: c for c in self.columns}):
            self.found.append(fault)
            is_sound[fault.rows] = False
        return is_sound, [each.levels.name for each in tested if each.drifts]

    def in_sources(self, is_sound: Mask, excused: set[tuple[int, str]]) -> None:
        """Check each source's sound rows as a whole."""
        batches = Batches.of(self.rows, self.core, np.where(is_sound, 0, -1))
        if not batches.votes.any():
            return
        tested = tests_of(self.columns, self.scores, batches, self.alpha)
        found = [
            Fault(source := int(batches.sources[batch]), each, self.rows.rows_of[source])
            for (batch, _), each in find_faults(tested).items()
        ]
        known = {(each.source, each.finding.column) for each in found}
        for wild in (each for column in tested[:-1] for each in wild_values(self.rows, column)):
            if (wild.source, wild.finding.column) not in known and not self._is_trigger(wild.rows):
                found.append(wild)
        self.found.extend(f for f in found if (f.source, f.finding.column) not in excused)

    def _is_trigger(self, rows: Indices) -> bool:
        """Wild values that all have one label, too often for chance, are left to the slices."""
        labels = self.columns[-1].of_row
        chance = np.mean(labels == labels[rows[0]]) ** len(rows)
        return bool((labels[rows] == labels[rows[0]]).all() and chance < self.alpha / 100)


def check_columns(
    rows: BinnedRows, core: Mask, gains: pd.Series, roles: Roles, alpha: float
) -> tuple[list[Fault], list[Finding]]:
    """Every source's faults, and notes on them all. `gains` say how much the consensus relies on
    each column."""
    unchecked = [roles.time_column, *rows.sources.readings, *rows.sources.date_parts]
    gains = gains.drop(unchecked, errors="ignore").sort_values(ascending=False, kind="stable")
    indicators, periods = rows.sources.indicators, rows.sources.periods
    outcomes = indicators @ np.arange(1.0, indicators.shape[1] + 1)
    columns = [Levels.of(rows.frame[name], rows) for name in gains.index[:MAX_COLUMNS]]
    columns.append(Levels.of(pd.Series(outcomes, name=roles.target_column), rows))
    scores = np.column_stack([each.scores(outcomes, core[rows.source_of_row]) for each in columns])

    checks, notes = _Checks(rows, core, columns, scores, alpha / 2 if periods else alpha), []
    is_sound, excused = np.ones(len(outcomes), bool), set[tuple[int, str]]()
    batches = Batches.of(rows, core, rows.period_of_row)
    if periods and batches.by_period and batches.votes.any():
        history = History(rows, periods, batches.in_clusters(scores))
        is_sound, drifting = checks.in_periods(history)
        if drifting:
            notes.append(note("drift", columns=drifting))
        # A source from other periods than the rest differs from them wherever they drift.
        excused = {
            (s, name) for s in np.flatnonzero(history.out_of_step()).tolist() for name in drifting
        }
    if roles.time_column and (not periods or 2 * len(batches.rows) < len(outcomes)):
        notes.append(note("no history", periods=PERIODS[0], rows=MIN_ROWS_TO_COMPARE))
    checks.in_sources(is_sound, excused)
    return checks.found, notes
