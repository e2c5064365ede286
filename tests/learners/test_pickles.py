"""A pickle names public classes alone, so that any internal one may move."""

import copy
import io
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.tree import DecisionTreeClassifier

import fairsieve as fs

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"x": RANDOM.normal(size=400), "sex": ["F", "M"] * 200})
AMOUNT = X["x"] + (X["sex"] == "M") + RANDOM.normal(size=400)
LEARNERS = [
    name
    for name in fs.__all__
    if name.endswith(("Classifier", "Regressor")) and not name.startswith(("Fair", "Decision"))
]
ESTIMATORS = [
    *(getattr(fs, name)(groups=["sex"]) for name in LEARNERS),
    fs.PrependClassifier(DecisionTreeClassifier(max_depth=2), ["sex"]),
    fs.DecisionClassifier(fs.PrependClassifier(), recall=0.8),
    fs.DecisionClassifier("trees", protected="sex", fairness="equalized_odds", tolerance=0.1),
    fs.FairClassifier(protected="sex", method="penalty"),
]


def classes_in_pickle(thing):
    """Those of fairsieve that loading it looks up."""
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(thing))).load()
    return {name for name in names if name.startswith("fairsieve")}


@pytest.mark.parametrize("unfitted", ESTIMATORS, ids=lambda each: type(each).__name__)
def test_an_estimator_pickles_under_public_names_and_scores_the_same(unfitted):
    model = clone(unfitted).fit(X, AMOUNT > 0.5 if is_classifier(unfitted) else AMOUNT)
    assert classes_in_pickle(model) <= {f"fairsieve.{name}" for name in fs.__all__}
    joblib.dump(model, file := io.BytesIO())
    file.seek(0)
    for other in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), joblib.load(file)):
        assert vars(other).keys() == vars(model).keys()
        for method in {"predict", "predict_proba", "explain"} & set(dir(model)):
            np.testing.assert_array_equal(getattr(other, method)(X), getattr(model, method)(X))


def test_an_estimator_of_an_earlier_release_pickles_again_under_public_names(release):
    for file in release.glob("estimators/*.pickle"):
        names = classes_in_pickle(pickle.loads(file.read_bytes()))
        assert names <= {f"fairsieve.{name}" for name in fs.__all__}, file


def test_a_screening_pickles_under_its_public_name():
    screening = fs.screen_sources({"a": X.assign(y=AMOUNT > 0.5)}, "y", method="none")
    assert classes_in_pickle(screening) == {"fairsieve.Screening"}


def test_a_pickle_of_a_later_format_asks_for_an_upgrade():
    state = fs.PrependClassifier().__getstate__() | {"_fairsieve_format": 99}
    with pytest.raises(fs.InputError, match="Upgrade fairsieve"):
        fs.PrependClassifier().__setstate__(state)
