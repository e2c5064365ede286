"""The estimators' `protected`, `use_protected` and `monotone`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_ratio
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier

import fairsieve as fs
from tests.training.test_people import PROTECTED, borrowers

ROWS, NEW = borrowers(2500, 0), borrowers(200, 1).drop(columns="repaid")
X, Y = ROWS.drop(columns="repaid"), ROWS["repaid"]
GROUPS = {"groups": ["race", "product"]}
ESTIMATORS = [
    fs.MultiGroupClassifier(**GROUPS),
    fs.PrependClassifier("trees", **GROUPS, search_strata=True),
    fs.MultiGroupTreeClassifier("mixed", **GROUPS),
    fs.SleepingExpertsClassifier(HistGradientBoostingClassifier(max_iter=10), **GROUPS),
    fs.GroupVoteClassifier("trees", **GROUPS, loss="error"),
    fs.DecisionClassifier("trees", recall=0.8),
    fs.FairClassifier("trees", method="reweighing", equalise="race"),
]


@pytest.mark.filterwarnings("ignore::fairsieve.errors.DataWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: type(each).__name__)
def test_scores_are_blind_and_monotone(estimator):
    estimator.set_params(protected=PROTECTED, monotone={"history": "up", "debt": "down"})
    model = pickle.loads(pickle.dumps(estimator.fit(X, Y, sources=np.arange(len(X)) % 3)))
    blind = NEW.drop(columns=PROTECTED)
    np.testing.assert_array_equal(model.predict_proba(blind), model.predict_proba(NEW))
    for name, sign in {"history": 1, "debt": -1}.items():
        grid = (blind.assign(**{name: each}) for each in np.linspace(-4, 4, 20))
        scores = np.array([model.predict_proba(each, sources=1)[:, 1] for each in grid])
        assert (sign * np.diff(scores, axis=0) >= -1e-12).all()
    assert np.ptp(scores, axis=0).mean() > 0.3


def test_monotone_trees_of_our_own_are_as_good_as_lightgbms():
    columns, test = ["income", "debt", "district"], borrowers(5000, 2)
    ours = fs.MultiGroupClassifier(monotone={"income": "up", "debt": "down"})
    theirs = LGBMClassifier(monotone_constraints=[1, -1, 0], num_leaves=8, n_jobs=1, verbose=-1)
    own, rival = (
        log_loss(test["repaid"], each.fit(X[columns], Y).predict_proba(test[columns]))
        for each in (ours, theirs)
    )
    assert own <= rival


def test_cutoffs_need_their_column_and_scores_use_it_only_by_consent():
    settings = {"protected": ["race", "sex"], "equalise": "race"}
    for used in (None, "race"):
        model = fs.FairClassifier(**settings, use_protected=used).fit(X, Y)
        red, blue = (NEW.drop(columns="sex").assign(race=each) for each in ("Red", "Blue"))
        assert np.array_equal(model.predict_proba(red), model.predict_proba(blue)) == (not used)
    with pytest.raises(fs.InputError, match="race"):
        model.predict(NEW.drop(columns="race"))


def test_an_estimator_that_names_a_protected_column_still_works_and_is_blind():
    inner = fs.PrependClassifier(groups=["sex", "product"])
    model = fs.DecisionClassifier(inner, protected="sex", fairness="demographic_parity").fit(X, Y)
    np.testing.assert_array_equal(*(model.predict_proba(NEW.assign(sex=each)) for each in "FM"))


def test_a_fitted_estimator_may_read_only_the_column_that_sets_the_cutoffs():
    frozen, rows = FrozenEstimator(fitted_elsewhere()), X[["age", "debt"]]
    with pytest.warns(UserWarning, match="fitted on 'age'"):
        model = fs.FairClassifier(frozen, "age").fit(rows, Y)
    np.testing.assert_allclose(model.predict_proba(rows), frozen.predict_proba(rows))
    with pytest.raises(fs.InputError, match="fitted on a protected column"):
        fs.DecisionClassifier(frozen, protected="age").fit(rows, Y)


def test_an_array_takes_positions():
    numbers = X[["age", "income", "debt"]].to_numpy()
    model = fs.PrependClassifier(protected=[0], monotone={2: "down"}).fit(numbers, Y)
    changed = numbers * [0, 1, 1]
    np.testing.assert_array_equal(model.predict_proba(numbers), model.predict_proba(changed))


def fitted_elsewhere():
    return HistGradientBoostingClassifier(max_iter=2).fit(X[["age", "debt"]], Y)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fs.FairClassifier(protected=["age", "debt"]), "equalise"),
        (lambda: fs.PrependClassifier(protected=["age", "debt"]), "every column is protected"),
        (
            lambda: fs.PrependClassifier(KNeighborsClassifier(), monotone={"age": "up"}),
            "KNeighbors",
        ),
        (lambda: fs.PrependClassifier(monotone=["age"]), "must be a dict"),
        (
            lambda: fs.PrependClassifier(pool=[fitted_elsewhere()], protected="age"),
            "protected column",
        ),
        (
            lambda: fs.DecisionClassifier(
                FrozenEstimator(fitted_elsewhere()), monotone={"age": "up"}
            ),
            "fitted already",
        ),
        (lambda: fs.FairClassifier(method="penalty", monotone={"age": "up"}), "a penalty"),
    ],
)
def test_what_cannot_be_kept_is_refused(make, message):
    with pytest.raises(fs.InputError, match=message):
        make().fit(X[["age", "debt"]], Y)


def test_adverse_impact_is_fairlearns_ratio_on_each_side():
    found = fs.adverse_impact(Y, X[["race"]]).set_index("decision")["ratio"]
    for side in ("yes", "no"):
        theirs = demographic_parity_ratio(side == Y, side == Y, sensitive_features=X["race"])
        assert found[side] == pytest.approx(theirs)
    assert found.is_monotonic_increasing


def test_the_interval_of_adverse_impact_holds_the_true_ratio():
    random, held = np.random.default_rng(0), []
    for _ in range(150):
        values = random.choice(3, 900, p=[0.7, 0.2, 0.1])
        gets = random.random(900) < np.array([0.6, 0.58, 0.45])[values]
        (found,) = fs.adverse_impact(
            gets, pd.Series(values).astype(str), favourable=True
        ).itertuples()
        held.append(found.low <= 0.75 <= found.high)
    assert np.mean(held) >= 0.93
