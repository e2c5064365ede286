"""Faults in a column or a period are named as such, and the rest of a source can be salvaged."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest

from benchmarks.breakage import ColumnFault, with_fault
from fairsieve import screen_sources
from tests.support import deal, lenders

MAY = "2023-05-01 <= day < 2023-06-01"
COLUMNS = {"swapped": ["debt_ratio", "history_years"], "remapped": ["grade"], "constant": ["grade"]}


def dated(count=5, rows=4800):
    """With a grade that goes with the debt, as real columns go with each other."""
    random, tables = np.random.default_rng(3), {}
    for name, table in lenders(count, rows).items():
        grade = np.digitize(table["debt_ratio"] + random.normal(0, 0.1, rows), [0.3, 0.5])
        days = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(365, size=rows), "D")
        tables[name] = table.assign(grade=np.array(list("ABC"))[grade], day=days)
    return tables


def in_months(table, *months):
    return table["day"].dt.month.isin(months).to_numpy()


def broken(table, fault, *months):
    where = in_months(table, *months or range(1, 13))
    return with_fault(
        table, fault, COLUMNS.get(fault, ["debt_ratio"]), where, np.random.default_rng(0)
    )


def screen(sources, **settings):
    return screen_sources(sources, "repaid", "sex", time_column="day", **settings)


def places(screening):
    return sorted(
        screening.findings[["source", "column", "rule"]].itertuples(index=False, name=None)
    )


@pytest.mark.parametrize("months", [(), (5,)], ids=["all rows", "May"])
@pytest.mark.parametrize("fault", get_args(ColumnFault))
def test_the_column_and_the_month_are_named(fault, months):
    sources = dated()
    screening = screen(sources | {"s2": broken(sources["s2"], fault, *months)})
    rule = MAY if months else None
    assert places(screening) == [
        ("s2", column, rule) for column in COLUMNS.get(fault, ["debt_ratio"])
    ]
    assert set(screening.findings["kind"]) == {"constant" if fault == "zeros" else fault}
    assert set(screening.findings["rows"]) == {in_months(sources["s2"], *months or range(13)).sum()}
    # The labels do not depend on the grade, and missing values are blank already.
    is_harmless = fault in ("constant", "remapped", "missing")
    assert set(screening.findings["action"]) == {"note" if is_harmless else "blank"}
    assert screening.verdicts.loc["s2", "verdict"] == ("trusted" if is_harmless else "trimmed")
    assert set(screening.verdicts["rows_used"]) == {4800}


def test_a_column_that_only_the_labels_depend_on_is_told_from_the_labels():
    sources = lenders(rows=3000)
    for column in ("history_years", "repaid"):
        shuffled = sources["s2"].assign(**{column: sources["s2"][column].to_numpy()[::-1]})
        assert places(screen_sources(sources | {"s2": shuffled}, "repaid")) == [
            ("s2", column, None)
        ]


def test_a_fault_in_a_column_that_does_not_matter_is_a_note():
    sources = dated()
    sources["s2"] = with_fault(sources["s2"], "zeros", ["age"], in_months(sources["s2"], 5), None)
    screening = screen(sources)
    assert places(screening) == [("s2", "age", MAY)]
    assert screening.trusted == list(sources)
    assert f"where {MAY}, age is 0 in 100% of the rows" in screening.verdicts.loc["s2", "notes"]


def flipped(table, where):
    return table.assign(
        repaid=table["repaid"].mask(where, table["repaid"].map({"yes": "no", "no": "yes"}))
    )


def test_labels_that_are_wrong_in_one_month():
    sources = dated()
    sources["s2"] = flipped(sources["s2"], in_months(sources["s2"], 5))
    assert places(screen(sources)) == [("s2", "repaid", MAY)]


def test_periods_of_numbers():
    sources = dated()
    sources["s2"] = broken(sources["s2"], "units", 1)
    numbered = {name: table.assign(day=table["day"].dt.month) for name, table in sources.items()}
    assert places(screen(numbered)) == [("s2", "debt_ratio", "day < 2")]


@pytest.mark.parametrize("drifting", [5, 3])
def test_drift_that_most_share_is_a_note(drifting):
    sources = dated()
    for name in list(sources)[:drifting]:
        late = in_months(sources[name], 10, 11, 12)
        sources[name] = sources[name].assign(income=sources[name]["income"] * np.where(late, 3, 1))
    screening = screen(sources)
    assert screening.findings.empty
    assert "change over time together, in 'income'" in screening.notes[0]


ODD = {
    "starts late": lambda t: t[in_months(t, 11, 12)],
    "has gaps": lambda t: t[in_months(t, 1, 2, 7, 12)],
    "a few rows": lambda t: t[:40],
    "no times": lambda t: t.assign(day=t["day"].where(t.index < 3)),
    "one wild time": lambda t: t.assign(
        day=t["day"].mask(t.index == 0, pd.Timestamp("1900-01-01"))
    ),
    "alone in later months": lambda t: t.assign(day=t["day"] + pd.Timedelta("200D")),
}


@pytest.mark.parametrize("oddity", ODD)
def test_odd_histories_are_no_fault_and_hide_none(oddity):
    sources = dated(rows=2400)
    sources |= {"s0": ODD[oddity](sources["s0"]), "s2": broken(sources["s2"], "zeros", 5)}
    assert places(screen(sources)) == [("s2", "debt_ratio", MAY)]


def test_all_columns_categorical():
    sources = {
        name: table[["sex", "region", "grade", "repaid", "day"]].assign(
            history=np.where(table["history_years"] > 7, "long", "short")
        )
        for name, table in dated().items()
    }
    sources["s2"] = broken(sources["s2"], "remapped", 5)
    assert places(screen(sources)) == [("s2", "grade", MAY)]


def test_five_hundred_columns():
    noise = np.random.default_rng(0).integers(4, size=(4, 150, 500))
    sources = {
        n: t.join(pd.DataFrame(x).add_prefix("x"))
        for (n, t), x in zip(lenders(4, 150).items(), noise, strict=True)
    }
    assert screen_sources(sources, "repaid").trusted == list(sources)


def test_salvage_uses_the_rest_unless_it_is_turned_off():
    sources = dated(rows=2400)
    sources["s2"] = flipped(sources["s2"], in_months(sources["s2"], 5))
    good = np.sum(~in_months(sources["s2"], 5))
    salvaged, plain = screen(sources), screen(sources, salvage=False)
    assert plain.verdicts.loc["s2", ["verdict", "rows_used"]].tolist() == ["rejected", 0]
    assert salvaged.verdicts.loc["s2", ["verdict", "rows_used"]].tolist() == ["trimmed", good]
    assert [each.findings["action"].tolist() for each in (salvaged, plain)] == [
        ["set_aside"],
        ["reject"],
    ]
    assert "s2" not in salvaged.trusted
    assert salvaged.verdicts.loc["s2", "weight"] == pytest.approx(good / (good + 4 * 2400))


def test_a_broken_column_hides_no_wrong_labels():
    sources = dated()
    table = broken(sources["s2"], "zeros", 5)
    twice = screen(sources | {"s2": flipped(table, in_months(table, 9))})
    assert twice.findings["action"].tolist() == ["blank", "set_aside"]
    assert twice.verdicts.loc["s2", "rows_used"] == np.sum(~in_months(table, 9))
    throughout = screen(sources | {"s2": flipped(table, table.index >= 0)})
    assert throughout.verdicts.loc["s2", ["verdict", "rows_used"]].tolist() == ["rejected", 0]
    assert ("s2", "repaid", None) in throughout.findings[["source", "column", "rule"]].itertuples(
        index=False, name=None
    )


def test_other_filters_reject_whole_sources_and_cannot_say_where():
    screening = screen_sources(lenders(flipped=["s1"]), "repaid", method="flea", max_bad=1)
    assert places(screening) == [("s1", None, None)]
    assert screening.findings["action"].tolist() == ["reject"]


@pytest.mark.parametrize("as_numbers", [False, True])
def test_a_fault_is_placed_to_the_day(as_numbers):
    sources = dated()
    where = sources["s2"]["day"].between("2023-05-27", "2023-07-05").to_numpy()
    sources["s2"] = with_fault(sources["s2"], "zeros", ["debt_ratio"], where, None)
    if as_numbers:
        sources = {
            name: table.assign(day=table["day"].dt.day_of_year) for name, table in sources.items()
        }
    screening = screen(sources)
    rule = "147 <= day < 187" if as_numbers else "2023-05-27 <= day < 2023-07-06"
    assert places(screening) == [("s2", "debt_ratio", rule)]
    assert screening.findings[["rows", "action"]].to_numpy().tolist() == [[where.sum(), "blank"]]


@pytest.mark.parametrize("first", [4, 5, 2])
def test_good_months_are_never_the_finding(first):
    sources = dated()
    sources["s2"] = broken(sources["s2"], "zeros", *range(first, 13))
    rule = f"day >= 2023-{first:02}-01" if first > 2 else None
    assert places(screen(sources)) == [("s2", "debt_ratio", rule)]


def test_a_few_wild_values_are_the_columns_fault():
    sources = lenders(rows=1200)
    sources["s1"].loc[:30, "debt_ratio"] = -999
    screening = screen_sources(sources, "repaid")
    assert screening.findings[["source", "kind", "rows", "action"]].to_numpy().tolist() == [
        ["s1", "range", 31, "blank"]
    ]
    assert screening.findings["rule"][0].startswith("debt_ratio <")


def test_too_short_a_history_is_said():
    sources = {name: table.assign(day=table.index % 3) for name, table in lenders().items()}
    assert "not compared with their source's history" in screen(sources).notes[0]


@pytest.mark.parametrize("rows", ["date >= '2009-06'", "date < '2008-08'", "age < 35"])
def test_under_real_drift_a_partner_with_other_months_or_people_is_kept(real_data, rows):
    sources = deal(pd.read_csv(real_data / "real" / "bank.csv.gz").sample(20_000, random_state=0))
    screening = screen_sources(sources | {"s1": sources["s1"].query(rows)}, "y", time_column="date")
    assert screening.findings.empty
    assert "That is drift" in screening.notes[0]
