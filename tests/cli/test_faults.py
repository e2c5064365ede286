import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from mlflow import MlflowClient

from fairsieve.model import load_model
from tests.servers import mlflow_server, postgresql, program
from tests.support import (
    FAIRSIEVE,
    await_stage,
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

SERVERS = ["MLFLOW_TRACKING_URI", "PREFECT_API_URL"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    partners = write(lenders(), tmp_path_factory.mktemp("partners"))
    return ["run", partners, "--target=repaid", "--protected=sex", "--registered-model=loans"]


def assert_refused_at_the_start(done, address):
    assert done.returncode == 1
    assert address in done.stderr
    assert "Reading files" not in done.stderr
    assert "hunter2" not in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("variable", SERVERS)
def test_an_absent_server_is_named_without_its_password(variable, run):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # Ours, and not listening.
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        done = fairsieve(*run, env={variable: f"http://me:hunter2@{address}/api"})
    assert_refused_at_the_start(done, address)
    assert "Cannot reach" in done.stderr


class Doorman(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_error(401)


@pytest.mark.parametrize("variable", SERVERS)
def test_a_server_that_refuses_the_credentials_is_named(variable, run):
    with HTTPServer(("127.0.0.1", 0), Doorman) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        done = fairsieve(*run, env={variable: f"http://me:hunter2@{address}/api"})
        server.shutdown()
    assert_refused_at_the_start(done, address)


@pytest.mark.slow
def test_a_database_that_refuses_the_password_is_named(run):
    with postgresql("right") as port:
        store = f"postgresql+psycopg://fairsieve:hunter2@127.0.0.1:{port}/postgres"
        done = fairsieve(*run, env={"MLFLOW_TRACKING_URI": store})
    assert_refused_at_the_start(done, f"127.0.0.1:{port}")
    assert "password authentication failed" in done.stderr


@pytest.fixture(scope="module")
def home(run, tmp_path_factory):
    """A home that has a champion."""
    folder = tmp_path_factory.mktemp("home")
    assert fairsieve(*run, env={"FAIRSIEVE_HOME": str(folder)}).returncode == 0
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["Screening", "Fitting the pool", "Publishing"])
@pytest.mark.parametrize("sent", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_run_leaves_nothing_behind(sent, stage, run, home, tmp_path):
    env, store = {"FAIRSIEVE_HOME": str(home)}, store_of(home)
    experiment = [store.get_experiment_by_name("fairsieve").experiment_id]
    before, line = champion("loans", store), [*run, "--out", tmp_path / "out"]

    def running():
        return store.search_runs(experiment, "status = 'RUNNING'")

    with started(*line, env=env) as process:
        await_stage(process, stage)
        if stage == "Publishing":
            wait_for(lambda: len(running()) > 1, pause=0.01)  # A learner is being logged.
        process.send_signal(getattr(signal, sent))
        assert "Traceback" not in process.stderr.read()
        assert process.wait()
    wait_for(lambda: not processes_of(home), seconds=30)
    assert not list(tmp_path.iterdir())
    assert champion("loans", store) == before

    assert fairsieve(*line, "--learners=global,prepend", env=env).returncode == 0
    assert champion("loans", store) > before
    assert not running()
    assert {model.status for model in store.search_logged_models(experiment)} == {"READY"}
    assert not list((home / "scratch").iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("comes_back", [True, False])
def test_mlflow_goes_away_during_the_run(comes_back, run, tmp_path):
    port, out = free_port(), tmp_path / "out"
    env = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}
    env |= {} if comes_back else {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2"}
    with postgresql("secret") as database, ExitStack() as first_life:
        store = f"postgresql+psycopg://fairsieve:secret@127.0.0.1:{database}/postgres"
        server = first_life.enter_context(mlflow_server(port, store, tmp_path))
        with started(*run, "--out", out, env=env) as process:
            await_stage(process, "Validating")
            os.killpg(server.pid, signal.SIGKILL)
            await_stage(process, "Publishing")
            if comes_back:
                time.sleep(10)
                with mlflow_server(port, store, tmp_path):
                    assert process.wait() == 0
                    assert champion("loans", MlflowClient(*env.values(), *env.values())) == 1
            else:
                assert process.wait() == 1
                assert f"127.0.0.1:{port}" in (message := process.stderr.read())
                assert f"The results are in {out}" in message
    record = json.loads((out / "result.json").read_text())
    assert bool(record["promotion"]) == comes_back
    assert len(load_model(out / "model/data/fairsieve").predict(lenders(1)["s0"])) == 600


@pytest.mark.slow
def test_two_runs_at_once_on_a_new_home(run, tmp_path):
    env = {"FAIRSIEVE_HOME": str(tmp_path)}
    with started(*run, "--json", env=env) as one, started(*run, "--json", env=env) as other:
        outputs = [each.communicate() for each in (one, other)]
    assert [one.returncode, other.returncode] == [0, 0], [errors for _, errors in outputs]
    promotions = [json.loads(record)["promotion"] for record, _ in outputs]
    assert {each["version"]: each["previous_champion"] for each in promotions} == {1: None, 2: 1}
    assert champion("loans", store_of(tmp_path)) == 2


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["Checking", "Validating"])
@pytest.mark.parametrize("holds", ["out", "home"])
def test_a_full_disk(holds, stage, run, tmp_path):
    """On a small disk that exists only for these commands, and fills up at that stage.

    The next run has the same output folder, and so would be refused if anything were left there.
    """
    isolated = [program("unshare"), "--mount", "--map-root-user", "sh", "-c"]
    if subprocess.call([*isolated, 'mount -t tmpfs disk "$0"', tmp_path]):
        pytest.skip("this user cannot mount a file system of its own")
    (disk := tmp_path / "disk").mkdir()
    places = {name: (disk if name == holds else tmp_path) / name for name in ("home", "out")}
    script = f"""
        mount -t tmpfs -o size=60m disk "$0"
        {{ "$@" 2>&1; echo "status $?"; }} | while read -r line; do
            case "$line" in {stage}*) cat /dev/zero > "$0/filling" 2> /dev/null;; esac
            echo "$line"
        done
        rm "$0/filling"
        "$@" > /dev/null && echo "the next run works"
    """
    command = [*isolated, script, disk, *FAIRSIEVE, *run, "--out", places["out"]]
    env = os.environ | {"FAIRSIEVE_HOME": str(places["home"])}
    output = subprocess.run(command, env=env, capture_output=True, text=True).stdout
    assert re.search(r"Error: .*(is full|No space left).*\nstatus 1\nthe next run works", output)
