"""Temporary folders, and the signs by which others can tell that their owner is alive.

Each folder is locked while its owner lives. Whoever makes the next one removes those that are not,
so even a killed process leaves none behind for long. Other machines cannot see the lock, and go by
a heartbeat.
"""

import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX, _LOCK, _CONTENT = ".partial-", "owner.lock", "content"
_BEAT_SECONDS = 60
SILENCE_SECONDS = 15 * 60
"""A process whose last heartbeat is this old counts as dead."""


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    # The content folder is made once the lock is held, so a newborn is never swept.
    for earlier in parent.glob(f"{_PREFIX}*/{_CONTENT}"):
        if not is_in_use(earlier):
            shutil.rmtree(earlier.parent, ignore_errors=True)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    try:
        with FileLock(folder / _LOCK):
            (folder / _CONTENT).mkdir()
            yield folder / _CONTENT
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def is_in_use(folder: Path) -> bool:
    """Whether the process that got this folder from `scratch_folder` is still inside the block."""
    try:
        if not folder.parent.name.startswith(_PREFIX) or not folder.exists():
            return False
        with FileLock(folder.with_name(_LOCK), timeout=0):
            return False
    except OSError:  # It is locked, or it is another user's and so not ours to judge.
        return True


@contextmanager
def heartbeat(beat: Callable[[], None], outage: type[Exception]) -> Iterator[None]:
    """Call `beat` at intervals for as long as the block lasts."""
    ended = threading.Event()

    def keep_beating() -> None:
        while not ended.wait(_BEAT_SECONDS):
            with suppress(outage):  # An outage is for the run's own calls to report.
                beat()

    threading.Thread(target=keep_beating, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
