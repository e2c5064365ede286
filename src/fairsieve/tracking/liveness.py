"""Telling a run that is at work from one whose process was killed.

On the run's own machine, its locked scratch folder tells at once. Elsewhere, its heartbeat does.
"""

import socket
import time
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run

from fairsieve.report.sections import Section, as_markdown
from fairsieve.scratch import SILENCE_SECONDS, is_in_use

HOST, FOLDER, HEARTBEAT = "fairsieve.host", "fairsieve.folder", "fairsieve.heartbeat"


def owner_tags(scratch: Path) -> dict[str, str]:
    return {HOST: socket.gethostname(), FOLDER: str(scratch), HEARTBEAT: str(int(time.time()))}


def is_at_work(run: Run) -> bool:
    tags = run.data.tags
    if run.info.status != "RUNNING":
        return False
    if tags[HOST] == socket.gethostname():
        return is_in_use(Path(tags[FOLDER]))
    return time.time() - int(tags[HEARTBEAT]) < SILENCE_SECONDS


def end_abandoned_runs(client: MlflowClient, experiment_id: str) -> None:
    for run in client.search_runs([experiment_id], f"status = 'RUNNING' and tags.{HOST} != ''"):
        run_id = run.info.run_id
        # A run ends before it lets go of its folder, so its status is read again afterwards.
        if not is_at_work(run) and client.get_run(run_id).info.status == "RUNNING":
            end_unfinished(client, experiment_id, run_id, "KILLED", "Its process was killed.")


def end_unfinished(
    client: MlflowClient, experiment_id: str, run_id: str, status: str, reason: str
) -> None:
    """End a run, and remove a model that it had only begun to upload."""
    for model in client.search_logged_models([experiment_id], f"source_run_id = '{run_id}'"):
        if model.status != "READY":
            client.delete_logged_model(model.model_id)
    client.set_tag(run_id, "error", reason)
    client.set_tag(run_id, "mlflow.note.content", as_markdown([Section(f"It stopped: {reason}")]))
    client.set_terminated(run_id, status)
    name_folder(client, run_id, None)


def name_folder(client: MlflowClient, run_id: str, folder: str | None) -> None:
    """Tag a run that has ended with its results' folder, if any, in place of its scratch folder."""
    client.set_tag(run_id, FOLDER, folder or "none")
