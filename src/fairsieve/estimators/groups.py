"""scikit-learn's contract, shared by every multi-group learner."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self, get_args

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier

from fairsieve.arrays import Array, Floats
from fairsieve.errors import InputError, require_choice
from fairsieve.estimators.base import Estimator
from fairsieve.estimators.inputs import (
    as_examples,
    as_frame,
    as_names,
    as_outcomes,
    as_pool,
    as_seed,
    columns_read,
    with_prose,
)
from fairsieve.evaluation.losses import LossName
from fairsieve.groups.bands import Bands
from fairsieve.groups.declared import declare_groups, declared_bands
from fairsieve.groups.rules import Rule
from fairsieve.learners.catalogue import Learner
from fairsieve.learners.crossfit import MIN_GROUP_ROWS, Base, TrainingSet, adopt
from fairsieve.learners.own_fit import fit_own_parts
from fairsieve.learners.protected import require_adoptable
from fairsieve.table.sentinels import warn_of_sentinels
from fairsieve.table.target import Target


@dataclass(eq=False, repr=False)
class GroupEstimator(Estimator, ABC):
    """Fits a pool on declared groups. A subclass names the learner that combines it."""

    _default_base: ClassVar[Base] = "linear"

    estimator: Any = None
    groups: Any = None
    _: KW_ONLY
    pool: Any = None
    text: Any = None
    protected: Any = None
    use_protected: Any = None
    monotone: Any = None
    loss: LossName = "log"
    depth: int = 2
    min_group_rows: int = MIN_GROUP_ROWS
    random_state: Any = 0

    @abstractmethod
    def _learner(self, seed: int) -> Learner: ...

    def _declare(self, frame: pd.DataFrame, names: list[str], bands: Bands) -> list[Rule]:
        return declare_groups(frame, names, self.depth, bands=bands)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, ids: Any = None, sources: Any = None
    ) -> Self:
        """Fit the pool, compare its members out of sample, and combine them.

        `ids` gives the person of each row. A person's rows then share a fold. `sources` gives the
        source of each row. The sources then vote on rows, and each gets an own part.
        """
        self._check_parameters()
        frame, seed = as_frame(self, X, reset=True), as_seed(self.random_state)
        frame = with_prose(frame, self.text)
        labels, target = as_outcomes(self, y, frame, is_classifier(self)), Target()
        if is_classifier(self):
            self.classes_ = np.unique(labels)
            target = Target.of_classes(self.classes_.tolist())
        else:
            warn_of_sentinels(labels, "y")
        rows = as_examples(frame, target.encode(labels), sample_weight, ids, seed, sources)

        names, weights = as_names(self.groups, frame), rows.sampling.weights
        groups = self._declare(rows.features, names, declared_bands(rows.features, names, weights))
        target = target.fitted(rows.outcomes, weights)
        base = self._default_base if self.estimator is None else self.estimator
        rows, levels = self._voted(rows, target, seed)
        _, self._unread = self._protected_in(frame)
        directions = self._directions(frame, self._unread, target)
        models = as_pool(self.pool)
        for name, model in models:
            reads_protected = bool({*columns_read(model, frame)} & {*self._unread})
            require_adoptable(name, reads_protected, directions)
        groups = [each for each in groups if not {*each.columns} & {*self._unread}]
        rows, settings = rows.without(self._unread), (seed, self.min_group_rows, base)
        training = TrainingSet.of(
            rows, target, groups, *settings, levels=levels, directions=directions
        )
        given = [adopt(name, model, training) for name, model in models]
        self._ensemble, slack, scores = self._learner(seed).fit_with_pool(training, base, given)
        own = fit_own_parts(training, self._ensemble, scores)
        self._own = own.parts if own else None
        if hasattr(self, "slack"):
            self.slack_ = slack
        self.rules_ = self._ensemble.rules() + (self._own.rules() if self._own else [])
        return self

    def _check_parameters(self) -> None:
        settings = self.get_params(deep=False)
        require_choice("loss", self.loss, get_args(LossName))
        if self.pool is not None and self.estimator is not None:
            raise InputError(
                "give an estimator to fit a pool from, or a fitted pool, but not both."
            )
        for name in ("depth", "min_group_rows"):
            value = settings.get(name, 1)
            if not isinstance(value, int | np.integer) or value < 1:
                raise InputError(f"{name} must be a whole number from 1, not {value!r}.")

    def _scores(self, X: Any, sources: Any) -> Floats:
        frame = self._frame(X)
        return self._scores_of(self._ensemble, frame, sources)

    def explain(self, X: Any) -> Array:
        """For each row, the rule that decides it."""
        frame = self._frame(X)
        return np.array(self._ensemble.reasons(frame), dtype=object)

    def __str__(self) -> str:
        return "\n  ".join([repr(self), *getattr(self, "rules_", [])])

    def __sklearn_clone__(self) -> Self:
        """An unfitted copy that keeps the `pool`, whose fitted models are data."""
        bare = copy(self).set_params(pool=None)
        fresh: Self = BaseEstimator.__sklearn_clone__(bare).set_params(pool=self.pool)
        return fresh


class GroupClassifier(ClassifierMixin, GroupEstimator):
    def predict_proba(self, X: Any, sources: Any = None) -> Floats:
        """Each class's probability, in the order of `classes_`. Without `sources`, it is that of
        the shared part."""
        return self._scores(X, sources)

    def predict(self, X: Any, sources: Any = None) -> Array:
        """The most likely label, as it was given."""
        likeliest = self._scores(X, sources).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class GroupRegressor(RegressorMixin, GroupEstimator):
    def predict(self, X: Any, sources: Any = None) -> Floats:
        """The predicted value."""
        return self._scores(X, sources)[:, 0]
