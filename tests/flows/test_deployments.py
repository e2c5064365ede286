"""Runs of real deployments on the tests' server, made in this process as a worker would."""

from uuid import uuid4

import pytest
import yaml
from prefect import get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate
from prefect.client.schemas.schedules import CronSchedule
from prefect.flow_engine import run_flow as perform

from fairsieve.config import load_served
from fairsieve.flows.monitoring import monitor_flow
from fairsieve.flows.screening import screen_flow
from fairsieve.flows.served import deployments, register
from fairsieve.flows.training import run_flow
from fairsieve.tracking.store import connect
from tests.support import ROOT, lenders, write

pytestmark = pytest.mark.slow

QUICK = {"learners": "global", "base": "linear", "max_strata": 0}
EMPTY_FORM = dict.fromkeys(["config", "sources", "settings"])
"""What Prefect's UI saves for a schedule whose parameters were left alone."""


@pytest.fixture
def client():
    with get_client(sync_client=True) as client:
        yield client


class Project:
    def __init__(self, folder, client):
        self.folder, self.client, self.name = folder, client, uuid4().hex
        write(lenders(3, 300), folder / "partners")

    def serve(self, **settings):
        usual = {"sources": "partners", "target": "repaid", "experiment": self.name}
        (path := self.folder / f"{self.name}.yaml").write_text(yaml.safe_dump(usual | settings))
        for each in register(deployments(path, *load_served(path))):
            each.deployment.apply()  # Prefect's runner does so again as it starts.

    def deployment(self, flow=run_flow):
        return self.client.read_deployment_by_name(f"{flow.name}/{self.name}")

    def trigger(self, flow, tags=(), **parameters):
        created = self.client.create_flow_run_from_deployment(
            self.deployment(flow).id, parameters=parameters, tags=tags
        )
        perform(flow, created, created.parameters, return_type="state")
        return self.client.read_flow_run(created.id).state

    def night(self, flow):
        return self.trigger(flow, ["auto-scheduled"], **EMPTY_FORM)


@pytest.fixture
def project(tmp_path, client):
    return Project(tmp_path, client)


def test_a_trial_without_a_registered_model_registers_nothing(project):
    project.serve(registered_model=project.name, gates={"loss_margin": 0.2}, **QUICK)
    state = project.trigger(run_flow, settings={"registered_model": None})
    assert (state.name, "no promotion was asked for" in state.message) == ("Completed", True)
    assert not connect().search_registered_models(f"name = '{project.name}'")


def failing_gate(project):
    project.serve(registered_model=project.name, gates={"max_worst_group_risk": 0.01}, **QUICK)
    return run_flow, "Gate failed", "It failed 1 check"


def no_majority(project):
    write(lenders(4, flipped=["s0", "s1"]), project.folder / "partners")
    project.serve()
    return screen_flow, "No majority", "no side has a majority"


def faulty_file(project):
    write({"new": lenders(1)["s0"].assign(debt_ratio=0)}, project.folder / "incoming")
    (project.folder / "old/data").mkdir(parents=True)
    (project.folder / "old/data/fairsieve").symlink_to(ROOT / "tests/stored/format-1/prepend")
    project.serve(monitor={"model": "old", "sources": "incoming"})
    return monitor_flow, "Alert", "debt_ratio"


@pytest.mark.parametrize("fault", [failing_gate, no_majority, faulty_file])
def test_a_skipped_run_ends_as_the_last_one_did(project, fault):
    flow, name, cause = fault(project)
    states = [project.night(flow) for _ in range(3)]
    assert [(each.is_failed(), each.name) for each in states] == [(True, name)] * 3
    assert all(cause in each.message for each in states)
    assert ["are unchanged" in each.message for each in states] == [False, True, True]


def test_a_skipped_run_after_a_sound_one_is_green(project):
    project.serve()
    states = [project.night(screen_flow) for _ in range(2)]
    assert [(s.is_completed(), s.name) for s in states] == [
        (True, "Completed"),
        (True, "Unchanged"),
    ]


def test_a_restart_changes_only_the_configurations_schedule(project, client):
    def schedules():
        return {each.schedule.cron: each.active for each in project.deployment().schedules}

    project.serve(schedule="0 2 * * *")
    deployment = project.deployment()
    added = [
        DeploymentScheduleCreate(schedule=CronSchedule(cron="0 3 * * *"), parameters=EMPTY_FORM),
        DeploymentScheduleCreate(schedule=CronSchedule(cron="0 4 * * *"), slug="mine"),
    ]
    client.create_deployment_schedules(deployment.id, added)
    client.update_deployment_schedule(deployment.id, deployment.schedules[0].id, active=False)
    edited = DeploymentUpdate(parameters=deployment.parameters | {"seed": 3})
    client.update_deployment(deployment.id, edited)
    theirs = {"0 3 * * *": True, "0 4 * * *": True}

    project.serve(schedule="0 2 * * *")
    assert schedules() == theirs | {"0 2 * * *": False}
    project.serve(schedule="0 5 * * *")
    assert schedules() == theirs | {"0 5 * * *": False}
    project.serve()
    assert (schedules(), project.deployment().parameters["seed"]) == (theirs, 3)


def test_the_unnamed_schedule_of_an_earlier_release_is_not_doubled(project, client):
    project.serve()
    nightly = CronSchedule(cron="0 2 * * *", timezone="UTC")
    client.create_deployment_schedules(project.deployment().id, [(nightly, True)])
    project.serve(schedule="0 2 * * *")
    assert len(project.deployment().schedules) == 1
    project.serve()
    assert not project.deployment().schedules


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"seed": 1, "settings": {"seed": 2}}, "both as a parameter and under `settings`"),
        ({"settings": {"runner": "dask", "dask_address": "tcp://127.0.0.1:1"}}, "Dask scheduler"),
        ({"sources": [".env"]}, "hidden or system file"),
        ({"config": "{folder}/.env"}, "hidden or system file"),
    ],
    ids=["twice", "dask", "source", "config"],
)
def test_a_callers_settings_are_checked(project, parameters, message):
    (project.folder / ".env").write_text("PASSWORD=hunter2")
    project.serve()
    if "config" in parameters:
        parameters = {"config": parameters["config"].format(folder=project.folder)}
    state = project.trigger(screen_flow, **parameters)
    assert state.is_failed()
    assert (message in state.message, "hunter2" in state.message) == (True, False)
