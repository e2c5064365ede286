"""scikit-learn's contract, shared by every multi-group learner."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self, get_args

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils.validation import check_is_fitted

from fairsieve.arrays import Array, Floats
from fairsieve.data.target import Target
from fairsieve.errors import InputError, require_choice
from fairsieve.groups.declared import declare_groups
from fairsieve.groups.rules import Rule
from fairsieve.learners.crossfit import MIN_GROUP_ROWS, Base, Training
from fairsieve.learners.ensemble import Combiner, Ensemble
from fairsieve.learners.inputs import as_frame, as_names, as_outcomes, as_pool, as_seed, as_weights
from fairsieve.learners.pool import Labelled
from fairsieve.metrics.losses import Loss

_MAX_SEARCHES = 6


class GroupEstimator(BaseEstimator, ABC):
    """Fits a pool on declared groups. A subclass says how to combine it."""

    _default_base: ClassVar[Base] = "linear"

    def __init__(
        self,
        estimator: Any = None,
        groups: Any = None,
        *,
        pool: Any = None,
        depth: int = 2,
        min_group_rows: int = MIN_GROUP_ROWS,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.groups = groups
        self.pool = pool
        self.depth = depth
        self.min_group_rows = min_group_rows
        self.random_state = random_state

    @abstractmethod
    def _combine(self, judged: Labelled, seed: int) -> Combiner: ...

    def _declare(self, frame: pd.DataFrame) -> list[Rule]:
        return declare_groups(frame, as_names(self.groups, frame), self.depth)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the pool, judge it out of sample, and combine it."""
        self._check_parameters()
        frame = as_frame(self, X, reset=True)
        labels = as_outcomes(self, y, frame, is_classifier(self))
        weights = as_weights(sample_weight, len(frame))
        if is_classifier(self):
            self.classes_ = np.unique(labels)
            target = Target.of_classes(self.classes_.tolist())
        else:
            target = Target.of_quantities(labels[weights > 0])
        frame, labels, weights = frame[weights > 0], labels[weights > 0], weights[weights > 0]

        seed = as_seed(self.random_state)
        groups = self._declare(frame)
        training = Training.prepare(
            frame, target.encode(labels), weights, target, groups, seed, self.min_group_rows
        )
        self._ensemble = self._fit_ensemble(training).pruned()
        self.rules_ = self._ensemble.rules()
        return self

    def _further_groups(self, judged: Labelled, combiner: Combiner, seed: int) -> list[Rule]:
        """Groups to add before combining again."""
        return []

    def _fit_ensemble(self, training: Training) -> Ensemble:
        base = self._default_base if self.estimator is None else self.estimator
        fitted = [] if self.pool is None else [training.adopt(*each) for each in as_pool(self.pool)]
        for _ in range(_MAX_SEARCHES + 1):
            plan = training.plan(base) if self.pool is None else []
            fitted += [training.judge_member(*each) for each in plan[len(fitted) :]]
            judged = training.assemble(fitted)
            combiner = self._combine(judged, training.seed)
            if not (added := self._further_groups(judged, combiner, training.seed)):
                break
            training = training.with_groups(added)
        # Only the members that were given a say are worth fitting on all of their rows.
        members = tuple(
            training.member(*plan[place]) if plan and place in combiner.members else member
            for place, member in enumerate(judged.pool.members)
        )
        return Ensemble(replace(judged.pool, members=members), combiner)

    def _check_parameters(self) -> None:
        settings = self.get_params(deep=False)
        require_choice("loss", settings.get("loss", "error"), get_args(Loss))
        if self.pool is not None and self.estimator is not None:
            raise InputError(
                "give an estimator to fit a pool from, or a fitted pool, but not both."
            )
        for name in ("depth", "min_group_rows"):
            value = settings.get(name, 1)
            if not isinstance(value, int | np.integer) or value < 1:
                raise InputError(f"{name} must be a whole number from 1, not {value!r}.")

    def _frame(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "rules_")
        return as_frame(self, X, reset=False)

    def _scores(self, X: Any) -> Floats:
        frame = self._frame(X)
        return self._ensemble.scores(frame)

    def explain(self, X: Any) -> Array:
        """For each row, the rule that decides it."""
        frame = self._frame(X)
        return np.array(self._ensemble.reasons(frame), dtype=object)

    def __str__(self) -> str:
        return "\n  ".join([repr(self), *getattr(self, "rules_", [])])

    def __sklearn_clone__(self) -> Self:
        """A pool of fitted models is data: cloning must not reset them."""
        bare = copy(self).set_params(pool=None)
        fresh: Self = BaseEstimator.__sklearn_clone__(bare).set_params(pool=self.pool)
        return fresh

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class GroupClassifier(ClassifierMixin, GroupEstimator):
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        return self._scores(X)

    def predict(self, X: Any) -> Array:
        """The most likely label, as it was given."""
        likeliest = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class GroupRegressor(RegressorMixin, GroupEstimator):
    def predict(self, X: Any) -> Floats:
        """The predicted value."""
        return self._scores(X)[:, 0]
