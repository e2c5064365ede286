"""A row scores the same in each kind of request, and a wrong request is refused."""

import json
import warnings
from functools import partial

import httpx
import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import scoring_server
from mlflow.types.schema import ColSpec, Schema

from benchmarks.pipeline import FittedPool
from fairsieve import InputError
from fairsieve.errors import DataWarning
from fairsieve.runtime.predict import predict_file
from fairsieve.tracking.models import save_mlflow_model
from tests.servers import running
from tests.support import free_port

CODES = {
    "country": ["NA", "US", "None", "DE"],
    "diagnosis": ["250.10", "250.1", "V45", "007", "7"],
}


def claims(rows, seed):
    """The cost follows from codes that pandas would read as missing, or as the same number."""
    random = np.random.default_rng(seed)
    places = {name: random.integers(len(codes), size=rows) for name, codes in CODES.items()}
    table = pd.DataFrame({name: np.array(CODES[name])[places[name]] for name in CODES})
    table["age"] = pd.array(random.integers(20, 80, rows), "Int64")
    table["blood_sugar"] = random.normal(6, 1, rows).round(2)
    table["insured"] = pd.array(random.random(rows) < 0.5, "boolean")
    table["seen"] = (np.datetime64("2024-01-01") + random.integers(700, size=rows)).astype(str)
    table["note"] = random.choice(['mild, "stable"', "severe\npain today", "no change"], rows)
    table["scan"] = random.normal(size=(rows, 4)).round(2).tolist()
    cost = sum(places.values()) * 10.0 + table["age"] + 9 * table["note"].str.contains("severe")
    cost += 5 * table["scan"].str[0] + random.normal(size=rows)
    gaps = random.random(table.shape) < 0.15
    gaps[:, table.columns.get_loc("blood_sugar")] = False
    return table.mask(gaps).assign(cost=cost.astype(float))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("requests")
    claims(1500, 0).to_parquet(folder / "claims.parquet")
    settings = {"target": "cost", "text": ["note"], "base": "linear", "learners": ["global"]}
    pool = FittedPool.of(sources=[str(folder / "claims.parquet")], max_strata=0, **settings)
    save_mlflow_model(pool.run().selected.model, folder / "model")
    return folder / "model"


@pytest.fixture(scope="module")
def served(saved):
    return mlflow.pyfunc.load_model(str(saved))


def through_mlflow(served, body, content_type):
    schema = served.metadata.get_input_schema()
    try:
        return 200, scoring_server.invocations(body, content_type, served, schema).response
    except MlflowException as error:
        return error.get_http_status_code(), error.serialize_as_json()


def over_http(port, body, content_type):
    headers = {"content-type": content_type}
    answer = httpx.post(f"http://127.0.0.1:{port}/invocations", content=body, headers=headers)
    return answer.status_code, answer.text


@pytest.fixture(scope="module", params=["parsed", pytest.param("server", marks=pytest.mark.slow)])
def send(request, saved, served):
    """Sends text as CSV and anything else as JSON, and gives the status and the answer."""

    def by(post, body):
        is_csv = isinstance(body, str)
        content = (body if is_csv else json.dumps(body)).encode()
        status, text = post(content, "text/csv" if is_csv else "application/json")
        return status, json.loads(text)

    if request.param == "parsed":
        yield partial(by, partial(through_mlflow, served))
        return
    port = free_port()
    serve = ["mlflow", "models", "serve", "-m", saved, "--env-manager=local", f"--port={port}"]
    with running([*serve, "--host=127.0.0.1"], port):
        yield partial(by, partial(over_http, port))


def bodies_of(rows):
    records = json.loads(rows.to_json(orient="records"))
    sparse = [{key: cell for key, cell in row.items() if cell is not None} for row in records]
    columns = {name: [row[name] for row in records] for name in rows.columns}
    split = {"columns": list(rows.columns), "data": [list(row.values()) for row in records]}
    yield rows.assign(scan=[row["scan"] and json.dumps(row["scan"]) for row in records]).to_csv()
    yield {"dataframe_split": split}
    for kind in ("dataframe_records", "instances", "inputs"):
        yield from ({kind: each} for each in (records, sparse))
    yield {"inputs": columns}
    if len(rows) == 1:
        yield from ({"inputs": each} for each in (records[0], sparse[0]))
        yield {"inputs": {name: columns[name] for name in sparse[0]}}


@pytest.mark.filterwarnings("ignore::fairsieve.errors.DataWarning")
def test_a_row_scores_the_same_alone_and_in_any_batch_of_any_kind(send, saved, tmp_path):
    rows, random = claims(40, 1), np.random.default_rng(0)
    rows.to_parquet(tmp_path / "rows.parquet")
    predict_file(str(saved), str(tmp_path / "rows.parquet"), tmp_path / "scored.parquet")
    expected = pd.read_parquet(tmp_path / "scored.parquet")["prediction"].to_numpy()
    by_code = [rows[name].eq(code).argmax() for name in CODES for code in CODES[name][:2]]
    with_gaps = [rows[name].isna().argmax() for name in ("country", "age", "scan", "seen", "note")]
    alone = [[place] for place in {*by_code, *with_gaps, rows["diagnosis"].eq("007").argmax()}]
    for batch in [*alone, *(random.permutation(40)[:size] for size in (2, 3, 40))]:
        for body in bodies_of(rows.iloc[batch, random.permutation(rows.shape[1])]):
            status, answer = send(body)
            assert status == 200, (body, answer)
            np.testing.assert_allclose(answer["predictions"], expected[batch], err_msg=str(body))


ROW = {"country": "US", "diagnosis": "V45", "age": 50, "blood_sugar": 6.1, "insured": True}
ROW |= {"seen": "2024-05-01", "note": "no change", "scan": [0, 0, 0, 0]}
CSV = pd.DataFrame([ROW]).to_csv(index=False)


def without(name, **more):
    return {key: cell for key, cell in ROW.items() if key != name} | more


@pytest.mark.filterwarnings("ignore:column .country. has missing values")
def test_codes_that_pandas_would_merge_keep_their_own_scores(send):
    cells = [("NA", "V45"), (None, "V45"), ("US", "250.10"), ("US", "V45")]
    rows = [ROW | {"country": country, "diagnosis": code} for country, code in cells]
    answers = [send(pd.DataFrame([row]).to_csv(index=False))[1] for row in rows]
    assert all("predictions" in each for each in answers), answers
    alone = [each["predictions"][0] for each in answers]
    assert np.diff(np.sort(alone)).min() > 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"dataframe_records": [without("age", agee=50)]}, "lacks 'age', and has 'agee'"),
        ({"instances": [without("blood_sugar")] * 2}, "2 rows has 'blood_sugar'"),
        ({"instances": [without("age")] * 9}, "9 rows has 'age'"),
        ({"instances": [ROW, without("age", agee=50)]}, "lacks 'age', and has 'agee'"),
        ({"instances": [{"x": 1}]}, "It has 'x' besides"),
        ({"inputs": [[1, 2]]}, "does not name its columns"),
        ({"inputs": {"age": [1, 2], "country": ["US"]}}, "differ in length"),
        ({"dataframe_split": {"columns": list(ROW), "data": [[1]]}}, "row 1 of the request"),
        ({"dataframe_records": [ROW | {"Age": 3}]}, "'age' twice"),
        ({"dataframe_records": [ROW | {"age": "old"}]}, "'age'"),
        ({"dataframe_records": []}, "no rows"),
        (pd.DataFrame([without("age")]).to_csv(), "lacks 'age'"),
        (CSV + "US,V45\n", "row 2 of the request"),
        (CSV + '"US', "Check its quotes"),
    ],
)
def test_a_wrong_request_is_refused_with_its_cause(send, body, message):
    status, answer = send(body)
    assert status == 400
    assert message in answer["message"]
    assert "stack_trace" not in answer


def test_names_may_be_spelled_as_in_a_file(send):
    respelled = "\ufeff" + CSV.replace("blood_sugar", "Blood Sugar").replace("\n", "\r\n")
    assert send(respelled) == send({"instances": [ROW]})
    assert send(respelled)[0] == 200


def test_a_column_that_is_left_out_is_warned_of(served):
    with pytest.warns(DataWarning, match="leaves out 'age'"):
        through_mlflow(served, json.dumps({"inputs": without("age")}), "application/json")


def test_a_frame_may_have_any_dtypes_but_needs_every_column(served):
    rows = claims(30, 2)
    typed = rows.astype({"country": "category", "age": float, "seen": "datetime64[s]"})
    typed["scan"] = rows["scan"].map(np.array, na_action="ignore")
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        np.testing.assert_allclose(served.predict(typed), served.predict(rows))
    with pytest.raises(MlflowException, match=r"missing inputs \['age'\]"):
        served.predict(rows[:1].drop(columns="age"))
    with pytest.raises(InputError, match="'age'"):
        served.predict(rows.assign(age="old"))


def test_other_models_requests_are_left_to_mlflow(served, tmp_path):
    (file := tmp_path / "rows.csv").write_text("age\n007\n")
    for schema in (None, Schema([ColSpec("long", "age")])):
        assert scoring_server.parse_csv_input(str(file), schema)["age"].tolist() == [7]


@pytest.mark.slow
def test_mlflows_predict_command_keeps_the_cells_of_a_csv_file(saved, served, tmp_path):
    rows = pd.DataFrame([ROW | {"country": "NA", "diagnosis": "250.10"}])
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    command = ["mlflow", "models", "predict", "-m", saved, "--env-manager=local", "-t", "csv"]
    with running([*command, "-i", file, "-o", tmp_path / "out.json"]) as process:
        assert process.wait(200) == 0
    answer = json.loads((tmp_path / "out.json").read_text())
    assert answer["predictions"] == served.predict(rows).tolist()
