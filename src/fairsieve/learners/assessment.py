"""Predictions against the pool, on rows that nothing was fitted on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fairsieve.arrays import Array, Floats, Indices, Mask
from fairsieve.evaluation.comparison import RowLosses, compare, critical_value
from fairsieve.evaluation.losses import Loss, LossName, loss_for, prediction_losses
from fairsieve.evaluation.predictions import Scopes
from fairsieve.groups.rules import Rule
from fairsieve.learners.own import OwnParts, Placed
from fairsieve.learners.pool import OutOfSample, Pool
from fairsieve.learners.views import EncodedFrame
from fairsieve.stats.intervals import CONFIDENCE, paired_interval
from fairsieve.table.examples import Examples


class Benchmark(NamedTuple):
    """What a learner's excess loss is measured against: the pool's best member for each group."""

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


@dataclass
class Holdout(OutOfSample):
    """The members' scores on the validation or the test rows, and the groups to measure there."""

    scopes: Scopes
    """The groups to report, which include the pool's."""
    eligible: Mask
    """Whether each member (down) predicts for the whole of each of those groups (across)."""
    bag_scores: Floats | None = None
    """The scores of the guard's bags, if there is a guard."""
    own: OwnParts | None = None
    placed: Placed | None = None
    """The global model's own parts, with the rows' places there. Every member is measured with
    them, as the learners are with theirs."""

    def with_own_parts(self, scores: Floats, rows: Indices | slice = slice(None)) -> Floats:
        return self.own.applied(scores, self.placed[rows]) if self.own and self.placed else scores

    def losses(self, member: int, loss: LossName | Loss) -> tuple[Indices, Floats]:
        scores = self.with_own_parts(self.scores_of(member), rows := self.rows_of(member))
        return rows, loss_for(self.pool.target, loss)(self.outcomes[rows], scores)

    @classmethod
    def of(
        cls, pool: Pool, rows: Examples, groups: Sequence[Rule], known: dict[int, Floats]
    ) -> "Holdout":
        scopes, table = Scopes.of_groups(rows, groups), EncodedFrame(rows.features, pool.encoder)
        cells = scopes.means.cells.select([groups.index(group) for group in pool.groups])
        eligible = pool.eligible(groups)
        holdout = cls(pool, table, cells, known, rows.outcomes, rows.sampling, scopes, eligible)
        for member in range(len(pool.members)):
            holdout.scores_of(member)  # Once, here, and not by each learner in turn.
        return holdout

    def benchmark(self, loss: Loss) -> Benchmark:
        """For each group, the member with the least loss here. Ties go to the more general."""
        losses = self.scopes.means.cells.by_group(self.cell_losses(loss).T)
        # Sums of weights that are equal but for rounding are a tie.
        shares = (losses / self.weights.sum()).round(12)
        return Benchmark(loss, np.where(self.eligible, shares, np.inf).argmin(axis=0))

    def _benchmark_losses(
        self, losses: Floats, benchmark: Benchmark
    ) -> Iterator[tuple[Mask, Array]]:
        """For each member that is a benchmark: its groups, and its loss on each row. A row that
        the member does not cover keeps the given loss."""
        for member in np.unique(benchmark.members).tolist():
            rows, theirs = self.losses(member, benchmark.loss)
            its_losses = losses.copy()
            its_losses[rows] = theirs
            yield benchmark.members == member, its_losses

    def excess(self, losses: Floats, benchmark: Benchmark) -> Excess:
        means = self.scopes.means
        found = np.zeros((2, len(means.rows)))
        for served, theirs in self._benchmark_losses(losses, benchmark):
            compared = compare(RowLosses(losses, means), RowLosses(theirs, means))
            found[:, served] = compared.excess[served], compared.error[served]
        excess, error = found
        # One more full disagreement is assumed, or a group of two rows could look certain.
        noise = np.hypot(error, 1 / np.maximum(means.kish_sizes(), 1))
        low = excess - noise * critical_value(len(means.rows))
        return Excess(excess, error, low)

    def selection_score(self, losses: Floats, benchmark: Benchmark) -> float:
        """The mean loss, plus the largest excess on any group that noise cannot explain."""
        certain = self.excess(losses, benchmark).low[self.scopes.means.rows > 0]
        return float(np.average(losses, weights=self.weights) + certain.max(initial=0))

    def excess_risks(self, decisions: Array, benchmark: Benchmark) -> dict[str, Any]:
        """Columns for a table of groups: the decisions' risk beyond the benchmark's."""
        pool, means = self.pool, self.scopes.means
        losses = prediction_losses(pool.target, self.outcomes, decisions)
        worse, better = np.zeros((2, 2, len(means.rows)))
        for served, theirs in self._benchmark_losses(losses, benchmark):
            worse[:, served] = np.array(means.estimate((losses - theirs).clip(0)))[:, served]
            better[:, served] = np.array(means.estimate((theirs - losses).clip(0)))[:, served]
        alpha, is_rate = (1 - CONFIDENCE) / np.count_nonzero(means.rows), bool(pool.target.classes)
        low, high = paired_interval(tuple(worse), tuple(better), alpha, is_rate)
        excess = self.excess(losses, benchmark)
        return {
            "excess_risk": excess.mean,
            "excess_error": excess.error,
            "excess_low": low,
            "excess_high": high,
            "benchmark": [pool.members[member].name for member in benchmark.members],
        }
