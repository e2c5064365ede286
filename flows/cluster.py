"""The work on Dask: a local cluster, or an existing one whose workers reach the storage."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from distributed import Client, Future, KilledWorker, worker_client
from prefect import Task
from prefect_dask.task_runners import DaskTaskRunner

import fairsieve
from fairsieve.environment import cores, workspace
from fairsieve.errors import ServiceError, listing, without_credentials
from fairsieve.flows.cluster_boosting import boost_on_cluster
from fairsieve.flows.runners import Runner, begin
from fairsieve.learners.boosting import BoostedTrees
from fairsieve.learners.stack.all_rows import BoostingJob, boost_here
from fairsieve.progress import report_progress
from fairsieve.table.storage.blobs import Blob
from fairsieve.tasks.parcels import Parcel, Unopened, on_parcels
from fairsieve.tasks.pipeline import as_task
from fairsieve.workers import Workers, using_workers

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120
"""How long a run waits for a cluster that has no workers."""
_LOOK_SECONDS = 2
_TASKS_FOR_A_THREAD = 8
_OWN_TASKS = 64
"""The most sources, or members of the pool, that each get a Prefect task of their own."""


@dataclass
class DaskWorkers(Workers):
    client: Client
    address: str
    folder: str

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        if not items:
            return []
        with self.naming_faults():
            run = partial(on_parcels, Parcel.of(work, self.folder), folder=self.folder)
            futures = self.client.map(run, self.batches(items), key="map over rows", pure=False)
            return list(chain.from_iterable(self.awaited(each).result().open() for each in futures))

    def run(self, work: Callable[[], Any]) -> Any:
        return self.map(self.spreading(lambda _: work()), [None])[0]

    def spreading(self, work: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """The work of a task that runs alone, which may then send jobs to the idle workers."""
        return partial(_spread, work, self.address, self.folder)

    def batches(self, items: Sequence[Any], fewest: int = 1) -> list[Parcel]:
        """Pack the items into a few batches, since small ones cost more to schedule than to do."""
        tasks = max(_TASKS_FOR_A_THREAD * sum(self.client.nthreads().values()), fewest)
        size = math.ceil(len(items) / tasks)
        return [Parcel.of(items[n : n + size], self.folder) for n in range(0, len(items), size)]

    def awaited(self, future: Future[Any]) -> Future[Any]:
        """Wait for a future, and fail if the cluster has no workers. Dask would wait for ever."""
        last_seen = time.monotonic()
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=_LOOK_SECONDS)
            if future.done() or self.client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > _WORKER_SECONDS:
                raise ServiceError(
                    f"Dask at {self.address} has had no workers for {_WORKER_SECONDS} seconds. "
                    "They may have run out of memory. Start some, and run again."
                )
        return future

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        try:
            yield
        except (KilledWorker, MemoryError):
            raise ServiceError(
                "Dask workers keep dying in one task, most likely for lack of memory. Give them "
                "more, or lower `sample_rows`."
            ) from None
        except Exception as error:
            if self.client.status == "running" and self._answers():
                raise
            raise ServiceError(
                f"The Dask scheduler at {self.address} went away. Start it, and run again."
            ) from error

    def _answers(self) -> bool:
        with suppress(OSError):
            return self.client.nthreads() is not None
        return False


def _spread(work: Callable[[Any], Any], address: str, folder: str, item: Any) -> Any:
    # The task gives up its place in the worker's threads, or one worker would wait for itself.
    with worker_client() as client, using_workers(DaskWorkers(client, address, folder)):
        return work(item)


@dataclass
class DaskRunner(Runner):
    dask: DaskTaskRunner
    workers: DaskWorkers
    address: str | None
    """The address of an existing cluster, or None for a local one."""

    def leave(self, stage: str, task: Task[..., Any], first: Any, *others: Any) -> Any:
        begin(stage)
        (results,) = self._parcels(task, [first], others)
        return Unopened(results)

    def boost(self, job: BoostingJob) -> BoostedTrees:
        """Grow boosted trees across the cluster. LightGBM's workers listen on every interface, so
        on a local cluster one worker trains alone, on all cores."""
        if not self.address:
            trees: BoostedTrees = self.workers.run(partial(boost_here, job, cores()))
            return trees
        with self.workers.naming_faults():
            return boost_on_cluster(self.workers.client, self.address, job, self.workers.folder)

    def _results(
        self, task: Task[..., Any], items: Sequence[Any], shared: Sequence[Any]
    ) -> Iterator[Any]:
        return chain.from_iterable(each.open() for each in self._parcels(task, items, shared))

    def _parcels(
        self, task: Task[..., Any], items: Sequence[Any], shared: Sequence[Any]
    ) -> Iterator[Parcel]:
        step, folder, remote = task.fn, self.workers.folder, as_task(task.name, on_parcels)

        def work(item: Any) -> Any:
            return step(item, *shared)

        packed = Parcel.of(self.workers.spreading(work) if len(items) == 1 else work, folder)
        common = {"work": packed, "folder": folder}
        with self.workers.naming_faults():
            batches = self.workers.batches(items, fewest=_OWN_TASKS)
            futures = [self.dask.submit(remote, common | {"items": each}) for each in batches]
            for future in futures:
                self.workers.awaited(future.wrapped_future).result()
                yield future.result()


@contextmanager
def dask_runner(address: str | None, folder: str) -> Iterator[Runner]:
    """Start or join a cluster. `folder` is the run's own folder in storage."""
    report_progress("Connecting to Dask" if address else "Starting Dask")
    with workspace() as scratch:
        local = {
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
            "scheduler_kwargs": {"dashboard": False},
            "n_workers": cores(),
            "threads_per_worker": 1,
            "memory_limit": None,
            "local_directory": str(scratch),
        }
        where: dict[str, Any] = {"address": address} if address else {"cluster_kwargs": local}
        name = without_credentials(address or "127.0.0.1")
        with DaskTaskRunner(**where, client_kwargs={"timeout": _CONNECT_SECONDS}) as dask:
            workers = DaskWorkers(_ready_client(dask, name, folder), name, folder)
            try:
                with using_workers(workers):
                    yield DaskRunner(dask, workers, address)
            except BaseException:
                workers.client.close()  # Or leaving would wait for the tasks that remain.
                raise


def _ready_client(dask: DaskTaskRunner, address: str, folder: str) -> Client:
    def fault(
        probe: str = Blob.write(folder, b"", ".probe").address, version: str = fairsieve.__version__
    ) -> str:
        """What a worker lacks, if anything. It is a closure, as that may be fairsieve itself."""
        import importlib.metadata

        found = [each.version for each in importlib.metadata.distributions(name="fairsieve")]
        if version not in found:
            return f"lack fairsieve {version}. Install it there"
        from fairsieve.io.filesystems import locate

        try:
            system, path = locate(probe)
            system.cat_file(path)
            return ""
        except Exception:  # Each storage library raises errors of its own.
            return f"cannot read {probe}. Set `storage` to a place that they can reach"

    try:
        client: Client = dask.client
    except (OSError, ValueError) as error:
        raise ServiceError(f"Cannot reach Dask at {address} ({error}).") from None
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise ServiceError(f"Dask at {address} has no workers. Start some.") from None
    if faults := {worker: found for worker, found in client.run(fault).items() if found}:
        raise ServiceError(f"The Dask workers {listing(faults, 3)} {min(faults.values())}.")
    return client
