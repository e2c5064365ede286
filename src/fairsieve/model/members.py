"""The `members` of a stored model: the fitted models."""

from typing import Any

import numpy as np

from fairsieve.learners.boosting import BoostedTrees
from fairsieve.learners.correction import Correction
from fairsieve.learners.glm import Link
from fairsieve.learners.linear import LinearModel
from fairsieve.learners.predictors import Predictor
from fairsieve.learners.stack.additive import Curve
from fairsieve.learners.stack.model import Stack
from fairsieve.learners.stack.rates import Rates
from fairsieve.learners.stack.trees import Trees
from fairsieve.model.estimators import dump_estimator, load_estimator
from fairsieve.model.stored import Inline, Json, Store, of_kind
from fairsieve.table.encoding import Encoder


def write_predictor(predictor: Predictor, files: Store) -> Json:
    classes = {"classes": predictor.columns}
    match predictor.model:
        case None:
            return {"kind": "constant", "scores": predictor.constant}
        case LinearModel() as linear:
            return {"kind": "linear"} | _write_linear(linear, files) | classes
        case BoostedTrees() as trees:
            return {"kind": "lightgbm"} | _write_trees(trees, files) | classes
        case Stack() as stack:
            return {"kind": "stack"} | _write_stack(stack, files) | classes
        case Correction(_, linear, centre, scale):
            own = {"kind": "correction", "centre": centre, "scale": scale}
            return own | _write_linear(linear, files) | classes
    if isinstance(files, Inline):
        return {"kind": "object", "object": predictor.model, "reads": predictor.view} | classes
    facts, content = dump_estimator(predictor.model)
    saved = files.put(content, "estimator-{}." + facts["format"])
    return {"kind": "estimator", "file": saved, "reads": predictor.view} | facts | classes


def read_predictor(stored: Json, files: Store, encoder: Encoder) -> Any:
    classes = tuple(stored.get("classes", ()))

    def correction() -> Predictor:
        linear = _read_linear(stored, files)
        model = Correction(Link(len(classes)), linear, stored["centre"], stored["scale"])
        return Predictor(model, "sparse", classes)

    def estimator() -> Predictor:
        model = load_estimator(stored, files.get(stored["file"]), encoder)
        return Predictor(model, stored["reads"], classes)

    return of_kind(
        stored,
        constant=lambda: Predictor(None, constant=tuple(stored["scores"])),
        linear=lambda: Predictor(_read_linear(stored, files), "sparse", classes),
        lightgbm=lambda: Predictor(_read_trees(stored, files), "codes", classes),
        stack=lambda: Predictor(_read_stack(stored, files), "parts", classes),
        correction=correction,
        estimator=estimator,
        object=lambda: Predictor(stored["object"], stored["reads"], classes),
    )


def _write_linear(linear: LinearModel, files: Store) -> Json:
    coefficients = files.put_array(linear.coefficients)
    return {"coefficients": coefficients, "intercepts": linear.intercepts.tolist()}


def _read_linear(stored: Json, files: Store) -> LinearModel:
    return LinearModel(files.get_array(stored["coefficients"]), np.array(stored["intercepts"]))


def _write_trees(trees: BoostedTrees, files: Store) -> Json:
    return {"trees": files.put(trees.text.encode(), "trees-{}.txt")}


def _read_trees(stored: Json, files: Store) -> BoostedTrees:
    return BoostedTrees(files.get(stored["trees"]).decode())


def _write_stack(stack: Stack, files: Store) -> Json:
    def boosted(trees: Trees) -> Json:
        rates = [[each.column, files.put_array(each.table)] for each in trees.rates]
        return {"rates": rates} | _write_trees(trees.boosted, files)

    return {
        "curves": [[each.column, each.knots] for each in stack.curves],
        "additive": _write_linear(stack.additive, files),
        "boosted": stack.trees and boosted(stack.trees),
        "readers": [_write_linear(each, files) for each in stack.readers],
        "shares": stack.shares.tolist(),
        "biases": stack.biases.tolist(),
    }


def _read_stack(stored: Json, files: Store) -> Stack:
    def boosted(own: Json) -> Trees:
        rates = (Rates(column, files.get_array(name)) for column, name in own["rates"])
        return Trees(tuple(rates), _read_trees(own, files))

    return Stack(
        Link(len(stored["classes"])),
        tuple(Curve(column, tuple(knots)) for column, knots in stored["curves"]),
        _read_linear(stored["additive"], files),
        stored["boosted"] and boosted(stored["boosted"]),
        tuple(_read_linear(each, files) for each in stored["readers"]),
        np.array(stored["shares"]),
        np.array(stored["biases"]),
    )
