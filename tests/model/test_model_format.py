import json
import re

import numpy as np
import pytest

import fairsieve
from fairsieve import InputError
from fairsieve.model import Model, load_model, save_model
from fairsieve.table.agreement import agree_on_schema
from fairsieve.table.profiles import Profile
from tests.support import opposite_rule

X, LABELS = opposite_rule(1500, seed=0)
TARGETS = {
    "two": LABELS,
    "three": np.where(X["team"] == "a", "other", LABELS),
    "quantity": X["u"] ** 2,
}
LEARNERS = ["MultiGroup", "Prepend", "SleepingExperts", "GroupVote"]


def model_of(learner="MultiGroup", target="two", method=None, base="mixed"):
    estimator = getattr(
        fairsieve, learner + ("Regressor" if target == "quantity" else "Classifier")
    )
    ensemble = estimator(base, ["team", "u"]).fit(X, TARGETS[target])._ensemble
    fair = fairsieve.FairClassifier(
        protected="v", tolerance=0.01, method=method or "reweighing"
    ).fit(X, LABELS)
    return Model(agree_on_schema([[Profile(X)]]), ensemble, fair._adjustment, decision=fair._rule)


@pytest.mark.filterwarnings("ignore:The tolerance")
@pytest.mark.parametrize(
    "kind",
    [
        *((learner, "three") for learner in LEARNERS),
        ("MultiGroup", "quantity"),
        *(("SleepingExperts", target, None, "stack") for target in TARGETS),
        ("Prepend", "two", "thresholds"),
        ("SleepingExperts", "two", "penalty"),
    ],
    ids=str,
)
def test_a_saved_model_is_plain_data_and_scores_exactly_the_same(kind, tmp_path):
    save_model(model := model_of(*kind), folder := tmp_path / "model")
    loaded = load_model(folder)
    np.testing.assert_array_equal(loaded.scores(X), model.scores(X))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.rules() == model.rules()
    assert {file.suffix for file in folder.iterdir()} <= {".json", ".npy", ".txt"}
    for file in folder.iterdir():
        if file.suffix == ".npy":
            assert np.load(file, allow_pickle=False).dtype.kind in "biuf"
        else:
            assert not re.search("fairsieve|sklearn|pickle|__", file.read_text())


@pytest.mark.parametrize("file", ["trees-0.txt", "fairsieve.json"])
def test_a_damaged_model_is_named(file, tmp_path):
    save_model(model_of(), folder := tmp_path / "model")
    (folder / file).write_bytes((folder / file).read_bytes()[:500])
    with pytest.raises(InputError, match=re.escape(str(folder))):
        load_model(folder)


def test_a_kind_from_a_later_release_asks_for_an_upgrade(tmp_path):
    save_model(model_of(), folder := tmp_path / "model")
    index = json.loads((folder / "fairsieve.json").read_text())
    index["members"][0]["kind"] = "later"
    (folder / "fairsieve.json").write_text(json.dumps(index))
    with pytest.raises(InputError, match="Upgrade fairsieve"):
        load_model(folder)
