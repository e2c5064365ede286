"""The recommended learner: Prepend with fractional steps, each backed by a test."""

import numpy as np
from scipy import special

from fairsieve.arrays import Floats, Indices
from fairsieve.learners.decision_list import DecisionList, Step
from fairsieve.learners.estimator import GroupClassifier, GroupEstimator, GroupRegressor
from fairsieve.learners.pool import Labelled

_MAX_STEPS = 40
_FALSE_STEPS = 0.05
"""The chance that any group's step passes its test when none should."""
_SMALLEST_GAIN = 0.01
"""A step must remove this share of its group's loss. Less would change decisions for nothing."""


def corrections(judged: Labelled) -> DecisionList:
    """Start from the base model. Repeatedly move one group toward one member, by the share that
    least squares gives on out-of-fold scores, shrunk by that share's uncertainty."""
    pool, opinions, target = judged.pool, judged.opinions, judged.pool.target
    truth = (
        np.eye(len(target.classes))[judged.outcomes] if target.classes else judged.outcomes[:, None]
    )
    homes = [opinions.home_rows(member) for member in range(len(pool.members))]
    needed = -special.ndtri(_FALSE_STEPS / pool.candidates.sum())

    scores, steps = opinions.home_scores(0).copy(), list[Step]()
    while len(steps) < _MAX_STEPS:
        # Regression's loss is bounded, so no outlier may pull harder than the span.
        residuals = np.clip(truth - scores, -target.span, target.span)
        pull, reach, noise = np.stack(
            [
                _sums(judged, rows, residuals, opinions.home_scores(n) - scores[rows])
                for n, rows in enumerate(homes)
            ],
            axis=1,
        )
        deviate = pull / np.sqrt(noise + 1e-12 * target.span**4)
        supported = pool.candidates & (deviate > needed)
        shrunk = pull / np.maximum(reach, 1e-300) * (1 - 1 / np.maximum(deviate, 1) ** 2)
        shares = np.where(supported, np.minimum(shrunk, 1), 0).round(2)
        gains = 2 * shares * pull - shares**2 * reach
        lost = judged.cells.group_sums(judged.weights * np.einsum("ij,ij->i", residuals, residuals))
        gains[gains < _SMALLEST_GAIN * lost] = 0
        if gains.max() <= 0:
            break
        member, group = map(int, np.unravel_index(gains.argmax(), gains.shape))
        steps.append(Step(group, member, float(shares[member, group])))
        rows = judged.cells.rows_in(group)
        scores[rows] += steps[-1].share * (opinions.scores(member, rows) - scores[rows])
    return DecisionList(0, tuple(steps))


def _sums(judged: Labelled, rows: Indices, residuals: Floats, moves: Floats) -> Floats:
    """For each group: how much the move fits the residuals, its size, and the fit's variance."""
    weights = judged.weights[rows]
    fits = weights * np.einsum("ij,ij->i", residuals[rows], moves)
    terms = fits, weights * np.einsum("ij,ij->i", moves, moves), fits**2
    return judged.cells.by_group(np.array([judged.cells.cell_sums(t, rows) for t in terms]))


class _MultiGroup(GroupEstimator):
    _default_base = "mixed"

    def _combine(self, judged: Labelled, seed: int) -> DecisionList:
        return corrections(judged)


class MultiGroupClassifier(GroupClassifier, _MultiGroup):
    """The recommended learner: boosted trees, corrected for a group only where held-out rows
    support it.

    The default pool has global boosted trees, a global linear model, and a linear model for
    each group. The parameters are those of `PrependClassifier`, without `slack` and `loss`:
    steps are fitted to the Brier score, and need no tuning.
    """


class MultiGroupRegressor(GroupRegressor, _MultiGroup):
    """`MultiGroupClassifier` for quantities."""
