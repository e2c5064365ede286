"""No honest source is lost to the way that it was saved."""

import sqlite3

import numpy as np
import pandas as pd
import pytest

from fairsieve import InputError
from fairsieve.config import load_config
from fairsieve.runtime.init import write_config
from tests.support import ROOT, configured, lenders, save_somehow, screen_files, screened, write


def dated(tables):
    days = pd.date_range("2023-01-01", periods=300)
    towns = ["Liège", "Köln", "None"]
    return {
        n: t.assign(opened=np.resize(days, len(t)), town=np.resize(towns, len(t)))
        for n, t in tables.items()
    }


def outcome(folder):
    screening = screen_files(configured(folder))
    rows = [(s.name, s.rows, s.verdict, s.reason) for s in screening.result.sources]
    used = screening.table.gather()
    return rows, [(used.frame, used.meta["part"])]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    tables = dated(lenders(rows=300, flipped=["s4"]))
    return tables, outcome(write(tables, tmp_path_factory.mktemp("clean")))


@pytest.mark.parametrize("seed", range(5))
def test_sources_saved_in_any_ways_give_the_same_verdicts_rows_and_split(clean, tmp_path, seed):
    tables, (verdicts, trusted) = clean
    for place, (name, table) in enumerate(tables.items()):
        save_somehow(
            table, tmp_path / name, np.random.default_rng([seed, place]), respell=place < 2
        )
    found_verdicts, found_trusted = outcome(tmp_path)
    assert found_verdicts == verdicts
    for (frame, parts), (expected, expected_parts) in zip(found_trusted, trusted, strict=True):
        pd.testing.assert_frame_equal(frame, expected)
        np.testing.assert_array_equal(parts, expected_parts)


@pytest.mark.parametrize(("others", "survives"), [(["DE", "FR"], True), (["Bonn", "Lyon"], False)])
def test_na_is_a_country_among_codes_and_missing_among_words(tmp_path, others, survives):
    table = lenders(1, 90)["s0"].assign(place=["NA", *others] * 30)
    frame = screen_files(configured(write({"s0": table}, tmp_path))).table.partitions[0].frame
    assert frame["place"].isna().sum() == (0 if survives else 30)


def test_a_code_keeps_its_meaning_in_a_source_where_all_codes_are_numbers(tmp_path):
    codes = {"s0": ["01", "02"], "s1": ["01", "2A"], "s2": ["01", "02", "2A"]}
    tables = {n: t.assign(area=np.resize(codes[n], len(t))) for n, t in lenders(3, 60).items()}
    frame = screen_files(configured(write(tables, tmp_path))).table.partitions[0].frame
    assert frame["area"][:1].tolist() == ["01"]


def test_numbers_among_which_several_codes_have_a_letter_are_codes(tmp_path):
    diagnoses = [*map(str, range(400, 460)), "V57", "V58", "E888"]
    table = lenders(1, 126)["s0"].assign(diagnosis=diagnoses * 2)
    frame = screen_files(configured(write({"s0": table}, tmp_path))).table.partitions[0].frame
    assert frame["diagnosis"].tolist() == diagnoses * 2


def test_other_units_are_named_and_a_setting_settles_them(tmp_path):
    tables = lenders(3, 300)
    tables["s0"]["income"] /= 1000
    assert "'income' may be in other units" in screened(write(tables, tmp_path))["s0"].reason
    sources = [
        {"path": str(tmp_path / "s0.csv"), "scale": {"income": 1000}},
        str(tmp_path / "s[12].csv"),
    ]
    assert screened(tmp_path, sources=sources)["s0"].verdict == "trusted"


def hazardous():
    return {
        name: table.assign(
            loan=[f"{name}-{n}" for n in table.index], closed=table["repaid"] == "yes", branch=name
        )
        for name, table in lenders(3, 300).items()
    }


def test_ids_leaks_and_source_names_are_warned_of(tmp_path):
    notes = screen_files(configured(write(hazardous(), tmp_path))).result.notes
    assert [note.split(".")[0].split(",")[0] for note in notes] == [
        "Column 'loan' identifies people or rows",
        "Column 'closed' gives the target away in 100% of the rows where repaid = no",
        "Column 'branch' merely names the source",
    ]


def test_an_id_in_several_sources_is_reported(tmp_path):
    tables = hazardous()
    tables["s1"].loc[0, "loan"] = "s0-7"
    notes = screen_files(configured(write(tables, tmp_path), id_column="loan")).result.notes
    assert "1 ID in more than one source, among 's0', 's1', first at line 9 in 's0'" in notes[-1]


def test_init_writes_a_configuration_that_runs_from_anywhere(tmp_path):
    tables = {
        name: table.rename(columns={"repaid": "Outcome"}) for name, table in hazardous().items()
    }
    warnings = write_config(
        {"sources": [str(write(tables, tmp_path / "in"))]}, tmp_path / "run.yaml"
    )
    assert any("gives the target away" in warning for warning in warnings)
    config = load_config(tmp_path / "run.yaml", {})
    assert (config.target, config.protected, config.groups, config.id_column) == (
        "Outcome",
        "sex",
        ("age",),
        "loan",
    )
    assert len(screen_files(config).table.sources) == 3
    with pytest.raises(InputError, match="exists already"):
        write_config({"sources": [str(tmp_path / "in")]}, tmp_path / "run.yaml")


@pytest.mark.parametrize(
    ("given", "protected", "groups"),
    [({}, ("sex", "race"), ("age",)), ({"protected": "sex"}, "sex", ("age", "race"))],
)
def test_init_protects_race_too_and_says_what_it_guessed(tmp_path, given, protected, groups):
    tables = {name: each.assign(race=each["sex"][::-1].array) for name, each in hazardous().items()}
    tables["s0"] = tables["s0"].rename(columns=str.upper)
    given = given | {"sources": [str(write(tables, tmp_path / "in"))], "target": "repaid"}
    warnings = write_config(given, tmp_path / "run.yaml")
    config = load_config(tmp_path / "run.yaml", {})
    assert (config.protected, config.groups) == (protected, groups)
    guessed = {each.split("`")[1] for each in warnings if "is a guess" in each}
    assert guessed == {"protected", "groups"} - given.keys()


def test_a_query_is_a_source(tmp_path, monkeypatch):
    with sqlite3.connect(tmp_path / "loans.db") as database:
        lenders(1)["s0"].to_sql("loans", database, index=False)
    monkeypatch.setenv("LOANS", f"sqlite:///{tmp_path / 'loans.db'}")
    query = {
        "name": "office",
        "query": "select * from loans where sex like 'F%'",
        "url_variable": "LOANS",
    }
    assert (
        screened(tmp_path, sources=[query])["office"].rows
        == (lenders(1)["s0"]["sex"] == "Female").sum()
    )


@pytest.mark.parametrize(
    "address", ["sftp://me:hunter2@127.0.0.1/a.csv", "https://127.0.0.1/a.csv?sig=hunter2"]
)
def test_a_secret_in_an_address_is_refused_without_being_shown(address):
    with pytest.raises(InputError, match="credentials in the environment") as refusal:
        configured(address)
    assert "hunter2" not in str(refusal.value)


def test_the_four_hospitals(real_data):
    config = load_config(
        ROOT / "conf" / "hospitals.yaml", {"sources": [str(real_data / "real" / "heart")]}
    )
    sources = {source.name: source for source in screen_files(config).result.sources}
    assert [(s.rows, s.verdict) for s in sources.values()] == [
        (n, "trusted") for n in (303, 294, 123, 200)
    ]
    assert "every chol value is 0, unlike in most sources" in sources["switzerland"].notes
