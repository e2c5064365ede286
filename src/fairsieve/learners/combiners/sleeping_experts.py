"""Sleeping experts, of Tosh and Hsu (ICML 2022)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.evaluation.losses import LossName, loss_for
from fairsieve.groups.rules import containment
from fairsieve.learners.combiners.hedge import hedge
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.pool import OutOfSample, Pool
from fairsieve.table.hashing import reshuffled

_SNAPSHOTS = 256


@dataclass(frozen=True)
class Mixture:
    """The experts' weights at rounds drawn evenly from all rounds.

    A round picked from these is a round picked uniformly from all, which is what the paper's
    predictor needs; and the stored size does not grow with the rows.
    """

    groups: Indices
    experts: Indices
    """Expert n is member `experts[n]`, awake in group `groups[n]`."""
    log_masses: Floats
    """The logarithm of each expert's weight: (rounds, experts)."""
    by_vote: bool = True

    @property
    def members(self) -> set[int]:
        return set(self.experts.tolist())

    def shares(self, membership: Mask, pool: Pool) -> Floats:
        """The mean over rounds of each awake expert's mass over that of all who are awake."""
        masses = np.exp(np.maximum(self.log_masses.astype(float), -600))
        awake = membership[:, self.groups]
        by_expert = awake * ((1 / (awake @ masses.T)) @ masses) / len(masses)
        shares = np.zeros((len(pool.members), len(membership)))
        np.add.at(shares, self.experts, by_expert.T)
        return shares.T

    def rules(self, pool: Pool) -> list[str]:
        inside = containment(pool.groups, pool.groups).T
        leaders = [_leaders(shares, pool) for shares in self.shares(inside, pool)]
        return [
            "each row is decided by a weighted vote of the experts of all its groups",
            *(f"if only {pool.groups[n]}: {leaders[n]}" for n in range(1, len(leaders))),
            f"in no group: {leaders[0]}",
        ]

    def reason(self, groups: Mask, pool: Pool) -> str:
        return f"weighted vote: {_leaders(self.shares(groups[None], pool)[0], pool)}"


def _leaders(shares: Floats, pool: Pool) -> str:
    leading = [member for member in np.argsort(-shares)[:3] if shares[member] >= 0.005]
    return ", ".join(f"{shares[member]:.0%} {pool.members[member].name}" for member in leading)


def sleeping_experts(held_out: OutOfSample, loss: LossName, seed: int) -> Mixture:
    """The mixture that Hedge learns, with a round for each row. The paper spends half of the rows
    on counting the groups. The counts need no labels, so here every row serves for both."""
    random, rounds = np.random.default_rng(seed), len(held_out.outcomes)
    round_of_row = np.argsort(np.argsort(reshuffled(held_out.sampling.people, "rounds")))
    importance = np.empty(rounds)
    importance[round_of_row] = held_out.weights / held_out.weights.max()
    groups, experts = np.nonzero(held_out.pool.candidates.T)
    by_member = [held_out.losses(member, loss) for member in range(len(held_out.pool.members))]
    awake, losses, bound = [], [], loss_for(held_out.pool.target, loss).bound
    for group in range(len(held_out.pool.groups)):
        rows = held_out.cells.rows_in(group)
        order = np.argsort(round_of_row[rows])
        own = (by_member[member] for member in experts[groups == group])
        awake.append(round_of_row[rows[order]])
        columns = [each[np.searchsorted(its_rows, rows)] for its_rows, each in own]
        losses.append(np.stack(columns, axis=1, dtype=np.float32)[order] / np.float32(bound))

    sizes = np.array([max(importance[each].sum(), 1) for each in awake])
    rates = np.minimum(1, np.sqrt(np.log(max(len(experts), 2)) / sizes))
    count = min(_SNAPSHOTS, rounds)
    snapshots = ((np.arange(count) + random.random(count)) * rounds / count).astype(int)
    _, log_weights = hedge(awake, losses, rates, importance, snapshots)
    log_priors = np.log(-np.expm1(-rates[groups]))
    return Mixture(groups, experts, (log_weights + log_priors).astype(np.float32))


def randomised_scores(ensemble: Ensemble, frame: pd.DataFrame, seed: int) -> Floats:
    """Each row's scores from one member, which is drawn with the probability of its share."""
    pool = ensemble.pool
    predictions = pool.predict_members(frame)
    shares = ensemble.combiner.shares(predictions.cells.membership, pool)
    draws = np.random.default_rng(seed).random(len(frame))
    bounds = np.cumsum(shares, axis=1)
    drawn = np.zeros(len(frame), int)
    for bound in (bounds / bounds[:, -1:]).T:
        drawn += draws >= bound[predictions.cells.of_row]
    scores = np.zeros((len(frame), len(pool.target.classes) or 1))
    for member in np.unique(drawn).tolist():
        scores[drawn == member] = predictions.scores(member, np.flatnonzero(drawn == member))
    return ensemble.bounded(scores)
