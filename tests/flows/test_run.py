import json
import re
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from prefect import get_client

from fairsieve import InputError
from fairsieve.flows.monitoring import monitor_flow
from fairsieve.learners.crossfit import TrainingSet
from fairsieve.runtime.predict import predict_file
from fairsieve.table.rows import Part
from fairsieve.tracking.reporting import key_for
from fairsieve.tracking.store import connect
from tests.flows.support import children, events, run
from tests.support import lenders, rows_of, save_somehow, screened, wait_for, write

TABLES = lenders(flipped=["s1", "s3"])
SETTINGS = {"groups": "region", "use_protected": "sex"}


@pytest.fixture(scope="module")
def partners(tmp_path_factory):
    return write(TABLES, tmp_path_factory.mktemp("partners"))


@pytest.fixture(scope="module")
def result(partners):
    return run(partners, **SETTINGS)


def test_screen_gives_the_verdicts_of_run(result, partners):
    assert [s.name for s in result.sources if s.verdict == "rejected"] == ["s1", "s3"]
    assert result.sources == list(screened(partners, groups="region").values())


def test_the_reported_risk_is_that_of_the_tested_model_on_trusted_test_rows(result):
    tests = {n: TABLES[n][rows_of(TABLES[n], n).used(Part.TEST)] for n in ("s0", "s2", "s4")}
    model = mlflow.pyfunc.load_model(f"{result.out}/tested_model")
    test = pd.concat(tests.values(), ignore_index=True)
    decided = np.concatenate([model.predict(t, {"source": name}) for name, t in tests.items()])
    wrong = decided != test["repaid"]
    groups = {group.group: group for group in result.groups_of(result.selected)}
    assert (groups["all"].rows, groups["all"].risk) == (len(test), pytest.approx(wrong.mean()))
    assert groups["sex = Male"].risk == pytest.approx(wrong[test["sex"] == "Male"].mean())


def test_mlflow_has_the_pipeline_and_a_comparable_child_for_each_learner(result):
    client = connect()
    parent = client.get_run(result.mlflow_run_id)
    assert parent.info.status == "FINISHED"
    assert parent.data.tags["rejected_sources"] == "s1, s3"
    assert parent.data.params["target"] == "repaid"
    description = parent.data.tags["mlflow.note.content"]
    assert f"/runs/{result.mlflow_run_id}/artifacts/report.html" in description
    assert description.rstrip().endswith(Path(result.out).name)
    files = {artifact.path for artifact in client.list_artifacts(parent.info.run_id)}
    assert {
        "config.json",
        "report.html",
        "distances.png",
        "sources.csv",
        "validation.json",
    } <= files

    runs = children(result)
    assert set(runs) == {learner.name for learner in result.learners}
    assert len({frozenset(child.data.metrics) for child in runs.values()}) == 1
    for group in result.groups:
        logged = runs[group.learner].data.metrics[f"risk_by_group/{key_for(group.group)}"]
        assert logged == pytest.approx(group.risk)


def test_sources_members_and_learners_are_prefect_tasks(result):
    def names():
        with get_client(sync_client=True) as client:
            found = [re.sub(r"-\w{3}$", "", run.name) for run in client.read_task_runs()]
        return found if "publish" in found else None

    found = wait_for(names)
    assert {f"validate: {name}" for name in TABLES} <= {*found}
    assert found.count("fit a pool member") >= 10
    assert {"train a learner: prepend", "train a learner: tree"} <= {*found}


def test_mlflow_leads_to_what_matters(result, partners, tmp_path):
    client = connect()
    parent = client.get_run(result.mlflow_run_id)
    key = {name: value for name, value in parent.data.metrics.items() if name.startswith("_key/")}
    assert (key["_key/auc"], key["_key/sources_left_out"]) == (result.chosen.auc, 2)
    assert len(key) < 10
    assert parent.info.run_name == f"run {result.out[-6:]}"
    assert parent.data.tags["fairsieve.folder"] == result.out
    runs = children(result)
    models = [client.get_logged_model(c.outputs.model_outputs[0].model_id) for c in runs.values()]
    assert {each.name for each in models} == {*runs} - {result.selected} | {
        f"{result.selected}-selected"
    }

    uri = f"models:/{runs[result.selected].outputs.model_outputs[0].model_id}"
    predict_file(uri, partners / "s0.csv", tmp_path / "scored.parquet", reasons=2)
    served = mlflow.pyfunc.load_model(f"{result.out}/model").predict(TABLES["s0"], {"reasons": 2})
    assert (
        served["reason_2"].tolist()
        == pd.read_parquet(tmp_path / "scored.parquet")["reason_2"].tolist()
    )


def test_a_failed_run_gives_its_reason(partners):
    with pytest.raises(InputError):
        run(partners, target="repayed", experiment="misspelt")
    client = connect()
    (failed,) = client.search_runs([client.get_experiment_by_name("misspelt").experiment_id])
    assert "Did you mean 'repaid'" in failed.data.tags["error"]
    assert (failed.info.status, failed.data.tags["fairsieve.folder"]) == ("FAILED", "none")


def test_the_monitor_flow_tells_prefect_of_an_alert(result, tmp_path):
    write({"new": TABLES["s0"].assign(debt_ratio=0)}, tmp_path)
    checked = monitor_flow(model=result.out, sources=[str(tmp_path)])
    (event,) = events("fairsieve.model.alert", checked)
    assert event["payload"]["alerts"][0]["column"] == "debt_ratio"
    with get_client(sync_client=True) as client:
        shown = [each.data for each in client.read_artifacts() if each.key == "fairsieve-monitor"]
    assert Path(checked.out).name in shown[0]


def test_prefect_shows_the_summary(result):
    with get_client(sync_client=True) as client:
        assert any("2 rejected" in artifact.data for artifact in client.read_artifacts())


def test_a_logged_model_scores_a_file_by_its_uri(result, partners, tmp_path):
    model_id = children(result)[result.selected].outputs.model_outputs[0].model_id
    info = mlflow.models.Model.load(f"{result.out}/model")
    assert info.signature.inputs.input_names() == sorted(TABLES["s0"].columns.drop("repaid"))
    assert info.saved_input_example_info
    for name, location in {"uri": f"models:/{model_id}", "folder": f"{result.out}/model"}.items():
        predict_file(location, partners / "s0.csv", tmp_path / f"{name}.csv")
    assert (tmp_path / "uri.csv").read_text() == (tmp_path / "folder.csv").read_text()
    scored = pd.read_csv(tmp_path / "uri.csv")
    pd.testing.assert_frame_equal(scored[TABLES["s0"].columns], TABLES["s0"], check_dtype=False)
    assert np.mean(scored["prediction"] == scored["repaid"]) > 0.7


def test_the_mlflow_model_takes_raw_rows_of_any_dtype(result):
    model, rows = mlflow.pyfunc.load_model(f"{result.out}/model"), TABLES["s0"][:50]
    loose = rows.iloc[:, ::-1].astype({"sex": "category", "age": "Int64", "income": "Int64"})
    np.testing.assert_array_equal(model.predict(loose), model.predict(rows))
    assert len(model.predict(loose.assign(age=pd.NA, region="Moon"))) == 50


def test_the_mlflow_model_gives_scores_when_asked(result):
    model, rows = mlflow.pyfunc.load_model(f"{result.out}/model"), TABLES["s0"]
    table = model.predict(rows, params={"output": "scores"})
    np.testing.assert_array_equal(table["prediction"], model.predict(rows))
    np.testing.assert_allclose(table["probability_no"] + table["probability_yes"], 1)
    assert table["probability_yes"].mean() == pytest.approx(
        rows["repaid"].eq("yes").mean(), abs=0.05
    )


def test_the_model_loads_with_its_own_code(result, partners):
    script = (
        "import sys, mlflow.pyfunc, pandas;"
        "model = mlflow.pyfunc.load_model(sys.argv[1]);"
        "print(len(model.predict(pandas.read_csv(sys.argv[2]))), sys.modules.get('fairsieve'),"
        "sys.modules[model.loader_module].__file__)"
    )
    command = [sys.executable, "-c", script, f"{result.out}/model", partners / "s0.csv"]
    rows, installed, code = subprocess.check_output(command, text=True).split()
    assert (rows, installed) == ("600", "None")
    assert code.startswith(f"{result.out}/model/code/fairsieve_")


def test_files_saved_in_other_ways_give_the_same_predictions(result, tmp_path):
    for place, (name, table) in enumerate(TABLES.items()):
        save_somehow(table, tmp_path / name, np.random.default_rng(place), respell=place < 2)
    other = run(tmp_path, **SETTINGS)
    (saved,) = tmp_path.glob("s0.*")
    write({"s0": TABLES["s0"]}, tmp_path / "scored")
    predict_file(f"{other.out}/model", str(saved), tmp_path / "scored" / "a.csv")
    predict_file(
        f"{result.out}/model", str(tmp_path / "scored" / "s0.csv"), tmp_path / "scored" / "b.csv"
    )
    ours, theirs = (
        pd.read_csv(tmp_path / "scored" / name).iloc[:, -4:] for name in ("a.csv", "b.csv")
    )
    pd.testing.assert_frame_equal(ours, theirs)


def test_the_same_inputs_and_seed_give_the_same_result(result, partners):
    again = run(partners, **SETTINGS)
    stored = [json.loads(Path(each.out, "result.json").read_text()) for each in (result, again)]
    for part in ("selected", "sources", "learners", "groups", "strata"):
        assert stored[0][part] == stored[1][part]


def test_a_test_file_is_evaluated_and_chooses_nothing(result, partners, tmp_path):
    write({"test": lenders(1, 400, seed=9, flipped=["s0"])["s0"]}, tmp_path)
    other = run(partners, test=str(tmp_path / "test.csv"), **SETTINGS)
    assert other.groups[0].rows == 400
    assert other.groups[0].risk > 0.6
    assert [(x.rules, x.validation_score) for x in other.learners] == [
        (x.rules, x.validation_score) for x in result.learners
    ]


def test_a_failed_task_fails_the_run_and_leaves_no_output(partners, tmp_path, monkeypatch):
    monkeypatch.setattr(TrainingSet, "predictor", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(partners, out=str(tmp_path / "out"), experiment="failing")
    client = connect()
    (failed,) = client.search_runs([client.get_experiment_by_name("failing").experiment_id])
    assert (failed.info.status, failed.data.params["target"]) == ("FAILED", "repaid")
    assert not list(tmp_path.iterdir())


def test_a_model_of_a_newer_format_is_refused(result, partners, tmp_path):
    folder = tmp_path / "data" / "fairsieve"
    folder.mkdir(parents=True)
    (folder / "fairsieve.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="Upgrade fairsieve"):
        predict_file(str(tmp_path), partners / "s0.csv", tmp_path / "out.csv")


def test_without_a_majority_the_verdicts_are_published_and_no_model_is(tmp_path):
    result = run(write(lenders(4, flipped=["s0", "s1"]), tmp_path))
    assert (result.status, result.selected) == ("no_majority", None)
    assert not Path(result.out, "model").exists()
    assert connect().get_run(result.mlflow_run_id).data.tags["status"] == "no_majority"
