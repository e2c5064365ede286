"""A user's fitted estimator as bytes, without pickle: in its library's own format, or by skops."""

from copy import copy
from importlib.metadata import packages_distributions, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from fairsieve.errors import InputError
from fairsieve.learners.boosting import BoostedTrees
from fairsieve.learners.foreign import find_class, package_of
from fairsieve.legacy.xgboost_missing import recover_missing
from fairsieve.model.model import Model
from fairsieve.table.encoding import Encoder

_OWN_FORMATS = ("lightgbm", "xgboost", "catboost")
_PLAIN_TYPES = ("numpy.dtype", "collections.OrderedDict")
_ABOUT_EACH_ROW = {
    "_sample_weight",
    "_x_scores",
    "_y_scores",
    "cv_results_",
    "inlier_mask_",
    "oob_decision_function_",
    "oob_prediction_",
    "outliers_",
    "x_scores_",
    "y_scores_",
}
"""What scikit-learn's estimators note about each training row. No prediction needs it."""


def further_requirements(model: Model) -> list[str]:
    """The requirements of the user's own estimator, if the model holds one."""
    ensembles = [model.ensemble, *(model.guard.bags if model.guard else ())]
    held = (each.predictor.model for ensemble in ensembles for each in ensemble.pool.members)
    foreign = (each for each in held if package_of(each) not in (package_of(model), "builtins"))
    return [requirement for each in foreign for requirement in _requirements_of(each)]


def _requirements_of(estimator: Any) -> list[str]:
    """What must be installed to load it, as pip names it."""
    package = package_of(estimator)
    names = packages_distributions().get(package, [])
    if package not in _OWN_FORMATS:
        names = [*names, "skops"]
    return [f"{name}=={version(name)}" for name in names]


def dump_estimator(estimator: Any) -> tuple[dict[str, Any], bytes]:
    package, kind = package_of(estimator), type(estimator)
    facts: dict[str, Any] = {
        "class": f"{kind.__module__}.{kind.__name__}",
        "format": package if package in _OWN_FORMATS else "skops",
        "requirements": _requirements_of(estimator),
    }
    if package == "lightgbm":
        return facts, estimator.booster_.model_to_string().encode()
    if package not in _OWN_FORMATS:
        import skops.io

        return facts, skops.io.dumps(_without_rows(estimator))
    if package == "xgboost":  # Its own format leaves this out.
        facts["missing"] = None if _is_unset(estimator.missing) else float(estimator.missing)
    with TemporaryDirectory() as folder:
        # XGBoost takes its format from the suffix. CatBoost's is always its own.
        estimator.save_model(str(file := Path(folder, "model.ubj")))
        return facts, file.read_bytes()


def _is_unset(missing: Any) -> bool:
    """Whether XGBoost's `missing` matches no cell, given that the design is finite."""
    return missing is None or not np.isfinite(float(missing))


def _without_rows(estimator: Any) -> Any:
    bare = copy(estimator)
    for name in _ABOUT_EACH_ROW & vars(bare).keys():
        delattr(bare, name)
    return bare


def load_estimator(facts: dict[str, Any], content: bytes, encoder: Encoder) -> Any:
    if facts["format"] == "lightgbm":
        return BoostedTrees(content.decode())
    kind = find_class(facts["class"])
    try:
        if facts["format"] == "skops":
            return _load_with_skops(content)
        estimator = kind()
        if facts["format"] == "xgboost":
            estimator.load_model(bytearray(content))
            estimator.missing = _missing_of(estimator, facts, encoder)
        else:
            _load_catboost(estimator, content)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"the model's {kind.__name__} cannot be loaded ({error}). Install what it was saved "
            f"with: pip install {' '.join(facts['requirements'])}"
        ) from None
    return estimator


def _missing_of(estimator: Any, facts: dict[str, Any], encoder: Encoder) -> float:
    if "missing" not in facts and facts["reads"] == "dense":
        return recover_missing(estimator, encoder)
    return np.nan if facts.get("missing") is None else float(facts["missing"])


def _load_catboost(estimator: Any, content: bytes) -> None:
    """Load through a file. From bytes CatBoost would forget its loss, and under Poisson's then
    predict logarithms."""
    with TemporaryDirectory() as folder:
        (file := Path(folder, "model.cbm")).write_bytes(content)
        estimator.load_model(str(file))


def _load_with_skops(content: bytes) -> Any:
    """Load an estimator, trusting only what skops does and the classes of the allowed packages."""
    import skops.io

    for name in (further := skops.io.get_untrusted_types(data=content)):
        if name not in _PLAIN_TYPES:
            find_class(name)
    return skops.io.loads(content, trusted=further)
