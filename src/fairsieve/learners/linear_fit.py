"""The pool's linear members, each with a ridge penalty of one."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

from fairsieve.arrays import Array, Floats
from fairsieve.learners.glm import Glm, Link
from fairsieve.learners.linear import LinearModel


def fit_linear(
    design: sparse.csr_array, outcomes: Array, weights: Floats, classes: int
) -> LinearModel:
    """Logistic regression, or ridge regression where there are no classes."""
    if classes == 2:
        # A pool makes many small fits, on which scikit-learn's newton-cg takes thrice as long.
        targets = (link := Link(classes)).targets(outcomes)
        return Glm(link, design, targets, weights, np.zeros(targets.shape)).fit(1.0)
    model = (
        LogisticRegression(solver="newton-cg") if classes else Ridge(solver="sparse_cg", tol=1e-8)
    )
    model.fit(design, outcomes, sample_weight=None if (weights == 1).all() else weights)
    return LinearModel(np.atleast_2d(model.coef_).T.copy(), np.atleast_1d(model.intercept_))
