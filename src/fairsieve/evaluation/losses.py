"""Losses. With n rows and K classes, `truth` is (n,), `scores` is (n, K), and a loss is (n,).

For a quantity, K is 1 and the score is the predicted value. Weights are applied by the caller.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fairsieve.arrays import Array, Floats
from fairsieve.table.target import Target

LossName = Literal["log", "brier", "error"]

SMALLEST_PROBABILITY = 1e-4


class Loss(ABC):
    """What each row's scores cost, given its true outcome."""

    key = name = ""
    """What the loss is called in a record, and in a sentence."""
    bound = 1.0
    """No row loses more. The learners' guarantees hold for the loss divided by this."""

    @abstractmethod
    def __call__(self, truth: Array, scores: Floats) -> Floats: ...

    def signs(self, truth: Array, scores: Floats) -> list[Floats]:
        """The values of each row in which hidden strata are searched for. High ones are bad."""
        return [self(truth, scores)]


class SmoothLoss(Loss):
    """A loss with two derivatives in the scores."""

    @abstractmethod
    def derivatives(self, truth: Array, scores: Floats, moves: Floats) -> tuple[Floats, Floats]:
        """−ℓ'(0) and ℓ''(0), where ℓ(s) is each row's loss at `scores` + s `moves`."""


class ProperLoss(SmoothLoss):
    """A loss of probabilities that is least, on average, at the true ones."""

    @abstractmethod
    def link(self, scores: Floats) -> Floats:
        """The scale g on which the loss is −g(p)_y, up to a term that is free of y."""

    def signs(self, truth: Array, scores: Floats) -> list[Floats]:
        """Three signs of miscalibration in each row. Their means are zero wherever the scores are
        calibrated, whatever the rate of the outcome there.

        The first, −Σ_k ([y = k] − p_k)(g(p) − g(p̄))_k, is high where the scores are too bold or
        point the wrong way. The others are high where the rarest class is under- or overrated.
        """
        residuals, usual = (truth[:, None] == np.arange(scores.shape[1])) - scores, scores.mean(0)
        level = residuals[:, usual.argmin()]
        return [-_dot(residuals, self.link(scores) - self.link(usual)), level, -level]


def _of_truth(truth: Array, scores: Floats) -> Floats:
    return scores[np.arange(len(truth)), truth]


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", first, second))


class LogLoss(ProperLoss):
    """−ln max(p_y, ε). Counting no probability as less than ε = 1e-4 bounds it, at 9.2."""

    key, name = "log", "log loss"
    bound = float(-np.log(SMALLEST_PROBABILITY))

    def __call__(self, truth: Array, scores: Floats) -> Floats:
        return -self.link(_of_truth(truth, scores))

    def link(self, scores: Floats) -> Floats:
        return np.asarray(np.log(np.maximum(scores, SMALLEST_PROBABILITY)))

    def derivatives(self, truth: Array, scores: Floats, moves: Floats) -> tuple[Floats, Floats]:
        """d_y / p_y, and Fisher's Σ d² / p, which is steadier than the observed curvature."""
        relative = moves / np.maximum(scores, SMALLEST_PROBABILITY)
        return _of_truth(truth, relative), _dot(moves, relative)


class BrierLoss(ProperLoss):
    """½ Σ_k (p_k − [y = k])². The half keeps it below 1, and makes it (p − y)² for two classes."""

    key, name = "brier", "Brier score"

    def __call__(self, truth: Array, scores: Floats) -> Floats:
        return (_dot(scores, scores) - 2 * _of_truth(truth, scores) + 1) / 2

    def link(self, scores: Floats) -> Floats:
        return scores

    def derivatives(self, truth: Array, scores: Floats, moves: Floats) -> tuple[Floats, Floats]:
        return _of_truth(truth, moves) - _dot(scores, moves), _dot(moves, moves)


@dataclass(frozen=True)
class SquaredLoss(SmoothLoss):
    """min(1, ((y − ŷ) / span)²)."""

    span: float
    key, name = "squared", "bounded loss"

    def __call__(self, truth: Array, scores: Floats) -> Floats:
        return np.asarray(np.minimum(1.0, ((truth - scores[:, 0]) / self.span) ** 2))

    def derivatives(self, truth: Array, scores: Floats, moves: Floats) -> tuple[Floats, Floats]:
        """Those of the squared error, but no outlier pulls harder than one a whole span away."""
        residuals = np.clip((truth - scores[:, 0]) / self.span, -1, 1)
        steps = moves[:, 0] / self.span
        return 2 * residuals * steps, 2 * steps**2


@dataclass(frozen=True)
class ErrorLoss(Loss):
    """1 where the decision is wrong: the likeliest class, or the positive one from a threshold."""

    target: Target
    threshold: float | None = None
    key = name = "error"

    def __call__(self, truth: Array, scores: Floats) -> Floats:
        return np.asarray(truth != self.target.decide(scores, self.threshold), dtype=float)


PROPER_LOSSES: dict[str, Loss] = {"log": LogLoss(), "brier": BrierLoss()}
"""The losses that judge probabilities, by name."""


def loss_for(target: Target, loss: LossName | Loss, threshold: float | None = None) -> Loss:
    """The loss of this name. A quantity has only one loss, and only errors use the threshold."""
    if isinstance(loss, Loss):
        return loss
    if not target.classes:
        return SquaredLoss(target.span)
    return (PROPER_LOSSES | {"error": ErrorLoss(target, threshold)})[loss]


def prediction_losses(target: Target, truth: Array, predicted: Array) -> Floats:
    """What `risk` is the mean of: an error counts 1, and a quantity has its bounded loss."""
    if target.classes:
        return np.asarray(truth != predicted, dtype=float)
    return SquaredLoss(target.span)(truth, predicted[:, None])
