"""The compose file's own commands, settings and health checks, as plain processes on loopback."""

import json
import re
import subprocess
from contextlib import ExitStack
from functools import partial

import httpx
import pytest
import sqlalchemy
import yaml
from mlflow import MlflowClient

from tests.servers import PrefectApi, postgresql, program, running, subcommand
from tests.support import ROOT, champion, fairsieve, free_port, lenders, wait_for, write

pytestmark = pytest.mark.slow

SECRETS = {"POSTGRES_PASSWORD": "first0secret", "PREFECT_PASSWORD": "second0secret"}


def compose(env):
    file = ROOT / "docker/compose.yaml"
    command = subcommand("docker-compose", "-f", file, "config", needs="--format", since="2")
    return subprocess.run([*command, "--format=json"], env=env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    done = compose(
        SECRETS | {"FAIRSIEVE_PROJECT": "/project", "FAIRSIEVE_MLFLOW_HOST": "ml.example"}
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def test_ports_are_on_loopback_and_secrets_must_be_given(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 2
    assert "PASSWORD" in compose({"FAIRSIEVE_PROJECT": "/project"}).stderr


def without_containers(name, service, ports, folder):
    """Its hosts become loopback, its ports free ones, and its volumes folders."""
    places = {"/state": folder / name, "/data": folder / "project", "/app": ROOT}

    def moved(text):
        text = re.sub(r"\b(postgres|prefect|mlflow)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(rf"\b({'|'.join(ports)})\b", lambda port: str(ports[port[0]]), text)
        return re.sub(r"^/(state|data|app)", lambda path: str(places[path[0]]), text)

    places["/state"].mkdir()
    env = {key: moved(value) for key, value in service["environment"].items()}
    check = [moved(word) for word in service.get("healthcheck", {}).get("test", [])[1:]]
    command = [moved(word) for word in service["command"] or []]
    return command, {"env": env, "cwd": moved(service.get("working_dir", "/data"))}, check


def passes(command, **options):
    with running(command, **options) as process:
        return process.wait() == 0


@pytest.fixture(scope="module")
def stack(services, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    write(lenders(flipped=["s1"]), folder / "project" / "partners")
    settings = {"sources": "partners", "target": "repaid", "registered_model": "loans"}
    (folder / "project" / "fairsieve.yaml").write_text(yaml.safe_dump(settings))
    with postgresql(SECRETS["POSTGRES_PASSWORD"]) as database, ExitStack() as processes:
        url = f"postgresql+psycopg://fairsieve:{SECRETS['POSTGRES_PASSWORD']}@127.0.0.1:{database}"
        engine = sqlalchemy.create_engine(f"{url}/postgres", isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            for statement in (ROOT / "docker/databases.sql").read_text().splitlines():
                connection.exec_driver_sql(statement)
        ports = {"5432": database} | {port: free_port() for port in ("4200", "5000", "8080")}
        plain = {name: without_containers(name, s, ports, folder) for name, s in services.items()}
        ready, *arguments = plain["postgres"][2]
        assert passes([program(ready), *arguments])
        for name in ("prefect", "mlflow", "worker"):
            command, options, check = plain[name]
            processes.enter_context(running(command, **options))
            wait_for(partial(passes, check), seconds=180, pause=2)
        assert passes(plain["deploy"][0], **plain["deploy"][1])
        env = plain["worker"][1]["env"]
        yield PrefectApi(env["PREFECT_API_URL"], env["PREFECT_API_AUTH_STRING"]), env, folder


def test_a_triggered_deployment_ends_in_mlflow_and_sets_off_an_automation(stack):
    api, env, _ = stack
    screen = api.deployment("fairsieve-screen/pool").rpartition("/")[2]
    api.post(
        "/automations/",
        name="look again",
        trigger={
            "type": "event",
            "expect": ["fairsieve.model.promoted"],
            "posture": "Reactive",
            "threshold": 1,
        },
        actions=[{"type": "run-deployment", "source": "selected", "deployment_id": screen}],
    )
    state = api.ended(api.trigger("fairsieve-run/pool", seed=3))["state"]
    assert state["type"] == "COMPLETED", state["message"]
    assert "s1: its recorded outcomes disagree" in state["message"]

    client = MlflowClient(*[env["MLFLOW_TRACKING_URI"]] * 2)
    run = client.get_run(client.get_model_version("loans", champion("loans", client)).run_id)
    assert (run.info.status, run.data.params["seed"]) == ("FINISHED", "3")

    of_screen = {"id": {"any_": [screen]}}
    (caused,) = wait_for(lambda: api.post("/flow_runs/filter", deployments=of_screen))
    assert api.ended(caused["id"])["state_type"] == "COMPLETED"


def test_a_command_uses_the_same_servers_and_a_failed_gate_exits_3(stack):
    _, env, folder = stack
    config = folder / "project" / "strict.yaml"
    settings = {"sources": "partners", "target": "repaid", "registered_model": "strict"}
    config.write_text(yaml.safe_dump(settings | {"gates": {"min_trusted_share": 0.9}}))
    done = fairsieve("run", "--config", config, env=env)
    assert done.returncode == 3, done.stderr
    assert "Version 1 of strict is not promoted" in done.stdout

    done = fairsieve("run", "--config", config, env=env | {"PREFECT_API_AUTH_STRING": "a:b"})
    assert done.returncode == 1
    assert f"Prefect at {env['PREFECT_API_URL']} refuses access" in done.stderr


@pytest.mark.parametrize(("host", "status"), [("ml.example", 200), ("other.example", 403)])
def test_mlflow_answers_the_ui_behind_the_proxy_that_is_named(stack, host, status):
    search = f"{stack[1]['MLFLOW_TRACKING_URI']}/ajax-api/2.0/mlflow/experiments/search"
    headers = {"Host": host, "Origin": f"https://{host}"}
    assert httpx.post(search, json={"max_results": 1}, headers=headers).status_code == status
