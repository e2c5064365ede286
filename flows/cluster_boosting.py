"""Boosting across a cluster, by LightGBM's own Dask support. Each worker holds some of the rows."""

import logging
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from operator import itemgetter
from threading import Thread
from typing import Any

import dask.array
import numpy as np
from distributed import Client

from fairsieve.errors import ServiceError, listing
from fairsieve.learners.boosting import BoostedTrees
from fairsieve.learners.stack.all_rows import Course, Lot
from fairsieve.native import load_lightgbm, repeatable
from fairsieve.tasks.parcels import Parcel
from fairsieve.threads import one_native_thread

_LOOK_SECONDS = 2
_SILENCE_MINUTES = 10
"""After which a worker gives up on a peer."""


class _InOrder(Client):
    """LightGBM ranks the workers in the order of this answer, and their rank decides which of
    them bins a column. In a fixed order, the same cluster gives the same trees."""

    def who_has(self, futures: Any = None, **options: Any) -> dict[Any, Any]:
        return dict(sorted(Client.who_has(self, futures, **options).items(), key=itemgetter(1)))


def boost_on_cluster(shared: Client, address: str, course: Course, folder: str) -> BoostedTrees:
    """The workers depend on each other, so the loss of one ends the training. No model comes of
    the rows that the others hold."""
    with _InOrder(address, set_as_default=False) as client:  # type: ignore[no-untyped-call]
        crew, outcome = sorted(client.nthreads())[: len(course.lots)], Future[BoostedTrees]()
        if not crew:
            raise ServiceError("Dask has no workers left to train on. Start some, and run again.")

        def train() -> None:
            try:
                with client.as_current():
                    outcome.set_result(_trained(client, crew, course, folder))
            except BaseException as error:
                outcome.set_exception(error)

        Thread(target=train, daemon=True).start()
        while True:
            with suppress(TimeoutError):
                if outcome.exception(_LOOK_SECONDS) is None:
                    return outcome.result()
            if lost := set(crew) - set(shared.nthreads()):
                raise ServiceError(
                    f"The Dask worker {listing(sorted(lost), 3)} died while the trees were "
                    "training, perhaps for lack of memory. Add workers or memory, and run again."
                )
            if outcome.done():
                return outcome.result()


def _trained(client: Client, crew: Sequence[str], course: Course, folder: str) -> BoostedTrees:
    # The largest lots are dealt first, each to the worker that has the fewest rows so far.
    shares: list[list[int]] = [[] for _ in crew]
    sizes = np.full(len(crew), len(course.guide))
    for lot in np.argsort(course.sizes, kind="stable")[::-1].tolist():
        shares[least := int(sizes.argmin())].append(lot)
        sizes[least] += course.sizes[lot]

    parcel, blocks = Parcel.of(course, folder), []
    for worker, share, rows in zip(crew, shares, sizes.tolist(), strict=True):
        here: dict[str, Any] = {"workers": [worker], "pure": False}
        loaded = client.submit(_loaded, parcel, sorted(share), **here)
        shapes = (rows, course.guide.shape[1]), (rows,), (rows,)
        parts = (client.submit(itemgetter(place), loaded, **here) for place in range(len(shapes)))
        pairs = zip(parts, shapes, strict=True)
        blocks.append([dask.array.from_delayed(*each, np.float32) for each in pairs])
    columns, labels, weights = map(dask.array.concatenate, zip(*blocks, strict=True))

    settings = course.settings | repeatable(course.settings["seed"])
    del settings["num_threads"]  # Each worker uses as many as Dask gives it.
    (lightgbm := load_lightgbm()).register_logger(logging.getLogger("lightgbm"))  # It would print.
    # The classifier would number the classes anew on each worker, and one may lack a class.
    model = lightgbm.DaskLGBMRegressor(
        client=client, n_estimators=course.rounds, time_out=_SILENCE_MINUTES, **settings
    )
    model.fit(columns, labels, weights, categorical_feature=course.categories)
    return BoostedTrees.of(model.booster_)


def _loaded(parcel: Parcel, share: Sequence[int]) -> tuple[Any, ...]:
    """With the guide's rows, at no weight. One worker bins a column for all, by its own rows."""
    course: Course = parcel.open()
    nothing = np.zeros(len(course.guide), np.float32)
    with one_native_thread():
        lots = [Lot(course.guide, nothing, nothing), *(course.lots[each]() for each in share)]
    return tuple(map(np.concatenate, zip(*lots, strict=True)))
