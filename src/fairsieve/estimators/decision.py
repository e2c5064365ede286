"""The estimator that decides by a recall, a capacity, a cost or a threshold."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self, get_args

from fairsieve.arrays import Array, Floats
from fairsieve.errors import InputError, require_choice
from fairsieve.estimators.two_classes import TwoClassEstimator
from fairsieve.evaluation.fairness import Criterion
from fairsieve.learners.decision.policy import Policy
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.fair.constraint import TOLERANCE
from fairsieve.learners.monotone import require_monotone_decisions


@dataclass(eq=False, repr=False)
class DecisionClassifier(TwoClassEstimator):
    """A two-class model with a decision rule. `predict_proba` is the model's own, unaltered.

    The rule is fitted on out-of-fold scores. `predict` gives the same answer at every call.

    Parameters
    ----------
    estimator : estimator or {"linear", "trees"}, optional
        The model that gives the probabilities; linear by default. Wrap one that is already fitted
        in scikit-learn's `FrozenEstimator`, and give `fit` rows that it has not seen.
    threshold, recall, capacity, miss_cost : float, optional
        At most one of: the lowest probability to select; the share of the positives to find; the
        share of the rows to select; a miss's cost in false alarms. The default is a cut-off of 0.5.
    protected : str, int or list, optional
        The protected columns of X. They reach no score.
    use_protected : list, optional
        The protected columns that scores may use after all.
    equalise : str or int, optional
        Of several protected columns, the one that `fairness` is for.
    monotone : dict, optional
        Columns of numbers, each with "up" if the positive class's score may never fall as it rises,
        or "down".
    fairness : {"demographic_parity", "equal_opportunity", "equalized_odds"}, optional
        Give each protected value its own cut-off, at the same recall, capacity or cost. Equalised
        odds may give it several, of which a hash of the row's values picks one.
    tolerance : float, default 0.05
        The largest acceptable gap between any two protected values.
    positive : label, optional
        The class that counts as being selected. The default is yes, true or the later one.
    random_state : int, RandomState or None, default 0

    Attributes
    ----------
    threshold_ : float
        The cut-off, before any adjustment for fairness.
    rules_ : list of str
        The decision rule, as sentences.
    gap_, tolerance_met_ : float, bool
        With `fairness`: the gap on the rows that fitted the rule, and whether it is within the
        tolerance without shutting any protected value out.

    Examples
    --------
    >>> import numpy as np
    >>> X, noise = np.random.default_rng(0).normal(size=(2, 5000, 1))
    >>> y = (X + noise > 2).ravel()  # True in 8% of the rows.
    >>> model = DecisionClassifier(recall=0.8).fit(X, y)
    >>> round(float(model.predict(X)[y].mean()), 1)
    0.8
    """

    __module__ = "fairsieve"

    estimator: Any = None
    _: KW_ONLY
    threshold: float | None = None
    recall: float | None = None
    capacity: float | None = None
    miss_cost: float | None = None
    protected: Any = None
    use_protected: Any = None
    equalise: Any = None
    monotone: Any = None
    fairness: Criterion | None = None
    tolerance: float = TOLERANCE
    positive: Any = None
    random_state: Any = 0
    _ensemble: Ensemble = field(init=False)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, ids: Any = None, sources: Any = None
    ) -> Self:
        """Fit the scores, and then the rule.

        `ids` gives the person of each row. A person's rows then share a fold. `sources` gives the
        source of each row. The sources then vote on rows, and each gets an own part.
        """
        policy = Policy.of(self)
        require_choice("fairness", self.fairness, [None, *get_args(Criterion)])
        if self.fairness and self.protected is None:
            raise InputError("fairness needs a protected column. Name it as `protected`.")
        require_monotone_decisions(self.monotone, self.fairness, is_penalised=False)
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must be a probability, not {self.threshold!r}.")
        if hasattr(self.estimator, "fit") and not hasattr(self.estimator, "predict_proba"):
            raise InputError("estimator has no predict_proba. Wrap it in CalibratedClassifierCV.")
        rows, target, levels = self._examples(X, y, sample_weight, ids, sources)
        scores = self._fit_scores(rows, target, levels)
        constraint = self._constraint(self.fairness, rows) if self.fairness else None
        self._rule = self._fit_rule(policy, scores, rows, constraint)
        if constraint:
            selected = self._rule.select(scores, rows.without(self._unread).features)
            self._record_gap(constraint, selected, aimed=True)
        self.threshold_, self.rules_ = self._rule.threshold, self._rule.rules()
        return self

    def predict_proba(self, X: Any, sources: Any = None) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        frame = self._frame(X)
        return self._scores_of(self._ensemble, frame, sources)

    def predict(self, X: Any, sources: Any = None) -> Array:
        """The decision, as a label of y."""
        frame = self._frame(X)
        scores = self._scores_of(self._ensemble, frame, sources)[:, self._positive]
        return self._labels(self._rule.select(scores, frame))
