"""`FairClassifier`."""

import warnings
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted

from fairsieve.arrays import Array, Floats
from fairsieve.data.encoding import Encoder
from fairsieve.data.spelling import find_column
from fairsieve.data.target import Target
from fairsieve.errors import DataWarning, InputError, require_choice
from fairsieve.groups.rules import EVERYONE
from fairsieve.learners.crossfit import Training
from fairsieve.learners.fair.goal import (
    BLIND_THRESHOLDS,
    TOLERANCE,
    Goal,
    locate,
    log_odds,
    two_class_scores,
)
from fairsieve.learners.fair.penalty import Penalised, fit_penalised
from fairsieve.learners.fair.thresholds import Thresholds, fit_thresholds
from fairsieve.learners.inputs import as_frame, as_names, as_outcomes, as_seed, as_weights
from fairsieve.learners.pool import Pool
from fairsieve.learners.predictors import Rows
from fairsieve.metrics.fairness import Criterion

Method = Literal["thresholds", "penalty", "reweighing"]


class FairClassifier(ClassifierMixin, BaseEstimator):
    """A two-class model whose decisions meet demographic parity or equal opportunity.

    `predict(X)` needs nothing else, and never draws at random. A protected value that training
    never saw gets a warning, and the ordinary cut-off or the treatment of any unseen category.

    Parameters
    ----------
    estimator : estimator or {"linear", "trees"}, optional
        The model that gives the scores; linear by default.
    protected : str or int, optional
        The protected column of X. It may have any number of values. Without one there is
        nothing to equalise, and the model is left as it is.
    method : {"thresholds", "penalty", "reweighing"}, default "thresholds"
        "thresholds" gives each protected value its own cut-off, chosen on out-of-fold scores.
        "penalty" fits a logistic model, on the features and any `estimator`'s score, with a
        penalty on the gap. "reweighing" weights the rows so that the label and the protected
        value look independent (Kamiran and Calders, 2012); it does not aim at the tolerance.
    fairness : {"demographic_parity", "equal_opportunity"}, default "demographic_parity"
        Equal selection rates, or equal true positive rates.
    tolerance : float, default 0.05
        The largest acceptable gap between any two protected values.
    blind : bool, default False
        Use the protected column in training only. `predict` then does not need it.
    strength : float, optional
        A fixed weight for the penalty, in place of aiming at the tolerance. FLEA's learner is
        `method="penalty", strength=0.5, class_weight="balanced"`.
    class_weight : "balanced" or dict, optional
        Weights for the classes in the loss.
    positive : label, optional
        The class that counts as being selected. The default is yes, true or the later one.
    random_state : int, RandomState or None, default 0

    Attributes
    ----------
    gap_ : float
        The gap on the training rows, with `estimator`'s scores taken out of fold.
    tolerance_met_ : bool
        Whether `gap_` is within the tolerance.
    rules_ : list of str
        The adjustment, as sentences.
    """

    def __init__(
        self,
        estimator: Any = None,
        protected: str | int | None = None,
        *,
        method: Method = "thresholds",
        fairness: Criterion = "demographic_parity",
        tolerance: float = TOLERANCE,
        blind: bool = False,
        strength: float | None = None,
        class_weight: Any = None,
        positive: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.protected = protected
        self.method = method
        self.fairness = fairness
        self.tolerance = tolerance
        self.blind = blind
        self.strength = strength
        self.class_weight = class_weight
        self.positive = positive
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the scores, and adjust them."""
        self._check_parameters()
        frame = as_frame(self, X, reset=True)
        labels = as_outcomes(self, y, frame, are_classes=True)
        weights = as_weights(sample_weight, len(frame))
        self.classes_ = np.unique(labels)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported, and y has {len(self.classes_)} class "
                "labels. Recode it as one class against the rest."
            )
        target = Target.of_classes(self.classes_.tolist(), self.positive)
        self._positive = target.positive or 0
        frame, labels, weights = frame[weights > 0], labels[weights > 0], weights[weights > 0]

        names = as_names(self.protected, frame, "protected")
        self._protected = [find_column(name, frame.columns, "protected") for name in names]
        column = frame[self._protected[0]] if names else pd.Series(0, frame.index)
        outcomes = target.encode(labels)
        goal = Goal.of(self.fairness, self.tolerance, column, outcomes == self._positive, weights)
        self._values = goal.values
        if self.class_weight is not None:
            weights = weights * compute_sample_weight(self.class_weight, labels)
        features = frame.drop(columns=self._protected) if self.blind else frame
        odds = self._fit_adjusted(features, outcomes, weights, target, goal)

        self.gap_ = goal.gap(odds > 0)
        self.tolerance_met_ = not self.gap_ > self.tolerance
        self.rules_ = self._adjustment.rules() if self._adjustment else []
        if not self.tolerance_met_ and self.method != "reweighing" and self.strength is None:
            message = f"The tolerance of {self.tolerance} is not met: the gap is {self.gap_:.3f}."
            warnings.warn(message, DataWarning, stacklevel=2)
        return self

    def _check_parameters(self) -> None:
        require_choice("method", self.method, get_args(Method))
        require_choice("fairness", self.fairness, get_args(Criterion))
        if not isinstance(self.tolerance, int | float) or not 0 <= self.tolerance <= 1:
            raise InputError(f"tolerance must be a number from 0 to 1, not {self.tolerance!r}.")
        if self.strength is not None and (self.method != "penalty" or not self.strength >= 0):
            raise InputError("strength must be a number from 0, and needs method='penalty'.")
        if not isinstance(self.protected, str | int | None):
            raise InputError(f"protected must be one column of X, not {self.protected!r}.")
        if self.blind and self.method == "thresholds":
            raise InputError(f"{BLIND_THRESHOLDS}.")

    def _fit_adjusted(
        self, features: pd.DataFrame, outcomes: Array, weights: Floats, target: Target, goal: Goal
    ) -> Floats:
        """Returns the adjusted log odds of the training rows."""
        self._pool: Pool | None = None
        self._adjustment: Thresholds | Penalised | None = None
        odds: Floats = np.zeros(len(features))
        if self.method == "reweighing":
            weights = weights * _independence_weights(goal)
        if self.method != "penalty" or self.estimator is not None:
            seed = as_seed(self.random_state)
            training = Training.prepare(features, outcomes, weights, target, [EVERYONE], seed)
            recipe = training.plan("linear" if self.estimator is None else self.estimator)[0]
            judged = training.assemble([training.fit_member(*recipe)])
            self._pool = judged.pool
            odds = log_odds(judged.opinions.home_scores(0)[:, self._positive])
        if self.method == "penalty":
            table = Rows(features, Encoder.fit(features, goal.weights))
            self._adjustment = fit_penalised(odds, table, goal, weights, self.strength)
        elif self.method == "thresholds" and self._protected:
            self._adjustment = fit_thresholds(odds, goal)
        return self._adjustment.adjust(odds, features) if self._adjustment else odds

    def predict_proba(self, X: Any) -> Floats:
        """Adjusted probabilities: a row is selected where the positive class's is above a half."""
        check_is_fitted(self, "rules_")
        frame = as_frame(self, X, reset=False, unused=self._protected * self.blind)
        odds: Floats = np.zeros(len(frame))
        if self._pool:
            odds = log_odds(self._pool.consult(frame).home_scores(0)[:, self._positive])
        if self._protected and not self.blind and self.method != "thresholds":
            locate(self._values, frame, fallback="the treatment of any unseen category")
        odds = self._adjustment.adjust(odds, frame) if self._adjustment else odds
        return two_class_scores(odds, self._positive)

    def predict(self, X: Any) -> Array:
        """The decision, as a label of y."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.classifier_tags.multi_class = False
        return tags


def _independence_weights(goal: Goal) -> Floats:
    """P(a) P(y) / P(a, y) for each row."""
    cell = (goal.protected, goal.actual.astype(int))
    joint = np.zeros((len(goal.values), 2))
    np.add.at(joint, cell, goal.weights / goal.weights.sum())
    return np.asarray(np.outer(joint.sum(axis=1), joint.sum(axis=0))[cell] / joint[cell])
