"""Temporary folders that even a killed process does not leave behind for long.

Each is locked while its owner lives. Whoever makes the next one removes those that are not.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

_PREFIX, _LOCK, _CONTENT = ".partial-", "owner.lock", "content"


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
