"""Real servers on loopback, for the slow tests. One that is not installed skips its tests."""

import getpass
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import pytest
from distributed import Client
from prefect.client.base import PrefectHttpxSyncClient

from tests.support import free_port, is_listening, wait_for


def program(name):
    debian = os.pathsep.join(map(str, [*Path("/usr/lib/postgresql").glob("*/bin"), "/usr/sbin"]))
    return (
        shutil.which(name)
        or shutil.which(name, path=debian)
        or pytest.skip(f"{name} is not installed")
    )


def subcommand(name, *words, needs, since):
    """Skips a release that lacks the flag `needs`, since some builds give no version number."""
    command = [program(name), *words]
    usage = subprocess.run([*command, "--help"], capture_output=True, text=True, check=True)
    if needs not in usage.stdout:
        pytest.skip(f"{name} {since} or later is not installed")
    return command


@contextmanager
def running(command, port=None, env=None, **options):
    """A process, with everything that it starts, for as long as the block lasts."""
    with tempfile.TemporaryFile("w+") as log:
        options = {"stdout": log, "stderr": log, "start_new_session": True} | options
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        variables = os.environ | path | (env or {})
        process = subprocess.Popen(list(map(str, command)), env=variables, **options)
        try:
            if port:
                wait_for(lambda: is_listening(port) or process.poll() is not None)
                assert process.poll() is None, f"{command[0]} did not start"
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGINT)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(10)
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            log.seek(0)
            print(log.read()[-4000:])


@contextmanager
def postgresql(password):
    """Yields the port. The user is `fairsieve`."""
    port, initdb, server = free_port(), program("initdb"), program("postgres")
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, "nobody")
        create = [
            initdb,
            "-D",
            "data",
            "-U",
            "fairsieve",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run(create, cwd=folder, check=True, capture_output=True, **user)
        start = [server, "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", folder, "-F"]
        with running(start, port, cwd=folder, **user):
            ready = [program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
            wait_for(lambda: subprocess.call(ready) == 0)
            yield port


@contextmanager
def s3_server(folder, secret):
    """Each folder in `folder` is a bucket. Yields the variables that reach it."""
    command, port = (
        subcommand("rclone", "serve", "s3", needs="--auth-key", since="1.65"),
        free_port(),
    )
    with running([*command, folder, f"--addr=127.0.0.1:{port}", f"--auth-key=key,{secret}"], port):
        yield s3_variables(port, secret)


def s3_variables(port, secret):
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "key",
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def mlflow_server(port, store, folder):
    command = ["mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    env = {"MLFLOW_BACKEND_STORE_URI": store, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with running([*command, f"--artifacts-destination={folder}"], port, env) as process:
        yield process


class Cluster(NamedTuple):
    address: str
    scheduler: subprocess.Popen
    workers: list[subprocess.Popen]


@contextmanager
def dask_cluster(folder, count=2, option="--no-nanny", before=(), env=None):
    """By default, with workers that nothing restarts. Each is started by the command `before`."""
    port, common = free_port(), ["--host=127.0.0.1", "--no-dashboard"]
    address = f"tcp://127.0.0.1:{port}"
    common.append("--dashboard-address=127.0.0.1:0")
    worker = [*before, "dask", "worker", address, *common, "--nthreads=1", option]
    worker.append(f"--local-directory={folder}")
    with (
        running(["dask", "scheduler", f"--port={port}", *common], port) as scheduler,
        ExitStack() as stack,
    ):
        workers = [stack.enter_context(running(worker, env=env)) for _ in range(count)]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)
        yield Cluster(address, scheduler, workers)


class PrefectApi:
    def __init__(self, url, password):
        self.env = {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": password}
        # Prefect's own client, since a busy server answers 503 and expects another try.
        self.http = PrefectHttpxSyncClient(
            base_url=url, auth=tuple(password.split(":")), timeout=60, raise_on_all_errors=False
        )

    def post(self, path, **body):
        return self.http.post(path, json=body).raise_for_status().json()

    def deployment(self, name):
        found = wait_for(lambda: self.http.get(f"/deployments/name/{name}").json().get("id"))
        return f"/deployments/{found}"

    def trigger(self, name, **parameters):
        return self.post(f"{self.deployment(name)}/create_flow_run", parameters=parameters)["id"]

    def ended(self, run_id, seconds=300):
        def final():
            run = self.http.get(f"/flow_runs/{run_id}").json()
            return run if run["state_type"] in ("COMPLETED", "FAILED", "CRASHED") else None

        return wait_for(final, seconds)


@contextmanager
def sftp_server(folder, port):
    """OpenSSH, with the keys `host` and `client` in the folder. Yields its address, the variables
    that reach it, and its process."""
    sshd, keygen = program("sshd"), program("ssh-keygen")
    for key in (folder / "host", folder / "client"):
        if not key.exists():
            subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # As root, it refuses to start without this.
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/client.pub\nPasswordAuthentication no\n"
        "Subsystem sftp internal-sftp\nForceCommand internal-sftp\n"
    )
    with running([sshd, "-D", "-e", "-f", folder / "sshd_config"], port) as process:
        env = {"FSSPEC_SFTP_KEY_FILENAME": str(folder / "client")}
        yield f"sftp://{getpass.getuser()}@127.0.0.1:{port}", env, process


@contextmanager
def ftp_server(folder, password):
    """Yields the address of the folder, and the variables that reach it."""
    port = free_port()
    command = [sys.executable, "-m", "pyftpdlib", "-i", "127.0.0.1", "-p", port, "-d", folder]
    with running([*command, "--write", "-u", "partner", "-P", password], port):
        yield f"ftp://partner@127.0.0.1:{port}", {"FSSPEC_FTP_PASSWORD": password}


@contextmanager
def strict_s3():
    """A mock of S3 with the one bucket `bucket`, for credentials that may only put and get objects.
    Like S3, it then calls a missing object forbidden. Yields the variables that reach it, the
    method and path of each request, and the objects by path."""
    requests, objects = [], {}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self):
            path = unquote(urlsplit(self.path).path).rstrip("/")
            requests.append((self.command, path))
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = 403, b"<Error><Code>AccessDenied</Code><Message>Denied</Message></Error>"
            if path.split("/")[1:2] != ["bucket"]:
                message = b"<Message>The specified bucket does not exist</Message>"
                status, body = 404, b"<Error><Code>NoSuchBucket</Code>%b</Error>" % message
            elif self.command == "PUT" and path != "/bucket":
                status, body, objects[path] = 200, b"", sent
            elif self.command in ("GET", "HEAD") and path in objects:
                status, body = 200, objects[path]
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Last-Modified", self.date_time_string())
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield s3_variables(server.server_port, "secret"), requests, objects
        finally:
            server.shutdown()
