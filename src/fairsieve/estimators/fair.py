"""The estimator whose decisions meet a fairness criterion."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_sample_weight

from fairsieve.arrays import Array, Floats
from fairsieve.errors import InputError, require_choice
from fairsieve.estimators.two_classes import TwoClassEstimator
from fairsieve.evaluation.calibration import log_odds
from fairsieve.evaluation.fairness import Criterion
from fairsieve.learners.decision.policy import Policy
from fairsieve.learners.decision.rule import DecisionRule
from fairsieve.learners.fair.constraint import (
    BLIND_THRESHOLDS,
    PENALISED_ODDS,
    TOLERANCE,
    Constraint,
    locate,
)
from fairsieve.learners.fair.penalty import Adjustment, adjusted, fit_penalised
from fairsieve.learners.monotone import require_monotone_decisions
from fairsieve.learners.protected import require_features
from fairsieve.learners.views import EncodedFrame
from fairsieve.table.encoding import Encoder
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling

FairnessMethod = Literal["thresholds", "penalty", "reweighing"]


@dataclass(eq=False, repr=False)
class FairClassifier(TwoClassEstimator):
    """A two-class model whose decisions meet a fairness criterion.

    `predict(X)` needs nothing else, and never draws at random. A protected value that training
    never saw gets a warning, and the ordinary cut-off or the treatment of any unseen category.
    For fairness at a given recall, capacity or cost, use `DecisionClassifier`.

    Parameters
    ----------
    estimator : estimator or {"linear", "trees"}, optional
        The model that gives the scores; linear by default.
    protected : str, int or list, optional
        The protected columns of X, which reach no score. Without one there is nothing to equalise,
        and the model is left as it is.
    use_protected : list, optional
        The protected columns that scores may use after all.
    equalise : str or int, optional
        Of several protected columns, the one that `fairness` is for.
    monotone : dict, optional
        Columns of numbers, each with "up" if the positive class's score may never fall as it rises,
        or "down".
    method : {"thresholds", "penalty", "reweighing"}, default "thresholds"
        "thresholds" gives each protected value its own cut-off, chosen on out-of-fold scores.
        "penalty" fits a logistic model, on the features and any `estimator`'s score, with a
        penalty on the gap. "reweighing" weights the rows so that the label and the protected
        value look independent (Kamiran and Calders, 2012); it does not aim at the tolerance.
    fairness : {"demographic_parity", "equal_opportunity", "equalized_odds"}
        Equal selection rates (the default); equal true positive rates; or equal true and false
        positive rates, which "penalty" cannot aim at.
    tolerance : float, default 0.05
        The largest acceptable gap between any two protected values.
    blind : bool, default False
        Refuse whatever would let a decision depend on a protected column: "thresholds", and
        `use_protected`.
    strength : float, optional
        A fixed weight for the penalty, in place of aiming at the tolerance. FLEA's learner is
        `method="penalty", strength=0.5, class_weight="balanced"`, with `use_protected`.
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
        Whether `gap_` is within the tolerance, without any protected value being shut out.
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

    __module__ = "fairsieve"

    estimator: Any = None
    protected: Any = None
    _: KW_ONLY
    use_protected: Any = None
    equalise: Any = None
    monotone: Any = None
    method: FairnessMethod = "thresholds"
    fairness: Criterion = "demographic_parity"
    tolerance: float = TOLERANCE
    blind: bool = False
    strength: float | None = None
    class_weight: Any = None
    positive: Any = None
    random_state: Any = 0
    _adjustment: Adjustment | None = field(init=False)
    _rule: DecisionRule | None = field(init=False)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, ids: Any = None, sources: Any = None
    ) -> Self:
        """Fit the scores, and make the decisions fair.

        `ids` gives the person of each row. A person's rows then share a fold. `sources` gives the
        source of each row. The sources then vote on rows, and each gets an own part.
        """
        self._check_parameters()
        rows, target, levels = self._examples(X, y, sample_weight, ids, sources)
        constraint = self._constraint(self.fairness, rows)
        self._values = constraint.values
        self._ensemble = self._adjustment = self._rule = self._own = None
        learning = self._to_learn_from(rows, target, constraint)
        has_scores = self.method != "penalty" or self.estimator is not None
        scores = (
            self._fit_scores(learning, target, levels) if has_scores else np.full(len(rows), 0.5)
        )
        selected = scores > 0.5

        if self.method == "penalty":
            features, odds = learning.without(self._hidden).features, log_odds(scores)
            require_features(learning.features, self._hidden, ())
            encoder = Encoder.fit(features, constraint.weights, people=rows.sampling.people)
            table = EncodedFrame(features, encoder)
            weights = learning.sampling.weights
            self._adjustment = fit_penalised(odds, table, constraint, weights, self.strength)
            selected = self._adjustment.adjust(odds, features) > 0
        elif self.method == "thresholds" and self._protected:
            self._rule = DecisionRule()
            if not constraint.measure(selected).meets(self.tolerance):
                fewest_errors = Policy("miss_cost", 1)
                self._rule = self._fit_rule(fewest_errors, scores, rows, constraint)
            selected = self._rule.select(scores, rows.without(self._unread).features)

        aimed = self.method != "reweighing" and self.strength is None
        self._record_gap(constraint, selected, aimed)
        self.rules_ = step.rules() if (step := self._rule or self._adjustment) else []
        return self

    @property
    def _has_cutoffs(self) -> bool:
        return self.method == "thresholds"

    def _check_parameters(self) -> None:
        require_choice("method", self.method, get_args(FairnessMethod))
        require_choice("fairness", self.fairness, get_args(Criterion))
        if self.strength is not None and (self.method != "penalty" or not self.strength >= 0):
            raise InputError("strength must be a number from 0, and needs method='penalty'.")
        if self.blind and self.method == "thresholds":
            raise InputError(f"{BLIND_THRESHOLDS}.")
        if self.blind and self.use_protected:
            raise InputError("blind forbids what use_protected allows. Keep one.")
        require_monotone_decisions(self.monotone, self.fairness, self.method == "penalty")
        if self.fairness == "equalized_odds" and self.method == "penalty":
            raise InputError(f"{PENALISED_ODDS}.")

    def _to_learn_from(self, rows: Examples, target: Target, constraint: Constraint) -> Examples:
        weights = rows.sampling.weights
        if self.class_weight is not None:
            labels = target.decode(rows.outcomes)
            weights = weights * compute_sample_weight(self.class_weight, labels)
        if self.method == "reweighing":
            weights = weights * _independence_weights(constraint)
        return Examples(
            rows.features, rows.outcomes, Sampling(weights, rows.sampling.people), rows.sources
        )

    def _frame(self, X: Any) -> pd.DataFrame:
        frame = super()._frame(X)
        if {*self._protected} - {*self._unread} and not self._has_cutoffs:
            locate(self._values, frame, fallback="the treatment of any unseen category")
        return frame

    def _scores(self, frame: pd.DataFrame, sources: Any) -> Floats:
        scores: Floats = np.full((len(frame), 2), 0.5)
        if self._ensemble:
            scores = self._scores_of(self._ensemble, frame, sources)
        return adjusted(scores, frame, self._adjustment, self._positive)

    def predict_proba(self, X: Any, sources: Any = None) -> Floats:
        """Each class's score. Under "thresholds" it is the estimator's own probability. Under the
        other methods it is a score to cut at one half, and no risk."""
        return self._scores(self._frame(X), sources)

    def predict(self, X: Any, sources: Any = None) -> Array:
        """The decision, as a label of y."""
        scores = self._scores(frame := self._frame(X), sources)
        if self._rule:
            return self._labels(self._rule.select(scores[:, self._positive], frame))
        return np.asarray(self.classes_[scores.argmax(axis=1)])


def _independence_weights(constraint: Constraint) -> Floats:
    """P(a) P(y) / P(a, y) for each row."""
    cell = (constraint.protected, constraint.actual.astype(int))
    joint = np.zeros((len(constraint.values), 2))
    np.add.at(joint, cell, constraint.weights / constraint.weights.sum())
    return np.asarray(np.outer(joint.sum(axis=1), joint.sum(axis=0))[cell] / joint[cell])
