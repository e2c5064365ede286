"""A fitted linear model, as its coefficients."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from fairsieve.arrays import Floats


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
