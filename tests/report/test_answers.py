"""The first screen says what the tables hold."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from sklearn.metrics import precision_score, recall_score

from fairsieve.report.answers import answers
from fairsieve.report.fairness import who_gets_what
from fairsieve.report.headlines import further_findings
from fairsieve.report.page import render
from fairsieve.report.wording import finding
from fairsieve.results import StratumRecord
from fairsieve.runtime.audit import audit
from tests.support import configured, lenders, screen_files, write

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "town": RANDOM.permutation(
            np.repeat(["Avon", "Brent", "Colne", "Dart"], [3000, 2000, 990, 10])
        ),
        "ill": RANDOM.random(6000) < 0.3,
    }
)
# Healthy people of Avon get higher scores.
TABLE["score"] = (
    0.35 * TABLE["ill"] + 0.6 * RANDOM.random(6000) + 0.2 * TABLE.eval("town == 'Avon' and ~ill")
).round(3)


def audited(folder, table=TABLE, **settings):
    settings = {"target": "ill", "protected": "town", "prediction": "score"} | settings
    return audit(configured(write({"scored": table}, folder), **settings))


def answered(result):
    return {each.question: " ".join(each.sentences) for each in answers(result)}


def test_the_largest_gap_leads_with_its_direction_and_what_is_left_out(tmp_path):
    result = audited(tmp_path)
    figures = {
        each.__name__: each for each in (selection_rate, true_positive_rate, false_positive_rate)
    }
    rates = MetricFrame(
        metrics=figures,
        y_true=TABLE["ill"],
        y_pred=TABLE["score"] >= 0.5,
        sensitive_features="town = " + TABLE["town"],
    ).by_group.drop("town = Dart")
    for each in result.disparities[:3]:
        assert each.by_value == pytest.approx(rates[each.figure].to_dict())

    text, wrongly = answered(result), rates["false_positive_rate"]
    (caveat, impact, _, lead), (first, *_, last) = (
        answers(result)[2].sentences,
        who_gets_what(result),
    )
    assert f"Avon than of {wrongly.idxmin()}, by {100 * np.ptp(wrongly):.1f} points" in lead
    assert caveat == "It was not told which decision is the good one (--favourable)."
    assert f"a ratio of {result.adverse_impact[0].ratio:.2f}" in impact
    assert f"wrongly selects {wrongly.max():.1%} for Avon" in first
    assert last == "Too few to compare: Dart."
    assert text["Could that be noise?"].startswith("No:")


def test_a_gap_that_chance_made_is_called_noise(tmp_path):
    fair = TABLE.assign(town=np.random.default_rng(1).permutation(TABLE["town"]))
    assert answered(audited(tmp_path, fair))["Could that be noise?"].startswith("Yes:")


def test_curves_have_the_figures_of_scikit_learn(tmp_path):
    everyone, avon, *others = audited(tmp_path).curves
    assert [each.group for each in others] == ["town = Brent", "town = Colne"]
    for curve, rows in ((everyone, TABLE), (avon, TABLE[TABLE["town"] == "Avon"])):
        for place in range(0, len(curve.cutoffs), 7):
            pair = rows["ill"], rows["score"] >= curve.cutoffs[place]
            expected = recall_score(*pair), precision_score(*pair), false_positive_rate(*pair)
            found = curve.recall[place], curve.precision[place], curve.false_positive_rate[place]
            assert found == pytest.approx(expected, abs=1e-4)
        assert np.mean(curve.observed) == pytest.approx(rows["ill"].mean(), abs=0.005)


def test_the_worst_group_gives_way_to_a_worse_slice_and_an_easy_slice_is_not_hard(tmp_path):
    result = audited(tmp_path, TABLE.assign(score=TABLE["score"] >= 0.5))
    worse, easy = (
        StratumRecord(rule="x > 1", rows=99, risk=risk, low=0, high=1, finding="hard")
        for risk in (0.9, 0.01)
    )
    sentence = further_findings(result.model_copy(update={"strata": [worse]}))[0]
    assert "town = Avon has the highest error" in sentence
    assert "x > 1 is worse still: 90.0%" in sentence
    assert (finding(worse, result), finding(easy, result)) == ("hard", "no gain")


def test_a_tolerance_that_is_not_in_force_is_not_shown(tmp_path):
    assert "tolerance:" not in render(audited(tmp_path))


def test_sources_are_named_with_their_cause_and_shown_over_time(tmp_path):
    days = pd.date_range("2024-01-01", periods=600)
    tables = {name: each.assign(day=days) for name, each in lenders(flipped=["s1"]).items()}
    tables["s4"] = tables["s4"].drop(columns="age")
    result = screen_files(configured(write(tables, tmp_path), time_column="day")).result
    (text,) = answered(result).values()
    assert text.startswith(
        "2 of 5 sources. s1: its recorded outcomes disagree with the other sources. s4: it lacks"
    )
    first = result.timelines[0]
    assert (first.source, first.times[0]) == ("s1", "2024-01-25")
    assert first.outcomes[0] == pytest.approx(tables["s1"]["repaid"][:50].eq("yes").mean())
    assert "s1 (rejected)" in render(result)
