"""One fitted model, and the form in which it wants its rows."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fairsieve.arrays import Array, Floats, Indices
from fairsieve.errors import InputError, listing
from fairsieve.learners.boosting import BoostedTrees, fit_trees
from fairsieve.learners.foreign import Foreign, fresh_copy, package_of
from fairsieve.learners.glm import Glm, Link, fit_linear
from fairsieve.learners.monotone import constrained, in_order, slopes_of
from fairsieve.learners.views import EncodedFrame, View
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling

_OURS = __name__.partition(".")[0]
_ROUNDING = 1e-6
_NAMES = {
    "linear": "linear model",
    "trees": "boosted trees",
    "stack": "stack",
    "correction": "correction",
}


@dataclass(frozen=True)
class Predictor:
    """One fitted model, with the form in which it takes rows and gives classes."""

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
        if package_of(self.model) == _OURS:
            return self._scores(features, len(rows), target)
        name = type(self.model).__name__
        with _as_input_error(f"{name} was fitted, but cannot predict. Check its params"):
            scores = self._scores(features, len(rows), target)
        are_shares = ((scores >= 0) & (scores <= 1 + _ROUNDING)).all()
        if not (are_shares if target.classes else np.isfinite(scores).all()):
            wanted = "probabilities" if target.classes else "finite numbers"
            raise InputError(f"estimator: {name} does not predict {wanted}. Check its params.")
        return scores

    def _scores(self, features: Any, rows: int, target: Target) -> Floats:
        is_lightgbm = isinstance(self.model, BoostedTrees) or package_of(self.model) == "lightgbm"
        if is_lightgbm and sparse.issparse(features):  # It warns of any other sparse type.
            features = sparse.csr_matrix(features)
        if not target.classes:
            predicted = np.asarray(self.model.predict(features), dtype=float)
            if predicted.size != rows:
                raise ValueError("it gives several numbers for a row, where one is needed")
            return predicted.reshape(rows, 1)
        scores = np.zeros((rows, len(target.classes)))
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
            linear = fit_linear(design, labels, sampling.weights, len(columns))
            if chains := slopes_of(table.encoder):
                targets = (link := Link(len(columns))).targets(labels)
                glm = Glm(link, design, targets, sampling.weights, np.zeros(targets.shape))
                linear = in_order(linear, glm, np.ones(design.shape[1]), chains)
            return Predictor(linear, "sparse", columns)
        if self.estimator == "trees":
            trees = fit_trees(
                table.view("codes", rows), table.encoder, labels, sampling, len(columns), self.seed
            )
            return Predictor(trees, "codes", columns)

        model, view = self._users_estimator(table)
        if table.encoder.directions:
            signs, inputs = table.encoder.design_signs, table.view(view, rows[:1]).shape[1]
            model = constrained(model, [*signs.tolist(), *[0] * (inputs - len(signs))])
        if package_of(model) == "xgboost":  # It takes only classes that are numbered from 0.
            self._fit(model, table.view(view, rows), labels, sampling)
            return Predictor(model, view, columns)
        # It sees the labels as given, which its own settings may name.
        self._fit(model, table.view(view, rows), target.decode(outcomes), sampling)
        return Predictor(model, view, columns and tuple(target.encode(model.classes_).tolist()))

    def _fit(self, model: Any, features: Any, labels: Array, sampling: Sampling) -> None:
        params, is_foreign = _fit_params(model, sampling), isinstance(self.estimator, Foreign)
        with _as_input_error(f"check the params of {self.name}") if is_foreign else nullcontext():
            model.fit(features, labels, **params)

    def _users_estimator(self, table: EncodedFrame) -> tuple[Any, View]:
        model = fresh_copy(self._unwrapped, self.seed)
        is_foreign = isinstance(self.estimator, Foreign)
        if not is_foreign and any(map(_reads_frames, [model, *model.get_params().values()])):
            return model, "frame"
        has_words = any(map(sparse.issparse, table.matrices))
        return model, "sparse" if has_words and _reads_sparse(model) else "dense"


@contextmanager
def _as_input_error(advice: str) -> Iterator[None]:
    """Report whatever the user's estimator raises as bad input, without a native stack trace."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split("Stack trace")[0].split())
        raise InputError(f"estimator: {advice}: {detail}") from error


def _reads_sparse(model: Any) -> bool:
    return isinstance(model, BaseEstimator) and get_tags(model).input_tags.sparse


def _reads_frames(part: Any) -> bool:
    """Whether it may name columns, as a pipeline may, and any model that takes text."""
    if isinstance(part, Pipeline):
        return True
    return isinstance(part, BaseEstimator) and get_tags(part).input_tags.string


def takes_weights(estimator: Any) -> bool:
    """Whether a kind of model can be fitted with weights, as all of ours can."""
    model = estimator.estimator if isinstance(estimator, Foreign) else estimator
    final = model.steps[-1][1] if isinstance(model, Pipeline) else model
    return not hasattr(final, "fit") or bool(has_fit_parameter(final, "sample_weight"))


def _fit_params(model: Any, sampling: Sampling) -> dict[str, Array]:
    """The weights, and the people too for a model that takes them, as all of ours do."""
    step, final = model.steps[-1] if isinstance(model, Pipeline) else ("", model)
    params: dict[str, Array] = {}
    if (sampling.weights != 1).any():
        if not takes_weights(final):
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
