"""An additive model: a curve for each number and an effect for each category's value.

Each column has a penalty of its own, which the data set. So a column of noise is flattened, and a
column of a thousand codes is shrunk as far as its codes are alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy import sparse

from fairsieve.arrays import Floats, Indices, sums_by
from fairsieve.learners.glm import Factored, Glm, clipped
from fairsieve.learners.linear import LinearModel
from fairsieve.learners.monotone import Chain, in_order, slopes_of
from fairsieve.table.encoding import Encoder, NumberFeature

_KNOTS = (3, 6, 16)
"""Each number gets coarse and fine curves, so that detail can be shrunk on its own."""
_MAX_EXACT_VALUES, _ROWS_FOR_A_VALUE = 256, 10
"""An amount that takes few values, such as a fee or a dose, may be a code as well as a quantity. So
it also gets a knot at each value."""
_USUAL_PENALTY = 30.0
_PRIOR_COEFFICIENTS = 1.0
"""The usual penalty counts as much as this many well-measured coefficients."""
_PENALTY_UPDATES = 3


@dataclass(frozen=True)
class Curve:
    """A linear spline on one column of the codes. It is level beyond its outer knots."""

    column: int
    knots: tuple[float, ...]


def spline_basis(codes: Floats, curves: Sequence[Curve]) -> sparse.csr_array:
    """The curves' bases, side by side. Each value is shared between the two knots around it, and a
    missing one has no share: (rows, all knots)."""
    counts = np.array([len(each.knots) for each in curves], np.int32)
    shares = np.empty((len(codes), len(curves), 2))
    lower, upper = shares[..., 0], shares[..., 1]
    for place, each in enumerate(curves):
        upper[:, place] = np.interp(codes[:, each.column], each.knots, np.arange(counts[place]))
    left = np.fmin(upper, counts - 2).astype(np.int32)
    upper -= left
    lower[:] = 1 - upper
    shares[np.isnan(upper)] = 0
    left += counts.cumsum(dtype=np.int32) - counts
    starts = np.arange(len(codes) + 1, dtype=np.int32) * 2 * len(curves)
    entries = shares.ravel(), (left[..., None] + np.arange(2, dtype=np.int32)).ravel(), starts
    return sparse.csr_array(entries, shape=(len(codes), counts.sum()))


def fit_curves(encoder: Encoder, codes: Floats) -> tuple[Curve, ...]:
    curves = []
    for column, feature in enumerate(encoder.features):
        values = codes[:, column]
        distinct = np.unique(values := values[~np.isnan(values)])
        if not isinstance(feature, NumberFeature) or len(distinct) < 3:
            continue
        # Most amounts may be zero, and knots among the repeated values would be wasted.
        spread = np.r_[distinct, values[:: len(values) // len(distinct)]]
        repeats = len(distinct) <= min(_MAX_EXACT_VALUES, len(values) / _ROWS_FOR_A_VALUE)
        for count in (*_KNOTS, _MAX_EXACT_VALUES) if repeats else _KNOTS:
            shares = np.linspace(0.005, 0.995, count)
            knots = distinct if len(distinct) <= count else np.unique(np.quantile(spread, shares))
            curves.append(Curve(column, tuple(knots.tolist())))
    return tuple(dict.fromkeys(curves))


def merged(curves: Sequence[Curve]) -> tuple[list[Curve], sparse.csr_array]:
    """One curve for each column, with the knots of all of its curves, and the matrix that turns
    their coefficients into its own: (merged knots, all knots). Their sum is unchanged."""
    found, blocks = [], [sparse.csr_array((0, 0))]
    for column, group in groupby(curves, lambda each: each.column):
        own = [Curve(0, each.knots) for each in group]
        knots = np.unique(np.concatenate([each.knots for each in own]))
        found.append(Curve(column, tuple(knots.tolist())))
        blocks.append(spline_basis(knots[:, None], own))
    return found, sparse.block_diag(blocks, format="csr")


def additive_design(codes: Floats, design: sparse.csr_array, curves: Sequence[Curve]) -> Factored:
    """The columns of the one-hot `design`, and then the curves' bases."""
    each_column, to_merged = merged(curves)
    entries = sparse.hstack([clipped(design), spline_basis(codes, each_column)], format="csr")
    entries.eliminate_zeros()
    return Factored(
        entries, sparse.block_diag([sparse.eye_array(design.shape[1]), to_merged], "csr")
    )


def families_of(encoder: Encoder, curves: tuple[Curve, ...]) -> Indices:
    """Which penalty each column of the design has. All the straight lines share the first."""
    coded = encoder.coded
    widths = [*(each.width for each in coded), *(len(each.knots) for each in curves)]
    has_own = [not isinstance(each, NumberFeature) for each in coded] + [True] * len(curves)
    return np.repeat(np.cumsum(has_own) * has_own, widths)


def chains_of(encoder: Encoder, curves: tuple[Curve, ...]) -> list[Chain]:
    """The coefficients of the line and of each curve of every monotone column."""
    signs, first = encoder.signs, len(encoder.design_signs)
    ends = first + np.cumsum([len(each.knots) for each in curves], dtype=int)
    return slopes_of(encoder) + [
        Chain(np.arange(end - len(each.knots), end), signs[each.column])
        for each, end in zip(curves, ends, strict=True)
        if signs[each.column] and len(each.knots) > 1
    ]


def fit_additive(glm: Glm, families: Indices, chains: Sequence[Chain] = ()) -> LinearModel:
    """The additive model, with a penalty that is estimated for each family of columns. By MacKay's
    rule, λ = σ² γ / ‖W‖² for each family, where γ = Σ h / (h + λ) counts its well-measured
    coefficients, h is the Hessian's diagonal, and σ² is 1 for classes."""
    penalties = np.full(families.max() + 1, _USUAL_PENALTY)
    model = glm.fit(penalties[families])
    for _ in range(_PENALTY_UPDATES):
        margins = glm.margins(model)
        noise = 1.0 if glm.link.classes else 2 * glm.loss(margins) / glm.weights.sum() or 1.0
        curvatures = glm.curvatures(margins)[:-1]
        measured = (curvatures / (curvatures + penalties[families, None])).sum(axis=1)
        squares = (model.coefficients**2).sum(axis=1) / noise
        penalties = (sums_by(families, measured) + _PRIOR_COEFFICIENTS) / (
            sums_by(families, squares) + _PRIOR_COEFFICIENTS / _USUAL_PENALTY
        )
        model = glm.fit(penalties[families], model)
    return in_order(model, glm, penalties[families], chains)
