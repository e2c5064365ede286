"""Ridge-penalised linear models on top of an offset, which scikit-learn's do not take.

With n rows, margins η are (n, k): the log odds for two classes (k = 1), one logit for each of more
classes, or the predicted quantity (k = 1).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.linear_model import LogisticRegression, Ridge

from fairsieve.arrays import Array, Floats, Indices
from fairsieve.learners.linear import LinearModel
from fairsieve.stats.newton import minimise
from fairsieve.table.blocks import Matrix
from fairsieve.threads import parallel_map

_MAX_CG_STEPS = 50
_TOLERANCE = 1e-4
"""A step that gains less than this for each row is the last."""
_INTERCEPT_PENALTY = 0.01
_SUREST = 1e-6
_FARTHEST = 4.0


def clipped(design: sparse.csr_array) -> sparse.csr_array:
    """The design with its values cut to a few standard deviations, to limit extrapolation."""
    return _with_entries(design, design.data.clip(-_FARTHEST, _FARTHEST))


def _with_entries(design: sparse.csr_array, values: Floats) -> sparse.csr_array:
    """Other values in the same places. SciPy's own operations would also copy the indices."""
    return sparse.csr_array((values, design.indices, design.indptr), shape=design.shape)


@dataclass(frozen=True)
class Factored:
    """A design X = B T that is never multiplied out, since B has far fewer entries in a row."""

    left: Matrix
    right: Matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], self.right.shape[1]

    def transpose(self) -> "Factored":
        return Factored(self.right.T, self.left.T)

    def __getitem__(self, rows: Array) -> "Factored":
        return Factored(self.left[rows], self.right)

    def __matmul__(self, other: Matrix) -> Matrix:
        product = self.right @ other
        return Factored(self.left, product) if sparse.issparse(product) else self.left @ product

    def __pow__(self, power: int) -> "Factored":
        """Each entry's power, without the cross terms. That is near enough for a diagonal that only
        weighs the coefficients."""
        return Factored(_with_entries(self.left, self.left.data**power), self.right**power)


@dataclass(frozen=True)
class Link:
    """The link function, which turns margins into scores. A quantity has 0 `classes`."""

    classes: int

    @property
    def width(self) -> int:
        return self.classes if self.classes > 2 else 1

    def means(self, margins: Floats) -> Floats:
        if self.classes > 2:
            return np.asarray(special.softmax(margins, axis=1))
        return np.asarray(special.expit(margins)) if self.classes else margins

    def scores(self, margins: Floats) -> Floats:
        return self.means(margins * [-1, 1] if self.classes == 2 else margins)

    def margins(self, scores: Floats) -> Floats:
        if not self.classes:
            return scores
        logs = np.log(np.maximum(scores, _SUREST))
        centre = logs[:, :1] if self.classes == 2 else logs.mean(axis=1, keepdims=True)
        return np.asarray(logs[:, -self.width :] - centre)

    def targets(self, outcomes: Array) -> Floats:
        """The outcomes on the scale of `means`: (n, k)."""
        if not self.classes:
            return outcomes[:, None].astype(float)
        return np.asarray(outcomes[:, None] == np.arange(self.classes)[-self.width :], float)

    def standardisation(self, outcomes: Array, weights: Floats) -> tuple[float, float]:
        """A quantity's centre and scale, so that a penalty means the same in any unit."""
        if self.classes:
            return 0.0, 1.0
        centre = float(np.average(outcomes, weights=weights))
        return centre, float(np.average((outcomes - centre) ** 2, weights=weights)) ** 0.5 or 1.0

    def losses(self, targets: Floats, margins: Floats) -> Floats:
        """The log loss, or half the squared error: (n,)."""
        if self.classes > 2:
            return np.asarray(-(targets * special.log_softmax(margins, axis=1)).sum(axis=1))
        if self.classes:
            signed = ((1 - 2 * targets) * margins)[:, 0]
            return np.asarray(np.maximum(signed, 0) + np.log1p(np.exp(-np.abs(signed))))
        return (targets - margins)[:, 0] ** 2 / 2

    def variances(self, means: Floats) -> Floats:
        return means * (1 - means) if self.classes else np.ones(means.shape)


@dataclass(frozen=True)
class Glm:
    """The data of a generalised linear model, whose fit minimises

    Σ_i w_i ℓ(y_i, offset_i + x_i W + b) + ½ Σ_j λ_j ‖W_j‖², with W: (width, k).
    """

    link: Link
    design: Matrix
    targets: Floats
    weights: Floats
    offsets: Floats
    intercept_penalty: float = _INTERCEPT_PENALTY

    def __getitem__(self, rows: Array) -> "Glm":
        parts = self.design, self.targets, self.weights, self.offsets
        design, targets, weights, offsets = (each[rows] for each in parts)
        return replace(self, design=design, targets=targets, weights=weights, offsets=offsets)

    def margins(self, model: LinearModel) -> Floats:
        return self.offsets + model.predict(self.design)

    def loss(self, margins: Floats) -> float:
        return float(self.weights @ self.link.losses(self.targets, margins))

    @cached_property
    def _transposed(self) -> tuple[Matrix, Matrix]:
        """Xᵀ, and the same with its entries squared."""
        return self.design.transpose(), (self.design**2).transpose()

    def curvatures(self, margins: Floats) -> Floats:
        """The diagonal of the loss's Hessian, with the intercept last: (width + 1, k)."""
        variances = self.weights[:, None] * self.link.variances(self.link.means(margins))
        return np.vstack([self._transposed[1] @ variances, variances.sum(axis=0)])

    def fit(self, penalties: Floats | float, start: LinearModel | None = None) -> LinearModel:
        """The model under these penalties. Conjugate gradients solve each Newton step."""
        ridge = np.r_[np.broadcast_to(penalties, self.design.shape[1]), self.intercept_penalty]
        ridge = ridge[:, None]
        fit: Floats = np.zeros((len(ridge), self.link.width))
        if start:
            fit = np.vstack([start.coefficients, start.intercepts])

        def objective(fit: Floats) -> tuple[float, Callable[[], Floats]]:
            margins = self.offsets + self._forward(fit)
            value = self.loss(margins) + float(np.sum(ridge * fit**2)) / 2
            return value, lambda: self._newton_step(fit, margins, ridge)

        fit = minimise(objective, fit, _TOLERANCE * self.weights.sum())
        return LinearModel(fit[:-1], fit[-1])

    def _forward(self, fit: Floats) -> Floats:
        return np.asarray(self.design @ fit[:-1] + fit[-1])

    def _backward(self, terms: Floats) -> Floats:
        return np.vstack([self._transposed[0] @ terms, terms.sum(axis=0)])

    def _newton_step(self, fit: Floats, margins: Floats, ridge: Floats) -> Floats:
        """Solves (Xᵀ H X + Λ) s = Xᵀ w (y − μ) − Λ W, where H is w (diag μ − μ μᵀ) in each row."""
        means, weights = self.link.means(margins), self.weights[:, None]
        is_softmax = self.link.width > 1
        scale = weights * (means if is_softmax else self.link.variances(means))

        def hessian(flat: Floats) -> Floats:
            move = self._forward(step := flat.reshape(fit.shape))
            if is_softmax:
                move -= np.einsum("ij,ij->i", means, move)[:, None]
            return (self._backward(scale * move) + ridge * step).ravel()

        pull = self._backward(weights * (self.targets - means)) - ridge * fit
        step, _ = cg(
            LinearOperator((fit.size, fit.size), hessian, dtype=float),
            pull.ravel(),
            rtol=0.1,
            maxiter=_MAX_CG_STEPS,
            M=sparse.diags_array(1 / (self.curvatures(margins) + ridge).ravel()),
        )
        return np.asarray(step.reshape(fit.shape))


def cross_fit_ridge(
    glm: Glm,
    folds: Indices,
    path: Sequence[Floats | float],
    factors: Callable[[Glm], Floats | float] = lambda _: 1.0,
) -> tuple[LinearModel, Floats]:
    """The model of all rows, and out-of-fold margins. The penalties of the `path` are tried in
    turn, from the strongest, for as long as each does better than the last. `factors`
    gives each column's multiple of the penalty, from the rows that a model is fitted on."""
    held = [folds == fold for fold in np.unique(folds)]
    training, testing = [glm[~rows] for rows in held], [glm[rows] for rows in held]
    multiples = list(map(factors, training))

    def fitted(
        penalties: Floats | float, starts: Sequence[LinearModel | None]
    ) -> list[LinearModel]:
        return parallel_map(
            lambda n: training[n].fit(penalties * multiples[n], starts[n]), range(len(held))
        )

    def margins_of(models: Sequence[LinearModel]) -> Floats:
        margins = np.empty(glm.offsets.shape)
        for rows, part, model in zip(held, testing, models, strict=True):
            margins[rows] = part.margins(model)
        return margins

    chosen, *weaker = path
    margins = margins_of(models := fitted(chosen, [None] * len(held)))
    for penalties in weaker:
        if glm.loss(new := margins_of(tried := fitted(penalties, models))) >= glm.loss(margins):
            break
        chosen, models, margins = penalties, tried, new
    return glm.fit(chosen * factors(glm), models[0]), margins


def fit_linear(
    design: sparse.csr_array, outcomes: Array, weights: Floats, classes: int
) -> LinearModel:
    """A pool's linear member: logistic or ridge regression, with a penalty of one."""
    if classes == 2:
        # A pool makes many small fits, on which scikit-learn's newton-cg takes thrice as long.
        targets = (link := Link(classes)).targets(outcomes)
        return Glm(link, design, targets, weights, np.zeros(targets.shape)).fit(1.0)
    model = (
        LogisticRegression(solver="newton-cg") if classes else Ridge(solver="sparse_cg", tol=1e-8)
    )
    model.fit(design, outcomes, sample_weight=None if (weights == 1).all() else weights)
    return LinearModel(np.atleast_2d(model.coef_).T.copy(), np.atleast_1d(model.intercept_))
