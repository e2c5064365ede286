import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from sklearn import metrics

from benchmarks.coverage import measure
from fairsieve import InputError, group_report
from fairsieve.evaluation.fairness import by_level, measure_gap
from fairsieve.table.weights import Sampling, quantiles

RANDOM, ROWS = np.random.default_rng(0), 900
GROUPS = pd.DataFrame({"sex": RANDOM.choice(["F", "M"], ROWS), "age": RANDOM.uniform(18, 90, ROWS)})
SCORES, WEIGHTS = RANDOM.random(ROWS), RANDOM.integers(1, 5, ROWS)
TRUTH, PREDICTED = RANDOM.random(ROWS) < SCORES, SCORES > 0.4


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(("8", 1, "equal"), marks=pytest.mark.slow),
        pytest.param(("1 to 20", 0, "1 to 100"), marks=pytest.mark.slow),
        ("1 to 20", 0.3, "1 to 100"),
    ],
    ids=str,
)
def test_intervals_cover_and_are_about_as_wide_as_a_bootstrap_over_people(case):
    (found,) = measure(*case, runs=300)
    assert min(found["overall"], found["groups"]) >= 0.93
    assert found["width"] <= 1.5 * found["bootstrap"]
    assert found["naive"] < 0.7 or not case[1]


def test_weighted_figures_equal_scikit_learns_and_fairlearns():
    figures = {
        "risk": metrics.zero_one_loss,
        "selection_rate": fairlearn.selection_rate,
        "true_positive_rate": fairlearn.true_positive_rate,
        "false_positive_rate": fairlearn.false_positive_rate,
    }
    outcomes, weighted = (TRUTH * 1, PREDICTED * 1), {"sample_weight": WEIGHTS}
    theirs = fairlearn.MetricFrame(
        metrics=figures,
        y_true=outcomes[0],
        y_pred=outcomes[1],
        sensitive_features=GROUPS["sex"],
        sample_params=dict.fromkeys(figures, weighted),
    )
    ours = group_report(*outcomes, GROUPS["sex"], y_score=SCORES, **weighted)
    np.testing.assert_allclose(ours[list(figures)][1:], theirs.by_group)
    assert ours["brier"][0] == pytest.approx(metrics.brier_score_loss(TRUTH, SCORES, **weighted))

    levels = by_level((GROUPS["sex"] == "M").to_numpy() * 1, Sampling.of(ROWS, WEIGHTS))
    gap = measure_gap("equal_opportunity", PREDICTED, TRUTH, levels).gap
    assert gap == pytest.approx(theirs.difference()["true_positive_rate"])


@pytest.mark.parametrize(
    "outcomes", [(TRUTH, PREDICTED), (GROUPS["age"], 100 * SCORES)], ids=["classes", "quantity"]
)
def test_a_weight_is_a_repeated_row_of_the_same_person_at_any_scale(outcomes):
    again = np.repeat(np.arange(ROWS), WEIGHTS)
    repeated = group_report(*(each[again] for each in outcomes), GROUPS.iloc[again], ids=again)
    for scale in (1, 1e-200, 1e200):
        weighted = group_report(*outcomes, GROUPS, sample_weight=WEIGHTS * scale)
        pd.testing.assert_frame_equal(weighted.drop(columns="rows"), repeated.drop(columns="rows"))


def test_equal_weights_and_distinct_or_missing_ids_change_nothing():
    plain = group_report(TRUTH, PREDICTED, GROUPS)
    ids = pd.Series(np.arange(ROWS) + 2**62, dtype="Int64").mask(TRUTH)
    same = group_report(TRUTH, PREDICTED, GROUPS, sample_weight=np.full(ROWS, 0.1), ids=ids)
    np.testing.assert_array_equal(same.pop("effective_rows"), plain["rows"])
    pd.testing.assert_frame_equal(same, plain)


def test_one_person_is_one_draw_however_many_rows_they_have():
    lone = group_report(TRUTH, PREDICTED, ids=np.zeros(ROWS)).iloc[0]
    assert lone["effective_rows"] == pytest.approx(1)
    assert lone["high"] - lone["low"] > 0.9


def test_a_group_without_weight_is_undefined():
    report = group_report(TRUTH, PREDICTED, GROUPS["sex"], sample_weight=GROUPS["sex"] == "M")
    assert report.loc[1, ["risk", "low", "high"]].isna().all()


def test_weighted_quantiles_are_those_of_repeated_rows():
    shares = np.linspace(0, 1, 23)
    expected = np.quantile(np.repeat(SCORES, WEIGHTS), shares)
    np.testing.assert_allclose(quantiles(SCORES, shares, WEIGHTS / 7), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sample_weight": [1, -1, 1]}, "none of them negative"),
        ({"sample_weight": [1, None, 1]}, "finite numbers"),
        ({"sample_weight": ["a", "b", "c"]}, "finite numbers"),
        ({"sample_weight": [0, 0, 0]}, "zero for every row"),
        ({"ids": [1, 2]}, "one value for each of 3 rows"),
    ],
)
def test_bad_weights_and_ids_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        group_report([0, 1, 1], [0, 1, 0], **arguments)
