import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference, true_positive_rate_difference
from scipy import optimize
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from fairsieve import FairClassifier, InputError, PrependClassifier

GAPS = {
    "demographic_parity": demographic_parity_difference,
    "equal_opportunity": true_positive_rate_difference,
}


def unequal(rows, seed, values="abc"):
    random = np.random.default_rng(seed)
    group = random.integers(0, len(values), rows)
    X = pd.DataFrame({"group": np.array(list(values))[group], "merit": random.normal(size=rows)})
    X["proxy"] = group + random.normal(size=rows)
    return X, (random.random(rows) < expit(1.5 * X["merit"] + group - 1)).astype(int)


X, y = unequal(12_000, seed=0)
X_TEST, y_test = unequal(30_000, seed=1)


def gap(model, fairness="demographic_parity"):
    return GAPS[fairness](y_test, model.predict(X_TEST), sensitive_features=X_TEST["group"])


@pytest.mark.parametrize("fairness", GAPS)
@pytest.mark.parametrize(
    ("method", "blind"), [("thresholds", False), ("penalty", False), ("penalty", True)]
)
def test_the_tolerance_is_met_among_three_values(fairness, method, blind):
    assert gap(FairClassifier().fit(X, y), fairness) > 0.3
    model = FairClassifier(None, "group", method=method, fairness=fairness, blind=blind).fit(X, y)
    assert model.tolerance_met_
    assert gap(model, fairness) < 0.05 + 0.03  # The tolerance, and the noise of new rows.
    assert model.score(X_TEST, y_test) > 0.68


@pytest.mark.parametrize(
    "inner",
    [
        PrependClassifier("linear", groups=["group"]),
        GridSearchCV(PrependClassifier("linear"), {"groups": [["group"]]}, cv=2),
        GridSearchCV(
            make_pipeline(
                make_column_transformer(("passthrough", ["merit"])), LogisticRegression()
            ),
            {"logisticregression__C": [1]},
        ),
    ],
    ids=["our learner", "a search over it", "a search over a pipeline"],
)
def test_an_estimator_that_names_columns_gets_them(inner):
    model = FairClassifier(inner, "group").fit(X[:4000], y[:4000])
    assert gap(model) < 0.05 + 0.05
    assert model.score(X_TEST, y_test) > 0.68


def test_reweighing_is_a_fit_with_kamiran_and_calders_weights():
    cells = X.assign(y=y)
    share = lambda *by: cells.groupby(list(by))["y"].transform("size") / len(y)  # noqa: E731
    weights = share("group") * share("y") / share("group", "y")
    plain = LogisticRegression().fit(pd.get_dummies(X), y, sample_weight=weights)
    ours = FairClassifier(protected="group", use_protected="group", method="reweighing").fit(X, y)
    np.testing.assert_allclose(
        ours.predict_proba(X), plain.predict_proba(pd.get_dummies(X)), atol=0.005
    )


def test_the_published_penalty_reaches_the_minimum_that_a_general_solver_finds():
    X, y = unequal(3000, seed=2, values="ab")
    is_b = (X["group"] == "b").to_numpy()

    def objective(chances):
        loss = -(np.log(chances[y == 1]).mean() + np.log1p(-chances[y == 0]).mean()) / 2
        return loss + 0.5 * abs(chances[is_b].mean() - chances[~is_b].mean())

    design = np.c_[np.ones(len(X)), is_b, X[["merit", "proxy"]]]
    theirs = optimize.minimize(lambda w: objective(expit(design @ w)), np.zeros(4), method="SLSQP")
    model = FairClassifier(
        None,
        "group",
        use_protected="group",
        method="penalty",
        strength=0.5,
        class_weight="balanced",
    )
    assert objective(model.fit(X, y).predict_proba(X)[:, 1]) == pytest.approx(theirs.fun, abs=1e-3)


@pytest.mark.parametrize("method", ["thresholds", "penalty", "reweighing"])
def test_an_unseen_value_gets_the_fallback_and_a_warning(method):
    model = FairClassifier(protected="group", use_protected="group", method=method).fit(X, y)
    with pytest.warns(UserWarning, match="'group' has 'z' in 2 rows, unseen in training. They get"):
        predicted = model.predict(pd.DataFrame({"group": "z", "merit": [-3, 3], "proxy": 1}))
    assert predicted.tolist() == [0, 1]


def test_a_blind_model_ignores_the_protected_column_and_needs_none():
    model = FairClassifier(protected="group", method="penalty", blind=True).fit(X, y)
    expected = model.predict_proba(X_TEST)
    np.testing.assert_array_equal(model.predict_proba(X_TEST.assign(group="a")), expected)
    np.testing.assert_array_equal(model.predict_proba(X_TEST.drop(columns="group")), expected)


def test_a_tolerance_out_of_reach_is_reported_and_not_met_by_selecting_nobody():
    with pytest.warns(UserWarning, match="not met"):
        model = FairClassifier(protected="group", tolerance=0).fit(X[:1000], y[:1000])
    assert not model.tolerance_met_
    assert model.score(X_TEST, y_test) > 0.68


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"blind": True}, "a blind model may not use"),
        ({"tolerance": 2}, "from 0 to 1"),
        ({"fairness": "parity"}, "fairness cannot be"),
        ({"protected": "grp"}, "Did you mean 'group'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        FairClassifier(**{"protected": "group"} | settings).fit(X, y)
