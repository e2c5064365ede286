"""The papers' algorithms as one would first write them, to check ours against and to time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from sklearn.linear_model import LogisticRegression, Ridge

from fairsieve.arrays import Floats, Mask


@dataclass(frozen=True)
class _Source:
    X: Floats
    y: Mask
    protected: Mask

    @property
    def contrast(self) -> Floats:
        """Row weights whose product with decisions is the parity gap."""
        return self.protected / self.protected.sum() - ~self.protected / np.sum(~self.protected)


def plain_distances(tables: Sequence[pd.DataFrame]) -> dict[str, Floats]:
    """FLEA's three distances, for tables with the columns `target` and `protected`."""
    pooled = pd.concat(tables, ignore_index=True)
    y, protected = pooled.pop("target").to_numpy(bool), pooled["protected"].to_numpy(bool)
    numbers = pooled.select_dtypes("number")
    pooled[numbers.columns] = (numbers - numbers.mean()) / numbers.std()
    X = pd.get_dummies(pooled).assign(constant=1).to_numpy(float)
    ends = np.cumsum(list(map(len, tables)))[:-1]
    sources = list(map(_Source, *(np.split(each, ends) for each in (X, y, protected))))

    discrepancy, disparity = np.zeros((2, len(sources), len(sources)))
    for i, j in combinations(range(len(sources)), 2):
        discrepancy[i, j] = discrepancy[j, i] = _discrepancy(sources[i], sources[j])
    for i, j in permutations(range(len(sources)), 2):
        disparity[i, j] = _disparity(sources[i], sources[j])
    shares = np.array([source.protected.mean() for source in sources])
    return {
        "discrepancy": discrepancy,
        "disparity": np.maximum(disparity, disparity.T),
        "disbalance": np.abs(shares[:, None] - shares),
    }


def _discrepancy(one: _Source, other: _Source) -> float:
    """A classifier that is right on one source and wrong on the other, each of equal weight."""
    sizes = np.array([len(one.y), len(other.y)])
    model = LogisticRegression(max_iter=500).fit(
        np.vstack([one.X, other.X]), np.r_[one.y, ~other.y], np.repeat(sizes.mean() / sizes, sizes)
    )
    errors = [np.mean(model.predict(each.X) != each.y) for each in (one, other)]
    return abs(errors[0] - errors[1])


def _disparity(one: _Source, other: _Source) -> float:
    """A classifier that predicts the protected value on one source, and is fair on the other."""
    balance, contrast = np.abs(one.contrast) / 2, other.contrast

    def objective(weights: Floats) -> tuple[float, Floats]:
        odds, chances = one.X @ weights, expit(other.X @ weights)
        loss = -balance @ (one.protected * odds + log_expit(-odds))
        gap = contrast @ chances
        size = np.sqrt(gap**2 + 1e-8)
        loss_slope = (balance * (expit(odds) - one.protected)) @ one.X
        gap_slope = (contrast * chances * (1 - chances)) @ other.X
        return loss + size, loss_slope + gap / size * gap_slope

    ridge = Ridge(fit_intercept=False).fit(one.X, 2 * one.protected - 1).coef_
    fit = minimize(objective, ridge, jac=True, method="BFGS").x
    return abs(one.contrast @ (one.X @ fit > 0) - contrast @ (other.X @ fit > 0))


def plain_hedge(awake: Mask, losses: Floats, rates: Floats) -> Floats:
    """The final weights, by group and member: a loop over rows, with NumPy over the experts."""
    weights = np.ones((awake.shape[1], losses.shape[1]))
    for groups, loss in zip(awake, losses, strict=True):
        chances = (groups * (1 - np.exp(-rates)))[:, None] * weights
        mixed = np.sum(chances * loss) / chances.sum()
        weights *= np.exp((rates * groups)[:, None] * (np.exp(-rates)[:, None] * mixed - loss))
    return weights
