"""Boosted trees, by LightGBM. A fitted model is kept in LightGBM's own text format."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fairsieve.arrays import Array, Floats
from fairsieve.learners.monotone import tree_constraints
from fairsieve.native import load_lightgbm, repeatable
from fairsieve.table.encoding import Encoder
from fairsieve.table.weights import Sampling
from fairsieve.threads import native_threads

_PARAMETERS = {"learning_rate": 0.1, "num_leaves": 31, "min_data_per_group": 20}
_MAX_ROUNDS, _PATIENCE = 200, 10
_ROUNDS_WITHOUT_STOPPING = 50
MORE_ROUNDS_FOR_ALL_ROWS = 1.25
"""The rounds of a fit on all rows, over the best number in its folds."""
_MIN_ROWS_TO_STOP, _MIN_ROWS_OF_A_CLASS = 1000, 10


@dataclass(frozen=True)
class BoostedTrees:
    text: str

    @classmethod
    def of(cls, booster: Any) -> "BoostedTrees":
        return cls(booster.model_to_string())

    @cached_property
    def booster(self) -> Any:
        return load_lightgbm().Booster(model_str=self.text)

    def predict(self, codes: Floats) -> Floats:
        return np.asarray(self.booster.predict(codes, num_threads=native_threads()))

    def margins(self, codes: Floats) -> Floats:
        """The raw scores, before the link: (rows, k)."""
        raw = self.booster.predict(codes, raw_score=True, num_threads=native_threads())
        return np.reshape(raw, (len(codes), -1))

    def contributions(self, codes: Floats) -> Floats:
        """Each input's share in the margins by TreeSHAP, then their base: (rows, inputs + 1, k)."""
        found = self.booster.predict(codes, pred_contrib=True, num_threads=native_threads())
        return np.reshape(found, (len(codes), -1, codes.shape[1] + 1)).transpose(0, 2, 1)

    def predict_proba(self, codes: Floats) -> Floats:
        scores = self.predict(codes)
        return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores

    def __getstate__(self) -> dict[str, str]:
        return {"text": self.text}


def objective_for(classes: int) -> dict[str, Any]:
    objective = {0: "regression", 2: "binary"}.get(classes, "multiclass")
    return {"objective": objective, "num_class": classes if classes > 2 else 1}


def fit_trees(
    codes: Floats,
    encoder: Encoder,
    outcomes: Array,
    sampling: Sampling,
    classes: int,
    seed: int,
) -> BoostedTrees:
    """Fit boosted trees. `outcomes` are quantities, or else number the classes from 0, each of
    which has rows.

    Where there are rows to spare, a tenth of the people say when to stop adding trees.
    """
    lightgbm, stops = load_lightgbm(), sampling.folds(10, "stopping") == 0
    parameters = _PARAMETERS | objective_for(classes) | tree_constraints(encoder) | repeatable(seed)

    def dataset(rows: Array | slice, reference: Any = None) -> Any:
        return lightgbm.Dataset(
            codes[rows],
            outcomes[rows],
            reference,
            sampling.weights[rows],
            categorical_feature=np.flatnonzero(encoder.is_text).tolist(),
        )

    has_each_class = not classes or np.bincount(outcomes).min() >= _MIN_ROWS_OF_A_CLASS
    if len(codes) < _MIN_ROWS_TO_STOP or not has_each_class or not 0 < stops.mean() < 0.5:
        booster = lightgbm.train(parameters, dataset(slice(None)), _ROUNDS_WITHOUT_STOPPING)
    else:
        parameters["early_stopping_round"] = _PATIENCE
        training = dataset(~stops)
        booster = lightgbm.train(parameters, training, _MAX_ROUNDS, [dataset(stops, training)])
    return BoostedTrees.of(booster)
