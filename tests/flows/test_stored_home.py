import json
import shutil
import sqlite3
from contextlib import closing

import pandas as pd

from fairsieve.flows.training import run_flow
from fairsieve.runtime.predict import predict_file
from tests.support import champion


def moved_home(stored, folder):
    """MLflow records where its artifacts are, so the store must be told of the move."""
    shutil.copytree(stored / "home", folder, ignore=shutil.ignore_patterns("mlflow.db"))
    with closing(sqlite3.connect(stored / "home/mlflow.db")) as old:
        script = "\n".join(old.iterdump()).replace("/tmp/loans/home", str(folder))
    with closing(sqlite3.connect(folder / "mlflow.db")) as new:
        new.executescript(script)
    return folder


def test_a_run_in_an_earlier_home_finds_its_previous_run_and_its_champion(
    release, tmp_path, monkeypatch
):
    monkeypatch.setenv("FAIRSIEVE_HOME", str(moved_home(release, tmp_path / "home")))
    predict_file("models:/loans@champion", str(release / "applicants.csv"), tmp_path / "scored.csv")
    expected = pd.read_csv(release / "models/champion.csv").drop(columns="mlflow", errors="ignore")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "scored.csv")[expected.columns], expected)

    before = json.loads((release / "result.json").read_text())
    result = run_flow(config=str(release / "loans.yaml"))
    assert (result.previous_run_id, result.changes) == (before["mlflow_run_id"], [])
    assert [each.detail for each in result.promotion.gates if not each.passed] == []
    assert (result.promotion.previous_champion, champion("loans")) == (1, 2)
    # The split is the one that the champion had, so all of its test rows can compare the two.
    assert (
        f"on {before['groups'][0]['rows']} rows that neither" in result.promotion.gates[-1].detail
    )
