"""The parallel tasks on Dask: a local cluster, or an existing one that shares the home."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from distributed import KilledWorker
from prefect import Task
from prefect_dask.task_runners import DaskTaskRunner

import fairsieve
from fairsieve.environment import cores, workspace
from fairsieve.errors import ServiceError, listing, without_credentials
from fairsieve.flows.runners import Runner
from fairsieve.progress import report_progress
from fairsieve.tasks.parcels import on_parcels, pack, unpack

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120


class DaskRunner(Runner):
    def __init__(self, dask: DaskTaskRunner) -> None:
        self.dask = dask

    def _results(
        self, task: Task[..., Any], items: Iterable[Any], shared: Sequence[Any]
    ) -> Iterator[Any]:
        # The parcels outlast the stage, since a dead worker's tasks are run again.
        with workspace() as folder:
            remote, common = (
                on_parcels(task.name),
                {"step": task.fn, "shared": pack(shared, folder)},
            )
            futures = [
                self.dask.submit(remote, common | {"item": pack(item, folder)}) for item in items
            ]
            try:
                for future in futures:
                    yield unpack(future.result())
            except KilledWorker:
                raise ServiceError(
                    f"Dask workers keep dying in the task {task.name!r}. Give them more memory."
                ) from None


@contextmanager
def dask_runner(address: str | None) -> Iterator[Runner]:
    report_progress("Connecting to Dask" if address else "Starting Dask")
    with workspace() as folder:
        local = {
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
            "scheduler_kwargs": {"dashboard": False},
            "n_workers": cores(),
            "threads_per_worker": 1,
            "memory_limit": None,
            "local_directory": str(folder),
        }
        where: dict[str, Any] = {"address": address} if address else {"cluster_kwargs": local}
        with DaskTaskRunner(**where, client_kwargs={"timeout": _CONNECT_SECONDS}) as dask:
            _require_ready(dask, folder, without_credentials(address or "127.0.0.1"))
            yield DaskRunner(dask)


def _require_ready(dask: DaskTaskRunner, folder: Path, address: str) -> None:
    def fault(folder: str = str(folder), version: str = fairsieve.__version__) -> str:
        """Runs on each worker, which may lack fairsieve, so it travels as a closure."""
        import importlib.metadata
        import pathlib

        found = [each.version for each in importlib.metadata.distributions(name="fairsieve")]
        if version not in found:
            return f"lack fairsieve {version}. Install it there"
        if not pathlib.Path(folder).is_dir():
            return f"cannot see {folder}. Put FAIRSIEVE_HOME on a disk that they share"
        return ""

    try:
        client = dask.client
    except (OSError, ValueError) as error:
        raise ServiceError(f"Cannot reach Dask at {address} ({error}).") from None
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise ServiceError(f"Dask at {address} has no workers. Start some.") from None
    if faults := {worker: found for worker, found in client.run(fault).items() if found}:
        raise ServiceError(f"The Dask workers {listing(faults, 3)} {min(faults.values())}.")
