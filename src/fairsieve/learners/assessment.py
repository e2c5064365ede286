"""Predictions against the pool, on rows that nothing was fitted on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from fairsieve.arrays import Array, Floats, Indices, Mask
from fairsieve.groups.cells import Cells
from fairsieve.groups.rules import Rule
from fairsieve.learners.pool import MemberPredictions, OutOfSample, Pool
from fairsieve.learners.predictors import EncodedFrame
from fairsieve.metrics.intervals import CONFIDENCE, paired_interval, ratio
from fairsieve.metrics.losses import prediction_losses
from fairsieve.metrics.means import GroupMeans
from fairsieve.metrics.report import measure_groups
from fairsieve.table.examples import Examples


@dataclass(frozen=True)
class Holdout:
    held_out: OutOfSample
    groups: Sequence[Rule]
    """The groups to report, which include the pool's."""
    means: GroupMeans

    @classmethod
    def of(
        cls, pool: Pool, rows: Examples, groups: Sequence[Rule], known: dict[int, Floats]
    ) -> "Holdout":
        cells = Cells.of(rows.features, groups)
        own = cells.select([groups.index(group) for group in pool.groups])
        predictions = MemberPredictions(pool, EncodedFrame(rows.features, pool.encoder), own, known)
        for member in range(len(pool.members)):
            predictions.own_scores(member)  # Once, here, and not by each learner in turn.
        held_out = OutOfSample(predictions, rows.outcomes, rows.sampling)
        return cls(held_out, groups, GroupMeans(cells, rows.sampling))

    @property
    def frame(self) -> pd.DataFrame:
        return self.held_out.predictions.table.frame

    def losses(self, scores: Floats) -> Floats:
        target = self.held_out.pool.target
        return prediction_losses(target, self.held_out.outcomes, target.decide(scores))

    def best_members(self) -> Indices:
        """For each group, the member with the least loss here. Ties go to the more general."""
        losses = self.means.cells.by_group(self.held_out.cell_losses().T)
        eligible = self.held_out.pool.eligible(self.groups)
        # Sums of weights that are equal but for rounding are a tie.
        shares = (losses / self.held_out.weights.sum()).round(12)
        return np.asarray(np.where(eligible, shares, np.inf).argmin(axis=0))

    def _differences(self, scores: Floats, benchmarks: Indices) -> Iterator[tuple[Mask, Array]]:
        """For each benchmark: the groups that have it, and each row's loss less its loss."""
        losses = self.losses(scores)
        for member in np.unique(benchmarks).tolist():
            rows, theirs = self.held_out.losses(member)
            differences = np.zeros(len(losses))
            differences[rows] = losses[rows] - theirs
            yield benchmarks == member, differences

    def _excess(self, scores: Floats, benchmarks: Indices) -> Floats:
        """Each group's mean loss beyond its benchmark's, and that mean's variance if the true
        excess is zero: (2, groups)."""
        means, found = self.means, np.zeros((2, len(self.groups)))
        for served, differences in self._differences(scores, benchmarks):
            variance = ratio(means.squares(means.weights * differences), means.total_weights**2)
            found[:, served] = np.array([means.mean(differences), variance])[:, served]
        return found

    def selection_score(self, scores: Floats, benchmarks: Indices) -> float:
        """The overall risk, plus the largest excess on any group that noise cannot explain."""
        (excess, variance), sizes = self._excess(scores, benchmarks), self.means.kish_sizes()
        # One more full disagreement is assumed, or a group of two rows could look certain.
        noise = np.sqrt(variance + 1 / np.maximum(sizes, 1) ** 2)
        certain = excess + noise * special.ndtri((1 - CONFIDENCE) / len(self.groups))
        risk = np.average(self.losses(scores), weights=self.held_out.weights)
        return float(risk + certain[sizes > 0].max(initial=0))

    def table(self, scores: Floats, benchmarks: Indices) -> pd.DataFrame:
        """Every group that has rows here, with its excess risk over its benchmark."""
        pool, outcomes, means = self.held_out.pool, self.held_out.outcomes, self.means
        predicted = pool.target.decide(scores)
        positive = None if pool.target.positive is None else scores[:, pool.target.positive]
        table = measure_groups(self.groups, means, pool.target, outcomes, predicted, positive)

        signed = np.zeros((2, 2, len(self.groups)))
        for served, differences in self._differences(scores, benchmarks):
            parts = [means.estimate((sign * differences).clip(0)) for sign in (1, -1)]
            signed[..., served] = np.array(parts)[..., served]
        alpha = (1 - CONFIDENCE) / np.count_nonzero(means.rows)
        worse, better = (tuple(each) for each in signed)
        low, high = paired_interval(worse, better, alpha, is_rate=bool(pool.target.classes))
        excess, variance = self._excess(scores, benchmarks)
        columns: dict[str, Any] = {
            "excess_risk": excess,
            "excess_error": np.sqrt(variance),
            "excess_low": low,
            "excess_high": high,
            "benchmark": [pool.members[member].name for member in benchmarks],
        }
        table = pd.concat([table.iloc[:, :5].assign(**columns), table.iloc[:, 5:]], axis=1)
        return table[means.rows > 0]
