"""The parameters that a configuration may give to the user's own estimator."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from fairsieve.errors import InputError, listing, suggestion
from fairsieve.io.spelling import value_key
from fairsieve.native import load_lightgbm, repeatable
from fairsieve.table.target import Target

_REFUSED_BECAUSE_IT = {
    # SciPy hands `solver_options` on to HiGHS, whose options name files.
    "concerns files or the network": (
        r".*_(file|files|filename|dir|borders|port)|memory|solver_options|.*snapshot.*|data|valid|"
        r"header|two_round|(label|weight|group|ignore)_column|"
        r"(num_)?machines|tree_learner|time_out|pre_partition"
    ),
    "names code to run": r"callbacks?",
    "can overwrite the saved model's own settings": r"metadata",
    "is for raw text or vectors, and the estimator receives plain numbers": (
        r"(text|embedding)_features|text_processing|tokenizers|dictionaries|feature_calcers"
    ),
}
_BY_CLASS = ("class_weight", "class_weights")


def checked_params(
    kind: type, path: str, params: Mapping[str, Any], target: Target
) -> dict[str, Any]:
    """The parameters as the class takes them, or an error that names the first it may not have."""
    known = _parameters_of(kind)
    for name, value in params.items():
        if name not in known:
            raise InputError(f"estimator: {path} takes no {name!r}. {suggestion(name, known)}")
        for reason, names in _REFUSED_BECAUSE_IT.items():
            if re.fullmatch(names, name):
                raise InputError(f"estimator: {name!r} {reason}. Leave it out.")
        # LightGBM joins its parameters into one line, so a value could hold further ones.
        if _is_of(kind, "lightgbm") and name not in _BY_CLASS and _holds_separator(value):
            raise InputError(
                f"estimator: {name!r} cannot be {value!r}, since LightGBM would read it as several "
                "parameters. Leave out spaces and equals signs."
            )
    return {
        name: _by_class(name, value, target)
        if name in _BY_CLASS and isinstance(value, dict)
        else value
        for name, value in params.items()
    }


def _is_of(kind: type, package: str) -> bool:
    return any(each.__module__.partition(".")[0] == package for each in kind.__mro__)


def _parameters_of(kind: type) -> list[str]:
    """The names that the class takes. LightGBM and XGBoost would accept any misspelled one."""
    if _is_of(kind, "xgboost"):
        return list(kind().get_params())
    names = [name for name in inspect.signature(kind).parameters if name != "kwargs"]
    if _is_of(kind, "lightgbm"):
        lightgbm, rows = load_lightgbm(), np.arange(2.0)
        saved = lightgbm.train(repeatable(), lightgbm.Dataset(rows[:, None], rows), 1)
        names += ["verbose", *re.findall(r"^\[(\w+):", saved.model_to_string(), re.MULTILINE)]
    return names


def _holds_separator(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_holds_separator, value))
    return isinstance(value, dict) or bool(re.search(r"[\s=]", str(value)))


def _by_class(name: str, weights: Mapping[str, Any], target: Target) -> dict[Any, Any]:
    """A weight for each class. A configuration's keys are text, while the classes may not be."""
    classes = {value_key(label): label for label in target.classes}
    if unknown := [key for key in weights if value_key(key) not in classes]:
        raise InputError(
            f"estimator: {name!r} names {listing(unknown)}, but the classes are "
            f"{listing(target.classes)}. Give a weight for each of those."
        )
    given = {classes[value_key(key)]: weight for key, weight in weights.items()}
    return {label: given.get(label, 1) for label in target.classes}
