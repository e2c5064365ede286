"""The file system behind an address, and the ways in which fsspec's file systems differ."""

from datetime import UTC, datetime
from secrets import token_hex
from typing import Any

import fsspec
from fsspec.dircache import DirCache

_RENAMING = {"file", "sftp", "ftp"}
"""The protocols that show a file while it is being written, and can rename one over another."""
_WITH_FOLDERS = _RENAMING | {"smb", "hdfs", "webhdfs", "webdav", "dbfs"}
"""The protocols that need a folder before a file is written in it. An object store does not, and if
it is asked for one, it creates the bucket."""


def locate(address: str) -> tuple[Any, str]:
    """The file system of an address, and the path within it."""
    for protocol in ("sftp", "ssh"):
        fsspec.register_implementation(
            protocol,
            "fairsieve.io.sftp.SftpFileSystem",
            clobber=True,
            errtxt="SFTP is an extra. In a clone, run: pip install '.[sftp]'",
        )
    system, path = fsspec.url_to_fs(address)
    # Other processes write there too, so no listing is remembered. The option that says so cannot
    # be used, since some file systems pass it on to a client that refuses it.
    system.dircache = DirCache(use_listings_cache=False)
    return system, path


def write_file(system: Any, path: str, content: bytes) -> None:
    """Write a file, with any folders that it needs, but never a bucket."""
    if _protocols(system) & _WITH_FOLDERS:
        _make_folder(system, path.rpartition("/")[0])
    if _protocols(system) & _RENAMING:
        system.pipe_file(draft := f"{path}.{token_hex(4)}", content)
        system.mv(draft, path)
    else:
        system.pipe_file(path, content)


def modified(system: Any, path: str) -> datetime:
    """When a file was last written, by the clock of its file system."""
    if "ftp" in _protocols(system):  # fsspec has no `modified` for it.
        stamp = system.ftp.voidcmd(f"MDTM {path}").split()[1]
        return datetime.strptime(stamp[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
    written: datetime = system.modified(path)
    return written


def _protocols(system: Any) -> set[str]:
    return {system.protocol} if isinstance(system.protocol, str) else set(system.protocol)


def _make_folder(system: Any, path: str) -> None:
    """Make a folder and its parents. The `makedirs` of SFTP and FTP fail in a race."""
    if not path or system.isdir(path):
        return
    _make_folder(system, path.rpartition("/")[0])
    try:
        system.mkdir(path, create_parents=False)
    except Exception:  # Each storage library raises errors of its own.
        if not system.isdir(path):
            raise
