"""The gates that stop a model which scores well and that nobody should use."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.pipeline import FittedPool
from fairsieve.promotion.evidence import Evidence
from fairsieve.promotion.gates import check_gates
from fairsieve.promotion.settings import Gates
from fairsieve.report.answers import answers
from fairsieve.report.gates import gate_record
from tests.support import write
from tests.training.test_refit import QUICK, history, run_on, unripe


def failures(run, champion=None, **gates):
    """The sentence of each gate that fails."""
    settings = run.config.model_copy(update={"gates": Gates(**gates)})
    alone = Evidence.of(run.result, run.candidate, None, settings)
    outcomes = check_gates(run.evidence(champion, **gates) if champion else alone)
    return {name: gate_record(name, each).detail for name, each in outcomes if not each.passed}


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    table = history(8000).drop(columns="day")
    table["sex"] = np.where(table["u"] + table["v"] > 0, "F", "M")
    folder = write({"all": table}, tmp_path_factory.mktemp("sound"))
    return FittedPool.of(sources=[str(folder)], protected="sex", **QUICK)


def test_a_night_with_hardly_any_new_rows_is_promoted_over_a_refitted_champion(tmp_path):
    table = history(8020).sort_values("day")
    for settings in ({"time_column": "day"}, {"drop": "day"}):
        champion = run_on(table[:8000], tmp_path, **settings)
        tonight = run_on(table, tmp_path, **settings)
        assert failures(tonight, champion) == {}
        assert len(tonight.evidence(champion).losses.champion.values) > 1400


def test_a_leak_stops_the_promotion_until_it_is_dropped_or_vouched_for(tmp_path):
    table = history(3000).drop(columns="day")
    table["paid out"] = np.where(table["ill"] & (table["v"] > 0.3), table["v"] * 100, 0)
    run = run_on(table, tmp_path)
    assert (
        "'paid out' may have been filled in" in failures(run, accept_change=True)["no_likely_leak"]
    )
    assert failures(run, accept_columns="Paid_Out") == {}
    assert failures(run_on(table, tmp_path, drop="paid out")) == {}
    (doubt,) = (each for each in answers(run.result) if each.question.startswith("Can the figures"))
    assert "'paid out' gives the target away in 3" in doubt.sentences[1]


def test_unripe_outcomes_stop_the_promotion_and_the_delay_that_is_named_mends_it(tmp_path):
    table = unripe(history(8000))
    detail = failures(run_on(table, tmp_path, time_column="day"))["outcomes_are_final"]
    delay = float(detail.split("--outcome-delay ")[1].split(",")[0])
    assert failures(run_on(table, tmp_path, time_column="day", outcome_delay=delay)) == {}


def test_a_jump_in_the_outcome_fails_calibration_and_a_drift_that_is_followed_does_not(tmp_path):
    jump = run_on(history(8000, level=lambda t: 1.1 * (t > 0.8)), tmp_path, time_column="day")
    slow = run_on(history(8000, level=lambda t: 2 * t), tmp_path, time_column="day")
    assert "times as many rows with" in failures(jump)["calibrated"]
    assert "calibrated" not in failures(jump, calibration_margin=2)
    assert failures(slow) == {}


@pytest.mark.parametrize("blind", [False, True])
def test_a_miscalibrated_group_fails_unless_the_model_may_not_read_it(tmp_path, blind):
    def people(rows, seed, women_fall_ill):
        table = history(rows, seed).drop(columns="day")
        is_woman = np.arange(rows) % 10 == 0
        table["ill"] |= is_woman & women_fall_ill & (table["v"] > 0.5)
        return table.assign(sex=np.where(is_woman, "F", "M"))

    people(8000, 1, women_fall_ill=True).to_csv(test := tmp_path / "test.csv", index=False)
    run = run_on(
        people(4000, 0, False),
        tmp_path / "in",
        protected="sex",
        use_protected=None if blind else "sex",
        test=str(test),
    )
    assert failures(run).get("calibrated", "")[:13] == ("" if blind else "where sex = F")


def test_a_tolerance_that_is_surely_missed_stops_the_promotion(tmp_path):
    table = history(8000)
    table["sex"] = np.where(table["v"] > 0, "F", "M")
    table.loc[(table["sex"] == "F") & (table["day"] > "2024-10-25"), "u"] += 1.0
    rule = {"protected": "sex", "fairness": "demographic_parity", "capacity": 0.3}
    assert (
        "raise --tolerance"
        in failures(run_on(table, tmp_path, time_column="day", **rule))["meets_tolerance"]
    )


def test_the_skill_is_that_of_the_scores_that_ship(tmp_path):
    table = history(6000).drop(columns="day")
    table["sex"] = np.where(table["u"] + table["v"] > 0, "F", "M")
    rule = {"protected": "sex", "blind": True, "fairness": "demographic_parity", "capacity": 0.8}
    result = run_on(table, tmp_path, **rule).result
    skill = 1 - result.chosen.log_loss / result.baseline.log_loss
    assert result.chosen.skill["log"].value == pytest.approx(skill, abs=1e-3)


@pytest.mark.parametrize(
    "gates", [{}, {"accept_change": True}, {"compare_with_champion": False}], ids=str
)
def test_another_decision_rule_needs_the_users_word(pool, gates):
    champion, tonight = pool.run(recall=0.7), pool.run(recall=0.2)
    assert failures(tonight, champion, **gates)["same_rule"].startswith(
        "its rule is not the champion's: recall is 0.2, and was 0.7"
    )
    assert failures(tonight, champion, accept_new_rule=True) == {}
    assert failures(champion, champion, **gates) == {}


def test_a_refit_that_scores_otherwise_than_its_tested_fit_is_stopped(pool):
    run = pool.run()
    shipped = run.candidate.shipped
    shuffled = replace(shipped.on_test_rows, scores=shipped.on_test_rows.scores[::-1])
    candidate = replace(run.candidate, shipped=replace(shipped, on_test_rows=shuffled))
    assert "--no-refit" in failures(replace(run, candidate=candidate))["refit_agrees"]
