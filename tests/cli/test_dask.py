import json
import shlex
import shutil
import subprocess
from contextlib import suppress
from select import select

import psutil
import pytest
import yaml

from tests.servers import dask_cluster, program, s3_server
from tests.support import (
    await_stage,
    fairsieve,
    lenders,
    processes_of,
    started,
    store_of,
    wait_for,
    write,
)

pytestmark = pytest.mark.slow


def findings(record):
    return {key: json.loads(record)[key] for key in ("sources", "learners", "groups", "strata")}


def on(cluster):
    return ["--runner=dask", f"--dask-address={cluster.address}"]


def kill_a_busy_worker(cluster):
    workers = [psutil.Process(each.pid) for each in cluster.workers]
    wait_for(lambda: [each for each in workers if each.cpu_percent(0.2) > 30], pause=0)[0].kill()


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


@pytest.mark.parametrize("stage", ["Reading files", "Fitting the pool"])
def test_a_run_survives_the_death_of_a_worker(run, with_threads, tmp_path, stage):
    with (
        dask_cluster(tmp_path) as cluster,
        started(*run, *on(cluster), env={"FAIRSIEVE_HOME": str(tmp_path)}) as process,
    ):
        await_stage(process, stage)
        kill_a_busy_worker(cluster)
        record, errors = process.communicate()
    assert process.returncode == 0, errors
    assert findings(record) == with_threads


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """More rows than a sample holds, so the trees are grown on all of them."""
    folder = tmp_path_factory.mktemp("large")
    write(lenders(6, 40_000, flipped=["s1"]), folder / "partners")
    settings = {"sources": [str(folder / "partners")], "target": "repaid", "protected": "sex"}
    return settings | {"sample_rows": 20_000, "learners": "global", "registered_model": "loans"}


def run_of(settings, folder):
    (file := folder / "run.yaml").write_text(yaml.safe_dump(settings))
    return ["run", f"--config={file}", "--json"]


def essentials(done):
    assert done.returncode == 0, done.stderr
    record = json.loads(done.stdout)
    return record["sources"], record["split"], record["samples"], record["learners"][0]["log_loss"]


@pytest.fixture(scope="module")
def large_with_threads(large, tmp_path_factory):
    home = tmp_path_factory.mktemp("threads")
    return essentials(fairsieve(*run_of(large, home), env={"FAIRSIEVE_HOME": str(home)}))


def test_a_local_cluster_grows_the_trees_of_threads_on_loopback(
    large, large_with_threads, tmp_path
):
    listening, env = set(), {"FAIRSIEVE_HOME": str(tmp_path)}
    with started(*run_of(large, tmp_path), "--runner=dask", env=env) as process:
        await_stage(process, "Growing the trees")
        while process.poll() is None:
            with suppress(psutil.Error):
                sockets = [each for p in processes_of(tmp_path) for each in p.net_connections()]
                listening |= {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN}
            if select([process.stdout], [], [], 0)[0]:
                break
        done = subprocess.CompletedProcess([], 0, *process.communicate())
    assert listening == {"127.0.0.1"}
    assert essentials(done) == large_with_threads


def test_workers_that_see_none_of_the_flows_folders_use_s3(large, large_with_threads, tmp_path):
    homes, (partners,) = [tmp_path / "homes" / name for name in "abc"], large["sources"]
    homes[0].parent.mkdir()
    shutil.copytree(partners, tmp_path / "s3" / "bucket" / "partners")
    hide = [f"mount -t tmpfs none {shlex.quote(str(each))}" for each in (homes[0].parent, partners)]
    blind = [program("unshare"), "-rm", "sh", "-c", " && ".join([*hide, 'exec "$@"']), "sh"]
    if subprocess.call([*blind, "true"]):
        pytest.skip("this system does not allow mount namespaces")
    remote = large | {"sources": ["s3://bucket/partners"], "storage": "s3://bucket/work"}
    with (
        s3_server(tmp_path / "s3", "secret") as env,
        dask_cluster(tmp_path, before=blind, env=env) as cluster,
    ):
        refused, first, second = (
            fairsieve(
                *run_of(each, tmp_path), *on(cluster), env=env | {"FAIRSIEVE_HOME": str(home)}
            )
            for each, home in zip([large, remote, remote], homes, strict=True)
        )
        stored = tmp_path / "s3/bucket/work/fairsieve-store"
        assert list(stored.glob("cache/*/*.parquet"))
        assert not list(stored.glob("runs/*/*"))
        fairsieve("clear", f"--config={tmp_path}/run.yaml", env=env)
        assert not list(stored.glob("cache/*/*"))

    assert "Set `storage` to a place that they can reach" in refused.stderr
    assert essentials(first) == essentials(second)
    sources, *counts, loss = essentials(first)
    assert [(s["verdict"], s["reason"]) for s in sources] == [
        (s["verdict"], s["reason"]) for s in large_with_threads[0]
    ]
    assert [*counts, loss] == [
        *large_with_threads[1:3],
        pytest.approx(large_with_threads[3], 0.002),
    ]


@pytest.mark.parametrize(
    ("stage", "fault", "message"),
    [
        ("Growing the trees", lambda cluster: cluster.scheduler.kill(), "went away"),
        ("Screening", lambda cluster: cluster.scheduler.kill(), "went away"),
        ("Validating", lambda cluster: [w.kill() for w in cluster.workers], "has had no workers"),
    ],
    ids=["the scheduler in training", "the scheduler", "every worker"],
)
def test_a_fault_is_named_and_registers_nothing(large, tmp_path, stage, fault, message):
    env = {"FAIRSIEVE_HOME": str(tmp_path)}
    with (
        dask_cluster(tmp_path) as cluster,
        started(*run_of(large, tmp_path), *on(cluster), env=env) as process,
    ):
        await_stage(process, stage)
        fault(cluster)
        _, errors = process.communicate(timeout=200)
    assert (process.returncode, "Traceback" in errors) == (1, False)
    assert message in errors
    assert not store_of(tmp_path).search_registered_models()
    assert not list(tmp_path.glob("fairsieve-store/runs/*/*"))


def test_a_worker_that_dies_in_boosting_costs_a_retry(large, large_with_threads, tmp_path):
    env = {"FAIRSIEVE_HOME": str(tmp_path)}
    with (
        dask_cluster(tmp_path) as cluster,
        started(*run_of(large, tmp_path), *on(cluster), env=env) as process,
    ):
        await_stage(process, "Growing the trees")
        wait_for(lambda: are_talking(cluster), pause=0)
        kill_a_busy_worker(cluster)
        record, errors = process.communicate(timeout=600)
    assert "the trees are grown again" in errors
    *_, loss = essentials(subprocess.CompletedProcess([], process.returncode, record, errors))
    assert loss == pytest.approx(large_with_threads[3], 0.002)


def are_talking(cluster):
    """Whether LightGBM has connected the workers, by ports that are none of Dask's."""
    first, second = (psutil.Process(each.pid).net_connections() for each in cluster.workers)
    dasks = {each.laddr for each in (*first, *second) if each.status == psutil.CONN_LISTEN}
    theirs = {each.laddr for each in second if each.raddr} - dasks
    return any(each.raddr in theirs and each.laddr not in dasks for each in first)


def test_workers_that_run_out_of_memory_are_named(large, tmp_path):
    with dask_cluster(tmp_path, option="--memory-limit=330MB") as cluster:
        done = fairsieve(
            *run_of(large, tmp_path), *on(cluster), env={"FAIRSIEVE_HOME": str(tmp_path)}
        )
    assert (done.returncode, "memory" in done.stderr) == (1, True), done.stderr
