"""Predictions against the pool, on rows that nothing was fitted on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from fairsieve.arrays import Array, Floats, Indices, Mask
from fairsieve.evaluation.losses import Loss, prediction_losses
from fairsieve.evaluation.report import measure_groups
from fairsieve.groups.cells import Cells
from fairsieve.groups.means import GroupMeans
from fairsieve.groups.rules import Rule
from fairsieve.learners.pool import MemberPredictions, OutOfSample, Pool
from fairsieve.learners.views import EncodedFrame
from fairsieve.stats.intervals import CONFIDENCE, paired_interval, ratio
from fairsieve.table.examples import Examples


class Benchmark(NamedTuple):
    loss: Loss
    members: Indices
    """For each group, the member that did best there by that loss."""


class Excess(NamedTuple):
    """For each group, the mean loss beyond its benchmark's."""

    mean: Floats
    error: Floats
    """Its standard error, if the true excess is zero."""
    low: Floats
    """A lower bound that holds for all groups at once."""


@dataclass(frozen=True)
class Holdout:
    held_out: OutOfSample
    groups: Sequence[Rule]
    """The groups to report, which include the pool's."""
    means: GroupMeans
    opinions: Floats | None = None
    """The scores of the guard's bags, if there is one."""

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

    def benchmark(self, loss: Loss) -> Benchmark:
        """For each group, the member with the least loss here. Ties go to the more general."""
        losses = self.means.cells.by_group(self.held_out.cell_losses(loss).T)
        eligible = self.held_out.pool.eligible(self.groups)
        # Sums of weights that are equal but for rounding are a tie.
        shares = (losses / self.held_out.weights.sum()).round(12)
        return Benchmark(loss, np.where(eligible, shares, np.inf).argmin(axis=0))

    def _differences(self, losses: Floats, benchmark: Benchmark) -> Iterator[tuple[Mask, Array]]:
        """For each member that is a benchmark: its groups, and each row's loss less its loss."""
        for member in np.unique(benchmark.members).tolist():
            rows, theirs = self.held_out.losses(member, benchmark.loss)
            differences = np.zeros(len(losses))
            differences[rows] = losses[rows] - theirs
            yield benchmark.members == member, differences

    def excess(self, losses: Floats, benchmark: Benchmark) -> Excess:
        means, found = self.means, np.zeros((2, len(self.groups)))
        for served, differences in self._differences(losses, benchmark):
            variance = ratio(means.squares(means.weights * differences), means.total_weights**2)
            found[:, served] = np.array([means.mean(differences), variance])[:, served]
        excess, variance = found
        # One more full disagreement is assumed, or a group of two rows could look certain.
        noise = np.sqrt(variance + (1 / np.maximum(means.kish_sizes(), 1)) ** 2)
        low = excess + noise * special.ndtri((1 - CONFIDENCE) / len(self.groups))
        return Excess(excess, np.sqrt(variance), low)

    def selection_score(self, losses: Floats, benchmark: Benchmark) -> float:
        """The mean loss, plus the largest excess on any group that noise cannot explain."""
        certain = self.excess(losses, benchmark).low[self.means.rows > 0]
        return float(np.average(losses, weights=self.held_out.weights) + certain.max(initial=0))

    def table(
        self, scores: Floats, predicted: Array, benchmark: Benchmark, baseline: Floats | None = None
    ) -> pd.DataFrame:
        """Every group that has rows here, with the excess risk of the predictions."""
        pool, truth, means = self.held_out.pool, self.held_out.outcomes, self.means
        table = measure_groups(
            self.groups, means, pool.target, truth, predicted, scores, baseline=baseline
        )
        losses, signed = (
            prediction_losses(pool.target, truth, predicted),
            np.zeros((2, 2, len(self.groups))),
        )
        for served, differences in self._differences(losses, benchmark):
            parts = [means.estimate((sign * differences).clip(0)) for sign in (1, -1)]
            signed[..., served] = np.array(parts)[..., served]
        alpha = (1 - CONFIDENCE) / np.count_nonzero(means.rows)
        worse, better = (tuple(each) for each in signed)
        low, high = paired_interval(worse, better, alpha, is_rate=bool(pool.target.classes))
        excess = self.excess(losses, benchmark)
        columns: dict[str, Any] = {
            "excess_risk": excess.mean,
            "excess_error": excess.error,
            "excess_low": low,
            "excess_high": high,
            "benchmark": [pool.members[member].name for member in benchmark.members],
        }
        table = pd.concat([table.iloc[:, :5].assign(**columns), table.iloc[:, 5:]], axis=1)
        return table[means.rows > 0]
