"""The candidate predictors, and what each predicts for a set of rows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Indices, Mask
from fairsieve.evaluation.losses import Loss, LossName, loss_for
from fairsieve.groups.cells import Cells
from fairsieve.groups.means import GroupMeans
from fairsieve.groups.rules import Rule, containment
from fairsieve.learners.correction import Correction
from fairsieve.learners.predictors import Predictor
from fairsieve.learners.views import EncodedFrame
from fairsieve.table.encoding import Encoder
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling


@dataclass(frozen=True)
class Member:
    """A global model, or a specialist that predicts only for the rows of its group."""

    name: str
    group: int
    predictor: Predictor


@dataclass(frozen=True)
class Pool:
    """The fitted models that a learner chooses among, with what they need to read a row."""

    target: Target
    encoder: Encoder
    groups: tuple[Rule, ...]
    """The groups that learners act on. The first is everyone."""
    members: tuple[Member, ...]
    """The models. The first is the global base model."""

    def eligible(self, groups: Sequence[Rule]) -> Mask:
        """Whether each member (down) predicts for the whole of each group (across)."""
        return containment([self.groups[member.group] for member in self.members], groups)

    @cached_property
    def candidates(self) -> Mask:
        return self.eligible(self.groups)

    def needed_by(self, members: Collection[int]) -> set[int]:
        """These members, and the global model if any of them corrects it."""
        if any(isinstance(self.members[m].predictor.model, Correction) for m in members):
            return {0, *members}
        return set(members)

    def predict_members(self, frame: pd.DataFrame) -> "MemberScores":
        return MemberScores(
            self, EncodedFrame(frame, self.encoder), Cells.of(frame, self.groups), {}
        )


@dataclass
class MemberScores:
    """The members' scores on some rows, each worked out when it is first needed."""

    pool: Pool
    table: EncodedFrame
    cells: Cells
    known: dict[int, Floats]
    """The scores worked out so far, each on the rows of its member's group."""

    @property
    def frame(self) -> pd.DataFrame:
        return self.table.frame

    @property
    def global_scores(self) -> Floats:
        """The scores of the first member, which is the global base model."""
        return self.scores_of(0)

    def rows_of(self, member: int) -> Indices:
        """The rows of the member's group."""
        return self.cells.rows_in(self.pool.members[member].group)

    def scores_of(self, member: int) -> Floats:
        """The member's scores on all the rows of its group."""
        if member not in self.known:
            predictor, rows = self.pool.members[member].predictor, self.rows_of(member)
            self.known[member] = (
                predictor.model.scores(self.table.design[rows], self.global_scores[rows])
                if isinstance(predictor.model, Correction)
                else predictor.scores(self.table, rows, self.pool.target)
            )
        return self.known[member]

    def scores(self, member: int, rows: Indices) -> Floats:
        """The member's scores on some of the rows of its group."""
        return self.scores_of(member)[np.searchsorted(self.rows_of(member), rows)]

    def on_rows(self, rows: Indices) -> dict[int, Floats]:
        """Every member's scores on some of the rows, as `known` for a table of just those."""
        inside = self.cells.membership[self.cells.of_row[rows]]
        members = enumerate(self.pool.members)
        return {place: self.scores(place, rows[inside[:, each.group]]) for place, each in members}

    def mixed(self, shares: Floats) -> Floats:
        """Blend the members' scores, given each one's share (across) in each cell (down)."""
        return self._total(shares, lambda _, scores: scores)

    def votes(self, shares: Floats) -> Floats:
        """The share of the members that predict each class."""
        ballots = np.eye(len(self.pool.target.classes))
        return self._total(shares, lambda _, scores: ballots[scores.argmax(axis=1)])

    def of_majority(self, shares: Floats) -> Floats:
        """Blend only the members that win the vote. Its class stays the likeliest, while the
        votes themselves would claim certainty wherever the members agree."""
        winners = self.votes(shares).argmax(axis=1)
        blend = self._total(
            shares, lambda rows, scores: scores * (scores.argmax(axis=1) == winners[rows])[:, None]
        )
        return np.asarray(blend / blend.sum(axis=1, keepdims=True))

    def _total(self, shares: Floats, term: Callable[[Indices, Floats], Floats]) -> Floats:
        total = np.zeros((len(self.table), len(self.pool.target.classes) or 1))
        for member in np.flatnonzero(shares.any(axis=0)).tolist():
            rows, scores = self.rows_of(member), self.scores_of(member)
            total[rows] += shares[self.cells.of_row[rows], member, None] * term(rows, scores)
        return total


@dataclass
class OutOfSample(MemberScores):
    """The members' scores on rows that they were not fitted on, with those rows' outcomes."""

    outcomes: Array
    sampling: Sampling

    @property
    def weights(self) -> Floats:
        return self.sampling.weights

    @cached_property
    def means(self) -> GroupMeans:
        return GroupMeans(self.cells, self.sampling)

    def without(self, rows: Indices) -> "OutOfSample":
        """The same rows, of which these have no weight."""
        weights = self.weights.copy()
        weights[rows] = 0
        return replace(self, sampling=Sampling(weights, self.sampling.people))

    def losses(self, member: int, loss: LossName | Loss) -> tuple[Indices, Floats]:
        """The rows of the member's group, and its loss on each."""
        rows, scores = self.rows_of(member), self.scores_of(member)
        return rows, loss_for(self.pool.target, loss)(self.outcomes[rows], scores)

    def cell_losses(self, loss: LossName | Loss, among: Mask | bool = True) -> Floats:
        """The weighted sum of each member's losses in each cell: (cells, members)."""
        weights = self.weights * among
        by_member = (self.losses(member, loss) for member in range(len(self.pool.members)))
        sums = [self.cells.cell_sums(losses * weights[rows], rows) for rows, losses in by_member]
        return np.array(sums).T
