"""Every member's risk on every group, and choosing how much better a switch must be."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from fairsieve.arrays import Floats, Mask
from fairsieve.errors import InputError
from fairsieve.evaluation.losses import LossName, loss_for
from fairsieve.groups.cells import Cells
from fairsieve.learners.combiners.decision_list import DecisionList
from fairsieve.learners.crossfit import FOLDS
from fairsieve.learners.pool import OutOfSample

Slack = float | Literal["auto", "theory"]

_DELTA = 0.05
# In units of the loss's standard deviation, from the most cautious down.
_CANDIDATES = (4.0, 2.0, 1.0, 0.5, 0.25)


@dataclass(frozen=True)
class Risks:
    """The members' losses by cell, from which their risks on any group follow."""

    cells: Cells
    losses: Floats
    """The sum of each member's losses (across) in each cell (down)."""
    weights: Floats
    """Each group's total weight."""
    rows: Floats
    """Each group's effective number of rows."""
    candidates: Mask

    @classmethod
    def of(cls, held_out: OutOfSample, loss: LossName, among: Mask | bool = True) -> "Risks":
        return cls(
            held_out.cells,
            held_out.cell_losses(loss, among),
            held_out.cells.group_sums(held_out.weights * among),
            held_out.means.kish_sizes(among),
            held_out.pool.candidates,
        )

    def by_group(self, cell_losses: Floats) -> Floats:
        """Mean losses on each group (last axis), from sums by cell (last axis)."""
        return self.cells.by_group(cell_losses) / np.maximum(self.weights, np.finfo(float).tiny)

    @cached_property
    def of_members(self) -> Floats:
        """L(h | g), with members down and groups across. Infinite where h does not cover g."""
        return np.where(self.candidates, self.by_group(self.losses.T), np.inf)

    def margins(self, slack: float) -> Floats:
        """Each group's margin ε(g) = c / √n(g). The floor stops rounding errors from counting as
        gains."""
        return np.asarray(slack / np.sqrt(np.maximum(self.rows, 1e-12)) + 1e-12)


def choose_slack(
    slack: Slack,
    held_out: OutOfSample,
    loss: LossName,
    learn: Callable[[Risks, float], DecisionList],
) -> float:
    """The c of ε(g) = c / √n(g): as given, of the theory's order, or cross-validated."""
    pool = held_out.pool
    if slack == "theory":
        choices = len(pool.members) * len(pool.groups)
        return float(loss_for(pool.target, loss).bound * np.sqrt(np.log(choices / _DELTA)))
    if slack != "auto":
        if isinstance(slack, str) or not slack >= 0:
            raise InputError(f"slack must be 'auto', 'theory' or a number from 0, not {slack!r}.")
        return float(slack)

    deviation = np.sqrt(np.cov(held_out.losses(0, loss)[1], aweights=held_out.weights, ddof=0))
    candidates = deviation * np.array(_CANDIDATES)
    folds = held_out.sampling.folds(FOLDS, "slack")
    lost = np.zeros(len(candidates))
    for fold in range(FOLDS):
        fitting = Risks.of(held_out, loss, folds != fold)
        checking = Risks.of(held_out, loss, folds == fold)
        for place, candidate in enumerate(candidates):
            shares = learn(fitting, candidate).shares(held_out.cells.membership, pool)
            lost[place] += np.sum(shares * checking.losses)
    return float(candidates[lost.round(9).argmin()])
