"""Each source's own part, through the library's estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier

from fairsieve import (
    DecisionClassifier,
    FairClassifier,
    InputError,
    MultiGroupClassifier,
    MultiGroupRegressor,
    PrependClassifier,
)
from fairsieve.errors import DataWarning

LEVELS = {"a": -1.0, "b": 0.0, "c": 0.0, "d": 0.0, "e": 1.5}


def sites(rows, seed, beyond=0.7):
    """The sites differ in level, and at b and c alone a high v matters. Also gives the true log
    odds."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 2)).round(2), columns=["u", "v"])
    X["sex"], site = random.choice(["F", "M"], rows), pd.Series(random.choice([*LEVELS], rows))
    odds = X["u"] + site.map(LEVELS) + 3 * (site.isin([*"bc"]) & (X["v"] > beyond)) - 1
    return X, random.random(rows) < expit(odds), site, odds


@pytest.fixture(scope="module")
def fitted():
    X, y, site, _ = sites(7000, 0)
    return MultiGroupClassifier().fit(X, y, sources=site)


def test_own_parts_come_near_the_true_model(fitted):
    X, y, site, odds = sites(20_000, 1)
    best = log_loss(y, expit(odds))
    assert log_loss(y, fitted.predict_proba(X, sources=site)) < 1.025 * best
    assert log_loss(y, fitted.predict_proba(X)) > 1.12 * best
    assert {"b", "c"} <= {*fitted.rules_[-1].partition("5 sources, and trees for ")[2].split(", ")}
    outvoted = fitted.rows_outvoted_
    assert min(outvoted["b"], outvoted["c"]) > 3 * max(outvoted[name] for name in "ade")


def test_the_shared_part_is_that_of_the_median_source_and_takes_less_of_a_minoritys_slice():
    X, y, site, _ = sites(7000, 0, beyond=np.inf)
    X["ward"] = np.where(np.arange(7000) % 20 == 0, "annex", "main")
    y |= site.isin([*"bc"]) & (X["ward"] == "annex")
    model, pooled = (MultiGroupClassifier().fit(X, y, sources=each) for each in (site, None))

    def level(model, ward):
        return np.mean(logit(model.predict_proba(X.assign(ward=ward))[:, 1]) - X["u"])

    assert level(model, "main") == pytest.approx(-1, abs=0.35)
    ours, theirs = (level(each, "annex") - level(each, "main") for each in (model, pooled))
    assert ours < 0.8 * theirs
    assert model.predict_proba(X.assign(ward="annex"), "b")[:, 1].mean() > 0.75


def test_a_sources_name_may_be_spelled_otherwise_and_an_unknown_one_gets_the_shared_part(fitted):
    X = sites(50, 2)[0]
    assert np.array_equal(fitted.predict_proba(X, " E"), fitted.predict_proba(X, ["e"] * 50))
    with pytest.warns(DataWarning, match="no own part for the source 'ee'.*Did you mean 'e'"):
        assert np.array_equal(fitted.predict_proba(X, "ee"), fitted.predict_proba(X))
    with pytest.raises(InputError, match="one for each of 50 rows"):
        fitted.predict(X, ["e", "a"])


def test_own_parts_survive_a_pickle(fitted):
    X, _, site, _ = sites(200, 3)
    loaded = pickle.loads(pickle.dumps(fitted))
    assert np.array_equal(loaded.predict_proba(X, site), fitted.predict_proba(X, site))


def test_a_quantity_gets_each_sources_level_and_scale():
    X, _, site, _ = sites(3000, 4)
    truth = 50 + site.map(LEVELS) * 20 + X["u"] * np.where(site == "e", 8, 4)
    y = truth + np.random.default_rng(0).normal(size=3000)
    model = MultiGroupRegressor().fit(X[:2000], y[:2000], sources=site[:2000])
    assert np.std(model.predict(X[2000:], site[2000:]) - truth[2000:]) < 0.7


@pytest.mark.parametrize(
    "model",
    [
        PrependClassifier(groups=["sex"]),
        PrependClassifier(KNeighborsClassifier(100)),
        DecisionClassifier(recall=0.7),
        FairClassifier(protected="sex"),
    ],
    ids=["prepend", "no weights", "decision", "fair"],
)
def test_every_kind_of_estimator_is_calibrated_at_each_source(model):
    X, y, site, _ = sites(4000, 5)
    scores = pd.Series(model.fit(X, y, sources=site).predict_proba(X, sources=site)[:, 1])
    assert (scores - y)[~site.isin([*"bc"])].groupby(site).mean().abs().max() < 0.03
    assert model.predict(X, sources="e").mean() > model.predict(X, sources="a").mean() + 0.3


def test_a_source_of_a_few_people_and_one_without_positives_get_a_result():
    X, y, site, _ = sites(1500, 6)
    site[:9], y[site == "a"] = "tiny", False
    model = PrependClassifier().fit(X, y, sources=site)
    assert b"tiny" not in pickle.dumps(model._own)
    assert 0 < model.predict_proba(X, "a")[:, 1].mean() < 0.05


def test_sources_that_fit_never_saw_are_said_to_be_unused():
    X, y, _, _ = sites(200, 7)
    with pytest.warns(DataWarning, match="sources was not used"):
        PrependClassifier().fit(X, y).predict(X, sources="a")
