import shutil
import sqlite3
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

from fairsieve import InputError
from fairsieve.config import load_config
from fairsieve.io.queries import fetch_query
from tests.support import configured, lenders, screen_files, screened, write


def sizes(folder, **settings):
    return {name: each.rows for name, each in screened(folder, filter="none", **settings).items()}


def test_subfolders_beside_files_are_named_as_skipped(tmp_path):
    write(lenders(1, 50), write(lenders(2, 50), tmp_path) / "late")
    (highlight,) = screened(tmp_path)["s0"].highlights
    assert "the subfolders 'late' were not read" in highlight


def test_a_folder_of_folders_has_a_source_in_each(tmp_path):
    for seed, name in enumerate("ab"):
        write(lenders(2, 50, seed), tmp_path / name)
    assert sizes(tmp_path) == {"a": 100, "b": 100}


@pytest.mark.parametrize("source_column", [None, "partner"])
def test_a_partitioned_table_gets_its_columns_back(tmp_path, source_column):
    table = pd.concat(lenders(2, 60), names=["partner"]).reset_index("partner")
    table.reset_index(drop=True).to_parquet(
        tmp_path, partition_cols=["partner", "sex"], index=False
    )
    (tmp_path / "_SUCCESS").touch()
    found = screen_files(configured(tmp_path, source_column=source_column, filter="none"))
    assert {each.name: each.rows for each in found.result.sources} == {"s0": 60, "s1": 60}
    assert (found.table.gather().frame["sex"] == "Male").sum() == (table["sex"] == "Male").sum()


def test_markers_are_no_sources_and_a_delta_table_is_refused(tmp_path):
    write(lenders(1, 50), tmp_path).joinpath("_SUCCESS").touch()
    assert sizes(tmp_path) == {"s0": 50}
    write(lenders(1, 5), tmp_path / "_delta_log")
    with pytest.raises(InputError, match="Delta"):
        sizes(tmp_path)


@pytest.mark.parametrize("inside", ["partners/*.csv", "partners", "partners/"])
def test_an_address_into_an_archive(tmp_path, inside):
    write(lenders(2, 50), tmp_path / "all" / "partners")
    archive = shutil.make_archive(tmp_path / "all", "zip", tmp_path / "all")
    assert sizes(f"zip://{inside}::{archive}") == {"s0": 50, "s1": 50}


def test_a_server_without_range_requests(tmp_path):
    """Python's own has none."""
    write({"a": lenders(1, 3000)["s0"].assign(pad="x" * 4000)}, tmp_path)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            found = [
                sizes(f"http://127.0.0.1:{server.server_port}/{n}") for n in ("a.csv", "*.csv")
            ]
        finally:
            server.shutdown()
    assert found == [{"a": 3000}] * 2


def test_an_azure_container_is_no_credential():
    address = "abfss://files@account.dfs.core.windows.net/partners"
    assert configured(address).sources[0].path == address


def test_a_query_keeps_bytes_and_digits_and_can_change_nothing(tmp_path, monkeypatch):
    rows = [
        (2**62 + n if n else None, bytes([n % 2, 255]), n % 2, "FM"[n % 3 > 0]) for n in range(40)
    ]
    with closing(sqlite3.connect(tmp_path / "db")) as database, database:
        database.execute("create table loans (account, token, repaid, sex)")
        database.executemany("insert into loans values (?, ?, ?, ?)", rows)
    monkeypatch.setenv("URL", f"sqlite:///{tmp_path}/db")
    queries = {"a": "drop table loans", "b": "select * from loans"}
    sources = [
        {"name": name, "query": each, "url_variable": "URL"} for name, each in queries.items()
    ]
    found = screen_files(configured("", sources=sources))
    frame = found.table.gather().frame
    assert "readonly" in found.result.sources[0].reason
    assert (frame["account"].nunique(), set(frame["token"])) == (39, {"00ff", "01ff"})


def test_dates_in_a_configuration_bound_an_expectation(tmp_path):
    tables = {name: table.assign(day="2024-03-01") for name, table in lenders(2, 50).items()}
    tables["s1"].loc[3, "day"] = "2019-01-01"
    write(tables, tmp_path / "partners")
    (file := tmp_path / "run.yaml").write_text(
        "sources: partners\ntarget: repaid\nread: {missing: [1900-01-01]}\n"
        "expectations:\n"
        "- {type: expect_column_values_to_be_between, column: day, min_value: 2020-01-01}\n"
    )
    sources = screen_files(load_config(file, {})).result.sources
    assert [each.verdict for each in sources] == ["trusted", "quarantined"]
    assert "on 'day' failed: (withheld) in 1 row, first at line 5" in sources[1].reason


def test_an_option_in_a_databases_url_is_not_quoted(monkeypatch):
    monkeypatch.setenv("URL", "sqlite://?timeout=hunter2")
    with pytest.raises(InputError, match="its query failed") as refusal:
        fetch_query("select 1", "URL")
    assert "hunter2" not in str(refusal.value)
