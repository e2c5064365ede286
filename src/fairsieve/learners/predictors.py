"""One fitted model, and the form in which it wants its rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fairsieve.arrays import Array, Floats, Indices
from fairsieve.data.encoding import Encoder
from fairsieve.data.target import Target
from fairsieve.errors import InputError, listing

View = Literal["frame", "values", "codes", "sparse", "dense"]
# Below this, newton-cg spends its time in Python and holds the GIL; above it, liblinear is slower.
_FEW_ROWS = 15_000


class Rows:
    """A table that is encoded once, however many models read it."""

    def __init__(self, frame: pd.DataFrame, encoder: Encoder) -> None:
        self.frame = frame
        self.encoder = encoder

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def codes(self) -> Floats:
        return self.encoder.codes(self.frame)

    @cached_property
    def design(self) -> sparse.csr_array:
        return self.encoder.design(self.codes)

    def encode(self) -> None:
        """Now, so that the copies which go to other processes need not each do it."""
        _ = self.design

    def view(self, view: View, rows: Indices) -> Any:
        if view == "frame":
            return self.frame.iloc[rows]
        if view == "values":
            return self.frame.iloc[rows].to_numpy()
        if view == "codes":
            return self.codes[rows]
        return self.design[rows] if view == "sparse" else self.design[rows].toarray()


@dataclass(frozen=True)
class Predictor:
    model: Any
    """A fitted estimator, or None for a predictor that always gives `constant`."""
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

    def scores(self, table: Rows, rows: Indices, target: Target) -> Floats:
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
class Recipe:
    """A kind of model: "linear", "trees", or a user's unfitted estimator."""

    estimator: Any
    seed: int = 0

    @property
    def name(self) -> str:
        if isinstance(self.estimator, str):
            return {"linear": "linear model", "trees": "boosted trees"}[self.estimator]
        return type(self.estimator).__name__

    def fit(
        self, table: Rows, rows: Indices, outcomes: Array, weights: Floats, target: Target
    ) -> Predictor:
        """Fit on `rows` of the table; `outcomes` and `weights` belong to those rows."""
        seen, counts = np.unique(outcomes, return_counts=True)
        if len(seen) == 1:
            constant = np.eye(len(target.classes))[seen[0]] if target.classes else seen
            return Predictor(None, constant=tuple(constant.tolist()))
        model, view = self._blank(target, table.encoder, len(rows), rarest=counts.min())
        # A user's estimator sees the labels as given, which its own settings may name.
        own = isinstance(self.estimator, str)
        labels = outcomes if own else target.decode(outcomes)
        model.fit(table.view(view, rows), labels, **_weighting(model, weights))
        if not target.classes:
            return Predictor(model, view)
        columns = model.classes_ if own else target.encode(model.classes_)
        return Predictor(model, view, tuple(columns.tolist()))

    def _blank(self, target: Target, encoder: Encoder, rows: int, rarest: int) -> tuple[Any, View]:
        if self.estimator == "linear":
            if len(target.classes) == 2 and rows < _FEW_ROWS:
                # liblinear also penalises the intercept, which the scaling makes slight.
                settings = {"intercept_scaling": 5, "random_state": self.seed}
                return LogisticRegression(solver="liblinear", **settings), "sparse"
            if target.classes:
                return LogisticRegression(solver="newton-cg"), "sparse"
            return Ridge(solver="sparse_cg", tol=1e-8), "sparse"
        if self.estimator == "trees":
            trees = (
                HistGradientBoostingClassifier if target.classes else HistGradientBoostingRegressor
            )
            # Stopping early holds out a tenth of each class, so each must have some to spare.
            can_stop = rows >= 1000 and (not target.classes or rarest >= 10)
            model = trees(
                max_iter=200 if can_stop else 50,
                early_stopping=bool(can_stop),
                categorical_features=encoder.is_text,
                random_state=self.seed,
            )
            return model, "codes"
        model = clone(self.estimator)
        settings = model.get_params()
        unseeded = [
            key for key in settings if key.endswith("random_state") and settings[key] is None
        ]
        model.set_params(**dict.fromkeys(unseeded, self.seed))
        return model, "frame" if any(map(_reads_frames, [model, *settings.values()])) else "dense"


def _reads_frames(part: Any) -> bool:
    """A pipeline may name columns, and so may a model that takes text, as all of ours do."""
    if isinstance(part, Pipeline):
        return True
    return isinstance(part, BaseEstimator) and get_tags(part).input_tags.string


def _weighting(model: Any, weights: Floats) -> dict[str, Floats]:
    if (weights == 1).all():
        return {}
    step, final = model.steps[-1] if isinstance(model, Pipeline) else ("", model)
    if not has_fit_parameter(final, "sample_weight"):
        raise InputError(f"{type(final).__name__} takes no sample_weight. Choose one that does.")
    return {f"{step}__sample_weight" if step else "sample_weight": weights}
