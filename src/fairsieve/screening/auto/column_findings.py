"""Faults in columns as findings: first in each source's periods, and then in the rest of it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.checks.findings import Finding, note
from fairsieve.screening.auto.batches import Batches
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.column_tests import ColumnTests
from fairsieve.screening.auto.columns import find_faults, tests_of
from fairsieve.screening.auto.constants import (
    BEARING,
    MAX_COLUMNS,
    MIN_ROWS_TO_COMPARE,
    PERIODS,
    RELIANCE,
)
from fairsieve.screening.auto.history import History
from fairsieve.screening.auto.levels import Levels
from fairsieve.screening.auto.ranges import wild_values
from fairsieve.table.roles import Roles


@dataclass(frozen=True)
class SourceFindings:
    """What was found in each source, under that source's position."""

    findings: dict[int, list[Finding]] = field(default_factory=lambda: defaultdict(list))
    slight: dict[int, list[Finding]] = field(default_factory=lambda: defaultdict(list))
    """The findings in columns that the labels hardly depend on."""
    notes: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class _Checks:
    rows: BinnedRows
    core: Mask
    columns: Sequence[Levels]
    """The features, and then the target."""
    scores: Floats
    alpha: float
    found: list[tuple[int, Finding]] = field(default_factory=list)

    def in_periods(self, history: History) -> tuple[Mask, list[str]]:
        """Check each period. Return the rows without a finding, and the columns that drift."""
        tested = tests_of(self.columns, self.scores, history.batches, self.alpha)
        faults = find_faults(tested)
        is_sound = np.ones(len(self.scores), bool)
        for source, finding, broken in history.findings(faults, {c.name: c for c in self.columns}):
            self.found.append((source, finding))
            is_sound[broken] = False
        return is_sound, [each.levels.name for each in tested if each.drifts]

    def in_sources(self, is_sound: Mask, excused: set[tuple[int, str]]) -> list[ColumnTests]:
        """Check each source's sound rows as a whole. Return the tests of the features."""
        batches = Batches.of(self.rows, self.core, np.where(is_sound, 0, -1))
        if not batches.votes.any():
            return []
        tested = tests_of(self.columns, self.scores, batches, self.alpha)
        found = [(int(batches.sources[b]), each) for (b, _), each in find_faults(tested).items()]
        known = {(source, finding.column) for source, finding in found}
        for source, finding, wild in (
            each for c in tested[:-1] for each in wild_values(self.rows, c)
        ):
            if (source, finding.column) not in known and not self._is_trigger(wild):
                found.append((source, finding))
        self.found.extend(each for each in found if (each[0], each[1].column) not in excused)
        return tested[:-1]

    def _is_trigger(self, rows: Indices) -> bool:
        """Wild values that all have one label, too often for chance, are left to the slices."""
        labels = self.columns[-1].of_row
        chance = np.mean(labels == labels[rows[0]]) ** len(rows)
        return bool((labels[rows] == labels[rows[0]]).all() and chance < self.alpha / 100)


def check_columns(
    rows: BinnedRows, core: Mask, gains: pd.Series, roles: Roles, alpha: float
) -> SourceFindings:
    """Check every source's columns. `gains` say how much the consensus relies on each."""
    gains = gains.drop([roles.time_column, *rows.sources.readings], errors="ignore").sort_values(
        ascending=False, kind="stable"
    )
    indicators, periods = rows.sources.indicators, rows.sources.periods
    outcomes = indicators @ np.arange(1.0, indicators.shape[1] + 1)
    columns = [Levels.of(rows.frame[name], rows) for name in gains.index[:MAX_COLUMNS]]
    columns.append(Levels.of(pd.Series(outcomes, name=roles.target_column), rows))
    scores = np.column_stack([each.scores(outcomes, core[rows.source_of_row]) for each in columns])

    report, checks = (
        SourceFindings(),
        _Checks(rows, core, columns, scores, alpha / 2 if periods else alpha),
    )
    is_sound, excused = np.ones(len(outcomes), bool), set[tuple[int, str]]()
    batches = Batches.of(rows, core, rows.period_of_row)
    if periods and batches.by_period and batches.votes.any():
        is_sound, drifting = checks.in_periods(history := History(rows, periods, batches))
        if drifting:
            report.notes.append(note("drift", columns=drifting))
        # A source from other periods than the rest differs from them wherever they drift.
        excused = {
            (s, name) for s in np.flatnonzero(history.out_of_step()).tolist() for name in drifting
        }
    if roles.time_column and (not periods or 2 * len(batches.rows) < len(outcomes)):
        report.notes.append(note("no history", periods=PERIODS[0], rows=MIN_ROWS_TO_COMPARE))
    relied_on = _relied_on(gains, checks.in_sources(is_sound, excused))

    swaps = {(s, f.rule) for s, f in checks.found if f.kind == "swapped" and f.column in relied_on}
    for source, each in checks.found:
        matters = each.column in relied_on or (
            each.kind == "swapped" and (source, each.rule) in swaps
        )
        (report.findings if matters else report.slight)[source].append(each)
    return report


def _relied_on(gains: pd.Series, tested: Sequence[ColumnTests]) -> set[str]:
    """The columns that the labels depend on: by the trees, or by the share of the target's variance
    that a column explains on its own."""
    bearings = {
        c.levels.name: np.median(c.profile.covariances[c.batches.votes, -1]) for c in tested
    }
    alone = {name for name, each in bearings.items() if each > BEARING * max(bearings.values())}
    return alone | set(gains.index[gains > RELIANCE * gains.sum()])
