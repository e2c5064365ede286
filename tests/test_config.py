import pytest

from fairsieve import InputError
from fairsieve.cli.flags import _FLAGS, MONITOR
from fairsieve.config import Config, Monitoring, load_config, load_monitoring
from tests.support import ROOT


@pytest.mark.parametrize("path", sorted((ROOT / "conf").glob("*.yaml")), ids=lambda p: p.name)
def test_every_example_loads_with_paths_beside_it(path):
    assert load_config(path, {}).sources[0].path.startswith(str(path.parent))


def test_every_flag_mirrors_a_key():
    assert set(MONITOR) <= set(Monitoring.model_fields)
    assert set(_FLAGS) - set(MONITOR) <= set(Config.model_fields)


SETTINGS = """
sources: [{path: a.csv, sheet: loans, missing: ["-1"]}]
target: repaid
protected: sex
groups: [age]
seed: 4
out: results
test: {path: later.csv, sheet: loans}
read: {decimal: ",", rename: {a: b, c: d}, values: {sex: {0: F, 1: M}}}
fairness: demographic_parity
tolerance: 0.2
estimator: {class: lightgbm.LGBMClassifier, params: {max_depth: 3, num_leaves: 5}}
registered_model: loans
gates: {loss_margin: 0.2, max_worst_group_risk: 0.3}
monitor: {model: old, sources: new, target: repaid}
"""


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "loans.yaml").write_text(SETTINGS)
    return path


@pytest.mark.parametrize(
    ("overrides", "edits"),
    [
        ({"registered_model": None}, {"registered_model:": "#", "gates:": "#"}),
        ({"registered-model": None}, {"registered_model:": "#", "gates:": "#"}),
        ({"fairness": None}, {"fairness:": "#", "tolerance:": "#"}),
        ({"seed": None, "out": None, "test": None}, {"seed:": "#", "out:": "#", "test:": "#"}),
        ({"groups": []}, {"groups:": "#"}),
        ({"gates": None}, {"gates:": "#"}),
        ({"gates": {"loss_margin": None}}, {"loss_margin: 0.2, ": ""}),
        ({"read": {"decimal": None}}, {'decimal: ",", ': ""}),
        ({"read": {"rename": {"a": None, "e": "f"}}}, {"{a: b,": "{e: f,"}),
        ({"read": {"values": {"sex": {"0": None}}}}, {"0: F, ": ""}),
        ({"test": {"sheet": None}}, {"later.csv, sheet: loans": "later.csv"}),
        ({"test": "other.csv"}, {"later.csv, sheet: loans": "other.csv"}),
        ({"sources": ["a.csv"]}, {}),
        ({"sources": [{"path": "a.csv", "missing": None}]}, {', missing: ["-1"]': ""}),
        ({"estimator": {"params": {"max_depth": None}}}, {"max_depth: 3, ": ""}),
        (
            {"estimator": {"class": "xgboost.XGBClassifier", "params": {"max_depth": None}}},
            {"lightgbm.LGBM": "xgboost.XGB", "3, num_leaves: 5": "null"},
        ),
    ],
    ids=str,
)
def test_an_override_gives_what_editing_the_file_would(file, overrides, edits):
    overridden, text = load_config(file, overrides, file.parent), SETTINGS
    for old, new in edits.items():
        text = text.replace(old, new)
    file.write_text(text)
    assert overridden == load_config(file, {})


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"registred_model": None}, "Did you mean 'registered_model'"),
        ({"gates": {"loss_margn": None}}, "Did you mean 'loss_margin'"),
        ({"gates": {"margin": 0.1}}, "`margin` was removed.*`gates.margin`.*in the changelog"),
        ({"target": None}, "target is required"),
        ({"sources": None}, "no sources"),
        ({"sources": 5}, "sources cannot be 5"),
        ({"protected": None}, "fairness needs a protected column"),
    ],
    ids=str,
)
def test_an_override_that_cannot_be_followed_is_refused(file, overrides, message):
    with pytest.raises(InputError, match=message):
        load_config(file, overrides)


def test_null_unsets_a_key_of_monitor(file):
    unset = load_monitoring(file, dict.fromkeys(["model", "target", "read", "out"]))
    assert unset.model == "models:/loans@champion"
    assert (unset.target, unset.read, unset.out) == (None, None, None)


def test_a_key_may_override_one_that_yaml_merges_in(file):
    file.write_text("target: y\nsources:\n- &a {path: a, sheet: s}\n- {<<: *a, path: b}\n")
    assert [each.sheet for each in load_config(file, {}).sources] == ["s", "s"]


def test_a_file_that_is_no_yaml_is_not_quoted(file):
    file.write_text("[default]\npassword = hunter2\n")
    with pytest.raises(InputError, match="line 2") as refusal:
        load_config(file, {})
    assert "hunter2" not in str(refusal.value)
