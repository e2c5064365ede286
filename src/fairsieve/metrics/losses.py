"""Each row's loss, between 0 and 1."""

from typing import Literal

import numpy as np

from fairsieve.arrays import Array, Floats
from fairsieve.table.target import Target

Loss = Literal["error", "brier"]


def prediction_losses(target: Target, truth: Array, predicted: Array) -> Floats:
    """An error counts 1; for regression, the squared error as a share of the span, at most 1."""
    if target.classes:
        return np.asarray(truth != predicted, dtype=float)
    return np.asarray(np.minimum(1.0, ((truth - predicted) / target.span) ** 2))


def score_losses(target: Target, truth: Array, scores: Floats, loss: Loss = "error") -> Floats:
    """The Brier score is halved, which keeps it below 1 and makes it (p − y)² for two classes."""
    if loss == "error" or not target.classes:
        return prediction_losses(target, truth, target.decide(scores))
    right = scores[np.arange(len(truth)), truth]
    return np.asarray((np.einsum("ij,ij->i", scores, scores) - 2 * right + 1) / 2, dtype=float)
