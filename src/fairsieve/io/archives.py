"""Compressed files, known by their first bytes and not by their names."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import IO, Any

from fairsieve.errors import InputError, ServiceError
from fairsieve.io.locations import read_whole, require_within_limit

_ZIP = b"PK\x03\x04"
_STREAMS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def damaged(error: Exception) -> InputError:
    return InputError(f"it is damaged or cut off ({error}). Ask for it again.")


def unpacked(content: bytes) -> bytes:
    if not content.startswith((_ZIP, *_STREAMS)):
        return content
    with unpacking(io.BytesIO(content)) as stream:
        return read_whole(stream)


@contextmanager
def unpacking(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """The stream without its compression. A workbook stays as it is."""
    start = peek(stream, 8)
    openers = {_ZIP: _from_zip, **_STREAMS}
    opener = next((each for magic, each in openers.items() if start.startswith(magic)), None)
    if opener is None:
        yield stream
        return
    try:
        with opener(stream) as inner:
            yield inner
    except ServiceError:
        raise
    except _DAMAGE as error:
        raise damaged(error) from None


def peek(stream: IO[bytes], size: int) -> bytes:
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


def is_workbook(content: bytes) -> bool:
    """For content that is already unpacked."""
    return content.startswith((_ZIP, b"\xd0\xcf\x11\xe0"))


def _from_zip(stream: IO[bytes]) -> AbstractContextManager[IO[bytes]]:
    with zipfile.ZipFile(stream) as archive:
        names = [
            name
            for name in archive.namelist()
            if not name.startswith("__MACOSX") and name[-1] != "/"
        ]
        if {"[Content_Types].xml", "mimetype"} & set(names):
            require_within_limit(sum(member.file_size for member in archive.infolist()))
            stream.seek(0)
            return nullcontext(stream)
        if len(names) != 1:
            raise InputError(
                f"it is an archive of {len(names)} files. Unpack it, and name the tables."
            )
        return archive.open(names[0])
