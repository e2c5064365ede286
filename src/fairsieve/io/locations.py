"""From a path or an address to bytes. Credentials come from the environment."""

import errno
import glob
import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from fairsieve.environment import workspace
from fairsieve.errors import InputError, suggestion, without_credentials
from fairsieve.io.filesystems import locate

MAX_BYTES = 4 * 1024**3
CHANGED = "it changed while it was being read. Run again once it is complete."

_NO_DATA = re.compile(r"[.~].*|_[^.]*|Thumbs\.db|desktop\.ini")
"""The names of hidden files, of Excel's locks, and of markers such as Spark's _SUCCESS."""
_LOGS = {"_delta_log", ".hoodie"}


def is_remote(path: str) -> bool:
    return re.match(r"[a-z][a-z0-9+]+(://|::)", path) is not None


def split_chain(address: str) -> tuple[str, str, str]:
    """The link of an fsspec chain that holds the path, with what stands before and after it. In
    zip://a.csv::s3://bucket/all.zip, it is the first."""
    if not is_remote(address):
        return "", address, ""
    links = address.split("::")
    own = next((place for place, link in enumerate(links) if "://" in link), len(links) - 1)
    before, after = [*links[:own], ""], ["", *links[own + 1 :]]
    return "::".join(before), links[own], "::".join(after)


def file_name(address: str) -> str:
    return PurePosixPath(split_chain(address)[1]).name


def short_names(addresses: Iterable[str]) -> dict[str, str]:
    """Each file's name, with only as much of its folder as tells it from the others."""
    paths = {each: PurePosixPath(split_chain(each)[1]).parts for each in addresses}
    levels = zip(*(parts[:-1] for parts in paths.values()), strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    is_distinct = len(set(map(file_name, paths))) == len(paths)
    return {each: "/".join(own[-1 if is_distinct else shared :]) for each, own in paths.items()}


class Found(NamedTuple):
    """A file that was found at a path, in a folder or by a pattern."""

    address: str
    folders: tuple[str, ...] = ()
    """The folders between the one that was named and the file."""


def expand(pattern: str) -> tuple[list[Found], list[str]]:
    """The files that a file, a folder or a pattern stands for right now, and the subfolders that
    are left out. They are entered only if the folder has no file of its own."""
    found = _expand_remote(pattern) if is_remote(pattern) else _expand_local(pattern)
    if any(_LOGS & {*each.folders} for each in found):
        raise InputError(
            f"{pattern} is a Delta or Hudi table, whose files include deleted rows. "
            "Export it as Parquet."
        )
    files = sorted(each for each in found if each.address == pattern or _is_data(each))
    if not files:
        raise InputError(f"{pattern} holds or matches no file. Check the path.")
    if own := [each for each in files if not each.folders]:
        return own, sorted({each.folders[0] for each in files if each.folders})
    return files, []


def _is_data(file: Found) -> bool:
    hidden = (name[0] in "._" and "=" not in name for name in file.folders)
    return not _NO_DATA.fullmatch(file_name(file.address)) and not any(hidden)


def _expand_local(pattern: str) -> list[Found]:
    path = Path(pattern)
    if path.is_dir():
        files = (each for each in path.rglob("*") if each.is_file())
        return [Found(str(each), each.relative_to(path).parts[:-1]) for each in files]
    if path.exists():
        return [Found(pattern)]
    if glob.has_magic(pattern):
        matches = glob.glob(pattern, recursive=True)  # noqa: PTH207
        return [Found(each) for each in matches if Path(each).is_file()]
    neighbours = [each.name for each in path.parent.glob("*")]
    hint = suggestion(path.name, neighbours) if neighbours else "Check the path."
    raise InputError(f"{pattern}: there is no such file. {hint}")


def _expand_remote(pattern: str) -> list[Found]:
    """List the files at an address, putting back the host and archive that fsspec drops."""
    before, own, after = split_chain(pattern)
    try:
        system, path = locate(pattern)
        if not glob.has_magic(path) and system.isfile(path):
            return [Found(pattern)]
        if is_pattern := glob.has_magic(path):
            folder = re.split(r"[^/]*[*?\[]", own)[0]
            base, matches = locate(before + folder + after)[1], system.glob(path, detail=True)
        else:
            folder, base = own if own.endswith("/") else f"{own}/", path
            matches = system.find(path, detail=True)
        if not matches:
            # The calls above take a refusal for an empty folder, and this one does not.
            with suppress(FileNotFoundError):
                system.ls(base)
    except Exception as error:  # Each storage library raises errors of its own.
        raise InputError(f"{pattern}: {_remote_fault(error)}") from None
    files = (name for name, about in matches.items() if about["type"] == "file")
    return [
        Found(before + folder + name + after, () if is_pattern else tuple(name.split("/")[:-1]))
        for name in (each.removeprefix(base).lstrip("/") for each in files)
    ]


def _remote_fault(error: Exception) -> str:
    cause = without_credentials(str(error)).rstrip(".") or type(error).__name__
    return f"it cannot be reached ({cause}). Check the address and the credentials."


@contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    """Open a file or an address as a seekable stream. It is an error if it changes meanwhile."""
    if is_remote(path):
        # One plain download, since not every server can send a part of a file.
        with workspace() as folder:
            try:
                system, own = locate(path)
                system.get_file(own, str(folder / "copy"))
            except Exception as error:
                if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                    raise
                raise InputError(_remote_fault(error)) from None
            with (folder / "copy").open("rb") as file:
                yield file
        return
    try:
        with Path(path).open("rb") as file:
            before = os.fstat(file.fileno())
            yield _rewindable(file)
            after = os.fstat(file.fileno())
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}).") from None
    has_changed = (before.st_mtime_ns, before.st_size) != (after.st_mtime_ns, after.st_size)
    if has_changed and Path(path).is_file():
        raise InputError(CHANGED)


def _rewindable(stream: IO[bytes]) -> IO[bytes]:
    return stream if stream.seekable() else io.BytesIO(read_whole(stream))


def read_whole(stream: IO[bytes]) -> bytes:
    if stream.seekable():
        _require_within_limit(stream.seek(0, os.SEEK_END))
        stream.seek(0)
    whole = io.BytesIO()
    while block := stream.read(1 << 22):
        whole.write(block)
        _require_within_limit(whole.tell())
    return whole.getvalue()


def _require_within_limit(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"it holds more than {MAX_BYTES >> 30} GiB, the limit for its kind. Save it as a CSV "
            "or Parquet file."
        )


def is_model_uri(location: str) -> bool:
    return location.startswith(("models:/", "runs:/"))
