"""What evaluation takes: a model's predictions for some rows, and the scopes to measure them in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Mask
from fairsieve.groups.cells import Cells
from fairsieve.groups.means import GroupMeans
from fairsieve.groups.rules import EVERYONE, Rule
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling

_DUE_OUTCOMES = 10
"""A decision counts as lacking outcomes only if it would have had so many."""


@dataclass(frozen=True)
class Predictions:
    """The scores and decisions that some model gave to n rows of a target with K classes."""

    rows: Examples
    target: Target
    scores: Floats | None
    """Each class's probability, (n, K), or the positive class's score on any scale, (n,)."""
    decisions: Array
    """The encoded classes, or the predicted quantities: (n,)."""
    baseline: Floats | None = None
    """The scores that the training rows suggest for everyone alike, if they are known: (K,)."""
    has_outcome: Mask | None = None
    """Which rows have an outcome, if not all do. The other rows' outcomes mean nothing."""

    def __getitem__(self, rows: Mask) -> "Predictions":
        scores = None if self.scores is None else self.scores[rows]
        known = None if self.has_outcome is None else self.has_outcome[rows]
        decisions = self.decisions[rows]
        return Predictions(self.rows[rows], self.target, scores, decisions, self.baseline, known)

    def with_outcomes(self) -> "Predictions | None":
        """The predictions for the rows that have an outcome, or None if no row has one."""
        if self.has_outcome is None or self.has_outcome.all():
            return self
        return self[self.has_outcome] if self.has_outcome.any() else None

    @property
    def is_selective(self) -> bool:
        """Whether outcomes are known mostly for one decision, as a lender knows only how the
        approved repaid. Nothing then shows how many true cases the decisions miss."""
        if self.has_outcome is None or not self.target.classes or not self.has_outcome.any():
            return False
        known = pd.Series(self.has_outcome).groupby(self.decisions).agg(["mean", "size"])
        shares = known["mean"][known["size"] * self.has_outcome.mean() >= _DUE_OUTCOMES]
        return bool(shares.min() < shares.max() / 2)

    @property
    def outcomes(self) -> Array:
        return self.rows.outcomes

    @property
    def score(self) -> Floats | None:
        """One number for each row: the positive class's score, or the predicted quantity."""
        if not self.target.classes:
            return self.decisions
        if self.scores is None or self.scores.ndim == 1:
            return self.scores
        return None if self.target.positive is None else self.scores[:, self.target.positive]

    def baseline_scores(self) -> Floats:
        """The `baseline`, or else the best scores that are the same for all of these rows."""
        if self.baseline is None:
            return self.target.baseline(self.outcomes, self.rows.sampling.weights)
        return self.baseline

    def of_baseline(self) -> "Predictions":
        """The predictions of a model that gives every row the baseline's scores."""
        scores = np.tile(self.baseline_scores(), (len(self.rows), 1))
        return replace(self, scores=scores, decisions=self.target.decide(scores))


@dataclass(frozen=True)
class Scopes:
    """Sets of rows that are measured together, such as groups or sources. They may overlap."""

    names: Sequence[Rule] | Sequence[str]
    means: GroupMeans

    @classmethod
    def of_everyone(cls, sampling: Sampling) -> "Scopes":
        return cls([EVERYONE], GroupMeans.of_everyone(sampling))

    @classmethod
    def of_groups(cls, rows: Examples, groups: Sequence[Rule]) -> "Scopes":
        return cls(groups, GroupMeans(Cells.of(rows.features, groups), rows.sampling))

    @classmethod
    def of_sources(cls, rows: Examples, sources: pd.Series, names: Sequence[str]) -> "Scopes":
        """A scope for each of the named sources. `sources` has each row's source."""
        places = pd.Index(list(names), dtype="str").get_indexer(pd.Index(sources.astype("str")))
        # The rows of all other sources share one last cell, which lies in no scope.
        places[places < 0] = len(names)
        cells = Cells(places, np.eye(len(names) + 1, len(names), dtype=bool))
        return cls(names, GroupMeans(cells, rows.sampling))

    def among(self, rows: Mask) -> "Scopes":
        """The same scopes, with only these rows in them."""
        cells = Cells(self.means.cells.of_row[rows], self.means.cells.membership)
        return Scopes(self.names, GroupMeans(cells, self.means.sampling[rows]))
