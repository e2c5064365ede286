"""scikit-learn's contract, shared by the two-class estimators that score and then decide."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.frozen import FrozenEstimator

from fairsieve.arrays import Array, Floats, Mask
from fairsieve.errors import DataWarning, InputError
from fairsieve.estimators.base import Estimator
from fairsieve.estimators.inputs import (
    as_examples,
    as_frame,
    as_names,
    as_outcomes,
    as_seed,
    columns_read,
)
from fairsieve.evaluation.fairness import Criterion
from fairsieve.groups.bands import about_banded_codes, fit_bands
from fairsieve.groups.rules import EVERYONE
from fairsieve.io.spelling import is_number_column
from fairsieve.learners.combiners.decision_list import DecisionList
from fairsieve.learners.crossfit import TrainingSet, adopt, fit_member
from fairsieve.learners.decision.fair_cutoffs import with_fair_cutoffs
from fairsieve.learners.decision.policy import Policy
from fairsieve.learners.decision.rule import DecisionRule
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.fair.constraint import Constraint
from fairsieve.learners.levels import Levels
from fairsieve.learners.own_fit import fit_own_parts
from fairsieve.learners.protected import column_to_equalise, require_adoptable
from fairsieve.table.encoding import Directions
from fairsieve.table.examples import Examples
from fairsieve.table.rare import common_values, pooled
from fairsieve.table.target import Target


class TwoClassEstimator(ClassifierMixin, Estimator):
    estimator: Any
    equalise: Any
    fairness: Any
    tolerance: float
    positive: Any
    random_state: Any
    _ensemble: Ensemble | None
    _hidden: Sequence[str] = ()
    """The protected columns that reach no score."""

    @property
    def _has_cutoffs(self) -> bool:
        """Whether the column that is equalised sets each row's cut-off."""
        return True

    def _examples(
        self, X: Any, y: Any, sample_weight: Any, ids: Any, sources: Any
    ) -> tuple[Examples, Target, Levels | None]:
        """The rows that are not outvoted, the target, and the sources' levels."""
        if not isinstance(self.tolerance, int | float) or not 0 <= self.tolerance <= 1:
            raise InputError(f"tolerance must be a number from 0 to 1, not {self.tolerance!r}.")
        frame = as_frame(self, X, reset=True)
        labels = as_outcomes(self, y, frame, are_classes=True)
        self.classes_ = np.unique(labels)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported, and y has {len(self.classes_)} class "
                "labels. Recode it as one class against the rest."
            )
        target = Target.of_classes(self.classes_.tolist(), self.positive)
        self._positive = target.positive or 0
        protected, self._hidden = self._protected_in(frame)
        self._protected = []
        if protected and self.fairness:
            given = next(iter(as_names(self.equalise, frame, "equalise")), None)
            self._protected = [column_to_equalise(given, protected)]
        elif self.equalise is not None:
            raise InputError("equalise has no effect without protected columns and fairness.")
        self._unread = [n for n in self._hidden if not (self._has_cutoffs and n in self._protected)]
        seed = as_seed(self.random_state)
        rows = as_examples(frame, target.encode(labels), sample_weight, ids, seed, sources)
        rows, levels = self._voted(rows, target, seed)
        return rows.supported(), target, levels

    def _constraint(self, criterion: Criterion, rows: Examples) -> Constraint:
        features, names = rows.features, self._protected
        column = features[names[0]] if names else pd.Series(0, features.index)
        bands = fit_bands(features, names, rows.sampling.weights)
        actual = rows.outcomes == self._positive
        for note in about_banded_codes(column, bands, "Pass it as text or as a category"):
            warnings.warn(note, DataWarning, stacklevel=3)
        if not is_number_column(column):
            column = pooled(column, common_values(column, rows.sampling.people))
        return Constraint.of(criterion, self.tolerance, column, bands, actual, rows.sampling)

    def _fit_scores(self, rows: Examples, target: Target, levels: Levels | None) -> Floats:
        """Fit the scoring model, and return each row's score from a fit without that row."""
        base = "linear" if self.estimator is None else self.estimator
        seed = as_seed(self.random_state)
        directions = self._directions(rows.features, self._hidden, target)
        if is_fitted := isinstance(self.estimator, FrozenEstimator):
            self._adopt(self.estimator.estimator, rows.features, directions)
        else:
            self._columns = list(rows.features.columns)
        rows = replace(rows, features=self._blinded(rows.features))
        training = TrainingSet.of(
            rows, target, [EVERYONE], seed, base=base, levels=levels, directions=directions
        )
        if is_fitted:
            member = adopt("given model", self.estimator.estimator, training)
        else:
            member = fit_member(training.plan(base)[0], training)
        self._ensemble = Ensemble(training.assemble([member]).pool, DecisionList())
        own = fit_own_parts(training, self._ensemble, member.scores)
        self._own = own.parts if own else None
        return (own or member).scores[:, self._positive]

    def _fit_rule(
        self, policy: Policy | None, scores: Floats, rows: Examples, constraint: Constraint | None
    ) -> DecisionRule:
        """The policy's cut-off on out-of-fold scores, made fair if there is a constraint."""
        actual, weights = rows.outcomes == self._positive, rows.sampling.weights
        rule = DecisionRule.fit(policy, scores, actual, rows.sampling)
        notes = policy.about_ties(scores >= rule.threshold, actual, weights) if policy else []
        for note in notes + (constraint.small_values() if constraint else []):
            warnings.warn(note, DataWarning, stacklevel=3)
        return with_fair_cutoffs(rule, scores, rows.features, constraint) if constraint else rule

    def _record_gap(self, constraint: Constraint, selected: Mask, aimed: bool) -> None:
        gap = constraint.measure(selected)
        self.gap_ = gap.gap
        self.tolerance_met_ = gap.meets(self.tolerance) or not self._protected
        if aimed and not self.tolerance_met_:
            cause = "fewer than two protected values have the rate to compare"
            if gap.gap > self.tolerance:
                cause = f"the gap is {gap.gap:.3f}"
            elif gap.is_vacuous:
                cause = "some protected value has nobody selected, or everyone is"
            message = f"The tolerance of {self.tolerance} is not met: {cause}."
            warnings.warn(message, DataWarning, stacklevel=3)

    def _adopt(self, model: Any, frame: pd.DataFrame, directions: Directions) -> None:
        """Check a model that is fitted already. It may read the column that sets the cut-offs,
        since decisions depend on that anyway."""
        read = columns_read(model, frame)
        for name in {*self._hidden} & {*read} - {*self._unread}:
            message = f"The estimator was fitted on {name!r}, so its scores depend on it."
            warnings.warn(f"{message} Say so with `use_protected`.", DataWarning, stacklevel=4)
            self._hidden = [each for each in self._hidden if each != name]
        require_adoptable("the estimator", bool({*self._hidden} & {*read}), directions)
        self._columns = [name for name in frame.columns if name not in self._hidden]

    def _blinded(self, frame: pd.DataFrame) -> pd.DataFrame:
        """What the scoring model gets. Hidden columns are 0 and not dropped, since the user's
        estimator may name them."""
        if not self._hidden:
            return frame
        return frame.assign(**dict.fromkeys(self._hidden, 0.0))[self._columns]

    def _scores_of(self, ensemble: Ensemble, frame: pd.DataFrame, sources: Any) -> Floats:
        return super()._scores_of(ensemble, self._blinded(frame), sources)

    def _labels(self, selected: Mask) -> Array:
        return np.asarray(self.classes_[np.where(selected, self._positive, 1 - self._positive)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
