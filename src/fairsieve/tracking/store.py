"""Where runs are kept: at MLFLOW_TRACKING_URI, or else in SQLite under the home."""

import os
import re
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from fairsieve.environment import home, set_defaults, variables
from fairsieve.errors import InputError, ServiceError, TrackingError, without_credentials

if TYPE_CHECKING:
    from mlflow import MlflowClient


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


def artifact_root() -> str | None:
    """Return where a bare database keeps artifacts, or None for a server, which has its own."""
    return None if is_server(tracking_uri()) else (home() / "artifacts").as_uri()


def registry_uri() -> str | None:
    """Return the registry's address. None lets MLflow choose, as Unity Catalog on Databricks."""
    usual = None if tracking_uri().startswith("databricks") else tracking_uri()
    return os.environ.get("MLFLOW_REGISTRY_URI") or usual


def as_default_store() -> AbstractContextManager[None]:
    """Make our store the default, for the parts of MLflow that make a client of their own."""
    uris = {"MLFLOW_TRACKING_URI": tracking_uri(), "MLFLOW_REGISTRY_URI": registry_uri()}
    return variables({name: uri for name, uri in uris.items() if uri})


def impatiently() -> AbstractContextManager[None]:
    return variables({"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"})


@contextmanager
def naming_mlflow(failure: str = "MLflow at {} failed") -> Iterator[None]:
    """Turn whatever the store or the way to it raises into an error that names its address."""
    try:
        yield
    except (InputError, ServiceError, MemoryError):
        raise
    except Exception as error:  # An artifact store raises the errors of its own library.
        root: BaseException = error
        while earlier := root.__cause__ or root.__context__:
            root = earlier
        cause = " ".join(str(root).split())[:300] or type(root).__name__
        message = f"{failure.format(tracking_uri())} ({cause}). {_advice(root, cause)}"
        raise TrackingError(without_credentials(message)) from None


def _advice(error: BaseException, cause: str) -> str:
    file = _sqlite_file(tracking_uri())
    if isinstance(error, ImportError) and "boto" in cause:
        return "Its artifacts are on S3, which needs an extra. In a clone: pip install '.[s3]'"
    if file and re.search("not a database|malformed", cause):
        return f"{file} is damaged. Restore it from a backup, or move it away to start a new one."
    if re.search("out-of-date database schema|locate revision", cause):
        last = _last_version(file) if file else ""
        install = f"pip install mlflow=={last}" if last else "pip install --upgrade mlflow"
        return (
            f"Another version of MLflow has written it. If that was newer, run `{install}`. If it "
            "was older, back the database up and run `mlflow db upgrade` with its address."
        )
    return "Check that it is up and has space, and check MLFLOW_TRACKING_URI and the credentials."


def require_reachable() -> "MlflowClient":
    """Return a client, or fail at once. MLflow's own would retry an absent server for minutes."""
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
        file, ours = _sqlite_file(uri), version("mlflow")
        is_other = file and _last_version(file) != ours
        if file and is_other and file.exists():
            _back_up(file, file.with_name(f"{file.name}.before-{ours}"))
        client = MlflowClient(uri, registry_uri())
        if file and is_other:
            _version_file(file).write_text(ours)
        return client


def _sqlite_file(uri: str) -> Path | None:
    is_file = uri.startswith("sqlite:///") and ":memory:" not in uri
    return Path(uri.removeprefix("sqlite:///").partition("?")[0]) if is_file else None


def _version_file(database: Path) -> Path:
    """Return the file that names the version of MLflow that last opened the database."""
    return database.with_name(f"{database.name}.version")


def _last_version(database: Path) -> str:
    return file.read_text() if (file := _version_file(database)).exists() else ""


def _back_up(database: Path, backup: Path) -> None:
    """Copy a store before a newer MLflow migrates it, after which an older one refuses it."""
    draft = backup.with_name(f"{backup.name}.partial")
    try:
        with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(draft)) as copy:
            source.backup(copy)
        if not backup.exists():
            draft.replace(backup)
    finally:
        draft.unlink(missing_ok=True)


def ui_command(port: int) -> tuple[list[str], str]:
    """The command that serves the store on loopback, and the page that lists the latest run."""
    client = require_reachable()
    experiments = [each.experiment_id for each in client.search_experiments()]
    latest = client.search_runs(experiments, max_results=1)
    shown = latest[0].info.experiment_id if latest else experiments[0]
    page = f"http://127.0.0.1:{port}/#/experiments/{shown}/runs?workflowType=machine_learning"
    set_defaults({"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
    store = ["--backend-store-uri", tracking_uri(), "--default-artifact-root", str(artifact_root())]
    address = ["--host", "127.0.0.1", "--port", str(port)]
    options = ["--workers", "1", "--no-serve-artifacts", "--uvicorn-opts", "--log-level warning"]
    return [sys.executable, "-m", "mlflow", "server", *store, *address, *options], page
