"""The store as a whole, which any number of runs may use at once.

fairsieve-store/cache/KEY/…    entries, which outlast a run
fairsieve-store/runs/ID/…      a run's own files, and the signs that it is alive
"""

import json
import socket
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from secrets import token_hex

from fairsieve.environment import home, workspace
from fairsieve.errors import DataWarning, ServiceError
from fairsieve.io.filesystems import locate, modified
from fairsieve.io.locations import is_remote
from fairsieve.scratch import SILENCE_SECONDS, heartbeat, is_in_use
from fairsieve.table.storage.blobs import naming_storage, read_bytes, write_bytes
from fairsieve.table.storage.cache import ENTRY, Cache

_FOLDER, _STARTED, _ALIVE = "fairsieve-store", "started", "alive"


@dataclass(frozen=True)
class RunStore:
    cache: Cache
    folder: str
    """The run's own folder, which is removed when it ends."""


@dataclass(frozen=True)
class Tidied:
    """The bytes that tidying removed, and those that it kept."""

    removed: int
    kept: int


@contextmanager
def open_store(storage: str | None, limit_gb: float) -> Iterator[RunStore]:
    """Open the store for one run, and bring it within its limit when that ends."""
    root = _root(storage)
    try:
        with _lease(root) as folder:
            yield RunStore(Cache(f"{root}/cache"), folder)
    except BaseException:
        with suppress(ServiceError):  # The first error is the one to report.
            tidy(storage, limit_gb)
        raise
    try:
        tidy(storage, limit_gb)
    except ServiceError as error:  # A result is not lost over it.
        warnings.warn(
            f"{error} The partners' rows stay there, whatever `storage_limit_gb` says, until a "
            "run may list and delete them.",
            DataWarning,
            stacklevel=1,
        )


def _root(storage: str | None) -> str:
    root = f"{(storage or str(home())).rstrip('/')}/{_FOLDER}"
    if not is_remote(root):
        with naming_storage("write to", root):
            Path(root).mkdir(mode=0o700, parents=True, exist_ok=True)
    return root


@contextmanager
def _lease(root: str) -> Iterator[str]:
    """Yield a folder for a run. A lock shows this machine that it lives, and a heartbeat others."""
    folder = f"{root}/runs/{token_hex(8)}"
    with workspace() as locked_folder:
        owner = {"host": socket.gethostname(), "folder": str(locked_folder)}
        write_bytes(f"{folder}/{_STARTED}", json.dumps(owner).encode())
        try:
            with heartbeat(lambda: write_bytes(f"{folder}/{_ALIVE}", b""), ServiceError):
                yield folder
        finally:
            with suppress(ServiceError), naming_storage("tidy", folder):
                _remove(folder)


def tidy(storage: str | None, limit_gb: float) -> Tidied:
    """Remove what dead runs left, and then the entries that were used longest ago, down to the
    limit. An entry stays if a run that is at work may be using it."""
    root = _root(storage)
    with naming_storage("tidy", root):
        runs, entries = _folders(f"{root}/runs"), _folders(f"{root}/cache")
        before = size = sum(sum(files.values()) for files in entries.values())
        unfinished = {folder for folder, files in entries.items() if ENTRY not in files}
        starts = _sweep(root, runs) if runs else []
        if size <= limit_gb * 1e9 and not unfinished:
            return Tidied(0, size)
        used = {
            folder: _last_written(folder, [ENTRY] if ENTRY in files else list(files))
            for folder, files in entries.items()
        }
        for folder in sorted(entries, key=lambda each: (each not in unfinished, used[each])):
            is_spare = folder in unfinished or size > limit_gb * 1e9
            if is_spare and all(used[folder] < start for start in starts):
                _remove(folder)
                size -= sum(entries[folder].values())
    return Tidied(before - size, size)


def _sweep(root: str, runs: dict[str, dict[str, int]]) -> list[datetime]:
    """Remove the folders of dead runs. Gives the times at which the others began."""
    write_bytes(clock := f"{root}/clock", b"")  # Machines disagree on the time; storage cannot.
    now, starts = modified(*locate(clock)), []
    for folder, files in runs.items():
        owner = _owner(folder)
        signs = [name for name in files if name in (_STARTED, _ALIVE)] or list(files)
        if owner.get("host") == socket.gethostname():
            is_alive = is_in_use(Path(owner["folder"]))
        else:
            is_alive = (now - _last_written(folder, signs)).total_seconds() < SILENCE_SECONDS
        if is_alive:
            starts.append(_last_written(folder, [_STARTED] if owner else signs))
        else:
            _remove(folder)
    return starts


def _owner(folder: str) -> dict[str, str]:
    try:
        return dict(json.loads(read_bytes(f"{folder}/{_STARTED}") or ""))
    except (ValueError, TypeError):
        return {}


def _folders(parent: str) -> dict[str, dict[str, int]]:
    """The address of each folder in it, with the sizes of its files by name."""
    system, path = locate(parent)
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for file, about in system.find(path, detail=True).items():
        folder, _, name = file.removeprefix(path).lstrip("/").partition("/")
        if name:
            found[f"{parent}/{folder}"][name] = about["size"]
    return found


def _last_written(folder: str, names: list[str]) -> datetime:
    system, path = locate(folder)
    return max(modified(system, f"{path}/{name}") for name in names)


def _remove(folder: str) -> None:
    system, path = locate(folder)
    with suppress(FileNotFoundError):  # Another run was quicker.
        system.rm(path, recursive=True)
    # s3fs ignores the objects that it was not allowed to delete.
    if is_remote(folder) and system.find(path):
        raise PermissionError("it kept files that were to be deleted")
