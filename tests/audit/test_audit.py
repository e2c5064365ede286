import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

from fairsieve import InputError, group_report
from fairsieve.config import load_config
from fairsieve.report.page import render
from fairsieve.results import Result
from fairsieve.runtime.audit import audit
from tests.support import configured, lenders, write

TABLE = lenders(1, 4000)["s0"]


def audited(tmp_path, guess, **settings):
    write({"scored": TABLE.assign(guess=guess)}, tmp_path)
    return audit(configured(tmp_path / "scored.csv", prediction="guess", **settings))


def test_compas_shows_the_known_gap_in_false_positives(real_data):
    settings = {"target": "two_year_recid", "protected": "race", "prediction": "decile_score"}
    result = audit(configured(real_data / "real" / "compas.csv", threshold=5, **settings))
    rates = {group.group: group.false_positive_rate for group in result.groups}
    assert rates["race = African-American"] == pytest.approx(0.42, abs=0.01)
    assert rates["race = Caucasian"] == pytest.approx(0.22, abs=0.01)


def test_labels_in_another_spelling_and_their_hidden_failure(tmp_path):
    wrong = (TABLE["employment"] == "retired") & (TABLE["region"] == "City")
    result = audited(tmp_path, (TABLE["repaid"] == "yes") ^ wrong)
    assert result.chosen.risk == pytest.approx(wrong.mean())
    assert [each.rule for each in result.strata] == ["employment = retired and region = City"]


def test_probabilities_give_calibration_and_missing_ones_are_counted(tmp_path):
    chances = (1 - TABLE["debt_ratio"]).mask(TABLE.index < 5)
    result = audited(tmp_path, chances)
    expected = brier_score_loss(TABLE["repaid"][5:] == "yes", chances[5:])
    assert result.groups[0].brier == pytest.approx(expected)
    assert "Set aside 5 rows" in result.notes[-1]


def test_scores_need_a_threshold(tmp_path):
    with pytest.raises(InputError, match=r"scored\.csv: 'guess' has .* --threshold"):
        audited(tmp_path, np.arange(4000) % 10)


def test_a_quantity_is_reported_in_its_units(tmp_path):
    result = audited(tmp_path, TABLE["age"] + 2, target="age")
    assert result.groups[0].mae == pytest.approx(2)
    assert "RMSE" in render(result)


def test_weights_and_people_give_the_figures_of_group_report(tmp_path):
    guess = np.where(TABLE["debt_ratio"] < 0.4, "yes", "no")
    about = {"w": 1 + TABLE.index % 7, "person": TABLE.index // 4, "day": TABLE.index}
    write({"scored": TABLE.assign(guess=guess, **about)}, tmp_path)
    roles = {"weight_column": "w", "id_column": "person", "time_column": "day"}
    result = audit(configured(tmp_path / "scored.csv", prediction="guess", **roles))
    expected = group_report(
        TABLE["repaid"], guess, TABLE["sex"], sample_weight=about["w"], ids=about["person"]
    )
    found = pd.DataFrame(group.model_dump() for group in result.groups)
    pd.testing.assert_frame_equal(found[expected.columns], expected)


@pytest.mark.parametrize(("rule", "figure"), [("recall", "recall"), ("capacity", "selection_rate")])
def test_a_decision_rule_serves_scores_on_any_scale(tmp_path, rule, figure):
    points = 1000 * (1 - TABLE["debt_ratio"])
    chosen = audited(tmp_path, points, **{rule: 0.3}).chosen
    assert getattr(chosen.decisions, figure) == pytest.approx(0.3, abs=0.01)
    assert chosen.auc == pytest.approx(roc_auc_score(TABLE["repaid"] == "yes", points))
    assert np.isnan([chosen.log_loss, chosen.brier]).all()


def test_a_constant_score_has_its_figures_and_no_capacity(tmp_path):
    result = audited(tmp_path, 0.6, capacity=0.1)
    assert result.chosen.auc == 0.5
    assert result.notes[0] == "No guess is high enough to be selected."
    assert "too many have the same score" in result.notes[2]


def audited_lists(folder, truth, predicted, name="pred", **settings):
    table = pd.DataFrame({"y": truth * 50, name: predicted * 50, "site": "here"})
    table.to_csv(folder / "rows.csv", index=False)
    given = {"sources": [folder / "rows.csv"], "target": "y", "prediction": name}
    return audit(load_config(None, given | settings))


@pytest.mark.parametrize(
    ("truth", "predicted", "settings", "risk"),
    [
        (["1.1", "1.10", "2.1", "E11"], ["1.10", "1.1", "2.1", "E11"], {}, 0.5),
        (["1.1", "1.10", "2.1"], ["1.10", "1.1", "2.1"], {"task": "classification"}, 2 / 3),
        ([0, 0, 0, 0], [0, 0, 0, 1], {}, 0.25),
        ([0, 0, 0, 0], [0.1, 0.2, 0.3, 0.9], {}, 0.25),
        (["no"] * 4, ["no", "no", "no", "Yes"], {}, 0.25),
        (list("abcc"), list("abcd"), {}, 0.25),
        ([0, 1], [0.1, 0.9], {"name": "probability_1", "positive": "0"}, 0),
    ],
)
def test_labels_that_are_not_as_in_training(tmp_path, truth, predicted, settings, risk):
    assert audited_lists(tmp_path, truth, predicted, **settings).chosen.risk == pytest.approx(risk)


def test_codes_that_are_taken_for_a_quantity_get_a_note(tmp_path):
    notes = audited_lists(tmp_path, [*range(12)], [*range(6)] * 2).notes
    assert any("pass --task classification" in note for note in notes)


def test_codes_that_differ_in_their_zeros_are_groups_of_their_own(tmp_path):
    codes = ["250.1", "250.10", "38.9", "038.9", "V45.1"]
    pd.DataFrame({"dx": codes * 20, "y": [0, 1] * 50, "p": 1}).to_csv(
        tmp_path / "a.csv", index=False
    )
    settings = {"target": "y", "prediction": "p", "groups": "dx", "categorical": "dx"}
    result = audit(load_config(None, {"sources": [tmp_path / "a.csv"]} | settings))
    assert {each.group for each in result.groups[1:]} == {f"dx = {code}" for code in codes}


@pytest.mark.parametrize(
    ("guess", "settings", "selected"),
    [
        (1 - TABLE["debt_ratio"], {}, TABLE["debt_ratio"] <= 0.5),
        (TABLE["age"], {"threshold": 60}, TABLE["age"] >= 60),
        (TABLE["late_payments"].clip(upper=1), {}, TABLE["late_payments"] > 0),
        (TABLE["repaid"], {"positive": "no"}, TABLE["repaid"] == "no"),
        (pd.Series("no", TABLE.index), {}, pd.Series(False, TABLE.index)),
    ],
)
def test_without_outcomes_there_are_rates_and_ratios(tmp_path, guess, settings, selected):
    result = audited(tmp_path, guess, target="", **settings)
    rates = selected.groupby(TABLE["sex"]).mean()
    women = next(group for group in result.groups if group.group == "sex = Female")
    assert women.selection_rate == pytest.approx(rates["Female"])
    if selected.any():
        assert women.selection_ratio == pytest.approx(rates["Female"] / rates.max())
    assert (result.has_outcomes, list(result.chosen.fairness)) == (False, ["demographic_parity"])
    assert "errors are unknown" in render(Result.parse(result.model_dump_json(), "an audit"))


def test_without_outcomes_scores_and_classes_have_their_distributions(tmp_path):
    scores = audited(tmp_path, TABLE["history_years"], target="")
    assert scores.groups[0].score_median == pytest.approx(TABLE["history_years"].median())
    assert "90th percentile" in render(scores)
    deciles = audited(tmp_path, TABLE["age"] // 10, target="")
    assert (deciles.task, deciles.groups[0].score_median) == ("regression", 4)
    assert "Give --threshold" in " ".join(deciles.notes)
    classes = audited(tmp_path, TABLE["region"], target="")
    assert classes.groups[0].share_City == pytest.approx(TABLE["region"].eq("City").mean())
    assert "predicted City" in render(classes)
    top = audited(tmp_path, TABLE["debt_ratio"], target="", capacity=0.1)
    assert top.chosen.decisions.selection_rate == pytest.approx(0.1, abs=0.005)
    with pytest.raises(InputError, match="recall needs outcomes"):
        audited(tmp_path, TABLE["debt_ratio"], target="", recall=0.8)
