"""Scores that never fall, or never rise, as some columns do.

Each part of a model keeps the direction of each such column, and the parts are joined only in ways
that keep it: shares and slopes that are not negative, and groups that those columns do not define.
A direction is +1 or −1, and is that of the margin: the quantity, or the second class's log odds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, sparse

from fairsieve.arrays import Floats, Indices
from fairsieve.errors import InputError
from fairsieve.io.spelling import find_column, is_number_column
from fairsieve.learners.foreign import package_of
from fairsieve.learners.glm import Glm
from fairsieve.learners.linear import LinearModel
from fairsieve.table.encoding import Directions, Encoder
from fairsieve.table.target import Target

_SIGNS = {"up": 1, "down": -1}
_MAX_REFITS = 6


def directions_of(monotone: Mapping[str, str], frame: pd.DataFrame, target: Target) -> Directions:
    """The directions of these columns of `frame`, given "up" or "down" for the score of each."""
    if monotone and len(target.classes) > 2:
        raise InputError(
            "monotone is for a quantity or two classes, and the target has more. Leave it out, or "
            "set one class against the rest."
        )
    found = {}
    for given, way in monotone.items():
        name = find_column(given, frame.columns, "monotone")
        if (sign := _SIGNS.get(str(way).strip().lower())) is None:
            raise InputError(f"monotone: {name!r} cannot go {way!r}. Give up or down.")
        if not is_number_column(frame[name]):
            raise InputError(
                f"monotone: {name!r} does not hold numbers, so its values have no order. Leave it "
                "out, or recode it as numbers."
            )
        if name in found:
            raise InputError(f"monotone: {name!r} is given twice. Keep one.")
        found[name] = -sign if target.positive == 0 else sign
    return tuple(sorted(found.items()))


def require_monotone_decisions(monotone: object, fairness: str | None, is_penalised: bool) -> None:
    """Refuse a penalty, which reads every column, and equalised odds, which draws its cut-offs."""
    if monotone and (is_penalised or fairness == "equalized_odds"):
        raise InputError(
            f"{'a penalty' if is_penalised else fairness} cannot keep decisions monotone. Leave "
            "out monotone, or choose cut-offs for demographic_parity or equal_opportunity"
        )


class Chain(NamedTuple):
    """Neighbouring coefficients that must follow a direction: a curve's, from knot to knot. A chain
    of one is a slope, which must have that sign."""

    columns: Indices
    sign: int


def slopes_of(encoder: Encoder) -> list[Chain]:
    """The chain of each monotone column's slope in the encoder's design."""
    signs = encoder.design_signs
    return [Chain(np.array([each]), int(signs[each])) for each in np.flatnonzero(signs)]


def in_order(
    model: LinearModel, glm: Glm, penalties: Floats, chains: Sequence[Chain]
) -> LinearModel:
    """The model of one margin, with the coefficients of each chain in order.

    This pools adjacent violators, as isotonic regression does. Neighbours that are out of order are
    tied, a slope of the wrong sign is dropped, and all that remains is fitted again, so that other
    columns can take over what those had explained.
    """
    if not chains:
        return model
    importance = glm.curvatures(glm.margins(model))[:-1, 0] + penalties
    for _ in range(_MAX_REFITS):
        ordered = _nearest_in_order(model.coefficients[:, 0], importance, chains)
        if np.allclose(ordered, model.coefficients[:, 0]):
            break
        ties = _ties(ordered, chains)
        start = LinearModel((ties.T @ ordered / ties.sum(axis=0))[:, None], model.intercepts)
        tied = replace(glm, design=glm.design @ ties).fit(ties.T @ penalties, start)
        model = LinearModel(ties @ tied.coefficients, tied.intercepts)
    ordered = _nearest_in_order(model.coefficients[:, 0], importance, chains)
    return LinearModel(ordered[:, None], model.intercepts)


def _nearest_in_order(coefficients: Floats, weights: Floats, chains: Sequence[Chain]) -> Floats:
    ordered = coefficients.copy()
    for columns, sign in chains:
        rising = optimize.isotonic_regression(sign * ordered[columns], weights=weights[columns]).x
        ordered[columns] = sign * (rising if len(columns) > 1 else rising.clip(0))
    return ordered


def _ties(ordered: Floats, chains: Sequence[Chain]) -> sparse.csr_array:
    """The matrix that spreads the free coefficients over all of them: (width, free)."""
    is_free, is_kept = np.ones((2, len(ordered)), bool)
    for columns, _ in chains:
        is_free[columns[1:]] = np.diff(ordered[columns]) != 0
        is_kept[columns] = len(columns) > 1 or ordered[columns[0]] != 0
    kept = np.flatnonzero(is_kept)
    free = np.cumsum(is_free[kept]) - 1
    shape = len(ordered), int(is_free[kept].sum())
    return sparse.csr_array((np.ones(len(kept)), (kept, free)), shape=shape)


def tree_constraints(encoder: Encoder, inputs: int | None = None) -> dict[str, Any]:
    """LightGBM's settings for trees whose `inputs` begin with the encoder's codes."""
    if not encoder.directions:
        return {}
    signs = encoder.signs
    # The basic method bounds each leaf by more than the direction needs.
    signs += [0] * ((inputs or len(signs)) - len(signs))
    return {"monotone_constraints": signs, "monotone_constraints_method": "intermediate"}


def constraint_parameter(estimator: Any) -> str:
    """The parameter by which the user's own estimator takes directions, or else an error."""
    params = estimator.get_params(deep=False)
    has_linear_parts = params.get("linear_tree") or params.get("booster") == "gblinear"
    if "monotonic_cst" in params:
        return "monotonic_cst"
    if package_of(estimator) in ("lightgbm", "xgboost", "catboost") and not has_linear_parts:
        return "monotone_constraints"
    raise InputError(
        f"monotone: {type(estimator).__name__} cannot keep a score monotone. Leave out the "
        "estimator, or choose trees of LightGBM, XGBoost, CatBoost or scikit-learn that take "
        "monotone constraints."
    )


def constrained(estimator: Any, signs: Sequence[int]) -> Any:
    """The user's own estimator, with the direction of each of its inputs."""
    given = tuple(signs) if package_of(estimator) == "xgboost" else list(signs)
    return estimator.set_params(**{constraint_parameter(estimator): given})
