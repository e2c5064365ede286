import sys
from dataclasses import replace

import numpy as np
import pytest
import skops.io
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fairsieve import InputError, MultiGroupClassifier, MultiGroupRegressor
from fairsieve.learners.foreign import ALLOWED_VARIABLE, build_estimator
from fairsieve.model import load_model, save_model
from fairsieve.model.estimators import further_requirements, load_estimator
from fairsieve.table.target import Target
from tests.models import model_of
from tests.support import opposite_rule

X, LABELS = opposite_rule(600, seed=0)
TARGETS = {2: LABELS, 3: np.where(X["team"] == "a", "other", LABELS), 0: X["u"] ** 2}
TWO_CLASSES = Target(("no", "yes"), 1)


def trained(path, params, classes=2, weights=None, seed=0):
    return model_of(X, TARGETS[classes], path, params, weights, seed)


@pytest.mark.parametrize(
    ("path", "params", "classes", "package"),
    [
        ("sklearn.ensemble.HistGradientBoostingClassifier", {"max_iter": 20}, 3, "skops"),
        ("sklearn.ensemble.RandomForestRegressor", {"n_estimators": 10}, 0, "scikit-learn"),
        ("sklearn.ensemble.BaggingClassifier", {}, 2, "skops"),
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
        ("lightgbm.Booster", {"model_file": "x"}, "has no class"),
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
        ("lightgbm.LGBMClassifier", {"machines": "127.0.0.1:1"}, "files or the network"),
        ("lightgbm.LGBMClassifier", {"workers": "127.0.0.1:1"}, "takes no"),
        ("lightgbm.LGBMClassifier", {"output_model": "x"}, "takes no"),
        ("lightgbm.LGBMClassifier", {"fs": "x"}, "takes no"),
        ("lightgbm.LGBMClassifier", {"pred_early_stop": True}, "takes no"),
        ("lightgbm.LGBMClassifier", {"boosting_type": "gbdt fs=x"}, "several parameters"),
        ("lightgbm.LGBMClassifier", {"metric": ["auc", "l2\nfs=x"]}, "several parameters"),
        ("lightgbm.DaskLGBMClassifier", {}, "has no class"),
        ("lightgbm.dask.DaskLGBMClassifier", {}, "has no class"),
        ("xgboost.dask.DaskXGBClassifier", {}, "has no class"),
        ("xgboost.XGBClassifier", {"callbacks": ["x"]}, "code to run"),
        ("catboost.CatBoostClassifier", {"snapshot_file": "x"}, "files or the network"),
        ("catboost.CatBoostClassifier", {"output_borders": "x"}, "files or the network"),
        ("catboost.CatBoostClassifier", {"metadata": {"params": ""}}, "own settings"),
        ("catboost.CatBoostClassifier", {"embedding_features": [0]}, "plain numbers"),
        ("catboost.CatBoostClassifier", {"class_weights": {"ja": 2}}, "classes are 'no', 'yes'"),
        ("sklearn.pipeline.Pipeline", {"memory": "x"}, "files or the network"),
        ("sklearn.linear_model.QuantileRegressor", {"solver_options": {}}, "files or the"),
        ("sklearn.neighbors.KNeighborsClassifier", {}, "keeps training rows"),
        ("sklearn.svm.SVC", {"probability": True}, "keeps training rows"),
    ],
)
def test_what_cannot_serve_is_refused_before_any_row_is_seen(path, params, message):
    with pytest.raises(InputError, match=message):
        build_estimator(path, params, TWO_CLASSES)


@pytest.mark.parametrize(
    "path",
    [
        "catboost.CatBoostClassifier",
        "lightgbm.LGBMClassifier",
        "xgboost.XGBClassifier",
        "sklearn.ensemble.GradientBoostingClassifier",
    ],
)
def test_the_seed_reaches_it(path):
    params = {"n_estimators": 5, "subsample": 0.5} | (
        {"subsample_freq": 1} if "LGBM" in path else {}
    )
    members = [trained(path, params, seed=s).ensemble.pool.members[0] for s in (1, 2**32 - 1)]
    given = [each.predictor.model.get_params() for each in members]
    assert [each.get("random_seed") or each["random_state"] for each in given] == [1, 2**32 - 1]


@pytest.mark.parametrize("labels", [("no", "yes"), (0, 1), (False, True)])
@pytest.mark.parametrize(
    ("path", "name"),
    [("catboost.CatBoostClassifier", "class_weights"), ("lightgbm.LGBMClassifier", "class_weight")],
)
def test_a_class_is_weighted_by_its_name(path, name, labels):
    y = np.where(LABELS == "yes", labels[1], labels[0])

    def mean_risk(**params):
        model = model_of(X, y, path, {"n_estimators": 20, **params})
        pool = model.ensemble.pool
        design = pool.encoder.design(pool.encoder.codes(X, [])).toarray()
        return pool.members[0].predictor.model.predict_proba(design)[:, 1].mean()

    assert mean_risk(**{name: {str(labels[1]): 9}}) > mean_risk() + 0.05


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline], ids=["bare", "pipeline"])
def test_the_library_takes_catboost_with_class_weights_and_seeds_it(wrap):
    def scores(seed, **params):
        own = CatBoostClassifier(5, class_weights=[1, 3], verbose=0, allow_writing_files=False)
        model = MultiGroupClassifier(estimator=wrap(own.set_params(**params)), random_state=seed)
        model.fit(X[["u", "v"]], LABELS)
        fitted = model._ensemble.pool.members[0].predictor.model
        assert not own.is_fitted()
        return getattr(fitted, "_final_estimator", fitted).get_all_params()

    assert scores(1)["class_weights"] == [1, 3]
    assert scores(1)["random_seed"] == scores(1)["random_seed"] != scores(2)["random_seed"]
    assert scores(1, random_state=7)["random_seed"] == 7


@pytest.mark.parametrize(
    ("path", "params", "classes", "message"),
    [
        ("catboost.CatBoostRegressor", {"loss_function": "RMSEWithUncertainty"}, 0, "several"),
        ("xgboost.XGBClassifier", {"objective": "binary:logitraw"}, 2, "predict probabilities"),
    ],
)
def test_an_estimator_whose_predictions_cannot_serve_is_named(path, params, classes, message):
    with pytest.raises(InputError, match=f"{path.partition('.')[2]}.*{message}"):
        trained(path, {"n_estimators": 5, **params}, classes)


def test_the_library_names_an_estimator_that_fails_only_in_predict():
    class Mute(LinearRegression):
        def predict(self, X):
            raise KeyError("coef")

    several = CatBoostRegressor(5, loss_function="RMSEWithUncertainty", allow_writing_files=False)
    for estimator in (Mute(), several):
        with pytest.raises(InputError, match="was fitted, but cannot predict"):
            MultiGroupRegressor(estimator=estimator).fit(X, TARGETS[0])


def test_an_absent_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(InputError, match="pip install xgboost-cpu"):
        build_estimator("xgboost.XGBClassifier", {}, TWO_CLASSES)


def test_a_bad_value_and_weights_that_it_cannot_take_are_named():
    with pytest.raises(InputError, match=r"check the params of LogisticRegression.*'C'"):
        trained("sklearn.linear_model.LogisticRegression", {"C": -1})
    with pytest.raises(InputError, match="takes no sample_weight"):
        trained("sklearn.neighbors.NearestCentroid", {}, weights=np.arange(1, 601))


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
        load_estimator(facts, skops.io.dumps(FunctionTransformer(print)), encoder=None)
