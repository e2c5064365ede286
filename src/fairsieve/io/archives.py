"""Compressed files, known by their first bytes and not by their names."""

import bz2
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import pyarrow as pa

from fairsieve.errors import InputError, ServiceError

MAX_UNPACKED_BYTES, MAX_RATIO = 1 << 30, 200
"""A file may unpack to this size or to this many times its own, whichever is more."""

_IN_MEMORY_BYTES = 1 << 25
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def damaged(error: Exception) -> InputError:
    # What a library quotes in its error may be a cell.
    quoted = re.findall(r"'([^']*)'", str(error))
    return InputError(f"it is damaged or cut off ({error}). Ask for it again.", quoted)


def peek(stream: IO[bytes], size: int) -> bytes:
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


def _only_member(stream: IO[bytes]) -> IO[bytes] | None:
    """Open the one file in a zip archive. Returns None for a workbook, which stays as it is."""
    with zipfile.ZipFile(stream) as archive:
        names = [n for n in archive.namelist() if not n.startswith("__MACOSX") and n[-1] != "/"]
        if {"[Content_Types].xml", "mimetype"} & set(names):
            members = archive.infolist()
            unpacked = sum(each.file_size for each in members)
            _require_modest(unpacked, sum(each.compress_size for each in members))
            return None
        if len(names) != 1:
            raise InputError(
                f"it is an archive of {len(names)} files. Unpack it, and name the tables."
            )
        return archive.open(names[0])


_OPENERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda stream: pa.input_stream(pa.py_buffer(stream.read()), "zstd"),
    rb"PK\x03\x04": _only_member,
}


@contextmanager
def unpacking(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Yield the stream without its compression. A large one is unpacked into a temporary file."""
    size, start = stream.seek(0, os.SEEK_END), peek(stream, 10)
    opener = next((each for magic, each in _OPENERS.items() if re.match(magic, start)), None)
    with SpooledTemporaryFile(_IN_MEMORY_BYTES) as plain:
        inner = _opened(opener, stream) if opener else None
        for block in _blocks(inner) if inner else ():
            _require_modest(plain.tell() + len(block), size)
            try:
                plain.write(block)
            except OSError as error:
                raise ServiceError(
                    f"Cannot unpack a source ({error.strerror}). Set TMPDIR to a disk with room."
                ) from None
        yield plain if inner else stream


def _opened(opener: Any, stream: IO[bytes]) -> Any:
    try:
        return opener(stream)
    except _DAMAGE as error:
        raise damaged(error) from None


def _blocks(inner: IO[bytes]) -> Iterator[bytes]:
    try:
        yield from iter(lambda: inner.read(1 << 22), b"")
    except _DAMAGE as error:
        raise damaged(error) from None


def _require_modest(unpacked: int, packed: int) -> None:
    if unpacked > max(MAX_UNPACKED_BYTES, MAX_RATIO * packed):
        raise InputError(
            f"it unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB and {MAX_RATIO} times its size, "
            "the limit. If it really is a table, unpack it first."
        )
