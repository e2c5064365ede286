"""A file of any size as batches of rows, each of which reads as a small file does."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import IO, TypeVar

import pyarrow as pa
import pyarrow.parquet

from fairsieve.errors import InputError, listing
from fairsieve.io import files
from fairsieve.io.archives import damaged, is_workbook, peek, unpacking
from fairsieve.io.delimited import Layout, decode, find_layout, read_delimited, whole_rows
from fairsieve.io.locations import opened, read_whole
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable

BATCH_BYTES = 1 << 23
_BYTES_OF_A_CELL = 16

_Item = TypeVar("_Item")
MayType = Callable[[str], bool]


def read_batches(path: str, options: ReadOptions) -> Iterator[RawTable]:
    with opened(path) as file:
        yield from batches_of(file, options, BATCH_BYTES)


def batches_of(
    file: IO[bytes], options: ReadOptions, size: int, may_type: MayType = lambda _: False
) -> Iterator[RawTable]:
    """At least one batch, all with the same columns, and each of about `size` bytes."""
    with unpacking(file) as stream:
        head = peek(stream, size)
        if files.is_parquet(head):
            yield from _parquet(stream, size)
        elif len(head) < size:
            yield files.read_raw(head, options, may_type)
        elif is_workbook(head):
            yield files.read_raw(read_whole(stream), options)
        else:
            yield from _text(stream, head, options, may_type)


def _parquet(stream: IO[bytes], size: int) -> Iterator[RawTable]:
    try:
        file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
        types, first_row, rows = file.schema_arrow, 1, file.metadata.num_rows
        if not rows:
            yield RawTable(files.arrow_table(types.empty_table()), types=types)
        stored = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
        row_bytes = max(stored // max(rows, 1), _BYTES_OF_A_CELL * len(types), 1)
        for batches in _runs(file.iter_batches(size // row_bytes + 1), 1):
            table = pa.Table.from_batches(batches)
            yield RawTable(files.arrow_table(table, first_row), types=types)
            first_row += len(table)
    except (pa.ArrowException, OSError) as error:
        raise damaged(error) from None


def _text(
    stream: IO[bytes], head: bytes, options: ReadOptions, may_type: MayType
) -> Iterator[RawTable]:
    # The head must end between two characters: after a line break, with UTF-16's other byte.
    size, end = len(head), max(head.rfind(b"\n"), head.rfind(b"\r")) + 1
    head, encoding = decode(head[: end + end % 2 * (b"\0" in head) or size], options.encoding)
    text = io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
    try:
        if files.is_json_lines(head):
            tables = _json_lines(text, head)
        else:
            tables = _delimited(_blocks(text, size), find_layout(head, options), may_type)
        yield from (replace(table, encoding=encoding) for table in tables)
    except UnicodeDecodeError:
        raise InputError(
            f"it starts in {encoding}, but does not stay so. Set `encoding` under `read` in a "
            "configuration."
        ) from None
    finally:
        text.detach()  # Or it would close the stream.


def _blocks(text: IO[str], size: int) -> Iterator[bytes]:
    """Whole rows. A short end is joined to the block before it, as in `_runs`."""
    block = text.read(size)
    while len(following := text.read(size)) == size:
        if not (end := whole_rows(block)):
            raise InputError(f"a line is longer than {size:,} characters. Is it a table?")
        yield block[:end].encode()
        block = block[end:] + following
    yield (block + following).encode()


def _delimited(blocks: Iterable[bytes], layout: Layout, may_type: MayType) -> Iterator[RawTable]:
    for block in blocks:
        frame, lines = read_delimited(block, layout, may_type)
        frame, notes = files.tidy(frame, layout.header)
        place = f" after line {layout.lines_before:,}" if layout.lines_before else ""
        yield RawTable(frame, separator=layout.separator, notes=[note + place for note in notes])
        layout = layout.after(lines)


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
