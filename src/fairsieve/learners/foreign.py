"""The user's own estimator: made from a configuration, and copied for each fit.

Whoever writes a configuration must not gain a way to run code. So the class comes from a short list
of packages, which only the machine's environment can extend, and its parameters are plain data.
"""

import inspect
import os
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from sklearn.base import clone

from fairsieve.errors import InputError, listing, suggestion
from fairsieve.learners.foreign_params import checked_params
from fairsieve.table.target import Target

ALLOWED_VARIABLE = "FAIRSIEVE_ESTIMATOR_PACKAGES"
_INSTALLED_AS = {
    "sklearn": "scikit-learn",
    "lightgbm": "lightgbm",
    "xgboost": "xgboost-cpu",
    "catboost": "catboost",
}
# One thread each, since the members of a pool are fitted side by side.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "lightgbm": {"n_jobs": 1, "verbosity": -1},
    "xgboost": {"n_jobs": 1},
    "catboost": {"thread_count": 1, "allow_writing_files": False},
}
_CATBOOST_LOGGING = {"verbose", "silent", "logging_level"}
# The boosting libraries' other modules hold estimators that connect to a cluster.
_BOOSTING_MODULES = {"lightgbm": "sklearn", "xgboost": "sklearn", "catboost": "core"}
_KEEP_ROWS = {
    "GaussianProcessClassifier",
    "GaussianProcessRegressor",
    "IsotonicRegression",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KernelRidge",
    "LabelPropagation",
    "LabelSpreading",
    "NuSVC",
    "NuSVR",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "SVC",
    "SVR",
}
"""scikit-learn's estimators that predict from training rows, which a saved model would publish."""


@dataclass(frozen=True)
class Foreign:
    """An unfitted estimator that a configuration named. Its specialists are corrections."""

    estimator: Any


def package_of(model: Any) -> str:
    return str(type(model).__module__.partition(".")[0])


def find_class(path: str) -> type:
    """A class that an allowed package itself defines. No other package is imported."""
    module, _, name = path.rpartition(".")
    package, *inner = module.split(".")
    added = os.environ.get(ALLOWED_VARIABLE, "").replace(",", " ").split()
    if package not in (*_INSTALLED_AS, *added):
        raise InputError(
            f"estimator: {path!r} is in none of {listing([*_INSTALLED_AS, *added])}. Give a full "
            f"name such as lightgbm.LGBMClassifier, or allow its package in {ALLOWED_VARIABLE}."
        )
    try:
        known = vars(import_module(module)) if _may_import(package, inner) else {}
    except ImportError as error:
        if error.name == package:
            raise InputError(
                f"estimator: {package} is not installed. Run: pip install "
                f"{_INSTALLED_AS.get(package, package)}"
            ) from None
        known = {}
    own = {
        key: each
        for key, each in known.items()
        if isinstance(each, type) and _is_own(each, package)
    }
    if name not in own:
        raise InputError(f"estimator: {module} has no class {name!r}. {suggestion(name, own)}")
    return own[name]


def _is_own(kind: type, package: str) -> bool:
    home, *inner = kind.__module__.split(".")
    return home == package and _may_import(package, inner)


def _may_import(package: str, inner: list[str]) -> bool:
    if package in _BOOSTING_MODULES:
        return inner in ([], [_BOOSTING_MODULES[package]])
    return not any(map(_is_no_library, inner))


def _is_no_library(module: str) -> bool:
    """Whether importing the module has effects, as a script, a test or an experiment has."""
    is_script = not module or module.startswith("__") or "test" in module
    return is_script or module in ("_build_utils", "experimental", "externals")


def build_estimator(path: str, params: Mapping[str, Any], target: Target) -> Foreign:
    kind = find_class(path)
    if inspect.isabstract(kind) or not all(
        hasattr(kind, m) for m in ("fit", "predict", "get_params")
    ):
        raise InputError(f"estimator: {path} is no estimator with fit and predict. Name another.")
    if _KEEP_ROWS & {each.__name__ for each in kind.__mro__}:
        raise InputError(
            f"estimator: {path} keeps training rows, so the saved model would publish people's "
            "data. Choose one that does not, such as trees, a linear model or a neural network."
        )
    package = path.partition(".")[0]
    settings = _DEFAULTS.get(package, {}) | checked_params(kind, path, params, target)
    if package == "catboost" and not _CATBOOST_LOGGING & settings.keys():
        settings["verbose"] = False
    try:
        _require_task(estimator := kind(**settings), path, target)
    except (TypeError, AttributeError) as error:  # It wraps another estimator.
        raise InputError(f"estimator: {path} cannot be made from plain params: {error}") from None
    return Foreign(estimator)


def _require_task(estimator: Any, path: str, target: Target) -> None:
    kind = getattr(estimator, "_estimator_type", None)
    if hasattr(estimator, "__sklearn_tags__"):
        kind = estimator.__sklearn_tags__().estimator_type
    if kind != (needed := "classifier" if target.classes else "regressor"):
        raise InputError(
            f"estimator: the task is {target.task}, and {path} is no {needed}. Name one, or set "
            "`task`."
        )
    if target.classes and not hasattr(estimator, "predict_proba"):
        raise InputError(
            f"estimator: {path} gives no probabilities with these params, and every score needs "
            "them. Choose params or a class with predict_proba."
        )


def fresh_copy(estimator: Any, seed: int) -> Any:
    """An unfitted copy of the estimator. Each part that the user left unseeded gets this seed."""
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
    """An unfitted copy. CatBoost lists only the parameters that were set, and has two names
    for its seed."""
    params = model.get_params()
    is_seeded = "random_seed" in params or "random_state" in params
    return type(model)(**params, **({} if is_seeded else {"random_seed": seed}))
