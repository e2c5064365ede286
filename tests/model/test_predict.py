"""A file that is scored in batches gives what it gives whole."""

import gzip
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from fairsieve.commands.predict import predict_file

from fairsieve import InputError
from fairsieve.io import batches
from fairsieve.io.options import ReadOptions
from tests.support import ROOT, lenders, save_somehow

ROWS = lenders(1, rows=1001)["s0"].assign(remark=['Liège, "Nord"\nand on', *[None] * 1000])


@pytest.fixture
def score(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "fairsieve").symlink_to(ROOT / "tests/stored/format-1/prepend")

    def scored(file, out="out.csv"):
        rows = predict_file(str(tmp_path), str(file), tmp_path / out)
        return rows, tmp_path / out

    return scored


def in_small_batches(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 9000)


@pytest.mark.parametrize("seed", range(16))
def test_however_it_is_saved(seed, score, tmp_path, monkeypatch):
    save_somehow(ROWS, tmp_path / "rows", np.random.default_rng(seed), respell=seed % 2)
    (file,) = tmp_path.glob("rows.*")
    whole = pd.read_csv(score(file)[1])
    in_small_batches(monkeypatch)
    parts = list(batches.read_batches(str(file), ReadOptions()))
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
