"""The recommended learner: Prepend with fractional steps, each backed by a test."""

import numpy as np
from scipy import special

from fairsieve.arrays import Floats
from fairsieve.evaluation.losses import BrierLoss, LossName, ProperLoss, SmoothLoss, loss_for
from fairsieve.learners.combiners.decision_list import DecisionList, Step
from fairsieve.learners.pool import OutOfSample

_MAX_STEPS = 40
_FALSE_STEPS = 0.05
"""The chance that any group's step passes its test when none should."""
_SMALLEST_GAIN = 0.01
"""A step must remove this share of its group's loss. Less would change decisions for nothing."""
_SMALLEST_GAIN_IN_PROBABILITIES = 0.002
"""That share under a proper loss. Most of a rare outcome's is chance, which no step removes."""


def corrections(held_out: OutOfSample, name: LossName) -> DecisionList:
    """Start from the base model. Repeatedly move one group toward one member, by the share that a
    Newton step gives on out-of-fold scores, shrunk by that share's uncertainty.

    With ℓ(s) the group's weighted loss after moving a share s: pull = −ℓ'(0), reach = ℓ''(0),
    z = pull / √(variance of pull), and s = (pull / reach) (1 − 1 / z²). Each has the shape
    (members, groups). The error rate has no slope, so the Brier score stands in for it.
    """
    pool = held_out.pool
    asked = loss_for(pool.target, name)
    loss = asked if isinstance(asked, SmoothLoss) else BrierLoss()
    smallest = _SMALLEST_GAIN_IN_PROBABILITIES if isinstance(asked, ProperLoss) else _SMALLEST_GAIN
    needed = -special.ndtri(_FALSE_STEPS / pool.candidates.sum())

    scores, steps = held_out.global_scores.copy(), list[Step]()
    while len(steps) < _MAX_STEPS:
        by_member = [_sums(held_out, loss, scores, member) for member in range(len(pool.members))]
        pull, reach, noise = np.stack(by_member, axis=1)
        deviate = pull / np.sqrt(noise + 1e-12)
        supported = pool.candidates & (deviate > needed)
        shrunk = pull / np.maximum(reach, 1e-300) * (1 - 1 / np.maximum(deviate, 1) ** 2)
        shares = np.where(supported, np.minimum(shrunk, 1), 0).round(2)
        gains = shares * pull - shares**2 * reach / 2
        lost = held_out.cells.group_sums(held_out.weights * loss(held_out.outcomes, scores))
        gains[gains < smallest * lost] = 0
        if gains.max() <= 0:
            break
        member, group = map(int, np.unravel_index(gains.argmax(), gains.shape))
        steps.append(Step(group, member, float(shares[member, group])))
        rows = held_out.cells.rows_in(group)
        scores[rows] += steps[-1].share * (held_out.scores(member, rows) - scores[rows])
    return DecisionList(0, tuple(steps))


def _sums(held_out: OutOfSample, loss: SmoothLoss, scores: Floats, member: int) -> Floats:
    """The pull toward a member, its reach and the pull's variance in each group: (3, groups)."""
    rows, cells = held_out.rows_of(member), held_out.cells
    now = scores.take(rows, axis=0)
    terms = loss.derivatives(held_out.outcomes[rows], now, held_out.scores_of(member) - now)
    pulls, reaches = (held_out.weights[rows] * each for each in terms)
    sums = cells.by_group(np.array([cells.cell_sums(each, rows) for each in (pulls, reaches)]))
    return np.vstack([sums, held_out.means.squares(pulls, rows)])
