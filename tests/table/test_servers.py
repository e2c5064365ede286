"""Sources and storage on servers of each kind, all on loopback."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import fsspec
import psutil
import pytest
import yaml

from fairsieve.errors import InputError, ServiceError
from fairsieve.io.filesystems import locate
from fairsieve.io.locations import expand
from fairsieve.table.storage.blobs import read_bytes, write_bytes
from tests.servers import ftp_server, sftp_server, strict_s3
from tests.support import fairsieve, free_port, lenders, screened, store_of, wait_for, write

pytestmark = pytest.mark.slow

SECRET = "hunter2-hunter2"


@pytest.fixture(params=["sftp", "ftp"])
def server(request, tmp_path):
    """The address of the folder `remote`, and the variables with which it is reached."""
    (folder := tmp_path / "remote").mkdir()
    if request.param == "sftp":
        with sftp_server(tmp_path, free_port()) as (address, env, _):
            yield f"{address}{folder}", env
    else:
        with ftp_server(folder, SECRET) as reached:
            yield reached


def configuration(folder, **settings):
    (file := folder / "run.yaml").write_text(yaml.safe_dump({"target": "repaid"} | settings))
    return f"--config={file}"


def verdicts(done):
    assert done.returncode == 0, done.stderr
    sources = json.loads(done.stdout)["sources"]
    return [(each["name"], each["sha256"], each["verdict"]) for each in sources]


def test_a_server_holds_the_sources_and_the_storage(server, tmp_path):
    address, env = server
    env |= {"FAIRSIEVE_HOME": str(tmp_path / "home")}
    tables, remote = lenders(5, flipped=["s1"]), tmp_path / "remote"
    for folder, names in {
        "folder": ["s0", "s1"],
        "pattern": ["s2"],
        "zip": ["s3"],
        "": ["s4"],
    }.items():
        write({name: tables[name] for name in names}, remote / folder)
    shutil.make_archive(remote / "all", "zip", remote / "zip")
    sources = [f"{address}/{each}" for each in ("folder", "pattern/*.csv", "s4.csv")]
    sources.append(f"zip://*.csv::{address}/all.zip")
    config = configuration(tmp_path, sources=sources, storage=f"{address}/work")

    here = fairsieve("screen", write(tables, tmp_path / "here"), "--target=repaid", "--json")
    there = fairsieve("screen", config, "--json", env=env)
    assert (verdicts(there), "Warning" in there.stderr) == (verdicts(here), False), there.stderr
    stored = remote / "work/fairsieve-store"
    assert list(stored.glob("cache/*/*.parquet"))
    assert not list(stored.glob("runs/*"))
    assert fairsieve("clear", config, env=env).returncode == 0
    assert not list(stored.glob("cache/*"))
    assert SECRET not in there.stdout + there.stderr


@pytest.fixture
def sftp(tmp_path, monkeypatch):
    """Starts OpenSSH, at the same address each time, for a client in this process."""
    port = free_port()
    monkeypatch.setenv("FAIRSIEVE_HOME", str(tmp_path / "home"))
    options = {"key_filename": str(tmp_path / "client"), "look_for_keys": False}
    monkeypatch.setitem(fsspec.config.conf, "sftp", options)
    return lambda: sftp_server(tmp_path, port)


def test_sftp_reads_links_and_any_name(sftp, tmp_path):
    partners = write({"a#1": lenders(1, 50)["s0"]}, tmp_path / "partners")
    (partners / "b.csv").symlink_to(write(lenders(1, 60, seed=1), tmp_path) / "s0.csv")
    with sftp() as (address, *_):
        for each in (f"{address}{partners}", f"{address}{partners}/*.cs?"):
            found = screened(each, filter="none")
            assert {name: source.rows for name, source in found.items()} == {"a#1": 50, "b": 60}


def test_sftp_folders_are_private_and_can_be_made_by_many_at_once(sftp, tmp_path):
    with sftp() as (address, *_), ThreadPoolExecutor(6) as threads:
        files = [f"{address}{tmp_path}/{n // 6}/cache/{n}/x" for n in range(30)]
        list(threads.map(write_bytes, files, [b"rows"] * 30))
    assert [each.read_bytes() for each in tmp_path.glob("*/cache/*/*")] == [b"rows"] * 30
    assert (tmp_path / "0").stat().st_mode & 0o777 == 0o700


def test_sftp_reconnects_but_not_to_a_server_with_another_key(sftp, tmp_path):
    def hang_up(server):
        for session in psutil.Process(server.pid).children():
            session.kill()
        wait_for(lambda: locate(address)[0]._session.sock.closed)

    with sftp() as (address, _, server):
        write_bytes(file := f"{address}{tmp_path}/x", b"rows")
        hang_up(server)
        assert read_bytes(file) == b"rows"
        hang_up(server)
    (tmp_path / "host").unlink()
    with sftp():
        with pytest.raises(ServiceError, match="has changed"):
            write_bytes(f"{address}{tmp_path}/y", b"rows")
        with pytest.raises(InputError, match="has changed"):
            expand(file)
    assert not (tmp_path / "y").exists()


@pytest.mark.parametrize("chain", ["", "simplecache::"])
def test_a_mistyped_bucket_is_named_and_not_created(tmp_path, chain):
    config = configuration(tmp_path, storage=f"{chain}s3://mistyped/work")
    with strict_s3() as (env, requests, _):
        done = fairsieve("screen", write(lenders(1), tmp_path / "p"), config, env=env)
    assert (done.returncode, "bucket does not exist" in done.stderr) == (1, True), done.stderr
    assert ("PUT", "/mistyped") not in requests


def test_credentials_for_objects_alone_serve_sources_storage_and_artifacts(tmp_path):
    store_of(tmp_path).create_experiment("fairsieve", "s3://bucket/artifacts")
    files = {f"/bucket/{name}.csv": t.to_csv(index=False) for name, t in lenders(3, 300).items()}
    settings = {"storage": "s3://bucket/work", "learners": "global", "base": "linear"}
    config = configuration(tmp_path, sources=[f"s3:/{each}" for each in files], **settings)
    with strict_s3() as (env, requests, objects):
        objects |= {path: text.encode() for path, text in files.items()}
        env |= {"FAIRSIEVE_HOME": str(tmp_path)}
        first, second = (fairsieve("run", config, "--json", env=env) for _ in range(2))
        cleared = fairsieve("clear", config, env=env)
    assert verdicts(first) == verdicts(second)
    assert sum(path.endswith("/result.json") for path in objects) == 2
    assert "not compared with the last one" in " ".join(json.loads(second.stdout)["notes"])
    assert "The partners' rows stay there" in first.stderr
    assert (cleared.returncode, ("PUT", "/bucket") in requests) == (1, False)
