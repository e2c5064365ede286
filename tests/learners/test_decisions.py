import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from scipy.special import expit
from sklearn.metrics import recall_score
from sklearn.svm import LinearSVC

from fairsieve import DecisionClassifier, FairClassifier, InputError
from fairsieve.errors import DataWarning
from fairsieve.learners.decision.fair_cutoffs import _Problem
from fairsieve.learners.decision.policy import Curve, Policy
from fairsieve.learners.decision.rule import DecisionRule
from fairsieve.learners.fair.constraint import Constraint
from fairsieve.table.weights import Sampling

CRITERIA = ["demographic_parity", "equal_opportunity", "equalized_odds"]


def patients(rows, seed):
    """A rare outcome, which is likelier and easier to predict in some groups than in others."""
    random = np.random.default_rng(seed)
    group, sign = random.integers(3, size=rows), random.normal(size=rows)
    X = pd.DataFrame({"group": np.array([*"abc"])[group], "sign": sign * (0.8 + 0.3 * group)})
    return X, (random.random(rows) < expit(X["sign"] + 0.5 * group - 3.2)).to_numpy()


X, y = patients(30_000, seed=0)
X_NEW, y_new = patients(100_000, seed=1)


def gap(model, criterion):
    difference = getattr(fair, f"{criterion}_difference")
    return difference(
        y_new[:40_000], model.predict(X_NEW[:40_000]), sensitive_features=X_NEW["group"][:40_000]
    )


def cost(selected, miss=10):
    return np.mean((selected != y_new) * np.where(y_new, miss, 1))


def test_each_rule_does_on_new_rows_what_it_says():
    def selected(**rule):
        return DecisionClassifier(**rule).fit(X, y).predict(X_NEW)

    chances = DecisionClassifier().fit(X, y).predict_proba(X_NEW)[:, 1]
    assert recall_score(y_new, selected(recall=0.8)) == pytest.approx(0.8, abs=0.02)
    assert selected(capacity=0.1).mean() == pytest.approx(0.1, abs=0.005)
    np.testing.assert_array_equal(selected(threshold=0.2), chances >= 0.2)
    in_hindsight = min(cost(chances >= each) for each in np.linspace(0.01, 0.5, 100))
    assert cost(selected(miss_cost=10)) < 1.01 * in_hindsight


@pytest.mark.parametrize("seed", range(10))
def test_quotas_are_those_of_brute_force_with_ties_and_weights(seed):
    random = np.random.default_rng(seed)
    scores, weights = random.integers(12, size=60) * 1.0, random.integers(1, 5, size=60) * 1.0
    actual, sampling = random.random(60) < scores / 12, Sampling.of(60, weights)
    options = [scores >= each for each in range(13)]
    best = {
        Policy("recall", 0.7): [
            s for s in options if recall_score(actual, s, sample_weight=weights) >= 0.7
        ][-1],
        Policy("capacity", 0.3): next(s for s in options if np.average(s, weights=weights) <= 0.3),
    }
    for policy, expected in best.items():
        np.testing.assert_array_equal(scores >= policy.cutoff(scores, actual, sampling), expected)


def test_a_cost_is_met_by_scores_that_are_not_calibrated():
    chances = DecisionClassifier().fit(X, y).predict_proba(X_NEW)[:, 1]
    for scores in (chances**0.3, np.sqrt(chances) * 0.9, chances / 2):
        cutoff = Policy("miss_cost", 10).cutoff(scores[:3000], y_new[:3000], Sampling.of(3000))
        assert cost(scores >= cutoff) < 1.02 * cost(chances >= 1 / 11)


@pytest.mark.parametrize("seed", range(10))
def test_fair_cutoffs_are_the_cheapest_that_brute_force_finds(seed):
    random = np.random.default_rng(seed)
    group = np.repeat([0, 1, 2], 40)
    chances = expit(random.normal(group - 1.0)).round(1)
    actual, ones, width = random.random(120) < chances, np.ones(120), 0.12
    constraint = Constraint.of(
        "demographic_parity",
        width,
        pd.Series(np.array([*"abc"])[group], name="g"),
        {},
        actual,
        Sampling.of(120),
    )
    curves = [
        Curve.of(*(v[group == g] for v in (chances, actual, ones, chances))) for g in range(3)
    ]
    problem = _Problem(DecisionRule(), constraint, curves, 0.45, 0.5, (0, 0))

    def expected_cost(cutoffs):
        selected = chances >= np.array(cutoffs)[group]
        rates = np.bincount(group, selected) / 40
        is_allowed = np.ptp(rates) <= width and rates.min() >= 0.125 and rates.max() <= 0.875
        return np.sum((0.45 - chances)[selected]) if is_allowed else np.inf

    best = min(map(expected_cost, product(np.arange(-0.05, 1.1, 0.1), repeat=3)))
    ours = [each.cutoffs[0] for each in problem.rule(width).by_group]
    assert expected_cost(ours) == pytest.approx(best)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("rule", [{"recall": 0.7}, {"capacity": 0.2}, {"miss_cost": 8}], ids=str)
def test_fairness_holds_at_the_users_rule_and_alters_no_probability(criterion, rule):
    plain = DecisionClassifier(**rule).fit(X, y)
    model = DecisionClassifier(
        protected="group", use_protected="group", fairness=criterion, **rule
    ).fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X_NEW), plain.predict_proba(X_NEW))
    assert model.tolerance_met_
    assert gap(plain, criterion) > 0.25
    assert gap(model, criterion) < 0.05 + 0.05  # The tolerance, and the noise of 500 positives.
    selected = model.predict(X_NEW)
    achieved = {"recall": recall_score(y_new, selected), "capacity": selected.mean()}
    for kind in rule.keys() & achieved:
        assert achieved[kind] == pytest.approx(rule[kind], abs=0.025)
    assert cost(selected, 8) < 0.85 * cost(np.zeros_like(selected), 8)


def test_a_row_gets_the_same_decision_in_any_call_order_or_company():
    model = DecisionClassifier(recall=0.7, protected="group", fairness="equalized_odds").fit(X, y)
    assert any(" of the rows" in rule for rule in model.rules_[1:])
    rows, copy = X_NEW[:5000], pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(model.predict(rows)[::-3], copy.predict(rows[::-3]))
    for sign in (rows["sign"].round(10), rows["sign"].astype("float32")):
        assert np.sum(model.predict(rows.assign(sign=sign)) != model.predict(rows)) <= 1


def test_fair_thresholds_leave_the_probabilities_of_a_rare_outcome_alone():
    model = FairClassifier(
        protected="group", use_protected="group", fairness="equal_opportunity"
    ).fit(X, y)
    chances = pd.Series(model.predict_proba(X_NEW)[:, 1]).groupby(X_NEW["group"]).mean()
    np.testing.assert_allclose(chances, pd.Series(y_new).groupby(X_NEW["group"]).mean(), rtol=0.1)
    assert pd.Series(model.predict(X_NEW)).groupby(X_NEW["group"]).any().all()


def test_a_small_group_and_one_without_positives_keep_the_common_cutoff():
    group = X["group"].mask(X.index < 100, "few").mask((X.index > 29_000) & ~y, "healthy")
    model = DecisionClassifier(recall=0.7, protected="group", fairness="equal_opportunity")
    with pytest.warns(DataWarning, match="few.*healthy.* keep the common cut-off"):
        model.fit(X.assign(group=group), y)
    rows = X_NEW.assign(group="few")
    expected = model.predict_proba(rows)[:, 1] >= model.threshold_
    np.testing.assert_array_equal(model.predict(rows), expected)


def test_selecting_nobody_does_not_meet_a_tolerance():
    model = DecisionClassifier(threshold=1.0, protected="group", fairness="demographic_parity")
    with pytest.warns(DataWarning, match="nobody selected"):
        assert not model.fit(X, y).tolerance_met_


def test_a_gap_that_cannot_be_measured_does_not_meet_a_tolerance():
    model = DecisionClassifier(recall=0.7, protected="group", fairness="equal_opportunity")
    with pytest.warns(DataWarning) as caught:
        assert not model.fit(X, y & (X["group"] == "c")).tolerance_met_
    assert "fewer than two protected values" in str(caught[-1].message)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"recall": 0.8, "capacity": 0.1}, "recall and capacity are each a decision rule"),
        ({"recall": 80}, "recall cannot be 80. .* such as 0.8"),
        ({"capacity": 0}, "capacity cannot be 0"),
        ({"miss_cost": float("nan")}, "miss_cost cannot be nan"),
        ({"threshold": 5}, "threshold must be a probability"),
        ({"estimator": LinearSVC()}, "no predict_proba"),
        ({"fairness": "equalized_odds"}, "fairness needs a protected column"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        DecisionClassifier(**settings).fit(X[:500], y[:500])
