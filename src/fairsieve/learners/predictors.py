"""One fitted model, and the form in which it wants its rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fairsieve.arrays import Array, Floats, Indices
from fairsieve.errors import InputError, listing
from fairsieve.learners.boosting import fit_trees
from fairsieve.learners.foreign import Foreign, package_of
from fairsieve.learners.linear import fit_linear
from fairsieve.learners.views import EncodedFrame, View
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling

_NAMES = {
    "linear": "linear model",
    "trees": "boosted trees",
    "stack": "stack",
    "correction": "correction",
}


@dataclass(frozen=True)
class Predictor:
    model: Any
    """One of our models, a user's fitted estimator, or None for a `constant`."""
    view: View = "sparse"
    columns: tuple[int, ...] = ()
    """Where each of the model's classes stands among the target's."""
    constant: tuple[float, ...] = ()

    @classmethod
    def of_fitted(cls, model: Any, target: Target) -> "Predictor":
        if not hasattr(model, "classes_" if target.classes else "predict"):
            raise InputError(f"pool: {model!r} is not fitted for this task. Fit it first.")
        columns = target.encode(model.classes_).tolist() if target.classes else []
        if -1 in columns:
            raise InputError(
                f"pool: {model!r} predicts {listing(np.asarray(model.classes_).tolist())}, "
                f"but y has {listing(target.classes)}."
            )
        knows_names = hasattr(model, "feature_names_in_") or not hasattr(model, "n_features_in_")
        return cls(model, "frame" if knows_names else "values", tuple(columns))

    def scores(self, table: EncodedFrame, rows: Indices, target: Target) -> Floats:
        if self.model is None or not len(rows):
            width = len(target.classes) or 1
            return np.tile(self.constant or np.zeros(width), (len(rows), 1))
        features = table.view(self.view, rows)
        if self.view == "frame":
            features = features[getattr(self.model, "feature_names_in_", features.columns)]
        if not target.classes:
            return np.asarray(self.model.predict(features), dtype=float).reshape(-1, 1)
        scores = np.zeros((len(rows), len(target.classes)))
        if hasattr(self.model, "predict_proba"):
            scores[:, self.columns] = self.model.predict_proba(features)
        else:
            scores[:, self.columns] = self.model.predict(features)[:, None] == self.model.classes_
        return scores


@dataclass(frozen=True)
class BaseLearner:
    """A kind of model: one of our `_NAMES`, or a user's unfitted estimator, maybe a `Foreign`."""

    estimator: Any
    seed: int = 0

    @property
    def name(self) -> str:
        if isinstance(self.estimator, str):
            return _NAMES[self.estimator]
        return type(self._unwrapped).__name__

    @property
    def _unwrapped(self) -> Any:
        return self.estimator.estimator if isinstance(self.estimator, Foreign) else self.estimator

    def fit(
        self,
        table: EncodedFrame,
        rows: Indices,
        outcomes: Array,
        sampling: Sampling,
        target: Target,
    ) -> Predictor:
        """Fit on `rows` of the table; `outcomes` and `sampling` belong to those rows."""
        seen, among_seen = np.unique(outcomes, return_inverse=True)
        if len(seen) == 1:
            constant = np.eye(len(target.classes))[seen[0]] if target.classes else seen
            return Predictor(None, constant=tuple(constant.tolist()))
        columns, labels = (tuple(seen.tolist()), among_seen) if target.classes else ((), outcomes)
        if self.estimator == "linear":
            design = table.view("sparse", rows)
            linear = fit_linear(design, labels, sampling.weights, len(columns), self.seed)
            return Predictor(linear, "sparse", columns)
        if self.estimator == "trees":
            codes, is_category = table.view("codes", rows), table.encoder.is_text
            trees = fit_trees(codes, is_category, labels, sampling, len(columns), self.seed)
            return Predictor(trees, "codes", columns)

        model, view = self._users_estimator(table)
        if package_of(model) == "xgboost":  # It takes only classes that are numbered from 0.
            self._fit(model, table.view(view, rows), labels, sampling)
            return Predictor(model, view, columns)
        # It sees the labels as given, which its own settings may name.
        self._fit(model, table.view(view, rows), target.decode(outcomes), sampling)
        return Predictor(model, view, columns and tuple(target.encode(model.classes_).tolist()))

    def _fit(self, model: Any, features: Any, labels: Array, sampling: Sampling) -> None:
        params = _fit_params(model, sampling)
        try:
            model.fit(features, labels, **params)
        except Exception as error:
            if not isinstance(self.estimator, Foreign) or isinstance(error, MemoryError):
                raise
            detail = " ".join(str(error).split("Stack trace")[0].split())
            raise InputError(f"estimator: check the params of {self.name}: {detail}") from None

    def _users_estimator(self, table: EncodedFrame) -> tuple[Any, View]:
        model = clone(self._unwrapped)
        settings = model.get_params()
        unseeded = [
            key for key in settings if key.endswith("random_state") and settings[key] is None
        ]
        model.set_params(**dict.fromkeys(unseeded, self.seed))
        is_foreign = isinstance(self.estimator, Foreign)
        if not is_foreign and any(map(_reads_frames, [model, *settings.values()])):
            return model, "frame"
        has_words = any(map(sparse.issparse, table.matrices))
        return model, "sparse" if has_words and _reads_sparse(model) else "dense"


def _reads_sparse(model: Any) -> bool:
    return isinstance(model, BaseEstimator) and get_tags(model).input_tags.sparse


def _reads_frames(part: Any) -> bool:
    """A pipeline may name columns, and so may a model that takes text, as all of ours do."""
    if isinstance(part, Pipeline):
        return True
    return isinstance(part, BaseEstimator) and get_tags(part).input_tags.string


def _fit_params(model: Any, sampling: Sampling) -> dict[str, Array]:
    """The weights, and the people too for a model that takes them, as all of ours do."""
    step, final = model.steps[-1] if isinstance(model, Pipeline) else ("", model)
    params: dict[str, Array] = {}
    if (sampling.weights != 1).any():
        if not has_fit_parameter(final, "sample_weight"):
            raise InputError(
                f"{type(final).__name__} takes no sample_weight, which weights and a person's "
                "repeated rows need. Choose an estimator that does."
            )
        params["sample_weight"] = sampling.weights
    if sampling.has_repeats and has_fit_parameter(final, "ids"):
        params["ids"] = sampling.people
    # Under metadata routing, a pipeline hands each parameter to the step that asked for it.
    prefix = f"{step}__" if step and not get_config()["enable_metadata_routing"] else ""
    return {prefix + name: values for name, values in params.items()}
