"""From a file to its cells, whatever the format."""

import gzip
import hashlib
import io
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pyarrow as pa

from fairsieve.data.delimited import read_delimited
from fairsieve.data.header import Header, require_distinct
from fairsieve.data.options import ReadOptions
from fairsieve.errors import InputError, counted

MAX_UNPACKED_BYTES = 4 * 1024**3


@dataclass(frozen=True)
class Cells:
    """A table as its file holds it, indexed by line or row number."""

    frame: pd.DataFrame
    encoding: str | None = None
    separator: str | None = None
    notes: list[str] = field(default_factory=list)


def fetch(path: str) -> tuple[bytes, str]:
    """A file's bytes and their hash. Read once, so the hash is that of the bytes used."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}).") from None
    return content, hashlib.sha256(content).hexdigest()


def read_cells(content: bytes, options: ReadOptions) -> Cells:
    if content.startswith(b"\x1f\x8b"):
        content = _unpack(content)
    if content.startswith(b"PAR1"):
        return _read_parquet(content)
    frame, layout = read_delimited(content, options)
    frame, notes = _tidy(frame, layout.header)
    return Cells(frame, layout.encoding, layout.separator, notes)


def _unpack(content: bytes) -> bytes:
    unpacked = bytearray()
    try:
        with gzip.open(io.BytesIO(content)) as stream:
            while len(unpacked) <= MAX_UNPACKED_BYTES and (block := stream.read(1 << 24)):
                unpacked += block
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"it is damaged or cut off ({error}). Ask for it again.") from None
    if len(unpacked) > MAX_UNPACKED_BYTES:
        raise InputError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB, the limit. Split it.")
    return bytes(unpacked)


def _read_parquet(content: bytes) -> Cells:
    try:
        frame = pd.read_parquet(io.BytesIO(content))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it is damaged or cut off ({error}). Ask for it again.") from None
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    require_distinct(list(frame.columns))
    return Cells(frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row")))


def _tidy(frame: pd.DataFrame, header: Header) -> tuple[pd.DataFrame, list[str]]:
    """Name the columns, and set aside what is not part of the table."""
    notes = []
    if header.title_rows:
        notes.append(f"skipped {counted(header.title_rows, 'line')} above the table")
    blank = pd.Series(True, index=frame.index)
    for place in frame.columns:
        blank[blank] = frame.loc[blank, place].str.strip().fillna("") == ""
    if blank.any():
        # Blank lines at the very end are just how a file ends.
        if inner := int(blank.sum() - blank[::-1].cummin().sum()):
            notes.append(f"skipped {counted(inner, 'empty row')}")
        frame = frame[~blank]

    named = [bool(name) for name in header.names]
    notes += [
        f"left out column {place + 1}, which has values but no name"
        for place, name in enumerate(header.names)
        if not name and frame.iloc[:, place].notna().any()
    ]
    frame = frame.loc[:, named].set_axis([name for name in header.names if name], axis=1)

    again = frame
    for name in frame:
        again = again[again[name].str.strip() == name]
    if len(again):
        raise InputError(
            f"line {again.index[0]} repeats the header, so the file holds more than one table. "
            "Remove that line, or split the file there."
        )
    return frame, notes
