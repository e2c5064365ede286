"""Work within one step, spread over the threads that the caller allows: by default, one."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import joblib
from threadpoolctl import ThreadpoolController

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")


@cache
def _native_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_native_thread() -> AbstractContextManager[object]:
    """Limit BLAS and OpenMP to one thread, since theirs would only compete with ours."""
    limit: AbstractContextManager[object] = _native_pools().limit(limits=1)
    return limit


def native_threads() -> int:
    """What OpenMP may use here, for a library that was loaded after a limit was set."""
    pools = _native_pools().select(user_api="openmp").info()
    return min((int(pool["num_threads"]) for pool in pools), default=1)


def allowing_threads(count: int) -> AbstractContextManager[object]:
    allowance: AbstractContextManager[object] = joblib.parallel_config("threading", n_jobs=count)
    return allowance


def parallel_map(work: Callable[[_Item], _Value], items: Iterable[_Item]) -> list[_Value]:
    """Map over the allowed threads, in order. Nested calls inherit no allowance, so add none."""
    if (threads := joblib.effective_n_jobs(None)) == 1:
        return list(map(work, items))
    # joblib's own pool polls for results, which would cost more than the shorter jobs take.
    with one_native_thread(), ThreadPoolExecutor(threads, initializer=one_native_thread) as pool:
        return list(pool.map(work, items))
