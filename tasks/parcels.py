"""Work and results on their way to and from Dask's workers.

What is large travels through storage, since it would choke the scheduler. Its hash travels with
the task, so nothing that someone else has put in storage is ever unpickled.
"""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cloudpickle

from fairsieve.table.storage.blobs import Blob
from fairsieve.threads import one_native_thread

_LARGE_BYTES = 200_000


@dataclass(frozen=True)
class Parcel:
    content: bytes | Blob

    @classmethod
    def of(cls, value: Any, folder: str) -> "Parcel":
        content = cloudpickle.dumps(value)
        is_large = len(content) > _LARGE_BYTES
        return cls(Blob.write(folder, content, ".pickle") if is_large else content)

    def open(self) -> Any:
        return pickle.loads(self.content.read() if isinstance(self.content, Blob) else self.content)


@dataclass(frozen=True)
class Unopened:
    """A task's result that stays in storage. When it is sent to a worker, it arrives as itself."""

    results: Parcel

    def __reduce__(self) -> tuple[Any, ...]:
        return _only_result, (self.results,)


def _only_result(results: Parcel) -> Any:
    (result,) = results.open()
    return result


@lru_cache(maxsize=1)
def _opened_once(parcel: Parcel) -> Callable[[Any], Any]:
    """A stage's tasks share their work, which may hold all the rows of a sample."""
    work: Callable[[Any], Any] = parcel.open()
    return work


def on_parcels(work: Parcel, items: Parcel, folder: str) -> Parcel:
    """What a worker runs: the work on each of the items."""
    given: Sequence[Any] = items.open()
    with one_native_thread():
        return Parcel.of(list(map(_opened_once(work), given)), folder)
