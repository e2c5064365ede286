"""Several files for one partner."""

import numpy as np
import pandas as pd
import pytest

from fairsieve import InputError
from tests.support import configured, lenders, screen_files, write


def monthly(tables, folder):
    """Each partner gets a folder of three files, and an entry with its name."""
    for name, table in tables.items():
        parts = np.array_split(np.arange(len(table)), 3)
        write({f"2024-0{n + 1}": table.iloc[rows] for n, rows in enumerate(parts)}, folder / name)
    return [{"path": str(folder / name), "name": name} for name in tables]


def records(sources, **settings):
    result = screen_files(configured("", sources=sources, **settings)).result
    return {source.name: source for source in result.sources}


def test_named_files_give_the_verdicts_and_the_split_of_one_file(tmp_path):
    tables = lenders(4, flipped=["s2"])
    apart = screen_files(configured("", sources=monthly(tables, tmp_path)))
    whole = screen_files(configured(write(tables, tmp_path / "whole")))
    assert [(s.name, s.rows, s.reason) for s in apart.result.sources] == [
        (s.name, s.rows, s.reason) for s in whole.result.sources
    ]
    np.testing.assert_array_equal(*(each.table.gather().meta["part"] for each in (apart, whole)))
    assert [file.rows for file in apart.result.sources[0].files] == [200] * 3
    last = apart.table.by_source["s0"].gather().meta.iloc[-1]
    assert (last["source"], last["file"], last["line"]) == (
        "s0",
        str(tmp_path / "s0/2024-03.csv"),
        201,
    )


def test_a_partners_many_files_have_one_vote_on_the_schema(tmp_path):
    tables = lenders(3)
    sources = monthly({"s0": tables.pop("s0").drop(columns="age")}, tmp_path)
    found = records([*sources, str(write(tables, tmp_path / "others"))])
    assert [record.verdict for record in found.values()] == ["quarantined", "trusted", "trusted"]


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda t: t.drop(columns="age"), "2024-02.csv: it lacks 'age'"),
        (lambda t: t.assign(age="old"), "2024-02.csv: column 'age' should hold numbers"),
        (lambda t: t.assign(repaid="maybe"), "2024-02.csv: column 'repaid' has 'maybe'"),
    ],
)
def test_a_broken_file_is_named_and_quarantines_its_source(tmp_path, damage, reason):
    sources, file = monthly(lenders(3, 90), tmp_path), tmp_path / "s1" / "2024-02.csv"
    damage(pd.read_csv(file)).to_csv(file, index=False)
    assert records(sources, filter="none")["s1"].reason.startswith(reason)


def test_a_file_that_does_not_show_its_date_order_takes_that_of_the_others(tmp_path):
    days = np.repeat(["25/01/2024", "01/02/2024", "03/04/2024"], 30)
    sources = monthly({"s0": lenders(1, 90)["s0"].assign(day=days)}, tmp_path)
    frame = screen_files(configured("", sources=sources)).table.gather().frame
    assert frame["day"].dt.month.unique().tolist() == [1, 2, 4]


def test_cumulative_deliveries_count_each_row_once_and_an_empty_one_is_no_fault(tmp_path):
    table = lenders(1)["s0"]
    write({"0": table[:0], "1": table[:200], "2": table[:400], "3": table}, tmp_path)
    record = records([{"path": str(tmp_path), "name": "north"}])["north"]
    assert (record.rows, record.rows_used) == (1200, 600)
    assert record.highlights == ["set aside 600 rows also in an earlier file, to count once"]


def test_one_named_table_in_several_files_may_have_a_source_column(tmp_path):
    table = (
        pd.concat(lenders(3, 90), names=["partner"])
        .reset_index("partner")
        .sample(frac=1, random_state=0)
    )
    found = records(monthly({"all": table}, tmp_path), source_column="partner")
    assert {name: record.rows for name, record in found.items()} == {"s0": 90, "s1": 90, "s2": 90}


def test_a_file_that_is_listed_twice_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"lists .*2024-01\.csv twice"):
        records(2 * monthly(lenders(1, 90), tmp_path))
