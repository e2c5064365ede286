import json

import psutil
import pytest

from tests.servers import dask_cluster
from tests.support import await_stage, fairsieve, lenders, processes_of, started, wait_for, write

pytestmark = pytest.mark.slow


def findings(record):
    return {key: json.loads(record)[key] for key in ("sources", "learners", "groups", "strata")}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    partners = write(lenders(rows=2000, flipped=["s1"]), tmp_path_factory.mktemp("partners"))
    return ["run", partners, "--target=repaid", "--protected=sex", "--groups=region,age", "--json"]


@pytest.fixture(scope="module")
def with_threads(run):
    return findings(fairsieve(*run).stdout)


def test_a_local_cluster_listens_on_loopback_and_agrees_with_threads(run, with_threads, tmp_path):
    with started(*run, "--runner=dask", env={"FAIRSIEVE_HOME": str(tmp_path)}) as process:
        await_stage(process, "Validating")
        sockets = [each for p in processes_of(tmp_path) for each in p.net_connections()]
        record, errors = process.communicate()
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert findings(record) == with_threads
    assert "distributed" not in errors
    assert not list((tmp_path / "scratch").iterdir())


def test_a_local_cluster_ends_with_a_killed_run(run, tmp_path):
    with started(*run, "--runner=dask", env={"FAIRSIEVE_HOME": str(tmp_path)}) as process:
        await_stage(process, "Validating")
        assert len(processes_of(tmp_path)) > 3
    wait_for(lambda: not processes_of(tmp_path), seconds=30)


def test_a_run_survives_the_death_of_a_worker(run, with_threads, tmp_path):
    with (
        dask_cluster(tmp_path) as (address, workers),
        started(*run, "--runner=dask", f"--dask-address={address}", env={}) as process,
    ):
        await_stage(process, "Fitting the pool")
        victim = psutil.Process(workers[0].pid)
        wait_for(lambda: victim.cpu_percent(0.3) > 30, pause=0)
        victim.kill()
        record, errors = process.communicate()
    assert process.returncode == 0, errors
    assert findings(record) == with_threads
