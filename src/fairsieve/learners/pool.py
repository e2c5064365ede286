"""The candidate predictors, and what each says on a set of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Indices, Mask
from fairsieve.data.encoding import Encoder
from fairsieve.data.target import Target
from fairsieve.groups.cells import Cells
from fairsieve.groups.rules import Rule, containment
from fairsieve.learners.predictors import Predictor, Rows
from fairsieve.metrics.losses import Loss, score_losses


@dataclass(frozen=True)
class Member:
    """A global model, or a specialist that speaks only for its group and those inside it."""

    name: str
    group: int
    predictor: Predictor


@dataclass(frozen=True)
class Pool:
    target: Target
    encoder: Encoder
    groups: tuple[Rule, ...]
    """The groups that learners act on. The first is everyone."""
    members: tuple[Member, ...]
    """The first is the global base model."""

    def eligible(self, groups: Sequence[Rule]) -> Mask:
        """Whether each member (down) can speak for the whole of each group (across)."""
        return containment([self.groups[member.group] for member in self.members], groups)

    @cached_property
    def candidates(self) -> Mask:
        return self.eligible(self.groups)

    def consult(self, frame: pd.DataFrame) -> "Opinions":
        return Opinions(self, Rows(frame, self.encoder), Cells.of(frame, self.groups))


@dataclass
class Opinions:
    """The members' scores on some rows, each worked out when it is first needed."""

    pool: Pool
    table: Rows
    cells: Cells
    known: dict[int, Floats] = field(default_factory=dict)
    """Each member's scores on the rows of its own group."""

    def home_rows(self, member: int) -> Indices:
        return self.cells.rows_in(self.pool.members[member].group)

    def home_scores(self, member: int) -> Floats:
        if member not in self.known:
            predictor, rows = self.pool.members[member].predictor, self.home_rows(member)
            self.known[member] = predictor.scores(self.table, rows, self.pool.target)
        return self.known[member]

    def scores(self, member: int, rows: Indices) -> Floats:
        """The member's scores on some of the rows of its group."""
        return self.home_scores(member)[np.searchsorted(self.home_rows(member), rows)]

    def on_rows(self, rows: Indices) -> dict[int, Floats]:
        """What is known of some of the rows, to start the opinions on a table of just those."""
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

    def _total(self, shares: Floats, say: Callable[[Indices, Floats], Floats]) -> Floats:
        total = np.zeros((len(self.table), len(self.pool.target.classes) or 1))
        for member in np.flatnonzero(shares.any(axis=0)).tolist():
            rows, scores = self.home_rows(member), self.home_scores(member)
            total[rows] += shares[self.cells.of_row[rows], member, None] * say(rows, scores)
        return total


@dataclass
class Labelled:
    """Opinions on rows whose outcomes are known, and that no member was fitted on."""

    opinions: Opinions
    outcomes: Array
    weights: Floats

    @property
    def pool(self) -> Pool:
        return self.opinions.pool

    @property
    def cells(self) -> Cells:
        return self.opinions.cells

    def group_sizes(self, weights: Floats | None = None) -> Floats:
        """Each group's effective number of rows, which uneven weights reduce."""
        weights = self.weights if weights is None else weights
        squares = np.maximum(self.cells.group_sums(weights**2), np.finfo(float).tiny)
        return np.asarray(self.cells.group_sums(weights) ** 2 / squares)

    def losses(self, member: int, loss: Loss = "error") -> tuple[Indices, Floats]:
        """The rows of the member's group, and its loss on each."""
        rows, scores = self.opinions.home_rows(member), self.opinions.home_scores(member)
        return rows, score_losses(self.pool.target, self.outcomes[rows], scores, loss)

    def cell_losses(self, loss: Loss = "error", weights: Floats | None = None) -> Floats:
        """The weighted sum of each member's losses (across) in each of its cells (down)."""
        weights = self.weights if weights is None else weights
        by_member = (self.losses(member, loss) for member in range(len(self.pool.members)))
        sums = [self.cells.cell_sums(losses * weights[rows], rows) for rows, losses in by_member]
        return np.array(sums).T
