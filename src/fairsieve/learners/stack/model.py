"""Stacked generalisation (Wolpert, 1992): η = Σ_m a_m η_m + b, fitted on out-of-fold margins.

The parts are an additive model, boosted trees, and a linear model of each column of prose or
vectors. Each is then refitted on all rows, so a prediction costs one model of each.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import optimize, sparse

from fairsieve.arrays import Array, Floats, Indices, Mask
from fairsieve.learners.glm import Glm, Link, clipped, cross_fit_ridge
from fairsieve.learners.linear import LinearModel
from fairsieve.learners.stack.additive import (
    Curve,
    additive_design,
    chains_of,
    families_of,
    fit_additive,
    fit_curves,
    merged,
    spline_basis,
)
from fairsieve.learners.stack.trees import Trees, cross_fit_trees
from fairsieve.learners.views import Parts
from fairsieve.table.encoding import Encoder
from fairsieve.table.weights import Sampling
from fairsieve.workers import workers

MIN_ROWS_FOR_TREES = 200
_BLOCK_PENALTIES = (10, 3, 1, 0.3, 0.1, 0.03, 0.01)
_PRIOR_ROWS = 10
_PULL_TO_EQUAL_SHARES = 5.0


@dataclass(frozen=True)
class Stack:
    """A fitted stack: its parts, and the shares a and biases b that add up their margins."""

    link: Link
    curves: tuple[Curve, ...]
    additive: LinearModel
    trees: Trees | None
    readers: tuple[LinearModel, ...]
    """A linear model for each column of prose or vectors."""
    shares: Floats
    """The shares of the additive model, of any trees, and of the readers, in that order."""
    biases: Floats

    @cached_property
    def shapes(self) -> tuple[Floats, list[Curve], Floats]:
        """The additive model as the coefficients of the one-hot design, one curve for each number,
        and those curves' heights at their knots."""
        curves, to_merged = merged(self.curves)
        lines = len(self.additive.coefficients) - to_merged.shape[1]
        weights, knots = np.split(self.additive.coefficients, [lines])
        return weights, curves, to_merged @ knots

    def predict(self, rows: Parts) -> Floats:
        weights, curves, heights = self.shapes
        additive = clipped(rows.design) @ weights + spline_basis(rows.codes, curves) @ heights
        margins = [additive + self.additive.intercepts]
        margins += [self.trees.margins(rows.codes)] if self.trees else []
        margins += [m.predict(x) for m, x in zip(self.readers, rows.matrices, strict=True)]
        return self.link.scores(np.tensordot(self.shares, margins, 1) + self.biases)

    predict_proba = predict


def cross_fit_stack(
    encoder: Encoder,
    rows: Parts,
    outcomes: Array,
    sampling: Sampling,
    folds: Indices,
    link: Link,
    seed: int,
    like: Trees | None = None,
) -> tuple[Stack, Floats]:
    """The stack of all rows, and out-of-fold scores. There must be two folds or more. The trees
    take the settings of `like`, if that is given."""
    weights, curves = sampling.weights, fit_curves(encoder, rows.codes)
    centre, scale = link.standardisation(outcomes, weights)
    targets = (link.targets(outcomes) - centre) / scale
    zeros = np.zeros(targets.shape)

    glm = Glm(link, additive_design(rows.codes, rows.design, curves), targets, weights, zeros)
    additive, held_out = _cross_fit_additive(glm, encoder, curves, folds)
    glm = replace(glm, design=None)  # It is large, and nothing below reads it.
    trees, readers, margins = None, [], [held_out]
    if len(outcomes) >= MIN_ROWS_FOR_TREES:
        labels = outcomes if link.classes else targets[:, 0]
        arguments = encoder, rows.codes, labels, sampling, folds, link, seed, like
        trees, held_out = cross_fit_trees(*arguments)
        margins.append(held_out)
    for matrix in rows.matrices:
        block = Glm(link, matrix, targets, weights, zeros)
        reader, held_out = cross_fit_ridge(block, folds, _BLOCK_PENALTIES, _penalty_factors)
        readers.append(reader)
        margins.append(held_out)

    shares, biases = _combination(glm, np.array(margins))
    shares, biases = scale * shares, scale * biases + centre
    stack = Stack(link, curves, additive, trees, tuple(readers), shares, biases)
    return stack, link.scores(np.tensordot(shares, margins, 1) + biases)


def _penalty_factors(block: Glm) -> Floats | float:
    """Each column's multiple of the ridge penalty. Most words say nothing, so one that tells the
    outcome on its own is penalised less, as in the NBSVM of Wang and Manning (2012). A vector's
    numbers are all treated alike.

    Over the rows that hold term j, its effect is e_j = ‖Σ w (y − ȳ)‖ / (Σ w + m), and its prior
    variance is in proportion to ē² + e_j². The factors are the inverses of those: (width,).
    """
    if not sparse.issparse(block.design) or not block.design.shape[1]:
        return 1.0
    holds, weights = (block.design != 0).T, block.weights
    centred = block.targets - np.average(block.targets, axis=0, weights=weights)
    sums = np.linalg.norm(holds @ (weights[:, None] * centred), axis=1)
    effects = sums / (holds @ weights + _PRIOR_ROWS)
    variances = 1 + (effects / (effects.mean() or 1)) ** 2
    return np.asarray(variances.mean() / variances)


def _cross_fit_additive(
    glm: Glm, encoder: Encoder, curves: tuple[Curve, ...], folds: Indices
) -> tuple[LinearModel, Floats]:
    families, chains = families_of(encoder, curves), chains_of(encoder, curves)
    held_rows = [folds == fold for fold in np.unique(folds)]

    def without(held: Mask | None) -> LinearModel:
        # A copy of the whole keeps what its fit caches from outliving it.
        return fit_additive(replace(glm) if held is None else glm[~held], families, chains)

    whole, *by_fold = workers().map(without, [None, *held_rows])
    margins = np.empty(glm.offsets.shape)
    for held, model in zip(held_rows, by_fold, strict=True):
        margins[held] = glm[held].margins(model)
    return whole, margins


def _combination(glm: Glm, margins: Floats) -> tuple[Floats, Floats]:
    """a ≥ 0 and b, from the parts' margins: (parts, n, k). Few rows leave the shares near equal."""
    parts, link, total = len(margins), glm.link, glm.weights.sum()
    equal = np.r_[np.full(parts, 1 / parts), np.zeros(link.width)]
    pull = np.r_[np.full(parts, _PULL_TO_EQUAL_SHARES), np.ones(link.width)]

    def objective(fit: Floats) -> tuple[float, Floats]:
        combined = np.tensordot(fit[:parts], margins, 1) + fit[parts:]
        residuals = glm.weights[:, None] * (link.means(combined) - glm.targets)
        slope = np.r_[np.tensordot(margins, residuals, 2), residuals.sum(axis=0)]
        value = glm.loss(combined) + pull @ (fit - equal) ** 2 / 2
        return float(value / total), (slope + pull * (fit - equal)) / total

    bounds = [(0, None)] * parts + [(None, None)] * link.width
    fit = optimize.minimize(objective, equal, jac=True, bounds=bounds).x
    return fit[:parts], fit[parts:]
