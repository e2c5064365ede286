"""`FairClassifier`."""

import warnings
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted

from fairsieve.arrays import Array, Floats
from fairsieve.errors import DataWarning, InputError, require_choice
from fairsieve.groups.bands import fit_bands
from fairsieve.groups.rules import EVERYONE
from fairsieve.io.spelling import find_column
from fairsieve.learners.crossfit import TrainingSet, fit_member
from fairsieve.learners.fair.constraint import (
    BLIND_THRESHOLDS,
    TOLERANCE,
    Constraint,
    locate,
    log_odds,
    two_class_scores,
)
from fairsieve.learners.fair.penalty import Penalised, fit_penalised
from fairsieve.learners.fair.thresholds import Thresholds, fit_thresholds
from fairsieve.learners.inputs import as_examples, as_frame, as_names, as_outcomes, as_seed
from fairsieve.learners.pool import Pool
from fairsieve.learners.predictors import EncodedFrame
from fairsieve.metrics.fairness import Criterion
from fairsieve.table.encoding import Encoder
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling

FairnessMethod = Literal["thresholds", "penalty", "reweighing"]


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

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> merit, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> X = pd.DataFrame({"merit": merit, "sex": ["F", "M"] * 1000})
    >>> y = merit + (X["sex"] == "M") > noise
    >>> FairClassifier(protected="sex", tolerance=0.02).fit(X, y).tolerance_met_
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        protected: str | int | None = None,
        *,
        method: FairnessMethod = "thresholds",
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, ids: Any = None) -> Self:
        """Fit the scores, and adjust them.

        `ids` gives the person of each row. A person's rows then share a fold.
        """
        self._check_parameters()
        frame, seed = as_frame(self, X, reset=True), as_seed(self.random_state)
        labels = as_outcomes(self, y, frame, are_classes=True)
        self.classes_ = np.unique(labels)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported, and y has {len(self.classes_)} class "
                "labels. Recode it as one class against the rest."
            )
        target = Target.of_classes(self.classes_.tolist(), self.positive)
        self._positive = target.positive or 0
        rows = as_examples(frame, target.encode(labels), sample_weight, ids, seed)

        names = as_names(self.protected, frame, "protected")
        self._protected = [find_column(name, frame.columns, "protected") for name in names]
        column = rows.features[self._protected[0]] if names else pd.Series(0, rows.features.index)
        bands = fit_bands(rows.features, self._protected, rows.sampling.weights)
        actual = rows.outcomes == self._positive
        constraint = Constraint.of(
            self.fairness, self.tolerance, column, bands, actual, rows.sampling
        )
        self._values = constraint.values
        weights = rows.sampling.weights
        if self.class_weight is not None:
            weights = weights * compute_sample_weight(
                self.class_weight, target.decode(rows.outcomes)
            )
        if self.method == "reweighing":
            weights = weights * _independence_weights(constraint)
        features = rows.features.drop(columns=self._protected) if self.blind else rows.features
        rows = Examples(features, rows.outcomes, Sampling(weights, rows.sampling.people))
        odds = self._fit_adjusted(rows, target, constraint, seed)

        self.gap_ = constraint.gap(odds > 0)
        self.tolerance_met_ = not self.gap_ > self.tolerance
        self.rules_ = self._adjustment.rules() if self._adjustment else []
        if not self.tolerance_met_ and self.method != "reweighing" and self.strength is None:
            message = f"The tolerance of {self.tolerance} is not met: the gap is {self.gap_:.3f}."
            warnings.warn(message, DataWarning, stacklevel=2)
        return self

    def _check_parameters(self) -> None:
        require_choice("method", self.method, get_args(FairnessMethod))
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
        self, rows: Examples, target: Target, constraint: Constraint, seed: int
    ) -> Floats:
        """Returns the adjusted log odds of the training rows."""
        self._pool: Pool | None = None
        self._adjustment: Thresholds | Penalised | None = None
        odds: Floats = np.zeros(len(rows))
        if self.method != "penalty" or self.estimator is not None:
            training = TrainingSet.of(rows, target, [EVERYONE], seed)
            plan = training.plan("linear" if self.estimator is None else self.estimator)[0]
            held_out = training.assemble([fit_member(plan, training)])
            self._pool = held_out.pool
            odds = log_odds(held_out.predictions.own_scores(0)[:, self._positive])
        if self.method == "penalty":
            table = EncodedFrame(rows.features, Encoder.fit(rows.features, constraint.weights))
            self._adjustment = fit_penalised(
                odds, table, constraint, rows.sampling.weights, self.strength
            )
        elif self.method == "thresholds" and self._protected:
            self._adjustment = fit_thresholds(odds, constraint)
        return self._adjustment.adjust(odds, rows.features) if self._adjustment else odds

    def predict_proba(self, X: Any) -> Floats:
        """Adjusted probabilities: a row is selected where the positive class's is above a half."""
        check_is_fitted(self, "rules_")
        frame = as_frame(self, X, reset=False, unused=self._protected if self.blind else ())
        odds: Floats = np.zeros(len(frame))
        if self._pool:
            odds = log_odds(self._pool.predict_members(frame).own_scores(0)[:, self._positive])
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


def _independence_weights(constraint: Constraint) -> Floats:
    """P(a) P(y) / P(a, y) for each row."""
    cell = (constraint.protected, constraint.actual.astype(int))
    joint = np.zeros((len(constraint.values), 2))
    np.add.at(joint, cell, constraint.weights / constraint.weights.sum())
    return np.asarray(np.outer(joint.sum(axis=1), joint.sum(axis=0))[cell] / joint[cell])
