import numpy as np
import pytest
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from fairsieve.stats.newton import fit_logistic, minimise


@pytest.mark.parametrize("shift", [0, 3, -14])
def test_a_logistic_fit_agrees_with_scikit_learn_however_far_off_it_starts(shift):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=500), rng.uniform(0.5, 2, 500)
    y, features = rng.random(500) < expit(0.5 + x), np.array([np.ones(500), x])
    peer = LogisticRegression(C=1e12, tol=1e-10).fit(x[:, None], y, sample_weight=weights)
    fit = fit_logistic(features, weights * y, weights, np.full(500, float(shift)), 1e-9)
    np.testing.assert_allclose(fit, [peer.intercept_[0] - shift, peer.coef_[0, 0]], atol=1e-4)


def test_a_penalty_is_the_inverse_of_scikit_learns_c():
    X = np.random.default_rng(1).normal(size=(60, 3))
    y = X[:, 0] > 0
    peer = LogisticRegression(C=1 / 4, fit_intercept=False, tol=1e-10).fit(X, y)
    fit = fit_logistic(X.T, 1.0 * y, np.ones(60), np.zeros(60), 4.0)
    np.testing.assert_allclose(fit, peer.coef_[0], atol=1e-5)


def test_an_objective_without_a_minimum_is_reported():
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        minimise(lambda x: (-np.log(x[0]), lambda: x), np.ones(1), 1e-6)
