"""The flows as deployments, served from this process."""

import os
import re
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast, get_args
from uuid import UUID

from prefect import State, get_client, runtime, serve
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from fairsieve.config import Config, Monitoring, Pipeline, Timing
from fairsieve.environment import workspace
from fairsieve.flows import ENTRYPOINTS
from fairsieve.flows.schedules import OWN_SLUG, Schedule, schedule_of, set_own_schedule
from fairsieve.scratch import is_in_use

_SERVING_PROCESS = "FAIRSIEVE_SERVING_PROCESS"
_HOST, _LOCK = "fairsieve.host", "fairsieve.lock"
_AT_WORK = ["RUNNING", "CANCELLING"]
_POLL_SECONDS = 5
_GRACE_SECONDS = 15


@dataclass(frozen=True)
class Served:
    """A deployment and its schedules. Prefect's deployment is given none, since registering it
    with some would delete all others."""

    deployment: RunnerDeployment
    schedule: Schedule | None
    """The schedule of the configuration."""
    added_schedules: int = 0
    """How many others it has in Prefect, once it is registered."""


def deployments(
    path: Path, config: Config | None, monitoring: Monitoring | None = None
) -> list[Served]:
    """A deployment for each flow that has settings, named after the configuration's file."""
    timings: dict[str, Timing | None] = {}
    for command in get_args(Pipeline) if config else ():
        own = config and config.schedule
        timings[command] = own if own and command in own.flows else None
    if monitoring:
        timings["monitor"] = monitoring.schedule
    return [
        Served(
            resolve_name(ENTRYPOINTS[command]).to_deployment(
                re.sub(r"[/%&><]", "-", path.stem),
                parameters={"config": str(path.absolute())},
                concurrency_limit=1,
                entrypoint_type=EntrypointType.MODULE_PATH,
            ),
            schedule_of(timing) if timing else None,
        )
        for command, timing in timings.items()
    ]


def register(served: list[Served]) -> list[Served]:
    """Register the deployments, keeping the schedules and parameters that were added in Prefect.

    This comes before they are announced, or a quick trigger would find none, or an outdated one.
    """
    registered, ids = [], []
    with get_client(sync_client=True) as client:
        for each in served:
            parameters = each.deployment.parameters
            with suppress(ObjectNotFound):
                earlier = client.read_deployment_by_name(each.deployment.full_name)
                parameters = earlier.parameters | parameters
            deployment = each.deployment.model_copy(update={"parameters": parameters})
            # Prefect leaves the schedules alone only if the field was never set.
            deployment.model_fields_set.discard("schedules")
            ids.append(cast(UUID, deployment.apply()))
            set_own_schedule(client, ids[-1], each.schedule)
            added = sum(s.slug != OWN_SLUG for s in client.read_deployment_schedules(ids[-1]))
            registered.append(Served(deployment, each.schedule, added))
    _end_killed_runs(ids)
    return registered


@contextmanager
def labelled_as_alive() -> Iterator[None]:
    """Label a served run with a folder that is locked for as long as its process lives."""
    with workspace() as locked_folder, get_client(sync_client=True) as client:
        labels = {_HOST: socket.gethostname(), _LOCK: str(locked_folder)}
        client.update_flow_run_labels(UUID(runtime.flow_run.id), {**labels})
        yield


def _end_killed_runs(deployments: list[Any]) -> None:
    """End the runs whose process was killed, which Prefect would show as running for ever."""
    with get_client(sync_client=True) as client:
        running = client.read_flow_runs(
            deployment_filter=DeploymentFilter.model_validate({"id": {"any_": deployments}}),
            flow_run_filter=FlowRunFilter.model_validate({"state": {"type": {"any_": _AT_WORK}}}),
        )
        for run in running:
            is_ours = run.labels.get(_HOST) == socket.gethostname()
            if is_ours and not is_in_use(Path(str(run.labels.get(_LOCK)))):
                state: State[Any] = Crashed(message="Its process was killed.")
                client.set_flow_run_state(run.id, state, force=True)


def serve_forever(served: list[Served]) -> None:
    """Serve the deployments. Each run gets a process of its own, so this one does not grow."""
    os.environ[_SERVING_PROCESS] = str(os.getpid())
    # Prefect's runner would leave a folder among the system's temporary files.
    with tempfile.TemporaryDirectory(prefix="fairsieve-") as folder:
        tempfile.tempdir = folder
        try:
            own = (each.deployment for each in served)
            serve(*own, print_starting_message=False, query_seconds=_POLL_SECONDS)
        finally:
            tempfile.tempdir = None


def end_with_the_serving_process() -> None:
    """End a served run if its serving process is killed, which cannot then stop it itself."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_GRACE_SECONDS)  # Prefect may be trying to tell a server that is gone too.
        os._exit(1)

    if _SERVING_PROCESS in os.environ:
        threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()
