"""An unfitted, seeded copy of the user's estimator."""

from copy import deepcopy
from typing import Any

from sklearn.base import clone

from fairsieve.learners.foreign import package_of


def fresh_copy(estimator: Any, seed: int) -> Any:
    """Each part that the user left unseeded gets this seed."""
    parts = [estimator, *estimator.get_params().values()]
    # `clone` refuses a CatBoost model that was given a list or a dict, such as `class_weights`.
    copies = {id(each): _fresh_catboost(each, seed) for each in parts if _is_catboost(each)}
    model = deepcopy(estimator, copies) if copies else clone(estimator)
    settings = model.get_params()
    unseeded = [key for key in settings if key.endswith("random_state") and settings[key] is None]
    return model.set_params(**dict.fromkeys(unseeded, seed)) if unseeded else model


def _is_catboost(part: Any) -> bool:
    return package_of(part) == "catboost" and hasattr(part, "get_params")


def _fresh_catboost(model: Any, seed: int) -> Any:
    """CatBoost lists only the parameters that were set, and has two names for its seed."""
    params = model.get_params()
    is_seeded = "random_seed" in params or "random_state" in params
    return type(model)(**params, **({} if is_seeded else {"random_seed": seed}))
