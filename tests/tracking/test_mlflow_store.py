import sqlite3
from contextlib import closing
from importlib.metadata import version

import pytest

from fairsieve.errors import TrackingError
from fairsieve.tracking import registry
from fairsieve.tracking.runs import tracked_run
from fairsieve.tracking.store import require_reachable


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    return tmp_path / "mlflow.db"


def copy_of_a_store(database, monkeypatch, revision=None):
    """Under another name, since MLflow remembers the stores that it has opened."""
    require_reachable().create_experiment("kept")
    other = database.with_name("other.db")
    with (
        closing(sqlite3.connect(database)) as source,
        closing(sqlite3.connect(other)) as copy,
        copy,
    ):
        source.backup(copy)
        if revision:
            copy.execute("update alembic_version set version_num = ?", [revision])
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{other}")
    return other


def test_a_store_is_backed_up_before_another_version_opens_it(database, monkeypatch):
    other = copy_of_a_store(database, monkeypatch)
    require_reachable().create_experiment("later")
    require_reachable()
    (backup,) = other.parent.glob("*.before-*")
    assert backup.name == f"other.db.before-{version('mlflow')}"
    with closing(sqlite3.connect(backup)) as kept:
        assert {name for (name,) in kept.execute("select name from experiments")} == {
            "Default",
            "kept",
        }


def test_a_store_of_a_newer_version_names_the_one_to_install(database, monkeypatch):
    copy_of_a_store(database, monkeypatch, "ffffffffffff").with_suffix(".db.version").write_text(
        "9.1"
    )
    with pytest.raises(TrackingError, match=r"pip install mlflow==9\.1"):
        require_reachable()


def test_a_damaged_store_is_named(database):
    database.write_bytes(b"not a database at all" * 500)
    with pytest.raises(TrackingError, match=r"mlflow\.db is damaged"):
        require_reachable()


def test_a_promotion_does_not_wait_for_ever(database, monkeypatch):
    monkeypatch.setattr(registry, "_LONGEST_WAIT_SECONDS", 0)
    with tracked_run("e", "stuck", "run") as stuck:
        stuck.client.create_registered_model("m")
        stuck.client.create_model_version("m", "file:///x", stuck.id, {"gates": "undecided"})
        with pytest.raises(TrackingError, match=f"{stuck.id} has been deciding"):
            registry.Version(stuck.client, "m", 2, "later").await_turn()
