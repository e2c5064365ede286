"""Predictions against the pool, on rows that nothing was fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from fairsieve.arrays import Array, Floats, Indices
from fairsieve.groups.cells import Cells
from fairsieve.groups.rules import Rule
from fairsieve.learners.pool import Labelled, Opinions, Pool
from fairsieve.learners.predictors import Rows
from fairsieve.metrics.intervals import paired_interval, ratio
from fairsieve.metrics.losses import prediction_losses
from fairsieve.metrics.report import CONFIDENCE, measure_groups


@dataclass(frozen=True)
class Holdout:
    labelled: Labelled
    groups: Sequence[Rule]
    """The groups to report, which include the pool's."""
    cells: Cells

    @classmethod
    def of(
        cls,
        pool: Pool,
        frame: pd.DataFrame,
        outcomes: Array,
        groups: Sequence[Rule],
        known: dict[int, Floats],
    ) -> "Holdout":
        cells = Cells.of(frame, groups)
        own = cells.select([groups.index(group) for group in pool.groups])
        opinions = Opinions(pool, Rows(frame, pool.encoder), own, known)
        for member in range(len(pool.members)):
            opinions.home_scores(member)  # Once, here, and not by each learner in turn.
        return cls(Labelled(opinions, outcomes, np.ones(len(frame))), groups, cells)

    @property
    def frame(self) -> pd.DataFrame:
        return self.labelled.opinions.table.frame

    def best_members(self) -> Indices:
        """For each group, the member with the least loss here. Ties go to the more general."""
        losses = self.cells.by_group(self.labelled.cell_losses().T)
        return np.asarray(
            np.where(self.labelled.pool.eligible(self.groups), losses, np.inf).argmin(0)
        )

    def _differences(self, predicted: Array, benchmarks: Indices) -> Floats:
        """For each group: how much more was lost than its benchmark, how much less, and the sum
        of the squared differences."""
        losses = prediction_losses(self.labelled.pool.target, self.labelled.outcomes, predicted)
        sums = np.zeros((3, len(self.groups)))
        for member in np.unique(benchmarks).tolist():
            rows, theirs = self.labelled.losses(member)
            gaps = losses[rows] - theirs
            parts = [
                self.cells.cell_sums(x, rows) for x in (gaps.clip(0), (-gaps).clip(0), gaps**2)
            ]
            served = benchmarks == member
            sums[:, served] = self.cells.by_group(np.array(parts))[:, served]
        return sums

    def selection_score(self, scores: Floats, benchmarks: Indices) -> float:
        """The overall risk, plus the largest excess on any group that noise cannot explain."""
        predicted = self.labelled.pool.target.decide(scores)
        worse, better, squares = self._differences(predicted, benchmarks)
        rows = np.maximum(self.cells.group_sums(), 1)
        # One more full disagreement is assumed, or a group of two rows could look certain.
        noise = np.sqrt(squares + 1) * -special.ndtri((1 - CONFIDENCE) / len(self.groups))
        certain = ((worse - better - noise) / rows).max(initial=0)
        losses = prediction_losses(self.labelled.pool.target, self.labelled.outcomes, predicted)
        return float(losses.mean() + certain)

    def table(self, scores: Floats, benchmarks: Indices) -> pd.DataFrame:
        """Every group that has rows here, with its excess risk over its benchmark."""
        pool, outcomes = self.labelled.pool, self.labelled.outcomes
        predicted = pool.target.decide(scores)
        positive = None if pool.target.positive is None else scores[:, pool.target.positive]
        table = measure_groups(self.groups, self.cells, pool.target, outcomes, predicted, positive)
        worse, better, squares = self._differences(predicted, benchmarks)
        rows = self.cells.group_sums()
        alpha = (1 - CONFIDENCE) / np.count_nonzero(rows)
        low, high = paired_interval(worse, better, rows, alpha, is_rate=bool(pool.target.classes))
        excess: dict[str, Any] = {
            "excess_risk": ratio(worse - better, rows),
            "excess_error": ratio(np.sqrt(squares), rows),
            "excess_low": low,
            "excess_high": high,
            "benchmark": [pool.members[member].name for member in benchmarks],
        }
        return pd.concat([table.iloc[:, :5].assign(**excess), table.iloc[:, 5:]], axis=1)[rows > 0]
