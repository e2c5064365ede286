"""The fit on all rows, the backtest, and outcomes that are not final."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.pipeline import FittedPool
from fairsieve import InputError
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling
from fairsieve.training.ripeness import find_fall
from tests.support import configured, screen_files, write

QUICK = {"target": "ill", "learners": "global", "base": "linear", "max_strata": 0, "refit": True}


def history(rows=6000, seed=0, level=lambda time: 0 * time, days=360):
    """The level is a function of the time, which runs from 0 to 1."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 2)).round(2), columns=["u", "v"])
    day = random.integers(days, size=rows)
    ill = random.random(rows) < expit(1.5 * table["u"] - 2.2 + level(day / days))
    return table.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"), ill=ill)


def unripe(table, since="2024-11-26"):
    is_lost = (table["day"] >= since) & (np.arange(len(table)) % 5 > 0)
    return table.assign(ill=table["ill"] & ~is_lost)


def run_on(table, folder, **settings):
    return FittedPool.of(sources=[str(write({"all": table}, folder))], **QUICK | settings).run()


def mean_risk(model, rows):
    return model.scores(rows)[:, 1].mean()


def test_the_model_that_ships_knows_what_only_the_test_rows_show(tmp_path):
    table = history().assign(ward="old")
    is_late = table["day"] > "2024-11-01"
    table.loc[is_late & (table["v"] > 1), ["ward", "ill"]] = ["new", True]
    run = run_on(table, tmp_path, time_column="day")
    rows = history(500, seed=1).assign(ward="new")
    assert (
        mean_risk(run.candidate.model, rows)
        < 0.4
        < 0.8
        < mean_risk(run.candidate.shipped.model, rows)
    )
    assert (run.result.refit.rows, run.result.split.train < 3700) == (6000, True)


def test_the_rows_of_a_test_file_never_train(tmp_path):
    table = history(2000).drop(columns="day")
    table[:500].to_csv(test := tmp_path / "test.csv", index=False)
    assert run_on(table, tmp_path / "sources", test=str(test)).result.refit.rows == 1500


@pytest.mark.parametrize(
    "rule",
    [{"recall": 0.7}, {"capacity": 0.2}, {"capacity": 0.2, "fairness": "demographic_parity"}],
    ids=str,
)
def test_the_cut_offs_of_the_refit_meet_their_aim_on_new_rows(tmp_path, rule):
    def people(rows, seed):
        table = history(rows, seed).drop(columns="day")
        return table.assign(sex=np.where(table["u"] + table["v"] > 0, "F", "M"))

    run = run_on(people(8000, 0), tmp_path, base="stack", protected="sex", **rule)
    new = people(40_000, 1)
    selected = pd.Series(run.candidate.shipped.model.predict(new).astype(str)).str.lower() == "true"
    reached = selected[new["ill"]].mean() if "recall" in rule else selected.mean()
    assert reached == pytest.approx(rule.get("recall") or rule["capacity"], abs=0.03)
    assert "fairness" not in rule or np.ptp(selected.groupby(new["sex"]).mean()) < 0.06
    assert run.result.threshold == run.candidate.shipped.model.decision.threshold


def test_without_drift_all_rows_count_alike(tmp_path):
    backtest = run_on(history(), tmp_path, time_column="day").result.backtest
    assert backtest.chosen == "alike"
    assert [each.start[:7] for each in backtest.periods] == [f"2024-{m:02}" for m in (8, 9, 10, 11)]


def test_a_level_that_drifts_is_taken_from_recent_rows(tmp_path):
    run = run_on(history(level=lambda time: 2 * time), tmp_path, time_column="day")
    present = history(20_000, seed=1, level=lambda time: 2 + 0 * time)
    assert run.result.backtest.chosen == "level"
    assert mean_risk(run.candidate.shipped.model, present) == pytest.approx(
        present["ill"].mean(), rel=0.12
    )
    assert mean_risk(run.candidate.model, present) < 0.8 * present["ill"].mean()


def test_a_random_split_gives_a_model_at_the_level_of_its_history(tmp_path):
    table = history(20_000, level=lambda time: 3.0 * (time > 0.85))
    table["v"] += 2 * (table["day"] > "2024-11-02")
    run = run_on(table, tmp_path, time_column="day", split="rows", refit=False)
    assert mean_risk(run.candidate.model, table) == pytest.approx(table["ill"].mean(), rel=0.03)


def test_a_relation_that_drifts_makes_recent_rows_count_for_more(tmp_path):
    table = history()
    table["u"] *= np.where(table["day"] > "2024-06-01", -1, 1)
    assert run_on(table, tmp_path, time_column="day").result.backtest.chosen == "weights"


def test_recency_never_learns_from_unripe_outcomes(tmp_path):
    rising = history(12_000, level=lambda time: 1.5 * time)
    run = run_on(unripe(rising), tmp_path, time_column="day")
    assert run.result.backtest.chosen != "alike"
    assert "2024-11-20" < run.result.unripe.since < "2024-12-02"
    before = rising[rising["day"].between("2024-10-15", "2024-11-25")]
    assert mean_risk(run.candidate.shipped.model, before) == pytest.approx(
        before["ill"].mean(), rel=0.15
    )


def test_a_delay_sets_recent_rows_aside_and_counts_them(tmp_path):
    table = unripe(history())
    result = run_on(table, tmp_path, time_column="day", outcome_delay=30).result
    recent = int((table["day"] > table["day"].max() - pd.Timedelta(days=30)).sum())
    assert (result.sources[0].rows_unripe, result.refit.rows) == (recent, 6000 - recent)
    assert result.unripe is None
    assert any(
        f"Set aside {recent} rows whose outcome is not final" in each for each in result.notes
    )


def test_a_delay_that_leaves_nothing_or_has_no_time_is_refused(tmp_path):
    folder, settings = write({"all": history(300)}, tmp_path), {"target": "ill", "protected": None}
    with pytest.raises(InputError, match="Shorten the delay"):
        screen_files(configured(folder, time_column="day", outcome_delay=400, **settings))
    with pytest.raises(InputError, match="outcome_delay needs the rows' times"):
        configured(folder, outcome_delay=30, **settings)


@pytest.mark.parametrize("days", [1, 2, 3])
def test_a_history_of_a_few_days_gets_a_model(tmp_path, days):
    run = run_on(history(1500, days=days), tmp_path, time_column="day", split="rows")
    assert run.result.chosen.auc > 0.75
    assert run.result.backtest is None  # Test rows from every day cannot judge a recency.


@pytest.mark.parametrize(
    ("level", "is_unripe", "share"),
    [
        (lambda time: 0 * time, False, 0.0),
        (lambda time: 0.5 * np.sin(40 * time), False, 0.0),
        (lambda time: 0 * time, True, 1.0),
    ],
    ids=["steady", "swinging", "unripe"],
)
def test_a_fall_is_told_from_chance_and_from_swings(level, is_unripe, share):
    def has_fall(seed):
        table = history(8000, seed, level)
        table = unripe(table) if is_unripe else table
        days = table["day"].dt.day_of_year.to_numpy(float)
        rows = Examples(table, table["ill"].to_numpy(int), Sampling.of(8000), times=days)
        return find_fall(rows, Target((0, 1), 1)) is not None

    assert np.mean(list(map(has_fall, range(40)))) == pytest.approx(share, abs=0.05)
