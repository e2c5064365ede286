"""A quantity keeps the sign that it always had in training."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import fairsieve
from fairsieve.model import Model, load_model, save_model
from fairsieve.table.agreement import agree_on_schema
from fairsieve.table.profiles import Profile

random = np.random.default_rng(0)
X = pd.DataFrame({"debt": random.normal(size=600), "site": random.choice(["a", "b"], 600)})
CLAIMS = random.poisson(np.exp(X["debt"] - 1)).astype(float)


def fitted(outcomes, base="linear", learner="MultiGroup"):
    return getattr(fairsieve, f"{learner}Regressor")(base, ["site"]).fit(X, outcomes)


@pytest.mark.parametrize("learner", ["MultiGroup", "Prepend", "MultiGroupTree", "SleepingExperts"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_count_is_never_predicted_on_the_other_side_of_zero(learner, sign):
    model = fitted(sign * CLAIMS, Ridge(), learner)
    assert (sign * model.predict(X)).min() == 0
    if learner == "SleepingExperts":
        assert (sign * model.predict_randomized(X, 0)).min() == 0


def test_the_bound_changes_only_predictions_beyond_it():
    """Shifting the outcomes shifts a linear model, and gives them both signs."""
    free = fitted(CLAIMS - 0.5).predict(X) + 0.5
    assert free.min() < -0.1
    np.testing.assert_allclose(fitted(CLAIMS).predict(X), free.clip(0), atol=1e-4)


def test_the_bound_is_saved_and_reasons_add_up_to_the_bounded_prediction(tmp_path):
    model = Model(agree_on_schema([[Profile(X)]]), fitted(CLAIMS)._ensemble)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    scores = loaded.scores(X)
    np.testing.assert_array_equal(scores, model.scores(X))
    bases, terms = loaded.attributions(loaded.features(X))
    assert scores.min() == 0
    np.testing.assert_allclose(bases + terms.sum(axis=1), scores[:, 0], atol=1e-9)


def test_what_was_stored_without_a_bound_has_none(tmp_path):
    estimator = fitted(CLAIMS)
    save_model(Model(agree_on_schema([[Profile(X)]]), estimator._ensemble), tmp_path / "model")
    index = json.loads((file := tmp_path / "model/fairsieve.json").read_text())
    del index["bounds"], vars(estimator._ensemble)["bounds"]
    file.write_text(json.dumps(index | {"format": 2}))
    assert load_model(tmp_path / "model").predict(X).min() < 0
    assert pickle.loads(pickle.dumps(estimator)).predict(X).min() < 0
