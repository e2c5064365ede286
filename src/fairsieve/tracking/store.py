"""Where runs are kept: at MLFLOW_TRACKING_URI, or else in SQLite under the home."""

import os
import socket
import sys
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import getproxies

from filelock import FileLock

from fairsieve.environment import home, set_defaults
from fairsieve.errors import ServiceError, without_credentials

if TYPE_CHECKING:
    from mlflow import MlflowClient


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


def artifact_root() -> str | None:
    """A tracking server has its own place for artifacts; a bare database has none."""
    return None if is_server(tracking_uri()) else (home() / "artifacts").as_uri()


def require_reachable() -> None:
    """MLflow's client would retry an absent server for minutes before it said so."""
    if (uri := tracking_uri()).startswith("http"):
        parts = urlsplit(uri)
        try:
            if not getproxies().get(parts.scheme):
                port = parts.port or (443 if parts.scheme == "https" else 80)
                socket.create_connection((parts.hostname, port), timeout=10).close()
        except (OSError, ValueError) as error:
            raise ServiceError(
                f"Cannot reach MLflow at {without_credentials(uri)} ({error}). Start it, or unset "
                "MLFLOW_TRACKING_URI."
            ) from None


def connect() -> "MlflowClient":
    from mlflow import MlflowClient

    # Two first uses at once would race to create the tables.
    with FileLock(home() / "mlflow.lock"):
        return MlflowClient(tracking_uri(), tracking_uri())


def ui_command(port: int) -> tuple[list[str], str]:
    """The command that serves the store on loopback, and the page of the latest experiment."""
    latest = connect().search_experiments(max_results=1)
    page = f"http://127.0.0.1:{port}/#/experiments/{latest[0].experiment_id}/runs"
    set_defaults({"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
    store = ["--backend-store-uri", tracking_uri(), "--default-artifact-root", str(artifact_root())]
    address = ["--host", "127.0.0.1", "--port", str(port)]
    options = ["--workers", "1", "--no-serve-artifacts", "--uvicorn-opts", "--log-level warning"]
    return [sys.executable, "-m", "mlflow", "server", *store, *address, *options], page
