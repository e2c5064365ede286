import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from fairsieve.errors import DataWarning, ServiceError
from fairsieve.io.unstructured import as_prose, as_vectors
from fairsieve.table.storage.blobs import Damaged
from fairsieve.table.storage.cache import _code_version
from fairsieve.table.storage.frames import Held, hold, load
from fairsieve.table.storage.store import open_store, tidy


@dataclass(frozen=True)
class Entry:
    held: Held


def keep(store, key, built=None):
    def build(folder):
        if built is not None:
            built.append(key)
        return Entry(hold(pd.DataFrame({"x": np.random.default_rng(key).random(10_000)}), folder))

    return store.cache.remembered(Entry, key, build)


def files_in(folder, pattern="*"):
    return [each for each in folder.rglob(pattern) if each.is_file() and each.name != "clock"]


@pytest.mark.parametrize("rows", [slice(None), slice(0), slice(2, 3)])
def test_every_kind_of_column_comes_back_as_it_was(tmp_path, rows):
    frame = pd.DataFrame(
        {
            "number": [1.5, np.nan, -0.0],
            "text": pd.Categorical(["b", "ä", None]),
            "date": pd.to_datetime(["2024-01-31", None, "1948-03-25"]).as_unit("us"),
            "prose": as_prose(pd.Series(["a b", None, "c"])),
            "vector": as_vectors(pd.Series([[1.0, 2.0], None, [3.0, 4.0]])),
            "line": [7.0, 8.0, 9.0],
        }
    ).set_axis(pd.Index([2, 3, 9], name="line"))[rows]
    stored = load(hold(frame, str(tmp_path)))
    pd.testing.assert_frame_equal(stored, frame, check_categorical=rows == slice(None))


@pytest.mark.parametrize("pattern", ["*.parquet", "entry.json"])
@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:-9], lambda b: b"", lambda b: b"[]", lambda b: b.replace(b"a", b"b"), None],
)
def test_a_damaged_entry_is_rebuilt(tmp_path, pattern, damage):
    built = []
    with open_store(str(tmp_path), 1) as store:
        first = keep(store, 1, built)
        assert (keep(store, 1, built), built) == (first, [1])
        (file,) = files_in(tmp_path, pattern)
        file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
        assert (keep(store, 1, built), built) == (first, [1, 1])
        assert first.held.read()


def test_a_file_that_changes_during_a_run_is_never_used(tmp_path):
    held = hold(pd.DataFrame({"x": [1.0]}), str(tmp_path))
    other = hold(pd.DataFrame({"x": [2.0]}), str(tmp_path))
    (tmp_path / f"{held.sha256}.parquet").write_bytes(other.read())
    with pytest.raises(Damaged, match="removed or changed during the run"):
        load(held)


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_the_limit_removes_what_was_used_longest_ago(tmp_path, scheme):
    storage, built = f"{scheme}{tmp_path}", []
    with open_store(storage, 1) as store:
        for key in (1, 2, 3, 1):
            keep(store, key)
    size = tidy(storage, 1).kept
    assert tidy(storage, 0.7 * size / 1e9).kept == pytest.approx(size * 2 / 3, rel=0.01)
    with open_store(storage, 0) as store:
        for key in (1, 2, 3):
            keep(store, key, built)
    assert (built, tidy(storage, 1).kept) == ([2], 0)


def test_what_a_run_is_using_outlasts_another_runs_tidying(tmp_path):
    with open_store(str(tmp_path), 0) as store:
        entry = keep(store, 1)
        assert tidy(str(tmp_path), 0).removed == 0
        assert entry.held.read()
    assert not files_in(tmp_path)


def test_the_next_run_cleans_up_after_a_killed_one(tmp_path):
    killed = f"""
import os, pandas as pd
from fairsieve.table.storage.frames import hold
from fairsieve.table.storage.store import open_store
with open_store({str(tmp_path)!r}, 1) as store:
    hold(pd.DataFrame({{"x": [1]}}), store.folder)
    store.cache.remembered(int, 1, lambda folder: [hold(pd.DataFrame(), folder), os._exit(0)])
"""
    subprocess.run([sys.executable, "-c", killed], check=True)
    assert len(files_in(tmp_path, "*.parquet")) == 2
    with open_store(str(tmp_path), 1):
        pass
    assert not files_in(tmp_path)


@pytest.mark.parametrize(("minutes", "remains"), [(5, True), (20, False)])
def test_a_run_on_another_machine_is_dead_once_it_is_silent(tmp_path, minutes, remains):
    (sign := tmp_path / "fairsieve-store/runs/abc/started").parent.mkdir(parents=True)
    sign.write_text(json.dumps({"host": "elsewhere", "folder": "/"}))
    os.utime(sign, (0, sign.stat().st_mtime - 60 * minutes))
    tidy(str(tmp_path), 1)
    assert sign.exists() == remains


def test_other_files_in_the_storage_are_left_alone(tmp_path):
    (own := tmp_path / "cache" / "mine" / "notes.txt").parent.mkdir(parents=True)
    own.write_text("mine")
    tidy(str(tmp_path), 0)
    assert own.exists()


@pytest.mark.parametrize("storage", ["{folder}/file/below", "nosuchscheme://bucket"])
def test_storage_that_refuses_is_named(tmp_path, storage):
    (tmp_path / "file").touch()
    with (
        pytest.raises(ServiceError, match=r"storage: cannot write to .*fairsieve-store"),
        open_store(storage.format(folder=tmp_path), 1),
    ):
        pass


def test_storage_that_ignores_a_deletion_is_not_called_empty(tmp_path, monkeypatch):
    monkeypatch.setattr(MemoryFileSystem, "rm", lambda *_, **__: None)
    storage = f"memory://{tmp_path}"
    with pytest.warns(DataWarning, match="rows stay there"), open_store(storage, 0) as store:
        keep(store, 1)
    with pytest.raises(ServiceError, match="kept files that were to be deleted"):
        tidy(storage, 0)


@pytest.mark.parametrize("module", ["io/cleaning.py", "screening/admission/validation.py"])
def test_the_cache_follows_code_outside_its_own_package(module, monkeypatch):
    before, read = _code_version(), Path.read_bytes

    def edited(path):
        return read(path) + (b"\n" if path.as_posix().endswith(module) else b"")

    monkeypatch.setattr(Path, "read_bytes", edited)
    assert _code_version.__wrapped__() != before
