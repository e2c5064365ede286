import sys
from dataclasses import replace

import numpy as np
import pytest
import skops.io
from sklearn.preprocessing import FunctionTransformer

from fairsieve import InputError
from fairsieve.groups.declared import declare_groups
from fairsieve.learners.catalogue import LearnerSettings
from fairsieve.learners.crossfit import TrainingSet, fit_pool
from fairsieve.learners.foreign import ALLOWED_VARIABLE, build_estimator
from fairsieve.model import Model, load_model, save_model
from fairsieve.model.estimators import further_requirements, load_estimator
from fairsieve.table.agreement import agree_on_schema
from fairsieve.table.examples import Examples
from fairsieve.table.profiles import Profile
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling
from tests.support import opposite_rule

X, LABELS = opposite_rule(600, seed=0)
TARGETS = {2: LABELS, 3: np.where(X["team"] == "a", "other", LABELS), 0: X["u"] ** 2}
TWO_CLASSES = Target(("no", "yes"), 1)


def trained(path, params, classes=2, weights=None):
    labels = X.assign(y=TARGETS[classes])["y"]
    target = Target.of(labels).fitted(Target.of(labels).encode(labels))
    rows = Examples(X, target.encode(labels), Sampling.of(len(X), weights))
    training = TrainingSet.of(rows, target, declare_groups(X, ["team"]), 0)
    pool = fit_pool(training, build_estimator(path, params, target))
    return Model(agree_on_schema([[Profile(X)]]), LearnerSettings().learn("multigroup", pool))


@pytest.mark.parametrize(
    ("path", "params", "classes", "package"),
    [
        ("sklearn.ensemble.HistGradientBoostingClassifier", {"max_iter": 20}, 3, "skops"),
        ("sklearn.ensemble.RandomForestRegressor", {"n_estimators": 10}, 0, "scikit-learn"),
        ("sklearn.neighbors.KNeighborsClassifier", {}, 2, "skops"),
        ("lightgbm.LGBMClassifier", {"n_estimators": 20, "min_data_in_leaf": 5}, 2, "lightgbm"),
        ("lightgbm.LGBMRegressor", {"n_estimators": 20}, 0, "lightgbm"),
        ("xgboost.XGBClassifier", {"n_estimators": 20}, 3, "xgboost"),
        ("xgboost.XGBRegressor", {"n_estimators": 20}, 0, "xgboost"),
        ("catboost.CatBoostClassifier", {"iterations": 30}, 3, "catboost"),
        ("catboost.CatBoostRegressor", {"iterations": 30}, 0, "catboost"),
    ],
)
def test_it_learns_and_is_saved_without_pickle(
    path, params, classes, package, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    model = trained(path, params, classes)
    assert not list(tmp_path.iterdir())
    predicted, truth = model.predict(X), TARGETS[classes]
    assert (np.mean(predicted == truth) if classes else np.corrcoef(predicted, truth)[0, 1]) > 0.85
    assert any(each.startswith(package) and "==" in each for each in further_requirements(model))

    save_model(model, tmp_path / "model")
    monkeypatch.setitem(sys.modules, "pickle", None)
    np.testing.assert_array_equal(load_model(tmp_path / "model").scores(X), model.scores(X))


@pytest.mark.parametrize(
    ("path", "params", "message"),
    [
        ("subprocess.Popen", {"args": "true"}, "is in none of"),
        ("LGBMClassifier", {}, "Give a full name"),
        ("sklearn.utils._testing.check_output", {}, "has no class"),
        ("sklearn.base.defaultdict", {}, "has no class"),
        ("sklearn.nowhere.Model", {}, "has no class"),
        ("sklearn.semi_supervised.SelfTrainingClassifier", {}, "from plain params"),
        ("lightgbm.LGBMClasifier", {}, "LGBMClassifier"),
        ("lightgbm.Booster", {"model_file": "x"}, "is no estimator"),
        ("sklearn.preprocessing.StandardScaler", {}, "is no estimator"),
        ("sklearn.cluster.KMeans", {}, "is no classifier"),
        ("catboost.CatBoostRegressor", {}, "is no classifier"),
        ("sklearn.svm.LinearSVC", {}, "gives no probabilities"),
        ("sklearn.ensemble.VotingClassifier", {}, "cannot be made"),
        ("sklearn.tree.DecisionTreeClassifier", {"max_dept": 2}, "max_depth"),
        ("lightgbm.LGBMClassifier", {"num_leafs": 2}, "num_leaves"),
        ("xgboost.XGBClassifier", {"max_dept": 2}, "max_depth"),
        ("catboost.CatBoostClassifier", {"train_dir": "x"}, "files or the network"),
        ("lightgbm.LGBMClassifier", {"forcedsplits_filename": "x"}, "files or the network"),
    ],
)
def test_what_cannot_serve_is_refused_before_any_row_is_seen(path, params, message):
    with pytest.raises(InputError, match=message):
        build_estimator(path, params, TWO_CLASSES)


def test_an_absent_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(InputError, match="pip install xgboost-cpu"):
        build_estimator("xgboost.XGBClassifier", {}, TWO_CLASSES)


def test_a_bad_value_and_weights_that_it_cannot_take_are_named():
    with pytest.raises(InputError, match=r"check the params of LogisticRegression.*'C'"):
        trained("sklearn.linear_model.LogisticRegression", {"C": -1})
    with pytest.raises(InputError, match="takes no sample_weight"):
        trained("sklearn.neighbors.KNeighborsClassifier", {}, weights=np.arange(1, 601))


def test_another_package_is_imported_only_where_the_operator_allows_it(tmp_path, monkeypatch):
    source = "import sklearn.tree\nclass Tree(sklearn.tree.DecisionTreeClassifier): pass"
    (tmp_path / "in_house.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=ALLOWED_VARIABLE):
        trained("in_house.Tree", {})
    assert "in_house" not in sys.modules

    monkeypatch.setenv(ALLOWED_VARIABLE, "other, in_house")
    save_model(model := trained("in_house.Tree", {"max_depth": 4}), tmp_path / "model")
    loaded = replace(model, ensemble=load_model(tmp_path / "model").ensemble)
    np.testing.assert_array_equal(loaded.scores(X), model.scores(X))
    monkeypatch.delenv(ALLOWED_VARIABLE)
    with pytest.raises(InputError, match=ALLOWED_VARIABLE):
        load_model(tmp_path / "model")


def test_a_stored_estimator_that_holds_a_foreign_function_is_not_loaded():
    facts = {"format": "skops", "class": "sklearn.preprocessing.FunctionTransformer"}
    with pytest.raises(InputError, match=r"builtins\.print"):
        load_estimator(facts, skops.io.dumps(FunctionTransformer(print)))
