"""What a released format stored opens, and gives the results that it gave."""

import html
import json
import pickle
import subprocess
import sys

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from fairsieve.config import load_config
from fairsieve.model import load_model
from fairsieve.report.page import render
from fairsieve.results import Result
from fairsieve.runtime.predict import predict_file
from tests.support import ROOT

FOLDERS = sorted(path.parent for path in (ROOT / "tests" / "stored").glob("*/*/fairsieve.json"))
MODELS = ["champion", "regression", "three_classes", "fair_thresholds", "fair_penalty"]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_model_gives_the_scores_that_it_gave(folder):
    rows = pd.read_csv(folder.parent / "rows.csv")
    np.testing.assert_allclose(load_model(folder).scores(rows)[:, -1], rows[folder.name], atol=1e-9)
    if (name := f"{folder.name}_prediction") in rows:
        pd.testing.assert_series_equal(
            pd.Series(load_model(folder).predict(rows), name=name), rows[name]
        )


@pytest.mark.parametrize("name", MODELS)
def test_a_format_1_model_scores_the_same_by_each_route(format_1, name, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())  # MLflow adds the model's code to it.
    folder, rows = format_1 / "models" / name, format_1 / "applicants.csv"
    expected = pd.read_csv(folder.with_suffix(".csv"))
    served = mlflow.pyfunc.load_model(str(folder)).predict(pd.read_csv(rows))
    pd.testing.assert_series_equal(pd.Series(served, name="mlflow"), expected.pop("mlflow"))
    predict_file(str(folder), str(rows), tmp_path / "scored.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "scored.csv")[expected.columns], expected)


def test_pickled_estimators_predict_explain_and_fit_again(release):
    rows = pd.read_csv(release / "applicants.csv")
    for name, expected in json.loads((release / "estimators/expected.json").read_text()).items():
        model = pickle.loads((release / f"estimators/{name}.pickle").read_bytes())
        model, X = pickle.loads(pickle.dumps(model)), rows[model.feature_names_in_]
        assert model.rules_ == expected.pop("rules")
        for method, values in expected.items():
            pd.testing.assert_frame_equal(
                pd.DataFrame(getattr(model, method)(X).tolist()), pd.DataFrame(values), obj=name
            )
        assert len(clone(model).fit(X, expected["predict"]).predict(X)) == len(X)


def test_a_pickle_loads_in_a_process_that_has_imported_nothing(release):
    script = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).trusted)"
    output = subprocess.check_output([sys.executable, "-c", script, release / "screening.pickle"])
    assert output.strip() == b"['s0', 's1', 's2']"


def test_a_record_and_a_configuration_open_whole(format_1):
    stored = json.loads(text := (format_1 / "result.json").read_text())
    result = Result.parse(text, "a run")
    assert json.loads(result.model_dump_json(exclude_unset=True)) == stored
    assert "Version 1 of loans became the champion" in render(result)
    settings = load_config(format_1 / "loans.yaml", {}).model_dump(mode="json")
    unplaced = {k: value for k, value in stored["settings"].items() if k not in ("sources", "out")}
    gates = unplaced.pop("gates")
    assert gates.pop("margin") == 0  # The record keeps this key, which configurations have lost.
    assert gates.items() <= settings["gates"].items()
    # The file names no loss and no base, so it follows the defaults.
    assert (unplaced.pop("base"), settings["base"]) == ("mixed", "stack")
    assert (unplaced.pop("loss"), settings["loss"]) == ("error", "log")
    assert unplaced.items() <= settings.items()


def test_a_format_2_model_scores_a_file_as_it_did(format_2, tmp_path):
    folder = format_2 / "models/champion"
    predict_file(str(folder), str(format_2 / "applicants.csv"), tmp_path / "scored.csv")
    expected = pd.read_csv(folder.with_suffix(".csv"))
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "scored.csv"), expected)


@pytest.mark.parametrize("name", ["result", "records/screen", "records/audit", "records/monitor"])
def test_a_record_of_each_command_opens_whole(format_2, name):
    stored = json.loads(text := (format_2 / f"{name}.json").read_text())
    result = Result.parse(text, "a run")
    assert json.loads(result.model_dump_json(exclude_unset=True)) == stored
    page = html.unescape(render(result))
    findings = [each for source in stored["sources"] for each in source["findings"]]
    assert all(each["detail"][1:30] in page for each in [*findings, *stored["alerts"]])
