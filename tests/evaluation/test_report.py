import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from scipy import stats
from sklearn.metrics import mean_absolute_error, root_mean_squared_error, zero_one_loss

from fairsieve import InputError, group_report
from fairsieve.stats.intervals import bounded_interval, paired_interval, rate_interval


def test_point_figures_equal_fairlearns_on_compas(real_data):
    table = pd.read_csv(real_data / "real" / "compas.csv")
    truth, predicted = table["two_year_recid"], (table["decile_score"] >= 5).astype(int)
    figures = {
        "risk": zero_one_loss,
        "selection_rate": fairlearn.selection_rate,
        "true_positive_rate": fairlearn.true_positive_rate,
        "false_positive_rate": fairlearn.false_positive_rate,
    }
    theirs = fairlearn.MetricFrame(
        metrics=figures, y_true=truth, y_pred=predicted, sensitive_features=table["race"]
    ).by_group
    ours = group_report(truth, predicted, table[["race", "sex"]]).set_index("group")
    np.testing.assert_allclose(ours.loc["race = " + theirs.index, list(figures)], theirs)


@pytest.mark.parametrize("rows", [1, 2, 5, 30, 200, 1000])
@pytest.mark.parametrize("interval", [rate_interval, bounded_interval])
def test_intervals_cover_at_their_rate_by_exact_calculation(interval, rows):
    events = np.arange(rows + 1.0)
    low, high = interval(events, np.full(rows + 1, rows), 0.05)
    rates = np.linspace(0.001, 0.999, 300)[:, None]
    coverage = (stats.binom.pmf(events, rows, rates) * ((low <= rates) & (rates <= high))).sum(1)
    assert coverage.min() >= 0.95


def test_rate_intervals_are_clopper_and_pearsons():
    expected = stats.binomtest(7, 40).proportion_ci(0.9, method="exact")
    np.testing.assert_allclose(rate_interval(np.array(7.0), np.array(40.0), 0.1), expected)


@pytest.mark.parametrize("rows", [1, 10, 300])
def test_paired_intervals_cover(rows):
    worse, better, _ = np.random.default_rng(0).multinomial(rows, [0.1, 0.04, 0.86], 4000).T
    size = np.full(4000, rows)
    low, high = paired_interval((worse / rows, size), (better / rows, size), 0.05, is_rate=True)
    assert np.mean((low <= 0.06) & (high >= 0.06)) >= 0.95


def test_intervals_hold_for_all_groups_at_once():
    random = np.random.default_rng(0)
    groups = pd.DataFrame({"g": np.repeat(np.arange(40), 50).astype(str)})
    reports = [group_report(np.zeros(2000), random.random(2000) < 0.3, groups) for _ in range(100)]
    assert np.mean([((r["low"] <= 0.3) & (r["high"] >= 0.3)).all() for r in reports]) >= 0.92


def test_one_row_is_uncertain_and_an_empty_rate_is_undefined():
    report = group_report([1, 0, 1, 0], [1, 0, 0, 0], {"g": ["a", "a", "a", None]})
    lone = report.set_index("group").loc["g is missing"]
    assert (lone["rows"], lone["risk"]) == (1, 0)
    assert lone["high"] > 0.95
    assert np.isnan(lone["true_positive_rate"])


def test_regression_uses_the_bounded_loss():
    random = np.random.default_rng(0)
    truth = random.normal(size=500)
    predicted = truth + random.standard_t(1, 500)
    overall = group_report(truth, predicted).iloc[0]
    span = np.ptp(np.percentile(truth, [1, 99]))
    assert overall["risk"] == pytest.approx(np.minimum(1, ((truth - predicted) / span) ** 2).mean())
    assert overall["rmse"] == pytest.approx(root_mean_squared_error(truth, predicted))
    assert overall["mae"] == pytest.approx(mean_absolute_error(truth, predicted))


@pytest.mark.parametrize(
    ("truth", "predicted", "message"),
    [
        ([0, 1, 1], [0, 1], "y_pred has 2 rows"),
        ([0, 1, None], [0, 1, 1], "y_true is missing in 1"),
        ([0, 1, 1], [0.2, 0.7, 0.9], "y_score"),
        (["no", "yes"], [0, 1], "share no label"),
    ],
)
def test_bad_input_is_refused(truth, predicted, message):
    with pytest.raises(InputError, match=message):
        group_report(truth, predicted)
