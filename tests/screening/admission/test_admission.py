"""Reading, the vote on the schema, and validation by the real Great Expectations."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from fairsieve.io.batches import batches_of
from fairsieve.screening.admission.admit import admit
from fairsieve.screening.admission.agree import read_and_agree
from fairsieve.table.storage.cache import Cache
from tests.support import configured, lenders, screened, write


@pytest.fixture
def tables():
    return {name: table[["sex", "age", "repaid"]] for name, table in lenders(3, 200).items()}


def with_value(table, column, value, rows=slice(7, 7)):
    changed = table.astype({column: object})
    changed.loc[rows, column] = value
    return changed


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda t: t.drop(columns="age"), "lacks 'age'"),
        (lambda t: t[:0], "no rows"),
        (lambda t: with_value(t, "age", "old"), "has (withheld) in 1 row, first at line 9"),
        (lambda t: with_value(t, "age", np.inf), "has 'inf' in 1 row, first at line 9"),
        (lambda t: t.assign(age="young"), "should hold numbers"),
        (
            lambda t: with_value(t, "repaid", "maybe"),
            "'repaid' has (withheld) in 1 row, first at line 9, ",
        ),
        (lambda t: t.assign(repaid=None), "'repaid' has no values"),
        (lambda t: t.assign(sex=(t["sex"] == "Male") * 1), "map them with `values`"),
    ],
)
def test_a_broken_source_is_quarantined_and_the_rest_go_on(tables, tmp_path, damage, reason):
    tables["s0"] = damage(tables["s0"])
    records = screened(write(tables, tmp_path))
    assert [record.verdict for record in records.values()] == ["quarantined", "trusted", "trusted"]
    assert reason in records["s0"].reason
    assert "s0.csv" in records["s0"].reason


def test_an_unreadable_source_keeps_its_hash(tables, tmp_path):
    (write(tables, tmp_path) / "noise.csv").write_bytes(b"\0\1\2" * 99)
    record = screened(tmp_path, filter="none")["noise"]
    assert record.verdict == "quarantined"
    assert record.sha256 == hashlib.sha256(b"\0\1\2" * 99).hexdigest()


def test_gaps_are_warnings_and_rows_without_a_target_are_counted(tables, tmp_path):
    tables["s0"] = with_value(tables["s0"], "repaid", None, slice(0, 9)).assign(age=None, memo="x")
    record = screened(write(tables, tmp_path), filter="none")["s0"]
    assert (record.verdict, record.rows, record.rows_without_target) == ("trusted", 200, 10)
    assert record.warnings == [
        "column 'age' has no values",
        "left out 'memo', which most sources do not have",
        "set aside 10 rows without a target",
    ]


@pytest.mark.parametrize(("severity", "verdict"), [("hard", "quarantined"), ("soft", "trusted")])
def test_users_expectations_are_hard_or_soft(tables, tmp_path, severity, verdict):
    tables["s1"] = with_value(tables["s1"], "age", 140)
    between = {"type": "expect_column_values_to_be_between", "column": "Age", "max_value": 110}
    own = [between | {"severity": "soft"}, between | {"severity": severity}]
    records = screened(write(tables, tmp_path), filter="none", expectations=own)
    assert records["s1"].verdict == verdict
    assert "'140' in 1 row" in records["s1"].warnings[0]
    assert not records["s0"].warnings


def test_a_check_that_errors_does_not_pass(tables, tmp_path):
    own = {"type": "expect_column_mean_to_be_between", "column": "sex", "severity": "soft"}
    records = screened(
        write(tables, tmp_path), filter="none", expectations=[own | {"min_value": 0}]
    )
    assert "could not be checked" in records["s0"].warnings[0]


def test_validations_in_threads_each_see_their_own_table(tables, tmp_path):
    many = {
        f"s{n:02}": tables["s0"].assign(repaid=None) if n % 3 else tables["s0"] for n in range(12)
    }
    config = configured(write(many, tmp_path))
    agreed = read_and_agree(config, Cache())
    with ThreadPoolExecutor(6) as threads:
        admitted = list(threads.map(lambda source: admit(source, config, Cache()), agreed.sources))
    assert [each.record.verdict == "trusted" for each in admitted] == [True, False, False] * 4


def test_one_table_with_a_source_column_gives_the_verdicts_of_separate_files(tmp_path):
    tables = lenders(flipped=["s1", "s2"])
    table = pd.concat(tables, names=["partner"]).reset_index("partner")
    together = screened(write({"all": table}, tmp_path / "one"), source_column="partner")
    apart = screened(write(tables, tmp_path / "many"))
    assert [(r.name, r.rows, r.reason) for r in together.values()] == [
        (r.name, r.rows, r.reason) for r in apart.values()
    ]


def test_other_spellings_are_reconciled_and_listed(tables, tmp_path):
    clean = screened(write(tables, tmp_path / "clean"))
    table = tables["s0"]
    tables["s0"] = pd.DataFrame(
        {
            "Repaid": table["repaid"] == "yes",
            " AGE": table["age"] * 1.0,
            "sex": table["sex"].str.lower() + " ",
        }
    )
    saved = screened(write(tables, tmp_path / "saved"))
    assert [r.reason for r in saved.values()] == [r.reason for r in clean.values()]
    assert "in 'sex', read 'female' as 'Female', 'male' as 'Male'" in saved["s0"].notes
    assert "read column 'AGE' as 'age'" in saved["s0"].notes


def test_a_file_that_changes_while_it_is_read_is_quarantined(tmp_path, monkeypatch):
    write(lenders(3), tmp_path)
    growing, status = tmp_path / "s1.csv", os.fstat

    def status_then_append(descriptor):
        found = status(descriptor)
        if found.st_ino == growing.stat().st_ino:
            growing.write_text(growing.read_text() + "\n")
        return found

    monkeypatch.setattr(os, "fstat", status_then_append)
    sources = screened(tmp_path)
    assert (sources["s1"].verdict, sources["s1"].sha256) == ("quarantined", "")
    assert "s1.csv: it changed while it was being read" in sources["s1"].reason


def test_the_hash_is_that_of_the_bytes_used_even_if_the_file_is_replaced(tmp_path, monkeypatch):
    write(lenders(1), tmp_path)
    original = (tmp_path / "s0.csv").read_bytes()

    def replace_then_parse(*arguments):
        write(lenders(1, rows=50), tmp_path)
        return batches_of(*arguments)

    monkeypatch.setattr("fairsieve.table.reading.reader.batches_of", replace_then_parse)
    source = screened(tmp_path)["s0"]
    assert (source.rows, source.sha256) == (600, hashlib.sha256(original).hexdigest())
