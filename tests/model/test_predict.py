"""A file that is scored in batches gives what it gives whole."""

import gzip
import io
import json
import sqlite3
import zipfile
from contextlib import closing
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from fairsieve import InputError
from fairsieve.errors import DataWarning
from fairsieve.io.batches import batches_of
from fairsieve.io.options import ReadOptions
from fairsieve.model import load_model
from fairsieve.runtime.predict import predict_file
from fairsieve.table.reading import reader
from tests.support import ROOT, lenders, save_somehow

ROWS = lenders(1, rows=1001)["s0"].assign(remark=['Liège, "Nord"\nand on', *[None] * 1000])


@pytest.fixture
def score(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "fairsieve").symlink_to(ROOT / "tests/stored/format-1/prepend")

    def scored(file, out="out.csv", reasons=0, **settings):
        config = tmp_path / "conf.yaml" if settings else None
        if config:
            config.write_text(json.dumps(settings))
        rows = predict_file(str(tmp_path), str(file), tmp_path / out, config, reasons)
        return rows, tmp_path / out

    return scored


def in_small_batches(monkeypatch):
    monkeypatch.setattr(reader, "BATCH_BYTES", 9000)


@pytest.mark.parametrize("seed", range(16))
def test_however_it_is_saved(seed, score, tmp_path, monkeypatch):
    save_somehow(ROWS, tmp_path / "rows", np.random.default_rng(seed), respell=seed % 2)
    (file,) = tmp_path.glob("rows.*")
    whole = pd.read_csv(score(file)[1])
    in_small_batches(monkeypatch)
    parts = list(batches_of(io.BytesIO(file.read_bytes()), ReadOptions(), reader.BATCH_BYTES))
    assert len(parts) > 2 or file.suffix == ".xlsx"
    rows, out = score(file)
    assert rows == len(ROWS)
    pd.testing.assert_frame_equal(pd.read_csv(out), whole)
    written = pd.read_parquet(score(file, "out.parquet")[1])
    assert written["prediction"].tolist() == whole["prediction"].tolist()


def test_compressed(score, tmp_path, monkeypatch):
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    whole = score(tmp_path / "rows.csv")[1].read_text()
    (tmp_path / "gzipped").write_bytes(gzip.compress((tmp_path / "rows.csv").read_bytes()))
    with zipfile.ZipFile(tmp_path / "zipped", "w") as archive:
        archive.write(tmp_path / "rows.csv")
    in_small_batches(monkeypatch)
    assert score(tmp_path / "gzipped")[1].read_text() == whole
    assert score(tmp_path / "zipped")[1].read_text() == whole


def test_parquet_keeps_its_types_whatever_the_first_rows_hold(score, tmp_path, monkeypatch):
    late = [None] * 1000
    table = ROWS.assign(
        fee=[*late, Decimal("1234.50")],
        flag=[*late, True],
        count=pd.array([*range(1000), None], "Int64"),
        region=ROWS["region"].astype("category"),
    )
    table.to_parquet(tmp_path / "rows.parquet")
    in_small_batches(monkeypatch)
    _, out = score(tmp_path / "rows.parquet", "out.parquet")
    given, written = (pq.read_table(each) for each in (tmp_path / "rows.parquet", out))
    assert written.select(given.column_names).to_pylist() == given.to_pylist()
    assert written.select(given.column_names).schema.types == given.schema.types


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (b"1,2\n", "line 1003 has 2 fields"),
        (b'1,"never closed\n', "line 1003 has 2 fields"),
        (b"\xe8\n", "starts in utf-8.*`encoding`"),
    ],
)
def test_a_late_fault_is_named_and_leaves_no_output(ending, message, score, tmp_path, monkeypatch):
    (tmp_path / "rows.csv").write_bytes(ROWS.to_csv(index=False).encode() + ending)
    in_small_batches(monkeypatch)
    with pytest.raises(InputError, match=f"rows.csv: .*{message}"):
        score(tmp_path / "rows.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "rows.csv"]


@pytest.mark.parametrize("name", ["scored.xlsx", "scored.JSON", "scored.csv.zip"])
def test_an_output_is_never_csv_under_another_formats_name(tmp_path, name):
    with pytest.raises(InputError, match="End its name in"):
        predict_file("model", "rows.csv", tmp_path / name)


PLAIN = ROWS.drop(columns="remark")[:60].assign(number=range(60))
MODEL = load_model(ROOT / "tests/stored/format-1/prepend")


def assert_scored_as_the_frame(out):
    written = pd.read_csv(out) if out.suffix == ".csv" else pd.read_parquet(out)
    written = written.astype({"number": int}).sort_values("number")
    expected = MODEL.predict(PLAIN, {"output": "scores"})
    chances = expected.filter(like="probability")
    np.testing.assert_allclose(written[chances.columns], chances)
    assert written["number"].tolist() == PLAIN["number"].tolist()
    return written


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_partition_folders_give_their_column(out, score, tmp_path):
    PLAIN.to_parquet(tmp_path / "table", partition_cols=["region"])
    written = assert_scored_as_the_frame(score(tmp_path / "table", out)[1])
    assert written["region"].tolist() == PLAIN["region"].tolist()


def test_files_may_order_and_spell_their_columns_differently(score, tmp_path):
    PLAIN[:30].to_csv(tmp_path / "a.csv", index=False)
    PLAIN.iloc[30:, ::-1].rename(columns=str.upper).to_csv(tmp_path / "b.csv", index=False)
    written = assert_scored_as_the_frame(score(tmp_path / "?.csv")[1])
    pd.testing.assert_frame_equal(written[PLAIN.columns], PLAIN, check_dtype=False)


def test_files_that_cannot_share_an_output_are_named(score, tmp_path):
    (folder := tmp_path / "new").mkdir()
    PLAIN.to_parquet(folder / "a.parquet")
    PLAIN.astype({"number": float}).to_parquet(folder / "b.parquet")
    with pytest.raises(InputError, match=r"b.parquet: .* other types .*'number'.*write CSV"):
        score(folder, "out.parquet")
    PLAIN.assign(extra=1).to_parquet(folder / "b.parquet")
    with pytest.raises(InputError, match=r"b.parquet: .*'extra'.*separately"):
        score(folder)
    with pytest.raises(InputError, match="is the file being scored"):
        score(folder, "new/b.parquet")
    assert not list(tmp_path.glob("out.*"))


def test_subfolders_that_are_left_out_get_a_warning(score, tmp_path):
    (tmp_path / "new" / "old").mkdir(parents=True)
    for file in ("new/a.csv", "new/old/b.csv"):
        PLAIN.to_csv(tmp_path / file, index=False)
    with pytest.warns(DataWarning, match="subfolders 'old' were not read"):
        assert score(tmp_path / "new")[0] == len(PLAIN)


def test_a_query_is_scored_by_its_name(score, tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "loans.db")) as connection:
        PLAIN.to_sql("loans", connection, index=False)
    monkeypatch.setenv("LOANS", f"sqlite:///{tmp_path}/loans.db")
    query = {"name": "new", "query": "select * from loans", "url_variable": "LOANS"}
    assert_scored_as_the_frame(score("new", sources=["absent.csv", query])[1])


@pytest.mark.parametrize("path", ["north", "north/*.csv", "north/../north/a.csv"])
@pytest.mark.parametrize("given", ["partner", "north", "north/a.csv"])
def test_a_source_keeps_its_own_settings(path, given, score, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "north").mkdir()
    theirs = PLAIN.assign(income=PLAIN["income"] / 4).rename(columns={"income": "Lohn"})
    theirs.to_csv("north/a.csv", index=False)
    own = {"name": "partner", "path": path, "rename": {"Lohn": "income"}, "scale": {"income": 4}}
    other = {"path": "south.csv", "scale": {"income": 12}}
    written = assert_scored_as_the_frame(score(given, reasons=2, sources=[other, own])[1])
    np.testing.assert_allclose(written["Lohn"], theirs["Lohn"])
    with pytest.raises(InputError, match="lacks 'income'"):
        score("north/a.csv", sources=[other])
