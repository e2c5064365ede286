import json
import subprocess
import sys

import numpy as np
import pytest

from fairsieve.runtime.demo import BROKEN, TAMPERED
from tests.support import applicants, fairsieve, processes_of

PLANTED_GROUP = "sex = Female and region = Islands"
HIDDEN_GROUP = "channel = phone and employment = self-employed"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    done = fairsieve("demo", "--json", env={"FAIRSIEVE_HOME": str(home)}, cwd=home)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr, home


def test_the_planted_sources_are_caught(demo):
    caught = {s["name"]: s["verdict"] for s in demo[0]["sources"] if s["verdict"] != "trusted"}
    misjoined, biased = TAMPERED
    assert caught == {misjoined: "rejected", biased: "trimmed", BROKEN: "quarantined"}
    (found,) = next(s["findings"] for s in demo[0]["sources"] if s["name"] == biased)
    assert (found["rule"], found["action"]) == ("sex = Female", "set_aside")


def test_prepend_beats_the_global_model_on_the_planted_group(demo):
    found = {g["learner"]: g for g in demo[0]["groups"] if g["group"] == PLANTED_GROUP}
    assert found["prepend"]["log_loss"] < 0.9 * found["global"]["log_loss"]


def test_the_outcome_is_rare_and_the_rule_finds_its_share(demo):
    everyone = next(g for g in demo[0]["groups"] if g["learner"] == demo[0]["selected"])
    assert everyone["positive_rate"] < 0.1
    assert everyone["true_positive_rate_low"] < 0.7 < everyone["true_positive_rate_high"]


def test_the_hidden_group_is_named_and_its_excess_at_least_halved(demo):
    stratum = next(each for each in demo[0]["strata"] if each["rule"] == HIDDEN_GROUP)
    assert stratum["excess_loss_before"] > 0.1 * demo[0]["baseline"]["log_loss"]
    assert stratum["excess_loss"] <= stratum["excess_loss_before"] / 2
    assert stratum["finding"] == "repaired"


def test_progress_shows_and_the_libraries_keep_quiet(demo):
    assert "Fitting the pool" in demo[1]
    assert not [line for line in demo[1].splitlines() if "INFO" in line or "Warning" in line]


def test_the_server_ends_with_the_run(demo):
    assert not processes_of(demo[2])


@pytest.mark.slow
def test_a_first_run_of_ones_own_is_not_compared_with_the_demo(demo, tmp_path):
    home = {"FAIRSIEVE_HOME": str(demo[2])}
    applicants(600, np.random.default_rng(0)).to_csv(own := tmp_path / "own.csv", index=False)
    done = fairsieve("run", own, "--target", "repaid", "--json", env=home)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["changes"] == []


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("from fairsieve import *", {"prefect", "mlflow", "great_expectations"}),
        ("import fairsieve.cli", {"prefect", "mlflow", "pandas", "sklearn", "numpy"}),
    ],
)
def test_heavy_libraries_load_only_when_needed(statement, unwanted):
    script = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not unwanted & set(loaded)
