"""The user's own estimator, once saved, scores as before and holds nobody's row."""

import io
import warnings
import zipfile

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils import all_estimators

from fairsieve import InputError
from fairsieve.learners.foreign import build_estimator
from fairsieve.model import load_model, save_model
from fairsieve.model.estimators import dump_estimator
from fairsieve.table.target import Target
from tests.models import model_of
from tests.support import ROOT, opposite_rule

X, LABELS = opposite_rule(400, seed=0)
X["v"] = X["v"].mask(X.index % 7 == 0)
TARGETS = {2: LABELS, 3: np.where(X["team"] == "a", "other", LABELS), 0: np.exp(X["u"]) + 5}
CATBOOST, XGBOOST, LIGHTGBM = "catboost.CatBoost", "xgboost.XGB", "lightgbm.LGBM"


def saved_and_loaded(library, params, classes, folder):
    path = library + ("Classifier" if classes else "Regressor")
    model = model_of(X, TARGETS[classes], path, {"n_estimators": 8, **params})
    save_model(model, folder / "model")
    return model, load_model(folder / "model")


@pytest.mark.parametrize(
    ("library", "params", "classes"),
    [
        (CATBOOST, {"loss_function": "Poisson"}, 0),
        (CATBOOST, {"objective": "Tweedie:variance_power=1.5"}, 0),
        (CATBOOST, {"loss_function": "MultiClassOneVsAll"}, 3),
        (CATBOOST, {"class_weights": [1, 4], "ignored_features": [0]}, 2),
        (XGBOOST, {"missing": 0}, 2),
        (XGBOOST, {"missing": 1, "objective": "count:poisson"}, 0),
        (XGBOOST, {"objective": "multi:softmax"}, 3),
        (XGBOOST, {"booster": "gblinear"}, 2),
        (XGBOOST, {"booster": "dart", "base_score": 0.2}, 2),
        (XGBOOST + "RF", {"missing": 0}, 3),
        (LIGHTGBM, {"objective": "tweedie", "zero_as_missing": True}, 0),
        (LIGHTGBM, {"reg_sqrt": True, "linear_tree": True}, 0),
        (LIGHTGBM, {"sigmoid": 2.5, "class_weight": "balanced"}, 2),
        (LIGHTGBM, {"objective": "multiclassova"}, 3),
        (LIGHTGBM, {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}, 2),
    ],
)
def test_no_parameter_that_changes_a_score_is_lost(library, params, classes, tmp_path):
    model, loaded = saved_and_loaded(library, params, classes, tmp_path)
    np.testing.assert_array_equal(loaded.scores(X), model.scores(X))


@pytest.mark.parametrize("classes", [2, 3, 0])
def test_a_saved_lightgbm_model_gives_reasons_among_categories_and_gaps(classes, tmp_path):
    model, loaded = saved_and_loaded(LIGHTGBM, {}, classes, tmp_path)
    reasons = loaded.predict(X[:20], {"reasons": 2})
    assert reasons.equals(model.predict(X[:20], {"reasons": 2}))
    assert reasons["reason_1"].notna().any()


def test_a_format_2_xgboost_model_whose_missing_cannot_be_told_is_refused():
    with pytest.raises(InputError, match=r"trained with `missing`.*Train it again"):
        load_model(ROOT / "tests/stored/format-2-estimators/refused/xgboost_exact_missing_0")


def arrays_in(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = (name for name in archive.namelist() if name.endswith(".npy"))
        return [np.load(io.BytesIO(archive.read(name))) for name in names]


def test_a_forest_is_saved_without_each_rows_weight_and_score():
    forest = RandomForestClassifier(30, max_depth=2, oob_score=True, random_state=0)
    _, content = dump_estimator(forest.fit(X[["u"]], LABELS, np.linspace(1, 2, len(X))))
    assert {len(X) in array.shape for array in arrays_in(content)} == {False}


@pytest.mark.slow
def test_no_estimator_of_scikit_learn_that_is_allowed_saves_anything_for_each_row():
    rows, random = 137, np.random.default_rng(0)
    design = random.random((rows, 3))
    marks, quantity, checked = design[:, 0], design @ [1, 2, 3] + random.random(rows), set()
    wishes = {"oob_score": True, "bootstrap": True, "store_cv_results": True, "n_estimators": 3}
    wishes["max_depth"] = 2  # Or a tree might have as many nodes as there are rows.
    for name, kind in all_estimators(["classifier", "regressor"]):
        with warnings.catch_warnings(action="ignore"):
            try:
                has_classes = is_classifier(kind())
                target = Target((0, 1), 1) if has_classes else Target((), None)
                params = {key: wishes[key] for key in wishes.keys() & kind().get_params().keys()}
                estimator = build_estimator(f"{kind.__module__}.{name}", params, target).estimator
                y = (quantity > 3.5).astype(int) if has_classes else quantity
                predicted = estimator.fit(design, y).predict(design)
            except (ValueError, TypeError, AttributeError):  # It is refused, or cannot be fitted.
                continue
            _, content = dump_estimator(estimator)
            np.testing.assert_array_equal(estimator.predict(design), predicted)
        for array in arrays_in(content):
            assert rows not in array.shape, name
            assert array.dtype != float or not np.isin(marks, array).any(), name
        checked.add(name)
    assert {"RandomForestClassifier", "HuberRegressor", "PLSRegression", "RidgeCV"} <= checked
