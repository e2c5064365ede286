import os
import signal
import socket
import subprocess

import psutil
import pytest

from tests.support import FAIRSIEVE, fairsieve, lenders, wait_for, write


@pytest.mark.parametrize("variable", ["MLFLOW_TRACKING_URI", "PREFECT_API_URL"])
def test_an_absent_server_is_named_without_its_password(variable, tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # Ours, and not listening.
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        env = {variable: f"http://me:hunter2@{address}/api"}
        done = fairsieve("run", write(lenders(1), tmp_path), "--target=repaid", env=env)
    assert done.returncode == 1
    assert "Cannot reach" in done.stderr
    assert address in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name
)
def test_a_stopped_run_leaves_no_process_and_no_output(sent, tmp_path):
    home, out = str(tmp_path / "home"), tmp_path / "out"
    options = {
        "stderr": subprocess.PIPE,
        "text": True,
        "env": os.environ | {"FAIRSIEVE_HOME": home},
    }
    with subprocess.Popen([*FAIRSIEVE, "demo", "--out", out], **options) as run:
        assert any("Fitting the pool" in line for line in run.stderr)
        children = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(sent)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode
    assert children
    wait_for(
        lambda: not any(c.is_running() and c.status() != "zombie" for c in children), seconds=30
    )
    assert not out.exists()
