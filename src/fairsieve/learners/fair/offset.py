"""A blind penalty on the gaps in the shares selected, for any number of protected columns.

The least costly way to narrow such gaps without seeing a protected value is to move each score by
a multiple of the chance that the row has that value (Menon and Williamson, 2018):

    odds'(x) = odds(x) − Σ_a λ_a φ_a(x),   where φ_a(x) = P(a | x) / P(a) − 1.

λ minimises the expected cost of the decisions plus s / 2 · Σ_a (r_a − r)², where r_a is the share
selected among the rows with the value a, and r that among all. So a gap that the features cannot
reach is left as it is, at no cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize
from scipy.special import expit

from fairsieve.arrays import Floats
from fairsieve.evaluation.calibration import log_odds
from fairsieve.learners.boosting import BoostedTrees
from fairsieve.learners.fair.proxies import Membership
from fairsieve.learners.views import EncodedFrame
from fairsieve.table.encoding import Encoder

_SOFTNESS = 0.15
"""The width, in log odds, over which a row goes from left out to selected during the fit."""
_SLOPE_OF_THE_ODDS = 4.0
"""At a probability of one half. Costs are in log odds, so that a strength suits any cut-off."""
_MILDEST, _STEPS = 0.1, 8
"""The problem is not convex, so each fit starts from that of a milder penalty."""
_HALF_TRUSTED_PEOPLE = 100
"""The share selected of so many people is half noise, and its gap counts half."""


@dataclass(frozen=True)
class Offset:
    """The log odds plus an intercept and a weighted sum of some trees' probabilities."""

    encoder: Encoder
    trees: Sequence[BoostedTrees]
    coefficients: Floats
    """The intercept, and then one for each of the trees."""

    def adjust(self, odds: Floats, frame: pd.DataFrame) -> Floats:
        codes = EncodedFrame(frame, self.encoder).codes
        chances = np.column_stack([np.ones(len(odds)), *(t.predict(codes) for t in self.trees)])
        return np.asarray(odds + chances @ self.coefficients)

    def rules(self) -> list[str]:
        return ["for fairness: the score is offset by what its columns say of the protected ones"]


def fit_offset(
    odds: Floats,
    memberships: Sequence[Membership],
    encoder: Encoder,
    weights: Floats,
    strength: float,
    threshold: float,
    lean: int = 0,
) -> Offset:
    """Fit λ on out-of-fold odds, (n,), and chances. The shares selected are
    those of the rows' true values, at this `threshold`. With a `lean` of ±1, all odds may also move
    that way, since a gap narrows as everyone comes to get the favourable decision."""
    if not memberships:
        return Offset(encoder, (), np.zeros(1))
    shares, centred = weights / weights.sum(), odds - log_odds(np.array(threshold))
    holds = np.column_stack([each.holds for each in memberships])  # (n, values)
    priors = shares @ holds
    guessed = np.column_stack([each.chances for each in memberships]) / priors - 1
    guessed = np.column_stack([guessed, np.full(len(odds), -lean)])
    contrasts = (holds / priors - 1).T * shares  # (values, n): from decisions to r_a − r
    people = np.array([each.people for each in memberships])
    pull = strength * _SLOPE_OF_THE_ODDS * people / (people + _HALF_TRUSTED_PEOPLE)

    costs = shares * (threshold - expit(odds)) / max(threshold * (1 - threshold), 1e-6)

    def objective(multipliers: Floats, pressure: float) -> tuple[float, Floats]:
        selected = expit((centred - guessed @ multipliers) / _SOFTNESS)
        gaps = contrasts @ selected
        slopes = (costs + (pressure * pull * gaps) @ contrasts) * selected * (1 - selected)
        return costs @ selected + pressure * pull @ gaps**2 / 2, -slopes @ guessed / _SOFTNESS

    fitted, bounds = np.zeros(len(priors) + 1), [(None, None)] * len(priors) + [(0, None)]
    for pressure in np.geomspace(min(_MILDEST / strength, 1), 1, _STEPS):
        fitted = optimize.minimize(objective, fitted, (pressure,), jac=True, bounds=bounds).x
    multipliers, shift = fitted[:-1], lean * fitted[-1]
    folds = [len(each.trees) for each in memberships]
    coefficients = np.r_[shift + multipliers.sum(), np.repeat(-multipliers / priors / folds, folds)]
    return Offset(encoder, [trees for each in memberships for trees in each.trees], coefficients)
