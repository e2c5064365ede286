"""The flows as deployments, served from this process."""

import os
import re
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_args
from uuid import UUID

from prefect import State, get_client, runtime, serve
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType
from pydantic import ValidationError

from fairsieve.config import Config, Monitoring, Pipeline, Timing
from fairsieve.environment import workspace
from fairsieve.errors import InputError
from fairsieve.flows import ENTRYPOINTS
from fairsieve.scratch import is_in_use

_SERVING_PROCESS = "FAIRSIEVE_SERVING_PROCESS"
_HOST, _LOCK = "fairsieve.host", "fairsieve.lock"
_AT_WORK = ["RUNNING", "CANCELLING"]
_POLL_SECONDS = 5
_GRACE_SECONDS = 15


def deployments(
    path: Path, config: Config | None, monitoring: Monitoring | None = None
) -> list[RunnerDeployment]:
    """One for each flow that has settings, named after the configuration's file."""
    timings: dict[str, Timing | None] = {}
    for command in get_args(Pipeline) if config else ():
        own = config and config.schedule
        timings[command] = own if own and command in own.flows else None
    if monitoring:
        timings["monitor"] = monitoring.schedule
    return [
        resolve_name(ENTRYPOINTS[command]).to_deployment(
            re.sub(r"[/%&><]", "-", path.stem),
            parameters={"config": str(path.absolute())},
            schedules=[_schedule(timing)] if timing else [],
            concurrency_limit=1,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for command, timing in timings.items()
    ]


def _schedule(schedule: Timing) -> Any:
    try:
        if schedule.interval:
            return IntervalSchedule(interval=timedelta(seconds=schedule.interval))
        return CronSchedule(cron=schedule.cron or "", timezone=schedule.timezone)
    except ValidationError as error:
        raise InputError(
            f"schedule: {error.errors()[0]['input']!r} is no valid {error.errors()[0]['loc'][0]}. "
            'Write it like `{cron: "0 2 * * *", timezone: Europe/Paris}`.'
        ) from None


def register(served: list[RunnerDeployment]) -> None:
    """Before they are announced, or a quick trigger would find none, or an outdated one."""
    _end_killed_runs([deployment.apply() for deployment in served])


@contextmanager
def signed() -> Iterator[None]:
    """Label a served run with a folder that is locked for as long as its process lives."""
    with workspace() as sign_of_life, get_client(sync_client=True) as client:
        labels = {_HOST: socket.gethostname(), _LOCK: str(sign_of_life)}
        client.update_flow_run_labels(UUID(runtime.flow_run.id), {**labels})
        yield


def _end_killed_runs(deployments: list[Any]) -> None:
    """Prefect would show them as running for ever."""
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


def serve_forever(served: list[RunnerDeployment]) -> None:
    """Each run gets a process of its own, so this one does not grow."""
    os.environ[_SERVING_PROCESS] = str(os.getpid())
    # Prefect's runner would leave a folder among the system's temporary files.
    with tempfile.TemporaryDirectory(prefix="fairsieve-") as folder:
        tempfile.tempdir = folder
        try:
            serve(*served, print_starting_message=False, query_seconds=_POLL_SECONDS)
        finally:
            tempfile.tempdir = None


def end_with_the_serving_process() -> None:
    """In a served run: a serving process that is killed cannot stop its runs itself."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_GRACE_SECONDS)  # Prefect may be trying to tell a server that is gone too.
        os._exit(1)

    if _SERVING_PROCESS in os.environ:
        threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()
