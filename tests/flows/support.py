from prefect import get_client

from fairsieve.flows.training import run_flow
from fairsieve.tracking.store import connect
from tests.support import configured, wait_for


def run(folder, flow=run_flow, **settings):
    return flow(settings=configured(folder, **settings).model_dump(mode="json"))


def selected(result):
    return next(learner for learner in result.learners if learner.name == result.selected)


def children(result):
    client = connect()
    experiment = client.get_run(result.mlflow_run_id).info.experiment_id
    query = f"tags.mlflow.parentRunId = '{result.mlflow_run_id}'"
    return {child.info.run_name: child for child in client.search_runs([experiment], query)}


def events(name, result):
    def found():
        with get_client(sync_client=True) as client:
            query = {"filter": {"event": {"name": [name]}}}
            every = client.request("POST", "/events/filter", json=query).json()["events"]
        return [each for each in every if each["payload"]["mlflow_run_id"] == result.mlflow_run_id]

    return wait_for(found, seconds=30)
