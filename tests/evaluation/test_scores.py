import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from scipy.special import expit, logit, softmax
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from fairsieve import group_report
from fairsieve.evaluation.fairness import Gap, by_level, measure_gap
from fairsieve.evaluation.losses import BrierLoss, LogLoss
from fairsieve.evaluation.predictions import Predictions
from fairsieve.evaluation.skill import skill
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling

ROWS = 3000
RANDOM = np.random.default_rng(0)
SITE = pd.Series(RANDOM.choice([*"abc"], ROWS), name="site")
SCORES = expit(RANDOM.normal(-2, 1.3, ROWS)).round(2).clip(0.01)  # With many ties.
TRUTH = (RANDOM.random(ROWS) < SCORES ** np.where(SITE == "a", 0.7, 1)) * 1
SELECTED = np.where(SITE == "b", SCORES > 0.3, SCORES > 0.2) * 1
weighted_or_not = pytest.mark.parametrize(
    "weights", [np.ones(ROWS), RANDOM.uniform(0.1, 10, ROWS)], ids=["plain", "weighted"]
)


def groups_of(report):
    for _, group in report.iterrows():
        yield group, SITE.eq(group["group"][-1]) | (group["group"] == "all")


@weighted_or_not
def test_figures_of_scores_are_scikit_learns(weights):
    report = group_report(TRUTH, SELECTED, SITE, y_score=SCORES, sample_weight=weights)
    overall = np.average(TRUTH, weights=weights)
    for group, rows in groups_of(report):
        y, p, by = TRUTH[rows], SCORES[rows], {"sample_weight": weights[rows]}
        line = LogisticRegression(C=np.inf, tol=1e-9).fit(logit(p)[:, None], y, **by)
        expected = {
            "auc": metrics.roc_auc_score(y, p, **by),
            "log_loss": metrics.log_loss(y, p, **by),
            "baseline_log_loss": metrics.log_loss(y, np.full(len(y), overall), **by),
            "brier": metrics.brier_score_loss(y, p, **by),
            "precision": metrics.precision_score(y, SELECTED[rows], **by),
            "true_positive_rate": metrics.recall_score(y, SELECTED[rows], **by),
            "calibration_ratio": y @ weights[rows] / (p @ weights[rows]),
            "calibration_slope": line.coef_[0, 0],
        }
        assert group[[*expected]].to_dict() == pytest.approx(expected, rel=1e-5)


@weighted_or_not
@pytest.mark.parametrize("criterion", ["demographic_parity", "equal_opportunity", "equalized_odds"])
def test_gaps_and_ratios_are_fairlearns(criterion, weights):
    levels = by_level(SITE.factorize()[0], Sampling.of(ROWS, weights))
    gap = measure_gap(criterion, SELECTED == 1, TRUTH == 1, levels)
    theirs = [
        getattr(fair, f"{criterion}_{kind}")(
            TRUTH, SELECTED, sensitive_features=SITE, sample_weight=weights
        )
        for kind in ("difference", "ratio")
    ]
    assert [gap.gap, gap.ratio] == pytest.approx(theirs)
    assert gap.ratio_low < gap.ratio < gap.ratio_high


@weighted_or_not
def test_figures_of_a_quantity_are_scikit_learns(weights):
    truth, predicted = 1e6 + 100 * SCORES + 20 * TRUTH, 1e6 + 110 * SCORES
    for group, rows in groups_of(group_report(truth, predicted, SITE, sample_weight=weights)):
        peers = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
        expected = [f(truth[rows], predicted[rows], sample_weight=weights[rows]) for f in peers]
        assert group[["rmse", "mae", "r2"]].tolist() == pytest.approx(expected)


@weighted_or_not
def test_figures_of_three_classes_are_scikit_learns(weights):
    random = np.random.default_rng(1)
    odds = random.normal(size=(ROWS, 3))
    chances, truth = softmax(odds, axis=1), (odds + random.gumbel(size=odds.shape)).argmax(axis=1)
    report = group_report(truth, odds.argmax(1), SITE, y_score=chances, sample_weight=weights)
    for group, rows in groups_of(report):
        y, by = truth[rows], {"sample_weight": weights[rows]}
        recalls = metrics.recall_score(y, odds.argmax(1)[rows], average=None, **by)
        assert group[["recall_0", "recall_1", "recall_2"]].tolist() == pytest.approx(recalls)
        assert group["log_loss"] == pytest.approx(metrics.log_loss(y, chances[rows], **by))


@weighted_or_not
@pytest.mark.parametrize(
    ("loss", "peer"),
    [(LogLoss(), metrics.d2_log_loss_score), (BrierLoss(), metrics.d2_brier_score)],
)
def test_skill_is_scikit_learns_d2(loss, peer, weights):
    rate, scores = np.average(TRUTH, weights=weights), np.column_stack([1 - SCORES, SCORES])
    rows = Examples(pd.DataFrame(index=range(ROWS)), TRUTH, Sampling.of(ROWS, weights))
    predictions = Predictions(rows, Target((0, 1), 1), scores, TRUTH, np.array([1 - rate, rate]))
    value, _ = skill(predictions, loss)
    assert value == pytest.approx(peer(TRUTH, SCORES, sample_weight=weights))


@pytest.mark.parametrize("rows_a_person", [1, 5])
def test_intervals_hold_the_truth_for_a_rare_outcome(rows_a_person):
    random = np.random.default_rng(2)

    def report(people):
        chances = expit(random.normal(-3, 1.3, people))
        y, p, ids = (
            np.repeat(each, rows_a_person)
            for each in (random.random(people) < chances, chances, np.arange(people))
        )
        return group_report(y, p > 0.1, y_score=p, ids=ids).iloc[0]

    truth, runs = report(200_000), pd.DataFrame([report(600) for _ in range(200)])
    for name in ("auc", "log_loss", "brier", "precision", "calibration_ratio", "calibration_slope"):
        holds = (runs[f"{name}_low"] <= truth[name]) & (truth[name] <= runs[f"{name}_high"])
        assert holds.mean() >= 0.92, name
    assert (runs["auc_high"] - runs["auc_low"]).mean() < 1.3 * 3.92 * runs["auc"].std()


def test_the_group_to_mend_is_the_miscalibrated_one_and_not_the_one_with_most_outcomes():
    random = np.random.default_rng(3)
    ward = pd.Series(random.choice(["frail", "fit", "misjudged"], 30_000), name="ward")
    chances = expit(random.normal(np.where(ward == "frail", -0.5, -3), 1))
    truth, scores = random.random(30_000) < chances, chances / np.where(ward == "misjudged", 2, 1)
    report = group_report(truth, scores > 0.5, ward, y_score=scores).set_index("group")
    assert report["risk"].idxmax() == report["log_loss"].idxmax() == "ward = frail"
    assert report["mendable_loss"].idxmax() == "ward = misjudged"
    assert report["mendable_loss_low"]["ward = frail"] < 0


def test_what_is_undefined_is_not_zero():
    truth = TRUTH * (SITE != "c")
    report = group_report(truth, SELECTED * (SITE != "b"), SITE, y_score=SCORES).set_index("group")
    assert report.loc["site = c", ["auc", "true_positive_rate", "calibration_slope"]].isna().all()
    assert np.isnan(report.loc["site = b", "precision"])
    deciles = group_report(TRUTH, SELECTED, y_score=1 + SCORES * 10 // 1).iloc[0]
    assert deciles["auc"] == pytest.approx(metrics.roc_auc_score(TRUTH, SCORES * 10 // 1))
    assert deciles[["log_loss", "brier", "calibration_ratio", "mendable_loss"]].isna().all()


@pytest.mark.parametrize(
    ("gap", "status"),
    [
        (Gap(0.02, 0.0, 0.04), "met"),
        (Gap(0.02, 0.0, 0.09), "inconclusive"),
        (Gap(0.07, 0.03, 0.11), "inconclusive"),
        (Gap(0.1, 0.06, 0.14), "missed"),
        (Gap(), "inconclusive"),
    ],
)
def test_a_tolerance_is_met_only_if_the_whole_interval_is_within_it(gap, status):
    assert gap.status(0.05) == status


@pytest.mark.parametrize("selected", [np.zeros(ROWS, bool), (SCORES > 0.7) & (SITE != "a")])
def test_selecting_nobody_or_shutting_a_group_out_is_no_success(selected):
    levels = by_level(SITE.factorize()[0], Sampling.of(ROWS))
    gap = measure_gap("demographic_parity", np.asarray(selected), TRUTH == 1, levels)
    assert gap.high < 0.05
    assert (gap.status(0.05), gap.meets(0.05)) == ("vacuous", False)


def test_a_group_with_too_few_positives_to_compare_can_still_be_shut_out():
    is_small = np.arange(ROWS) < 100
    levels = by_level(np.where(is_small, 2, np.arange(ROWS) % 2), Sampling.of(ROWS))
    gap = measure_gap("equal_opportunity", (SCORES > 0.1) & ~is_small, TRUTH == 1, levels)
    assert gap.gap < 0.1
    assert gap.status(0.5) == "vacuous"


@pytest.mark.parametrize("none", [[0, 0, 0], [False] * 3])
def test_a_batch_without_a_positive_has_a_log_loss_and_no_auc(none):
    (everyone,) = group_report(none, none, y_score=[0.1, 0.1, 0.1]).itertuples()
    assert everyone.log_loss == pytest.approx(-np.log(0.9))
    assert np.isnan(everyone.auc)
