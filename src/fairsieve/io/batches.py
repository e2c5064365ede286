"""A file of any size as batches of rows, each of which reads as a small file does."""

import io
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from fairsieve.errors import InputError, listing
from fairsieve.io import files
from fairsieve.io.archives import damaged, is_workbook, peek, unpacking
from fairsieve.io.delimited import decode, find_layout, stream_delimited
from fairsieve.io.locations import opened, read_whole
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable

BATCH_CELLS = 500_000
HEAD_BYTES = 1 << 23

_Item = TypeVar("_Item")


def read_batches(path: str, options: ReadOptions) -> Iterator[RawTable]:
    """At least one batch, and all with the same columns."""
    with opened(path) as file, unpacking(file) as stream:
        head = peek(stream, HEAD_BYTES)
        if files.is_parquet(head):
            yield from _parquet(stream)
        elif is_workbook(head) or len(head) < HEAD_BYTES:
            yield files.read_raw(read_whole(stream), options)
        else:
            yield from _text(stream, head, options)


def _parquet(stream: IO[bytes]) -> Iterator[RawTable]:
    try:
        file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
        types, first_row = file.schema_arrow, 1
        if not file.metadata.num_rows:
            yield RawTable(files.arrow_table(types.empty_table()), types=types)
        stored = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
        size = min(_rows_for(len(types)), file.metadata.num_rows * HEAD_BYTES // max(stored, 1) + 1)
        for batches in _runs(file.iter_batches(size), 1):
            table = pa.Table.from_batches(batches)
            yield RawTable(files.arrow_table(table, first_row), types=types)
            first_row += len(table)
    except (pa.ArrowException, OSError) as error:
        raise damaged(error) from None


def _text(stream: IO[bytes], head: bytes, options: ReadOptions) -> Iterator[RawTable]:
    # The head must end between two characters: after a line break, with UTF-16's other byte.
    end = max(head.rfind(b"\n"), head.rfind(b"\r")) + 1
    head, encoding = decode(head[: end + end % 2 * (b"\0" in head)], options.encoding)
    lines = io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
    try:
        if files.is_json_lines(head):
            yield from _json_lines(lines, head)
        else:
            yield from _delimited(lines, head, options)
    except UnicodeDecodeError:
        raise InputError(
            f"it starts in {encoding}, but does not stay so. Set `encoding` under `read`, and "
            "pass that file as --config."
        ) from None
    finally:
        lines.detach()  # Or it would close the stream.


def _delimited(lines: Iterable[str], head: bytes, options: ReadOptions) -> Iterator[RawTable]:
    layout = find_layout(head, options)
    size = min(_rows_for(len(layout.header.names)), len(head.splitlines()))
    for run in _runs(stream_delimited(lines, layout), size):
        numbers, rows = zip(*run, strict=True)
        frame = pd.DataFrame(list(rows), pd.Index(numbers, name="line"), dtype="str")
        frame, _ = files.tidy(frame.replace("", None), layout.header)
        yield RawTable(frame, separator=layout.separator)


def _json_lines(lines: Iterable[str], head: bytes) -> Iterator[RawTable]:
    columns = files.json_table(files.json_records(head.splitlines())).columns
    for run in _runs(files.json_records(lines), len(head.splitlines())):
        frame = files.json_table(run)
        if late := frame.columns.difference(columns).tolist():
            raise InputError(
                f"the keys {listing(late)} first come after line {frame.index[0]}. Add them to "
                "the first line, as null."
            )
        yield RawTable(frame.reindex(columns=columns))


def _rows_for(width: int) -> int:
    return BATCH_CELLS // max(width, 1) + 1


def _runs(items: Iterable[_Item], size: int) -> Iterator[list[_Item]]:
    """The last run is joined to the one before it. A few rows alone might not show their
    decimal mark, or whether day or month comes first."""
    rest = iter(items)
    run = list(islice(rest, size))
    while run:
        following = list(islice(rest, size + 1))
        if len(following) <= size:
            yield run + following
            return
        yield run
        run = following
