"""Where runs are kept: at MLFLOW_TRACKING_URI, or else in SQLite under the home."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from filelock import FileLock

from fairsieve.environment import home, set_defaults, variables
from fairsieve.errors import TrackingError, without_credentials

if TYPE_CHECKING:
    from mlflow import MlflowClient


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


def artifact_root() -> str | None:
    """A tracking server has its own place for artifacts; a bare database has none."""
    return None if is_server(tracking_uri()) else (home() / "artifacts").as_uri()


def as_default_store() -> AbstractContextManager[None]:
    """For the parts of MLflow that make a client of their own, in the working directory."""
    return variables(dict.fromkeys(["MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"], tracking_uri()))


def impatiently() -> AbstractContextManager[None]:
    return variables({"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"})


@contextmanager
def naming_mlflow(failure: str = "MLflow at {} failed") -> Iterator[None]:
    """Turn whatever the store or the way to it raises into an error that names its address."""
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    try:
        yield
    except (MlflowException, SQLAlchemyError, OSError) as error:
        root: BaseException = error
        while earlier := root.__cause__ or root.__context__:
            root = earlier
        message = (
            f"{failure.format(tracking_uri())} ({' '.join(str(root).split())[:300]}). Check that "
            "it is up and has space, and check MLFLOW_TRACKING_URI and the credentials."
        )
        raise TrackingError(without_credentials(message)) from None


def require_reachable() -> "MlflowClient":
    """MLflow's client would retry an absent server for minutes before it said so."""
    with naming_mlflow("Cannot reach MLflow at {}"), impatiently():
        (client := connect()).search_experiments(max_results=1)
    return client


def connect() -> "MlflowClient":
    import sqlalchemy
    from mlflow import MlflowClient

    if (uri := tracking_uri()).startswith(("postgresql", "mysql", "mssql")):
        # MLflow would try an absent database for minutes.
        sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect().close()
    # Two first uses at once would race to create the tables.
    with FileLock(home() / "mlflow.lock"):
        return MlflowClient(uri, uri)


def ui_command(port: int) -> tuple[list[str], str]:
    """The command that serves the store on loopback, and the page that lists the latest run."""
    client = require_reachable()
    experiments = [each.experiment_id for each in client.search_experiments()]
    latest = client.search_runs(experiments, max_results=1)
    shown = latest[0].info.experiment_id if latest else experiments[0]
    page = f"http://127.0.0.1:{port}/#/experiments/{shown}/runs"
    set_defaults({"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
    store = ["--backend-store-uri", tracking_uri(), "--default-artifact-root", str(artifact_root())]
    address = ["--host", "127.0.0.1", "--port", str(port)]
    options = ["--workers", "1", "--no-serve-artifacts", "--uvicorn-opts", "--log-level warning"]
    return [sys.executable, "-m", "mlflow", "server", *store, *address, *options], page
