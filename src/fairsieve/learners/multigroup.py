"""The recommended learner: Prepend with fractional steps, each backed by a test."""

import numpy as np
from scipy import special

from fairsieve.arrays import Floats, Indices
from fairsieve.learners.decision_list import DecisionList, Step
from fairsieve.learners.estimator import GroupClassifier, GroupEstimator, GroupRegressor
from fairsieve.learners.pool import OutOfSample

_MAX_STEPS = 40
_FALSE_STEPS = 0.05
"""The chance that any group's step passes its test when none should."""
_SMALLEST_GAIN = 0.01
"""A step must remove this share of its group's loss. Less would change decisions for nothing."""


def corrections(held_out: OutOfSample) -> DecisionList:
    """Start from the base model. Repeatedly move one group toward one member, by the share that
    least squares gives on out-of-fold scores, shrunk by that share's uncertainty.

    With r the residuals, d the member's scores less the current ones, and w the weights in a
    group: pull = Σ w r·d, reach = Σ w d·d, z = pull / √(variance of pull), and the share is
    (pull / reach) (1 − 1 / z²). Each has the shape (members, groups).
    """
    pool, predictions, target = held_out.pool, held_out.predictions, held_out.pool.target
    truth = (
        np.eye(len(target.classes))[held_out.outcomes]
        if target.classes
        else held_out.outcomes[:, None]
    )
    own_rows = [predictions.own_rows(member) for member in range(len(pool.members))]
    needed = -special.ndtri(_FALSE_STEPS / pool.candidates.sum())

    scores, steps = predictions.own_scores(0).copy(), list[Step]()
    while len(steps) < _MAX_STEPS:
        # Regression's loss is bounded, so no outlier may pull harder than the span.
        residuals = np.clip(truth - scores, -target.span, target.span)
        pull, reach, noise = np.stack(
            [
                _sums(held_out, rows, residuals, predictions.own_scores(n) - scores[rows])
                for n, rows in enumerate(own_rows)
            ],
            axis=1,
        )
        deviate = pull / np.sqrt(noise + 1e-12 * target.span**4)
        supported = pool.candidates & (deviate > needed)
        shrunk = pull / np.maximum(reach, 1e-300) * (1 - 1 / np.maximum(deviate, 1) ** 2)
        shares = np.where(supported, np.minimum(shrunk, 1), 0).round(2)
        gains = 2 * shares * pull - shares**2 * reach
        lost = held_out.cells.group_sums(
            held_out.weights * np.einsum("ij,ij->i", residuals, residuals)
        )
        gains[gains < _SMALLEST_GAIN * lost] = 0
        if gains.max() <= 0:
            break
        member, group = map(int, np.unravel_index(gains.argmax(), gains.shape))
        steps.append(Step(group, member, float(shares[member, group])))
        rows = held_out.cells.rows_in(group)
        scores[rows] += steps[-1].share * (predictions.scores(member, rows) - scores[rows])
    return DecisionList(0, tuple(steps))


def _sums(held_out: OutOfSample, rows: Indices, residuals: Floats, moves: Floats) -> Floats:
    """The pull, the reach and the pull's variance in each group: (3, groups)."""
    weights, cells = held_out.weights[rows], held_out.cells
    fits = weights * np.einsum("ij,ij->i", residuals[rows], moves)
    terms = fits, weights * np.einsum("ij,ij->i", moves, moves)
    sums = cells.by_group(np.array([cells.cell_sums(each, rows) for each in terms]))
    return np.vstack([sums, held_out.means.squares(fits, rows)])


class _MultiGroup(GroupEstimator):
    _default_base = "mixed"

    def _combine(self, held_out: OutOfSample, seed: int) -> DecisionList:
        return corrections(held_out)


class MultiGroupClassifier(GroupClassifier, _MultiGroup):
    """The recommended learner: boosted trees, corrected for a group only where held-out rows
    support it.

    The default pool has global boosted trees, a global linear model, and a linear model for
    each group. The parameters are those of `PrependClassifier`, without `slack` and `loss`:
    steps are fitted to the Brier score, and need no tuning.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> x = np.random.default_rng(0).normal(size=600)
    >>> X = pd.DataFrame({"x": x, "site": ["a", "a", "b"] * 200})
    >>> y = (x > 0) == (X["site"] == "a")  # Site b follows the opposite rule.
    >>> model = MultiGroupClassifier(groups=["site"]).fit(X, y)
    >>> bool(model.score(X, y) > 0.9)
    True
    """


class MultiGroupRegressor(GroupRegressor, _MultiGroup):
    """`MultiGroupClassifier` for quantities.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> x = np.random.default_rng(0).normal(size=600)
    >>> X = pd.DataFrame({"x": x, "site": ["a", "a", "b"] * 200})
    >>> y = x * np.where(X["site"] == "a", 1, -1)  # Site b follows the opposite rule.
    >>> model = MultiGroupRegressor(groups=["site"]).fit(X, y)
    >>> bool(model.score(X, y) > 0.9)
    True
    """
