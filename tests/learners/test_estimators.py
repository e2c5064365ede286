import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import fairsieve
from fairsieve import InputError, PrependClassifier
from tests.support import opposite_rule

ESTIMATORS = [getattr(fairsieve, n) for n in fairsieve.__all__ if n.endswith(("fier", "ssor"))]
CLASSIFIERS = [e for e in ESTIMATORS if is_classifier(e()) and "groups" in e().get_params()]
X, y = opposite_rule(2000, seed=0)
X_TEST, y_test = opposite_rule(2000, seed=1)


@parametrize_with_checks([estimator() for estimator in ESTIMATORS])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_rows_unlike_any_in_training_get_an_answer(classifier):
    model = classifier(groups=["team", "site"]).fit(X, y)
    strange = pd.DataFrame(
        {"site": ["north", None], "note": "", "team": ["new", None], "v": [1, None], "u": [3, -3]}
    )
    assert model.predict(strange).tolist() == ["yes", "no"]
    np.testing.assert_allclose(model.predict_proba(strange).sum(axis=1), 1)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_the_same_seed_and_a_pickle_give_the_same_scores(classifier):
    one, other = (classifier(groups=["team", "site"]).fit(X, y) for _ in range(2))
    other = pickle.loads(pickle.dumps(other))
    np.testing.assert_array_equal(one.predict_proba(X_TEST), other.predict_proba(X_TEST))


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_group_with_one_class_and_a_class_absent_from_a_group(classifier):
    labels = np.where(X["team"] == "odd", "maybe", y)
    predicted = classifier(groups=["team"]).fit(X, labels).predict(X_TEST)
    assert np.mean(predicted[X_TEST["team"] == "odd"] == "maybe") > 0.95


@pytest.mark.parametrize(
    "base",
    [
        RidgeClassifier(),
        LogisticRegression(class_weight={"yes": 1, "no": 1}),
        make_pipeline(make_column_transformer(("passthrough", ["u", "v"])), LogisticRegression()),
    ],
    ids=["no probabilities", "labels in its settings", "pipeline"],
)
def test_any_base_estimator_serves(base):
    model = PrependClassifier(base, groups=["team"]).fit(X, y, sample_weight=1 + X["u"].abs())
    odd = X_TEST["team"] == "odd"
    assert model.score(X_TEST[odd], y_test[odd]) > 0.8


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_fitted_models_are_combined_and_survive_cloning(classifier):
    is_odd = X["team"] == "odd"
    pool = {
        name: LogisticRegression().fit(X.loc[rows, ["u", "v"]], y[rows])
        for name, rows in {"usual": ~is_odd, "odd": is_odd}.items()
    }
    model = clone(classifier(groups=["team"], pool=pool)).fit(X_TEST, y_test)
    assert min(model.score(X[rows], y[rows]) for rows in (is_odd, ~is_odd)) > 0.85
    assert "model odd" in model.explain(X[is_odd])[0]


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_weights_steer_the_model(classifier):
    both = pd.concat([X, X]), np.r_[y, np.where(y == "yes", "no", "yes")]
    model = classifier(groups=["team"]).fit(*both, sample_weight=np.repeat([0.05, 1], len(X)))
    assert model.score(X_TEST, y_test) < 0.2


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_group_of_two_percent_with_the_opposite_rule_is_learned(classifier):
    train, (X_new, y_new) = (opposite_rule(20_000, seed, share=0.02) for seed in (2, 3))
    right = classifier("linear", ["team", "site"]).fit(*train).predict(X_new) == y_new
    plain = PrependClassifier().fit(*train).predict(X_new) == y_new
    odd = X_new["team"] == "odd"
    assert right[odd].mean() > 0.85 > 0.3 > plain[odd].mean()
    assert right[~odd].mean() > plain[~odd].mean() - 0.003


@pytest.mark.parametrize("regressor", [e for e in ESTIMATORS if not is_classifier(e())])
def test_regressors_learn_a_group_with_the_opposite_slope(regressor):
    value, new_value = (1e4 * t["u"] * np.where(t["team"] == "odd", -1, 1) for t in (X, X_TEST))
    model, odd = regressor("linear", ["team"]).fit(X, value), X_TEST["team"] == "odd"
    assert model.score(X_TEST[odd], new_value[odd]) > 0.5
    assert model.score(X_TEST[~odd], new_value[~odd]) > 0.95


def test_the_recommended_learner_leaves_groups_alone_where_nothing_differs():
    model = fairsieve.MultiGroupClassifier("linear", ["team", "site"])
    assert len(model.fit(*opposite_rule(5000, seed=0, share=0)).rules_) == 1


def test_groups_by_position_in_an_array_and_as_a_rule():
    array = np.c_[X[["u", "v"]], X["team"] == "odd"]
    by_position = PrependClassifier(groups=[2]).fit(array, y)
    by_rule = PrependClassifier(groups=["team = odd"]).fit(X, y)
    assert min(by_position.score(array, y), by_rule.score(X, y)) > 0.87


def test_a_model_explains_itself():
    model = PrependClassifier(groups=["team = odd"], slack=3.0).fit(X, y)
    rule = "if team = odd: use the linear model for team = odd"
    assert rule in str(model)
    np.testing.assert_array_equal(model.explain(X_TEST) == rule, X_TEST["team"] == "odd")


def test_grid_search_prefers_the_groups_that_matter():
    search = GridSearchCV(PrependClassifier(), {"groups": [["site"], ["team"]]}, cv=2).fit(X, y)
    assert search.best_params_ == {"groups": ["team"]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": ["taem"]}, "Did you mean 'team'"),
        ({"groups": [9]}, "position below 4"),
        ({"slack": -1}, "slack must be"),
        ({"loss": "hinge"}, "loss cannot be"),
        ({"pool": [LogisticRegression()]}, "is not fitted"),
        ({"depth": 0}, "depth must be"),
        ({"estimator": "tree"}, "Did you mean 'trees'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        PrependClassifier(**settings).fit(X, y)


def test_too_many_combinations_of_groups_are_refused(monkeypatch):
    monkeypatch.setattr("fairsieve.learners.crossfit.MAX_CELLS_TIMES_GROUPS", 50)
    with pytest.raises(InputError, match=r"6 combinations of .* groups.*fewer columns"):
        PrependClassifier(groups=["team", "site"]).fit(*opposite_rule(1000, seed=0))
