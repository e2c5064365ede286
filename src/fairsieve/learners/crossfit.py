"""Fitting the pool. Members are judged out of sample, where a specialist can lose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Indices
from fairsieve.data.encoding import Encoder
from fairsieve.data.target import Target
from fairsieve.errors import InputError, require_choice
from fairsieve.groups.cells import Cells
from fairsieve.groups.rules import Rule
from fairsieve.learners.pool import Labelled, Member, Opinions, Pool
from fairsieve.learners.predictors import Predictor, Recipe, Rows

Base = Literal["mixed", "linear", "trees"]

FOLDS = 3
MIN_GROUP_ROWS = 30
MAX_CELLS_TIMES_GROUPS = 100_000_000
_MIN_ROWS_FOR_TREES = 200

Fitted = tuple[Member, Floats]
"""A member, and its out-of-fold scores on the rows of its group."""


@dataclass(frozen=True)
class Training:
    """Everything that the fit of a member needs. Members can be fitted in any order."""

    table: Rows
    outcomes: Array
    weights: Floats
    target: Target
    groups: tuple[Rule, ...]
    cells: Cells
    folds: Indices
    seed: int

    @classmethod
    def prepare(
        cls,
        frame: pd.DataFrame,
        outcomes: Array,
        weights: Floats,
        target: Target,
        groups: Sequence[Rule],
        seed: int,
        min_group_rows: int = MIN_GROUP_ROWS,
    ) -> "Training":
        cells = Cells.of(frame, groups)
        kept = _worth_learning(cells, min_group_rows)
        if len(cells) * len(kept) > MAX_CELLS_TIMES_GROUPS:
            raise InputError(
                f"groups: the rows fall into {len(cells):,} combinations of {len(kept):,} groups, "
                f"and the product may be at most {MAX_CELLS_TIMES_GROUPS:,}. Name fewer columns."
            )
        # Dealing the rows out cell by cell and class by class spreads both over the folds.
        shuffle = np.random.default_rng(seed).permutation(len(frame))
        order = np.lexsort((shuffle, *[outcomes] * bool(target.classes), cells.of_row))
        folds = np.argsort(order) % FOLDS
        table = Rows(frame, Encoder.fit(frame, weights))
        useful = tuple(groups[place] for place in kept)
        return cls(table, outcomes, weights, target, useful, cells.select(kept), folds, seed)

    def with_groups(self, added: Sequence[Rule]) -> "Training":
        """The same rows and folds, so the members fitted so far stay valid."""
        groups = (*self.groups, *added)
        return replace(self, groups=groups, cells=Cells.of(self.table.frame, groups))

    def plan(self, base: Any) -> list[tuple[Recipe, int]]:
        """Each member's recipe and group. `base` is a `Base` or an unfitted estimator."""
        overall, specialist = [base], base
        if isinstance(base, str):
            require_choice("base", base, get_args(Base))
        if base == "mixed":
            has_trees = len(self.table) >= _MIN_ROWS_FOR_TREES
            overall, specialist = ["trees"] * has_trees + ["linear"], "linear"
        return [(Recipe(each, self.seed), 0) for each in overall] + [
            (Recipe(specialist, self.seed), group) for group in range(1, len(self.groups))
        ]

    def fit_member(self, recipe: Recipe, group: int) -> Fitted:
        return self.member(recipe, group), self.judge_member(recipe, group)[1]

    def member(self, recipe: Recipe, group: int) -> Member:
        """Fitted on all rows of its group."""
        return Member(
            self._name(recipe, group), group, self._fit(recipe, self.cells.rows_in(group))
        )

    def judge_member(self, recipe: Recipe, group: int) -> Fitted:
        """The out-of-fold scores, with a member that is only a name so far."""
        rows = self.cells.rows_in(group)
        held_out = np.zeros((len(rows), len(self.target.classes) or 1))
        for fold in range(FOLDS):
            is_held = self.folds[rows] == fold
            if is_held.any() and not is_held.all():
                predictor = self._fit(recipe, rows[~is_held])
                held_out[is_held] = predictor.scores(self.table, rows[is_held], self.target)
        return Member(self._name(recipe, group), group, Predictor(None)), held_out

    def adopt(self, name: str, model: Any) -> Fitted:
        """A model that was fitted elsewhere, so that all rows are new to it."""
        predictor = Predictor.of_fitted(model, self.target)
        scores = predictor.scores(self.table, np.arange(len(self.table)), self.target)
        return Member(name, 0, predictor), scores

    def _fit(self, recipe: Recipe, rows: Indices) -> Predictor:
        return recipe.fit(self.table, rows, self.outcomes[rows], self.weights[rows], self.target)

    def _name(self, recipe: Recipe, group: int) -> str:
        return f"{recipe.name} for {self.groups[group]}" if group else f"global {recipe.name}"

    def assemble(self, fitted: Sequence[Fitted]) -> Labelled:
        members, scores = zip(*fitted, strict=True)
        pool = Pool(self.target, self.table.encoder, self.groups, members)
        opinions = Opinions(pool, self.table, self.cells, dict(enumerate(scores)))
        return Labelled(opinions, self.outcomes, self.weights)


def _worth_learning(cells: Cells, min_rows: int) -> list[int]:
    """Everyone, and each group that is neither tiny nor the same rows as an earlier one."""
    rows = cells.group_sums()
    first_with: dict[bytes, int] = {}
    for group, members in enumerate(cells.membership.T):
        if group == 0 or rows[group] >= min_rows:
            first_with.setdefault(members.tobytes(), group)
    return list(first_with.values())
