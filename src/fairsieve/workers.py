"""Where a step sends its long jobs: to this process's threads, unless a cluster is in use."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from fairsieve.threads import parallel_map

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")


class Workers:
    def map(self, work: Callable[[_Item], _Value], items: Sequence[_Item]) -> list[_Value]:
        """Do the work on each item, in order. Results come back here, so they should be small."""
        return parallel_map(work, items)

    def run(self, work: Callable[[], _Value]) -> _Value:
        """Do one long computation."""
        return work()


_IN_USE: ContextVar[Workers | None] = ContextVar("workers", default=None)


def workers() -> Workers:
    return _IN_USE.get() or Workers()


@contextmanager
def using_workers(chosen: Workers) -> Iterator[None]:
    token = _IN_USE.set(chosen)
    try:
        yield
    finally:
        _IN_USE.reset(token)
