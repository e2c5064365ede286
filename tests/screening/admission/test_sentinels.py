"""Sentinels in a numeric target are named and set aside, and honest tails are kept."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.pipeline import FittedPool
from fairsieve import MultiGroupRegressor, group_report, screen_sources
from fairsieve.config import load_monitoring
from fairsieve.errors import DataWarning
from fairsieve.runtime.audit import audit
from fairsieve.runtime.monitor import check
from fairsieve.table.sentinels import find_sentinels, pooled, value_tally
from tests.support import configured, deal, screen_files, screened, write

HONEST = {
    "normal": lambda r, n: r.normal(100, 20, n).round(1),
    "counts": lambda r, n: r.poisson(1, n),
    "whole numbers around zero": lambda r, n: r.normal(6, 2.5, n).round(),
    "overdispersed counts": lambda r, n: r.negative_binomial(0.1, 0.02, n),
    "incomes": lambda r, n: r.lognormal(7, 1, n).round(2),
    "very skewed claims": lambda r, n: r.lognormal(7, 3, n).round(),
    "Pareto": lambda r, n: r.pareto(1.1, n),
    "profits and losses": lambda r, n: r.standard_t(1.5, n),
    "mostly zero": lambda r, n: (r.random(n) < 0.03) * r.lognormal(8, 2, n).round(2),
    "top-coded": lambda r, n: r.lognormal(11, 1.3, n).round().clip(0, 999999),
    "rare large claims": lambda r, n: np.where(
        r.random(n) < 0.01, r.lognormal(10.5, 1, n), r.gamma(2, 500, n)
    ),
    "prices": lambda r, n: r.choice([9, 19, 29, 49, 999], n, p=[0.3, 0.3, 0.2, 0.15, 0.05]),
}
SETTINGS = {"target": "cost", "protected": "sex"}


def sentinels(*sources):
    return set(find_sentinels(pooled(map(value_tally, sources))))


@pytest.mark.parametrize("kind", HONEST)
def test_an_honest_tail_has_no_sentinels(kind):
    random = np.random.default_rng(0)
    for rows in [30, 300, 5000] * 10:
        assert not sentinels(*np.array_split(HONEST[kind](random, rows), 3))


@pytest.mark.parametrize(
    ("kind", "planted"),
    [
        ("normal", [999999] * 5),
        ("normal", [9999.99]),
        ("normal", [-999] * 900),
        ("normal", [-1, -1]),
        ("normal", [-999, 999, 9998, 999999, 123456789, 3.4e38, -1e308]),
        ("normal", [5000] * 4),
        ("normal", [54321]),
        ("counts", [99] * 20),
        ("counts", [-9]),
        ("counts", [2**31 - 1]),
        ("incomes", [999999] * 5 + [-99]),
        ("incomes", [1e9]),
        ("very skewed claims", [-999] * 3),
        ("mostly zero", [-9999]),
    ],
    ids=lambda each: str(each)[:24],
)
def test_codes_and_absurd_values_are_found_in_one_source_or_in_all(kind, planted):
    random = np.random.default_rng(0)
    values = np.r_[HONEST[kind](random, 3000), planted]
    assert sentinels(*np.array_split(values, 3)) == set(planted)
    assert sentinels(*np.array_split(random.permutation(values), 3)) == set(planted)


@pytest.mark.parametrize(
    ("file", "column", "source"),
    [
        ("acs_income_sample", "PINCP", "STATE"),
        ("cps_earnings", "earnings", "region"),
        ("adult", "capital-gain", "race"),
    ],
)
def test_real_incomes_lose_no_rows(real_data, file, column, source):
    table = pd.read_csv(real_data / f"real/{file}.csv.gz", usecols=[column, source])
    assert not sentinels(*(own for _, own in table.groupby(source)[column]))


def costs(rows, seed=0):
    random = np.random.default_rng(seed)
    debt = random.normal(size=rows).round(2)
    cost = (100 + 20 * debt + random.normal(0, 10, rows)).round(1)
    return pd.DataFrame({"debt": debt, "sex": random.choice(["F", "M"], rows), "cost": cost})


@pytest.fixture
def tables():
    tables = deal(costs(1500), 3)
    tables["s0"].loc[:14, "cost"] = 999999
    tables["s1"].loc[[3, 40], "cost"] = -999, 123456789
    return tables


def test_they_are_named_by_file_and_line_and_counted(tables, tmp_path):
    records = screened(folder := write(tables, tmp_path), **SETTINGS)
    assert [(s.verdict, s.rows_with_sentinel, s.rows_used) for s in records.values()] == [
        ("trusted", 15, 485),
        ("trusted", 2, 498),
        ("trusted", 0, 500),
    ]
    assert records["s1"].warnings == [
        "set aside 2 rows whose 'cost' looks like a code for unknown (-999) or is far beyond all "
        "other values, at lines 5, 42 of s1.csv. If such values are real, set `keep_extremes`"
    ]
    kept = screened(folder, **SETTINGS, keep_extremes=True, filter="none")
    assert [each.rows_used for each in kept.values()] == [500] * 3


def test_no_part_of_the_split_and_no_bag_learns_or_tests_on_them(tables, tmp_path):
    sources = [str(write(tables, tmp_path / "partners"))]
    run = FittedPool.of(sources=sources, learners=["global"], guard=1, **SETTINGS).run()
    model = run.selected.model
    assert run.selected.groups["rmse"].iloc[0] == pytest.approx(10, abs=1.5)
    assert np.abs(model.guard.opinions(model.features(tables["s2"])) - 100).max() < 100

    new = write({"new": tables["s1"]}, tmp_path) / "new.csv"
    settings = {"model": "m", "sources": [str(new)], "target": "cost"}
    checked = check(model, load_monitoring(None, settings))
    assert (checked.status, checked.groups[0].rows_with_outcome) == ("completed", 498)
    assert any("lines 5, 42 of new.csv" in note for note in checked.notes)
    kept = check(model, load_monitoring(None, settings | {"keep_extremes": True}))
    assert kept.groups[0].rmse > 1e6


def test_a_test_file_is_judged_together_with_the_sources(tmp_path):
    test = costs(10, seed=1)
    test.loc[4, "cost"] = 9999.99
    file = str(write({"held": test}, tmp_path) / "held.csv")
    config = configured(write(deal(costs(600), 3), tmp_path / "partners"), **SETTINGS, test=file)
    notes = screen_files(config).result.notes
    assert any("test file, set aside 1 row" in n and "line 6 of held.csv" in n for n in notes)


def test_an_audit_sets_them_aside(tables, tmp_path):
    table = tables["s1"].assign(estimate=100 + 20 * tables["s1"]["debt"])
    file = write({"scored": table}, tmp_path) / "scored.csv"
    result = audit(configured(file, **SETTINGS, prediction="estimate"))
    assert (result.groups[0].rows, result.groups[0].rmse) == (498, pytest.approx(10, abs=1))
    assert any("lines 5, 42" in note for note in result.notes)
    kept = audit(configured(file, **SETTINGS, prediction="estimate", keep_extremes=True))
    assert kept.groups[0].rows == 500


def test_the_library_sets_them_aside_in_tables_and_warns_of_them_in_arrays(tables):
    verdicts = screen_sources(tables, "cost").verdicts
    assert list(verdicts["rows_used"]) == [485, 498, 500]
    assert "at rows 3, 40" in verdicts["notes"]["s1"]
    kept = screen_sources(tables, "cost", method="none", keep_extremes=True).verdicts
    assert list(kept["rows_used"]) == [500] * 3
    X, y = tables["s1"][["debt"]], tables["s1"]["cost"]
    with pytest.warns(DataWarning, match="positions 3, 40"):
        MultiGroupRegressor("linear").fit(X, y)
    with pytest.warns(DataWarning, match="positions 3, 40"):
        group_report(y, 100 + 20 * X["debt"])
