"""The user's own estimator, named in a configuration.

Whoever writes a configuration must not gain a way to run code. So the class comes from a short list
of packages, which only the machine's environment can extend, and its parameters are plain data.
"""

import inspect
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from fairsieve.errors import InputError, listing, suggestion
from fairsieve.native import load_lightgbm, repeatable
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
_REACHES_OUTSIDE = re.compile(
    r".*_(file|files|filename|dir|borders|port)|memory|data|valid|save_snapshot|"
    r"(num_)?machines|tree_learner"
)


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
        known = {} if any(map(_is_no_library, inner)) else vars(import_module(module))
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
        if isinstance(each, type) and each.__module__.partition(".")[0] == package
    }
    if name not in own:
        raise InputError(f"estimator: {module} has no class {name!r}. {suggestion(name, own)}")
    return own[name]


def _is_no_library(module: str) -> bool:
    """Importing a script or a test runs it."""
    return not module or module.startswith("__") or "test" in module or module == "externals"


def build_estimator(path: str, params: Mapping[str, Any], target: Target) -> Foreign:
    kind = find_class(path)
    if inspect.isabstract(kind) or not all(
        hasattr(kind, m) for m in ("fit", "predict", "get_params")
    ):
        raise InputError(f"estimator: {path} is no estimator with fit and predict. Name another.")
    package = path.partition(".")[0]
    known = _parameters_of(kind, package)
    for name in params:
        if name not in known:
            raise InputError(f"estimator: {path} takes no {name!r}. {suggestion(name, known)}")
        if _REACHES_OUTSIDE.fullmatch(name):
            raise InputError(f"estimator: {name!r} concerns files or the network. Leave it out.")
    settings = _DEFAULTS.get(package, {}) | dict(params)
    if package == "catboost" and not _CATBOOST_LOGGING & settings.keys():
        settings["verbose"] = False
    try:
        _require_task(estimator := kind(**settings), path, target)
    except (TypeError, AttributeError) as error:  # It wraps another estimator.
        raise InputError(f"estimator: {path} cannot be made from plain params: {error}") from None
    return Foreign(estimator)


def _parameters_of(kind: type, package: str) -> list[str]:
    """LightGBM and XGBoost accept any keyword, and would pass over a misspelled one."""
    if package == "xgboost":
        return list(kind().get_params())
    names = [name for name in inspect.signature(kind).parameters if name != "kwargs"]
    if package == "lightgbm":
        lightgbm, rows = load_lightgbm(), np.arange(2.0)
        saved = lightgbm.train(repeatable(), lightgbm.Dataset(rows[:, None], rows), 1)
        names += ["verbose", *re.findall(r"^\[(\w+):", saved.model_to_string(), re.MULTILINE)]
    return names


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
