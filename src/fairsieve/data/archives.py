"""Compressed files, known by their first bytes and not by their names."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from typing import IO, Any

from fairsieve.data import locations
from fairsieve.errors import InputError

_ZIP = b"PK\x03\x04"
_STREAMS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh9": bz2, b"\xfd7zXZ": lzma}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def damaged(error: Exception) -> InputError:
    return InputError(f"it is damaged or cut off ({error}). Ask for it again.")


def unpacked(content: bytes) -> bytes:
    """The content without its compression. A workbook stays as it is."""
    try:
        if content.startswith(_ZIP):
            return _from_zip(content)
        for magic, library in _STREAMS.items():
            if content.startswith(magic):
                with library.open(io.BytesIO(content)) as stream:
                    return _read(stream)
    except _DAMAGE as error:
        raise damaged(error) from None
    return content


def is_workbook(content: bytes) -> bool:
    """For content that is already unpacked."""
    return content.startswith((_ZIP, b"\xd0\xcf\x11\xe0"))


def _from_zip(content: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _require_within_limit(sum(member.file_size for member in archive.infolist()))
        names = [
            name
            for name in archive.namelist()
            if not name.startswith("__MACOSX") and name[-1] != "/"
        ]
        if {"[Content_Types].xml", "mimetype"} & set(names):
            return content
        if len(names) != 1:
            raise InputError(
                f"it is an archive of {len(names)} files. Unpack it, and name the tables."
            )
        return archive.read(names[0])


def _read(stream: IO[bytes]) -> bytes:
    whole = io.BytesIO()
    while block := stream.read(1 << 24):
        whole.write(block)
        _require_within_limit(whole.tell())
    return whole.getvalue()


def _require_within_limit(size: int) -> None:
    if size > locations.MAX_BYTES:
        raise InputError(
            f"it unpacks to over {locations.MAX_BYTES >> 30} GiB, the limit. Split it."
        )
