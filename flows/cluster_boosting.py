"""Boosting across a cluster, by LightGBM's own Dask support. Each worker holds some of the rows."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from secrets import token_hex
from threading import Thread
from typing import Any

import dask.array
import numpy as np
from distributed import Client, Event, as_completed

from fairsieve.errors import ServiceError, listing
from fairsieve.learners.boosting import BoostedTrees
from fairsieve.learners.stack.all_rows import Batch, BoostingJob
from fairsieve.native import load_lightgbm, repeatable
from fairsieve.progress import report_progress
from fairsieve.tasks.parcels import Parcel
from fairsieve.threads import one_native_thread

_LOOK_SECONDS = 2
_SILENCE_MINUTES = 10
"""The silence after which a worker gives up on a peer."""
_PATIENCE_SECONDS = 100
"""A little less than the time for which LightGBM tries to connect to a peer, whatever `time_out`
says. Then the process of the waiting worker ends."""
_TRIES = 3


class _WorkerLost(ServiceError):
    """A worker died, and the others can start again without it."""


@dataclass
class _Progress:
    """How far the training has come, which tells why a worker was lost."""

    first_round: str
    """The name of the Dask event that the workers set as they begin to grow trees."""
    loaded_at: float | None = None

    def loss(self, lost: Sequence[str], client: Client) -> ServiceError:
        worker = f"The Dask worker {listing(lost, 3)}"
        if self.loaded_at is None:
            return _WorkerLost(
                f"{worker} died while it loaded its rows, perhaps for lack of memory. Add workers "
                "or memory, and run again."
            )
        has_waited = time.monotonic() - self.loaded_at > _PATIENCE_SECONDS
        if has_waited and not Event(self.first_round, client).is_set():
            return ServiceError(
                f"{worker} ended before the first tree, as one does that has waited two minutes "
                "for a peer. Check that no worker is slow or busy with other work, and that they "
                "can reach each other on any port. Then run again."
            )
        return _WorkerLost(
            f"{worker} died while the trees were training, or stopped answering. Its log may say "
            "why. If it ran out of memory, add workers or memory. Then run again."
        )


def _note_first_round(event: str, state: Any) -> None:
    if state.iteration == state.begin_iteration:
        Event(event).set()


class _InOrder(Client):
    """A client that lists workers in a fixed order, so that a cluster gives the same trees.
    LightGBM ranks them by this list, and their rank decides which of them bins a column."""

    def who_has(self, futures: Any = None, **options: Any) -> dict[Any, Any]:
        return dict(sorted(Client.who_has(self, futures, **options).items(), key=itemgetter(1)))


def boost_on_cluster(shared: Client, address: str, job: BoostingJob, folder: str) -> BoostedTrees:
    """Train boosted trees across the workers. If one dies, the rest share its rows and start
    again, since LightGBM cannot go on without a peer."""
    for _ in range(_TRIES - 1):
        try:
            return _watched(shared, address, job, folder)
        except _WorkerLost:
            time.sleep(_LOOK_SECONDS)  # A peer notices a death before the scheduler does.
            if not shared.nthreads():
                raise
            report_progress("A worker died, so the trees are grown again")
    return _watched(shared, address, job, folder)


def _watched(shared: Client, address: str, job: BoostingJob, folder: str) -> BoostedTrees:
    """One try, which ends as soon as a worker is lost."""
    with _InOrder(address, set_as_default=False) as client:  # type: ignore[no-untyped-call]
        workers, outcome = sorted(client.nthreads())[: len(job.batches)], Future[BoostedTrees]()
        if not workers:
            raise ServiceError("Dask has no workers left to train on. Start some, and run again.")
        progress = _Progress(f"fairsieve-first-round-{token_hex(8)}")

        def train() -> None:
            try:
                with client.as_current():
                    outcome.set_result(_trained(client, workers, job, folder, progress))
            except BaseException as error:
                outcome.set_exception(error)

        Thread(target=train, daemon=True).start()
        while True:
            with suppress(TimeoutError):
                if outcome.exception(_LOOK_SECONDS) is None:
                    return outcome.result()
            if lost := set(workers) - set(shared.nthreads()):
                raise progress.loss(sorted(lost), shared)
            if outcome.done():
                return outcome.result()


def _trained(
    client: Client, workers: Sequence[str], job: BoostingJob, folder: str, progress: _Progress
) -> BoostedTrees:
    # The largest batches are dealt first, each to the worker that has the fewest rows so far.
    shares: list[list[int]] = [[] for _ in workers]
    sizes = np.full(len(workers), len(job.bin_sample))
    for batch in np.argsort(job.sizes, kind="stable")[::-1].tolist():
        shares[least := int(sizes.argmin())].append(batch)
        sizes[least] += job.sizes[batch]

    parcel, loads, blocks = Parcel.of(job, folder), [], []
    for worker, share, rows in zip(workers, shares, sizes.tolist(), strict=True):
        here: dict[str, Any] = {"workers": [worker], "pure": False}
        loaded = client.submit(_loaded, parcel, sorted(share), **here)
        loads.append(loaded)
        shapes = (rows, job.bin_sample.shape[1]), (rows,), (rows,)
        parts = (client.submit(itemgetter(place), loaded, **here) for place in range(len(shapes)))
        pairs = zip(parts, shapes, strict=True)
        blocks.append([dask.array.from_delayed(*each, np.float32) for each in pairs])
    columns, labels, weights = map(dask.array.concatenate, zip(*blocks, strict=True))
    # LightGBM would lose the error of a load, and raise an AttributeError in its place.
    for load in as_completed(loads):
        if error := load.exception():
            raise error
    progress.loaded_at = time.monotonic()

    settings = job.settings | repeatable(job.settings["seed"])
    del settings["num_threads"]  # Each worker uses as many as Dask gives it.
    (lightgbm := load_lightgbm()).register_logger(logging.getLogger("lightgbm"))  # It would print.
    # The classifier would number the classes anew on each worker, and one may lack a class.
    model = lightgbm.DaskLGBMRegressor(
        client=client, n_estimators=job.rounds, time_out=_SILENCE_MINUTES, **settings
    )
    callbacks = [partial(_note_first_round, progress.first_round)]
    try:
        model.fit(columns, labels, weights, categorical_feature=job.categories, callbacks=callbacks)
    except lightgbm.basic.LightGBMError as error:
        if "socket" not in str(error).lower():
            raise
        raise _WorkerLost(
            f"A Dask worker lost touch with a peer while the trees were training ({error}). One "
            f"died, or was silent for {_SILENCE_MINUTES} minutes. Check their logs, and run again."
        ) from None
    return BoostedTrees.of(model.booster_)


def _loaded(parcel: Parcel, share: Sequence[int]) -> tuple[Any, ...]:
    """A worker's rows, and the bin sample at no weight, since one worker bins a column for all."""
    job: BoostingJob = parcel.open()
    nothing = np.zeros(len(job.bin_sample), np.float32)
    with one_native_thread():
        batches = [job.batches[each]() for each in share]
    bin_sample = Batch(job.bin_sample, nothing, nothing)
    return tuple(map(np.concatenate, zip(bin_sample, *batches, strict=True)))
