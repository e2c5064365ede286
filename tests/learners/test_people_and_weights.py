import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.neighbors
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import fairsieve
from fairsieve import FairClassifier, GroupVoteClassifier, PrependClassifier
from fairsieve.groups.rules import EVERYONE
from fairsieve.learners.crossfit import TrainingSet, fit_pool
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling
from tests.support import opposite_rule

ESTIMATORS = [getattr(fairsieve, n) for n in fairsieve.__all__ if n.endswith(("fier", "ssor"))]
PERSON = np.repeat(np.arange(500), 8)


def visits(seed):
    """Eight nearly equal rows for each person, whose label is mostly noise."""
    random = np.random.default_rng(seed)
    traits = random.normal(size=(500, 4))
    labels = traits[:, 0] + random.logistic(scale=1.5, size=500) > 0
    X = pd.DataFrame(traits[PERSON]).add_prefix("x").assign(visit=np.tile(np.arange(8), 500))
    return X, labels[PERSON] * 1


def test_the_error_out_of_fold_is_that_on_new_people():
    (X, y), (X_new, y_new) = visits(0), visits(1)

    def errors(ids):
        rows = Examples(X, y, Sampling.of(len(X), ids=ids))
        held_out = fit_pool(TrainingSet.of(rows, Target((0, 1)), [EVERYONE], 0), "trees")
        on_new = held_out.pool.predict_members(X_new).global_scores.argmax(axis=1)
        return held_out.losses(0, "error")[1].mean(), np.mean(on_new != y_new)

    out_of_fold, on_new_people = errors(PERSON)
    assert out_of_fold == pytest.approx(on_new_people, abs=0.08)
    assert errors(None)[0] < 0.05 < 0.3 < on_new_people


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_weight_is_a_repeated_row_of_the_same_person(estimator):
    X, y = opposite_rule(1200, seed=0)
    y = y if is_classifier(estimator()) else X["u"] * (y == "yes")
    weights = np.random.default_rng(0).integers(1, 4, len(X))
    again = np.repeat(np.arange(len(X)), weights)
    roles = (
        {"protected": "team"}
        if estimator is FairClassifier
        else {"recall": 0.8}
        if estimator is fairsieve.DecisionClassifier
        else {"groups": ["team", "v"]}
    )
    weighted = estimator(**roles).fit(X, y, sample_weight=weights / 1000, ids=np.arange(len(X)))
    repeated = estimator(**roles).fit(X.iloc[again], y[again], ids=again)
    assert weighted.rules_ == repeated.rules_
    scores = [getattr(each, "predict_proba", each.predict)(X) for each in (weighted, repeated)]
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_ids_are_routed_by_scikit_learn():
    X, y = visits(0)
    X = X.drop(columns="visit")

    def looks_perfect(**params):
        with sklearn.config_context(enable_metadata_routing=True):
            model = GroupVoteClassifier(DecisionTreeClassifier()).set_fit_request(ids=True)
            found = cross_validate(
                make_pipeline(model),
                X,
                y,
                cv=GroupKFold(2),
                params={"groups": PERSON, **params},
                return_estimator=True,
            )
        return all(each[-1]._ensemble.combiner.risks[0] < 0.05 for each in found["estimator"])

    assert looks_perfect()
    assert not looks_perfect(ids=PERSON)


def test_ids_reach_an_inner_estimator():
    X, y = visits(0)
    inner = GroupVoteClassifier(DecisionTreeClassifier())
    model = FairClassifier(inner).fit(X, y, ids=PERSON)
    assert model._ensemble.pool.members[0].predictor.model._ensemble.combiner.risks[0] > 0.3


def test_a_fit_without_any_repeats_needs_no_weights_from_its_estimator():
    X, y = opposite_rule(300, seed=0)
    nearest = sklearn.neighbors.KNeighborsClassifier()
    assert PrependClassifier(nearest).fit(X, y, ids=np.arange(300) // 3).score(X, y) > 0.8
