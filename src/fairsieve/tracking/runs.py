"""MLflow runs that always come to an end, and the record of the last one."""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from fairsieve.environment import workspace
from fairsieve.errors import InputError, TrackingError, as_stored, without_credentials
from fairsieve.results import RESULT, Result
from fairsieve.scratch import heartbeat
from fairsieve.tracking.liveness import (
    HEARTBEAT,
    end_abandoned_runs,
    end_unfinished,
    name_folder,
    owner_tags,
)
from fairsieve.tracking.store import (
    artifact_root,
    connect,
    impatiently,
    is_server,
    naming_mlflow,
    require_reachable,
    tracking_uri,
)
from fairsieve.version import __version__

COMMAND, STATUS, OUT, NOTE = "command", "status", "out", "mlflow.note.content"
_PARENT = "mlflow.parentRunId"
_ABOUT_THE_EXPERIMENT = (
    "The metrics under `_key/` are the few to compare first. A run's description answers the "
    "main questions, and its artifact `report.html` has the rest."
)
MAX_VALUE_LENGTH = 5000
PREFECT_RUN, PREFECT_PAGE = "prefect.flow_run_id", "prefect.flow_run_url"


@dataclass(frozen=True)
class TrackedRun:
    """An MLflow run. It goes through a client and an id, since the fluent API is thread-local."""

    client: MlflowClient
    id: str
    experiment_id: str

    @property
    def page(self) -> str:
        """Its address within MLflow's UI."""
        return f"#/experiments/{self.experiment_id}/runs/{self.id}"

    def links(self, *artifacts: str) -> dict[str, str]:
        """Links to these artifacts, and to the Prefect run if that has a page."""
        links = {name: f"{self.page}/artifacts/{name}" for name in artifacts}
        prefect = self.client.get_run(self.id).data.tags.get(PREFECT_PAGE)
        return links | ({"the run in Prefect": prefect} if prefect else {})

    def log_settings(self, settings: Mapping[str, object]) -> None:
        self.log(params={k: value for k, value in settings.items() if value not in (None, [])})

    def log(
        self,
        metrics: Mapping[str, float] | None = None,
        params: Mapping[str, object] | None = None,
        tags: Mapping[str, object] | None = None,
        step: int = 0,
        seconds: float | None = None,
        model_id: str | None = None,
    ) -> None:
        """`seconds` is the metrics' time since 1970, if that is not now. With `model_id`, they are
        that model's too."""
        finite = {key: value for key, value in (metrics or {}).items() if math.isfinite(value)}
        now = int((time.time() if seconds is None else seconds) * 1000)
        self.client.log_batch(
            self.id,
            [Metric(key, value, now, step, model_id) for key, value in finite.items()],
            [Param(key, _text(value)) for key, value in (params or {}).items()],
            [RunTag(key, _text(value)) for key, value in (tags or {}).items()],
        )

    @contextmanager
    def artifacts(self) -> Iterator[Path]:
        """A folder whose files are logged together at the end."""
        with workspace() as scratch:
            yield scratch
            self.client.log_artifacts(self.id, str(scratch))

    def require_artifact_store(self) -> None:
        """Store a small artifact before the work starts, since that may need a package or a key."""
        with naming_mlflow("MLflow at {} cannot store artifacts"), impatiently():
            self.client.log_text(self.id, __version__, "fairsieve-version.txt")

    def log_model(self, folder: Path, learner: str, is_selected: bool) -> str:
        """Upload a learner's model, and return its ID."""
        name = f"{learner}-selected" if is_selected else learner
        tags = {"selected": _text(is_selected)}
        logged = self.client.create_logged_model(self.experiment_id, name, self.id, tags)
        self.client.log_model_artifacts(logged.model_id, str(folder))
        self.client.finalize_logged_model(logged.model_id, "READY")
        self.log_output(logged.model_id)
        return str(logged.model_id)

    def log_output(self, model_id: str) -> None:
        self.client.log_outputs(self.id, [LoggedModelOutput(model_id, step=0)])

    def child(self, name: str, **tags: str) -> AbstractContextManager["TrackedRun"]:
        return _opened(self.client, self.experiment_id, name, {_PARENT: self.id} | tags)

    def previous_result(self, command: str, parent_id: str | None = None) -> Result | None:
        """The record of the experiment's last run of this command that did its work."""
        query = f"status = 'FINISHED' and tags.{STATUS} != 'unchanged'"
        query += f" and tags.{COMMAND} = '{command}'"
        query += f" and tags.`{_PARENT}` = '{parent_id}'" if parent_id else ""
        with naming_mlflow():
            last = self.client.search_runs([self.experiment_id], query, max_results=1)
        if not last:
            return None
        run_id = last[0].info.run_id
        try:
            with (
                naming_mlflow(f"MLflow at {{}} cannot give the record of run {run_id}"),
                fetched(self.client, run_id, RESULT) as path,
            ):
                return Result.parse(path.read_text("utf-8"), f"MLflow run {run_id}")
        except TrackingError as error:
            # MLflow lists a folder to fetch a file, which credentials for writing may not allow.
            raise InputError(str(error)) from None


def page_of_run(run_id: str) -> str:
    """A run's address at the tracking server, or where `fairsieve ui` serves it by default."""
    with naming_mlflow():
        run = TrackedRun(client := connect(), run_id, client.get_run(run_id).info.experiment_id)
    server = tracking_uri() if is_server(tracking_uri()) else "http://127.0.0.1:5000"
    return f"{without_credentials(server).rstrip('/')}/{run.page}"


@contextmanager
def fetched(client: MlflowClient, run_id: str, name: str) -> Iterator[Path]:
    if name not in {artifact.path for artifact in client.list_artifacts(run_id)}:
        raise InputError(f"MLflow run {run_id} has no {name}.")
    with workspace() as scratch:
        yield Path(client.download_artifacts(run_id, name, str(scratch)))


def _text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= MAX_VALUE_LENGTH else f"{text[: MAX_VALUE_LENGTH - 1]}…"


@contextmanager
def _opened(
    client: MlflowClient, experiment_id: str, name: str, tags: dict[str, str]
) -> Iterator[TrackedRun]:
    with workspace() as locked_folder:
        with naming_mlflow():
            tags = tags | owner_tags(locked_folder)
            run_id = client.create_run(experiment_id, run_name=name, tags=tags).info.run_id

        def beat() -> None:
            client.set_tag(run_id, HEARTBEAT, int(time.time()))

        try:
            with heartbeat(beat, MlflowException):
                yield TrackedRun(client, run_id, experiment_id)
        except BaseException as error:
            # The first error is the one to report. If MLflow is gone, the next run ends this one.
            with suppress(MlflowException), impatiently():
                status = "FAILED" if isinstance(error, Exception) else "KILLED"
                reason = as_stored(error)
                end_unfinished(client, experiment_id, run_id, status, _text(reason))
            raise
        with naming_mlflow():
            client.set_terminated(run_id)
            name_folder(client, run_id, client.get_run(run_id).data.tags.get(OUT))


def open_experiment(name: str) -> tuple[MlflowClient, str]:
    client = require_reachable()
    with naming_mlflow():
        experiment_id = _experiment_id(client, name)
        end_abandoned_runs(client, experiment_id)
    return client, experiment_id


def run_name(command: str, folder: str) -> str:
    """Lists cut names short, so the time that begins a new folder's name is left out."""
    return f"{command} {re.sub(r'^[0-9]{8}-[0-9]{6}-', '', PurePath(folder).name)}"


def tracked_run(experiment: str, name: str, command: str) -> AbstractContextManager[TrackedRun]:
    return _opened(*open_experiment(experiment), run_name(command, name), {COMMAND: command})


def _experiment_id(client: MlflowClient, name: str) -> str:
    if client.get_experiment_by_name(name) is None:
        with suppress(MlflowException):  # Another run may have created it meanwhile.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            client.create_experiment(name, artifact_root(), kind | {NOTE: _ABOUT_THE_EXPERIMENT})
    experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage != "active":
        raise InputError(
            f"experiment: MLflow has deleted or will not create {name!r}. Restore it, or set "
            "another name."
        )
    return str(experiment.experiment_id)
