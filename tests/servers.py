"""Real servers on loopback, for the slow tests. One that is not installed skips its tests."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support import free_port, is_listening, wait_for


def program(name):
    debian = os.pathsep.join(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    return (
        shutil.which(name)
        or shutil.which(name, path=debian)
        or pytest.skip(f"{name} is not installed")
    )


@contextmanager
def running(command, port=None, env=None, **options):
    """A process, with everything that it starts, for as long as the block lasts."""
    with tempfile.TemporaryFile("w+") as log:
        options = {"stdout": log, "stderr": log, "start_new_session": True} | options
        process = subprocess.Popen(list(map(str, command)), env=os.environ | (env or {}), **options)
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
