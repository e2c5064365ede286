import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from benchmarks.gates import patients
from benchmarks.pipeline import FittedPool
from fairsieve import InputError
from fairsieve.promotion.evidence import Evidence, recorded_skill
from fairsieve.promotion.gates import beats_baseline, check_gates
from fairsieve.report.gates import gate_record
from fairsieve.report.page import render
from fairsieve.report.summary import markdown
from fairsieve.results import Result
from tests.support import write

QUICK = {"target": "died", "base": "linear", "learners": ["multigroup"], "max_strata": 0}


def cohort(rows=20_000, seed=0):
    table = patients(rows, np.random.default_rng(seed))
    return table.assign(old=np.where(table["age"] > 0, "yes", "no"))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    def fit(table, **settings):
        folder = write({"all": table}, tmp_path_factory.mktemp("cohort"))
        return FittedPool.of(sources=[str(folder)], **QUICK | settings)

    return fit


@pytest.fixture(scope="module")
def pool(fitted):
    return fitted(cohort(), protected="old", groups=["site"])


def test_without_a_rule_one_line_says_what_one_half_finds(pool):
    result = pool.run().result
    (note,) = (each for each in result.notes if "--recall" in each)
    assert f"finds {result.chosen.decisions.recall:.1%}" in note
    assert result.chosen.log_loss < result.baseline.log_loss
    assert not any("--recall" in each for each in pool.run(capacity=0.1).result.notes)


def test_the_figures_are_those_of_the_model_that_ships(pool):
    run, test = pool.run(recall=0.8), pool.split.test.gather().frame
    scored, chosen = run.selected.model.predict(test, {"output": "scores"}), run.result.chosen
    assert chosen.auc == pytest.approx(roc_auc_score(test["died"], scored.iloc[:, -1]))
    assert chosen.decisions.recall == pytest.approx(
        recall_score(test["died"], scored["prediction"], pos_label="True")
    )
    assert chosen.decisions.recall == pytest.approx(0.8, abs=0.07)


def test_a_threshold_takes_effect(pool):
    run = pool.run(threshold=0.1)
    np.testing.assert_array_equal(run.selected.decisions, run.selected.scores[:, 1] >= 0.1)
    with pytest.raises(InputError, match="threshold cannot be 5"):
        pool.run(threshold=5)


@pytest.mark.parametrize("criterion", ["demographic_parity", "equal_opportunity", "equalized_odds"])
def test_fairness_changes_no_probability_and_says_what_it_cost(pool, criterion):
    plain, fair = pool.run(), pool.run(capacity=0.2, fairness=criterion)
    np.testing.assert_array_equal(fair.selected.scores, plain.selected.scores)
    chosen = fair.result.chosen
    assert chosen.decisions.selection_rate == pytest.approx(0.2, abs=0.025)
    setters = pool.split.validation.gather().frame
    assert np.mean(fair.selected.model.predict(setters) == "True") == pytest.approx(0.2, abs=0.005)
    assert chosen.decisions != chosen.decisions_without_fairness
    assert chosen.tolerance_status in ("met", "inconclusive")
    assert "without it" in markdown(fair.result)


def test_the_penalty_says_that_its_scores_are_no_risks(pool):
    result = pool.run(capacity=0.2, fairness="demographic_parity", fairness_method="penalty").result
    assert any("no longer risks" in note for note in result.notes)
    assert result.chosen.decisions.selection_rate == pytest.approx(0.2, abs=0.025)


@pytest.mark.parametrize("target", ["site", "age"])
def test_another_kind_of_target_refuses_a_decision_rule(fitted, target):
    pool = fitted(cohort(1000), target=target)
    with pytest.raises(InputError, match="recall is a rule for a target with two classes"):
        pool.run(recall=0.8)
    with pytest.raises(InputError, match="threshold is a rule for a target with two classes"):
        pool.run(threshold=0.3)


@pytest.mark.parametrize("seed", range(4))
def test_five_positives_in_all(fitted, seed):
    table = cohort(1000).assign(died=np.arange(1000) < 5)
    pool = fitted(table, protected="old", seed=seed)
    run = pool.run(capacity=0.1, fairness="equal_opportunity")
    result = run.result
    assert any("are undefined" in note or "few" in note for note in result.notes)
    assert result.chosen.tolerance_status != "met"
    (outcome,) = beats_baseline(Evidence.of(result, run.candidate, None, run.config))
    assert not outcome.passed
    assert "nan" not in markdown(result).lower().split()
    render(Result.parse(result.model_dump_json(), "a run"))


def gates(run, champion, **settings):
    outcomes = check_gates(run.evidence(champion, **settings))
    return {name: gate_record(name, outcome) for name, outcome in outcomes}


def failures(found):
    return [name for name, gate in found.items() if not gate.passed]


@pytest.mark.parametrize("loss", ["log", "brier"])
def test_a_clean_retraining_is_promoted(fitted, pool, loss):
    run = fitted(cohort(seed=1), protected="old", groups=["site"], loss=loss).run()
    assert not failures(gates(run, pool.run()))


def test_few_rows_promote_a_retraining_on_the_rows_that_promoted_the_champion(fitted):
    small = fitted(cohort(2200), protected="old")
    found = gates(small.run(), small.run())
    skill = small.run().result.chosen.skill["log"]
    assert skill.value / 2 < 1.645 * skill.error
    assert not failures(found)


def test_under_the_error_loss_the_gates_judge_errors(fitted, pool):
    run = fitted(cohort(seed=1), groups=["site"], loss="error").run()
    found, saved = gates(run, pool.run()), 1 - run.result.chosen.risk / run.result.baseline.risk
    assert f"its error is {abs(saved):.1%}" in found["beats_baseline"].detail
    assert f"it removes {saved:.1%}" in found["keeps_skill"].detail
    assert found["no_worse_than_champion"].passed


@pytest.mark.parametrize("threshold", [0, 1])
def test_a_rule_that_selects_everyone_or_nobody_is_not_promoted(pool, threshold):
    found = gates(pool.run(threshold=threshold), pool.run(), accept_new_rule=True)
    assert failures(found) == ["tells_rows_apart"]


def test_a_penalised_score_stays_near_the_risk_and_keeps_its_threshold(pool):
    run = pool.run(threshold=0.1, fairness="equal_opportunity", fairness_method="penalty")
    np.testing.assert_array_equal(run.selected.decisions, run.selected.scores[:, 1] >= 0.1)
    assert run.selected.scores[:, 1].mean() == pytest.approx(cohort()["died"].mean(), abs=0.01)
    assert not failures(gates(run, pool.run(), accept_new_rule=True))


def test_a_capacity_that_equal_scores_put_out_of_reach_gets_a_note(fitted):
    result = fitted(cohort(3000)[["old", "died"]]).run(capacity=0.7).result
    assert any("too many have the same score" in note for note in result.notes)


def test_a_bad_join_in_every_source_is_stopped_unless_the_user_accepts_a_change(fitted, pool):
    table = cohort(40_000, seed=1)
    table.loc[:24_000, "died"] = table["died"][24_000::-1].to_numpy()
    run = fitted(table, protected="old").run()
    assert failures(found := gates(run, pool.run())) == ["keeps_skill"]
    assert "accept_change" in found["keeps_skill"].detail
    assert not failures(gates(run, pool.run(), accept_change=True))


def test_a_useless_model_does_not_beat_the_baseline(fitted, pool):
    table = cohort(seed=1).assign(died=cohort(seed=2)["died"])
    assert "beats_baseline" in failures(gates(fitted(table).run(), pool.run(), accept_change=True))


def test_a_model_that_is_worse_in_one_large_group_is_stopped(fitted, pool, tmp_path):
    table, test = cohort(seed=1), write({"test": cohort(4000, seed=2)}, tmp_path) / "test.csv"
    table["died"] ^= (table["site"] == "a") & (table["age"] < -1)
    gate = gates(fitted(table, groups=["site"], test=str(test)).run(), pool.run())
    assert gate["no_worse_than_champion"].detail.startswith("worse: where site = a")


def test_too_little_evidence_does_not_promote_and_says_how_many_rows_would_settle_it(fitted, pool):
    found = gates(fitted(cohort(700, seed=1)).run(), pool.run(), min_comparison_rows=50)
    undecided = [gate for gate in found.values() if gate.rows_needed]
    assert undecided
    for gate in undecided:
        assert not gate.passed
        assert f"About {gate.rows_needed:,} rows would settle it" in gate.detail
        assert gate.rows_needed > 140


def test_a_champion_of_format_1_has_a_skill(format_1):
    record = Result.parse((format_1 / "result.json").read_text(), "a run")
    key, skill = recorded_skill(record, "log")
    everyone = pd.Series(record.groups_of(record.selected)[0].model_dump())
    assert key == "brier"
    assert (1 - skill.value) * everyone["positive_rate"] * (
        1 - everyone["positive_rate"]
    ) == pytest.approx(everyone["brier"])
