"""Linear models. scikit-learn fits them, and only their coefficients are kept."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression, Ridge

from fairsieve.arrays import Array, Floats

# Below this, newton-cg spends its time in Python and holds the GIL; above it, liblinear is slower.
_FEW_ROWS = 15_000


@dataclass(frozen=True)
class LinearModel:
    """x W + b, with W: (width, k). Two classes have k = 1, the log odds of the second."""

    coefficients: Floats
    intercepts: Floats

    def predict(self, design: sparse.csr_array) -> Floats:
        return np.asarray(design @ self.coefficients + self.intercepts)

    def predict_proba(self, design: sparse.csr_array) -> Floats:
        margins = self.predict(design)
        if margins.shape[1] == 1:
            return np.asarray(special.expit(margins * [-1, 1]))
        return np.asarray(special.softmax(margins, axis=1))


def fit_linear(
    design: sparse.csr_array, outcomes: Array, weights: Floats, classes: int, seed: int
) -> LinearModel:
    """Logistic regression, or ridge regression where there are no classes."""
    if classes == 2 and len(outcomes) < _FEW_ROWS:
        # liblinear also penalises the intercept, which the scaling makes slight.
        model = LogisticRegression(solver="liblinear", intercept_scaling=5, random_state=seed)
    elif classes:
        model = LogisticRegression(solver="newton-cg")
    else:
        model = Ridge(solver="sparse_cg", tol=1e-8)
    model.fit(design, outcomes, sample_weight=None if (weights == 1).all() else weights)
    return LinearModel(np.atleast_2d(model.coef_).T.copy(), np.atleast_1d(model.intercept_))
