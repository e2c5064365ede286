"""A specialist that starts from the global model, and departs from it as far as its rows allow."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fairsieve.arrays import Array, Floats, Indices, Mask
from fairsieve.learners.glm import Glm, Link, clipped, cross_fit_ridge
from fairsieve.learners.linear import LinearModel

_PENALTIES = (3000, 300, 30, 3, 0.3)
_FREER = 0.03
"""The penalty on the global margin's own slope, as a share of that on a feature."""
_INTERCEPT_PENALTY = 5.0


@dataclass(frozen=True)
class Correction:
    """The margin η + [η, x] W + b, where η is the global model's.

    A quantity's η is standardised by `centre` and `scale` first, and restored after.
    """

    link: Link
    linear: LinearModel
    centre: float
    scale: float

    def scores(self, design: sparse.csr_array, base: Floats) -> Floats:
        margins = (self.link.margins(base) - self.centre) / self.scale
        slopes, weights = np.split(self.linear.coefficients, [self.link.width])
        margins = margins + margins @ slopes + clipped(design) @ weights + self.linear.intercepts
        return self.link.scores(margins * self.scale + self.centre)


def _with_margins(design: sparse.csr_array, margins: Floats) -> sparse.csr_array:
    return sparse.hstack([sparse.csr_array(margins), clipped(design)], format="csr")


def cross_fit_correction(
    design: sparse.csr_array,
    base: Floats,
    outcomes: Array,
    weights: Floats,
    folds: Indices,
    link: Link,
    is_monotone: Mask,
) -> tuple[Correction, Floats]:
    """The correction of all rows, and out-of-fold scores. `base` is out of fold too.

    The columns of the design that are monotone count only through the global margin, whose
    direction the correction then keeps.
    """
    if is_monotone.any():
        design = design @ sparse.diags_array(1.0 * ~is_monotone)
    centre, scale = link.standardisation(outcomes, weights)
    margins = (link.margins(base) - centre) / scale
    targets = (link.targets(outcomes) - centre) / scale
    glm = Glm(link, _with_margins(design, margins), targets, weights, margins, _INTERCEPT_PENALTY)
    relative = np.r_[np.full(link.width, _FREER), np.ones(design.shape[1])]
    linear, held_out = cross_fit_ridge(glm, folds, [each * relative for each in _PENALTIES])
    if is_monotone.any():
        linear.coefficients[0] = linear.coefficients[0].clip(-1)
    return Correction(link, linear, centre, scale), link.scores(held_out * scale + centre)
