import json
import re
import signal
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import httpx
import pandas as pd
import pytest
import yaml

from fairsieve.model import load_model
from tests.servers import PrefectApi, running
from tests.support import (
    ROOT,
    champion,
    fairsieve,
    free_port,
    lenders,
    processes_of,
    started,
    store_of,
    wait_for,
    write,
)

pytestmark = pytest.mark.slow


@contextmanager
def serving(folder, **settings):
    write(lenders(3), folder / "partners")
    settings |= {"sources": "partners", "target": "repaid", "out": "results", "learners": "global"}
    (folder / "loans.yaml").write_text(yaml.safe_dump(settings))
    line = ["serve", "--config", folder / "loans.yaml", "--port", free_port()]
    env = {"FAIRSIEVE_HOME": str(folder / "home"), "PREFECT_HOME": str(folder / "home/prefect")}
    # The flows' tests may have left their own server running in this process.
    env |= {"PREFECT_API_URL": "", "PREFECT_API_AUTH_STRING": ""}
    with started(*line, env=env) as process:
        assert "Serving at" in process.stdout.readline()
        access = (folder / "home" / "prefect.env").read_text()
        yield process, PrefectApi(*re.findall(r"=(\S+)", access))


def logs(api, run):
    """A run's log, once it has ended."""

    def whole():
        lines = api.post("/logs/filter", logs={"flow_run_id": {"any_": [run]}})
        text = "".join(f"{each['message']}\n" for each in lines)
        return text if re.search("^Finished in state", text, re.MULTILINE) else None

    return wait_for(whole, seconds=60)


def records(folder):
    return [json.loads(each.read_text()) for each in sorted(folder.glob("results/2*/result.json"))]


def test_a_schedule_fires_skips_unchanged_files_and_picks_up_new_ones(tmp_path):
    def statuses():
        return [record["status"] for record in records(tmp_path)]

    with serving(tmp_path, schedule={"interval": 15}, registered_model="loans") as (process, api):
        wait_for(lambda: "unchanged" in statuses(), seconds=300)
        write({".new": lenders(4)["s3"]}, tmp_path / "partners")
        (tmp_path / "partners" / ".new.csv").rename(tmp_path / "partners" / "s3.csv")
        wait_for(lambda: statuses().count("completed") == 2, seconds=300)
        ended = {"state": {"type": {"any_": ["COMPLETED"]}}}
        runs = api.post("/flow_runs/filter", flow_runs=ended, sort="START_TIME_ASC")
        process.send_signal(signal.SIGTERM)
        process.wait(120)
    wait_for(lambda: not processes_of(tmp_path / "home"), seconds=60)

    first, second = (record for record in records(tmp_path) if record["status"] == "completed")
    assert [(each["kind"], each["name"]) for each in second["changes"]] == [("new source", "s3")]
    store = store_of(tmp_path / "home")
    assert store.get_run(first["mlflow_run_id"]).info.status == "FINISHED"
    assert len(list(tmp_path.glob("results/*/model"))) == 2
    assert [run["state_name"] for run in runs[:2]] == ["Completed", "Unchanged"]
    assert all(one["end_time"] <= later["start_time"] for one, later in pairwise(runs))

    port, uri = free_port(), "models:/loans@champion"
    serve = ["mlflow", "models", "serve", "-m", uri, "--env-manager=local", f"--port={port}"]
    env = {"MLFLOW_TRACKING_URI": store.tracking_uri}
    rows = lenders(1, seed=5)["s0"].assign(age=lambda table: table["age"].astype("Int64").shift())
    request = rows.drop(columns="repaid").to_json(orient="records")
    with running(serve, port, env):
        body = {"dataframe_records": json.loads(request)}
        answer, scores = (
            httpx.post(f"http://127.0.0.1:{port}/invocations", json=body | more).json()[
                "predictions"
            ]
            for more in ({}, {"params": {"output": "scores"}})
        )
    assert champion("loans", store) == 2
    model = load_model(Path(second["out"], "model/data/fairsieve"))
    assert answer == model.predict(rows).tolist()
    pd.testing.assert_frame_equal(pd.DataFrame(scores), model.predict(rows, {"output": "scores"}))


def test_each_flow_can_be_triggered_and_a_killed_server_recovers(tmp_path):
    with serving(tmp_path, repeats=1) as (_, api):
        page = str(api.http.base_url).removesuffix("api/")
        assert httpx.post(f"{page}api/flows/count").status_code == 401
        assert "<html" in httpx.get(page, follow_redirects=True).text
        runs = [
            api.trigger("fairsieve-screen/loans", sources=["partners/s0.csv"], seed=7),
            api.trigger("fairsieve-stress/loans"),
            api.trigger("fairsieve-run/loans", settings={"target": "repayed"}),
        ]
        states = [api.ended(each)["state"] for each in runs]
        assert [state["type"] for state in states] == ["COMPLETED", "COMPLETED", "FAILED"]
        assert "Did you mean 'repaid'" in states[2]["message"]
        told = logs(api, runs[0])
        assert "Screening sources\n" in told
        assert "validate: s0: Finished in state Completed" in told
        screened = next(record for record in records(tmp_path) if record["command"] == "screen")
        assert (len(screened["sources"]), screened["settings"]["seed"]) == (1, 7)

        tags = store_of(tmp_path / "home").get_run(screened["mlflow_run_id"]).data.tags
        assert tags["prefect.flow_run_url"].startswith(page)
        assert tags["prefect.flow_run_url"].endswith(runs[0])
        assert f"/runs/{screened['mlflow_run_id']}" in told

        for typed, words in {
            "seed: many": "seed cannot be",
            "target: null": "setting `target`",
        }.items():
            message = api.ended(run := api.trigger("fairsieve-run/loans", settings=typed))["state"][
                "message"
            ]
            assert words in message
            assert "--" not in message
            assert "loans.yaml" not in message
            assert "Traceback" not in logs(api, run)

        killed = api.trigger("fairsieve-run/loans")
        wait_for(lambda: "fairsieve.host" in api.http.get(f"/flow_runs/{killed}").json()["labels"])
    wait_for(lambda: not processes_of(tmp_path / "home"), seconds=60)

    with serving(tmp_path) as (_, api):
        assert api.ended(killed, seconds=60)["state_type"] == "CRASHED"
        # The killed run's claim on the deployment takes five minutes to expire.
        after = api.ended(api.trigger("fairsieve-run/loans"), seconds=600)
        assert after["state_type"] == "COMPLETED"


def test_monitoring_runs_on_its_own_schedule_and_the_password_stays(tmp_path):
    (tmp_path / "old/data").mkdir(parents=True)
    (tmp_path / "old/data/fairsieve").symlink_to(ROOT / "tests/stored/format-1/prepend")
    write({"new": lenders(1)["s0"].assign(debt_ratio=0)}, tmp_path / "incoming")
    section = {"model": "old", "sources": "incoming", "schedule": 15}
    with serving(tmp_path, monitor=section) as (process, api):
        wait_for(lambda: len(records(tmp_path)) >= 2, seconds=300)
        query = {"event": {"name": ["fairsieve.model.alert"]}}
        (event,) = wait_for(lambda: api.post("/events/filter", filter=query)["events"])
        (first, *_) = api.post("/flow_runs/filter", sort="EXPECTED_START_TIME_ASC")
        assert "Traceback" not in logs(api, first["id"])
        by_hand = fairsieve(
            "monitor", "--config", tmp_path / "loans.yaml", "--out", tmp_path / "once", env=api.env
        )
        wait_for(lambda: len(api.post("/events/filter", filter=query)["events"]) == 2)
        process.send_signal(signal.SIGTERM)
        process.wait(120)
    assert [record["status"] for record in records(tmp_path)[:2]] == ["alert", "unchanged"]
    assert (event["payload"]["alerts"][0]["column"], by_hand.returncode) == ("debt_ratio", 3)
    with serving(tmp_path) as (_, again):
        typed = (tmp_path / "home/prefect.password").read_text().strip()
        assert again.env["PREFECT_API_AUTH_STRING"] == api.env["PREFECT_API_AUTH_STRING"] == typed
    wait_for(lambda: not processes_of(tmp_path / "home"), seconds=60)


def test_a_schedule_from_the_ui_runs_stays_red_on_a_retry_and_survives_a_restart(tmp_path):
    (tmp_path / "old/data").mkdir(parents=True)
    (tmp_path / "old/data/fairsieve").symlink_to(ROOT / "tests/stored/format-1/prepend")
    write({"new": lenders(1)["s0"].assign(debt_ratio=0)}, tmp_path / "incoming")
    section = {"model": "old", "sources": "incoming"}
    with serving(tmp_path, monitor=section) as (process, api):
        schedules = f"{api.deployment('fairsieve-monitor/loans')}/schedules"
        soon = (datetime.now(UTC) + timedelta(seconds=70)).isoformat()
        daily = {"interval": 86400, "anchor_date": soon}
        api.http.post(schedules, json=[{"schedule": daily, "parameters": {"config": None}}])
        failed = {"state": {"type": {"any_": ["FAILED"]}}}
        (red,) = wait_for(lambda: api.post("/flow_runs/filter", flow_runs=failed), 300, pause=2)
        retry = {"type": "SCHEDULED", "name": "AwaitingRetry"}
        api.post(f"/flow_runs/{red['id']}/set_state", state=retry, force=True)
        again = api.ended(red["id"])["state"]
        process.send_signal(signal.SIGTERM)
        process.wait(120)
    assert (red["state_name"], again["type"], again["name"]) == ("Alert", "FAILED", "Alert")
    assert all(each in again["message"] for each in ("are unchanged", "debt_ratio"))
    with serving(tmp_path, monitor=section) as (_, api):
        wait_for(lambda: not api.http.get(schedules.removesuffix("/schedules")).json()["paused"])
        assert [each["active"] for each in api.http.get(schedules).json()] == [True]
    wait_for(lambda: not processes_of(tmp_path / "home"), seconds=60)
