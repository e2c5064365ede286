"""Where state lives, and the process settings that the stack needs before it is imported."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from fairsieve.scratch import scratch_folder

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "true",
    "GX_ANALYTICS_ENABLED": "false",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
_M_ARENA_MAX = -8


def set_defaults(settings: dict[str, str]) -> None:
    """Set variables for this process and its children, unless the user already has."""
    for name, value in settings.items():
        os.environ.setdefault(name, value)


def disable_telemetry() -> None:
    set_defaults(_NO_TELEMETRY)


def share_freed_memory() -> None:
    """Give all threads one heap, in this process and its children, unless the user has chosen.
    By default glibc gives each thread its own, and what it frees there is lost to the others."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        os.environ["MALLOC_ARENA_MAX"] = "1"
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


@contextmanager
def variables(settings: dict[str, str]) -> Iterator[None]:
    """Set variables for as long as the block lasts."""
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def paused_collection() -> Iterator[None]:
    """Pause garbage collection for a large import, whose many objects are never garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def home() -> Path:
    path = Path(os.environ.get("FAIRSIEVE_HOME") or "~/.fairsieve").expanduser().absolute()
    path.mkdir(parents=True, exist_ok=True)
    return path


def workspace() -> AbstractContextManager[Path]:
    """A temporary folder under the home, where Dask's workers can see it too."""
    return scratch_folder(home() / "scratch")


def cores() -> int:
    """The cores that this process may use, within its affinity and a container's CPU quota."""
    import joblib  # It loads NumPy, which `fairsieve --help` can do without.

    return int(joblib.cpu_count())
