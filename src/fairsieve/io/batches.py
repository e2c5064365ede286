"""A file of any size as batches of rows, each of which reads as a small file does."""

import io
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet

from fairsieve.errors import InputError, listing
from fairsieve.io import files
from fairsieve.io.archives import damaged, peek, unpacking
from fairsieve.io.columnar import arrow_table
from fairsieve.io.delimited import (
    Layout,
    decode,
    find_layout,
    read_delimited,
    swallowed_rows,
    whole_rows,
)
from fairsieve.io.layout import tidy
from fairsieve.io.locations import read_whole
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable

_BYTES_OF_A_CELL = 16

MayType = Callable[[str], bool]
HoldsTotals = Callable[[RawTable], bool]


def batches_of(
    file: IO[bytes],
    options: ReadOptions,
    size: int,
    may_type: MayType = lambda _: False,
    holds_totals: HoldsTotals = lambda _: True,
) -> Generator[RawTable, None, None]:
    """Yield at least one batch, all with the same columns and of about `size` bytes. A last row
    that looks like totals is left out, if `holds_totals` agrees."""
    for raw in _batches(file, options, size, may_type):
        yield raw.settle_totals(holds_totals(raw)) if raw.ends_in_totals else raw


def _batches(
    file: IO[bytes], options: ReadOptions, size: int, may_type: MayType
) -> Iterator[RawTable]:
    with unpacking(file) as stream:
        head = peek(stream, 2 * size)  # Less than that is one batch.
        if files.is_parquet(head):
            yield from _parquet(stream, size)
        elif read := files.whole_reader(head, options):
            yield read(read_whole(stream))
        elif len(head) < 2 * size:
            content, encoding = decode(head, options.encoding)
            yield from _text([content], content, encoding, options, may_type)
        else:
            yield from _long_text(stream, head[:size], options, may_type)


def _parquet(stream: IO[bytes], size: int) -> Iterator[RawTable]:
    try:
        # Spark's timestamps would be read as nanoseconds, which wrap around after the year 2262.
        file = pyarrow.parquet.ParquetFile(
            stream, pre_buffer=False, buffer_size=1 << 20, coerce_int96_timestamp_unit="us"
        )
        types, first_row, rows = file.schema_arrow, 1, file.metadata.num_rows
        if not rows:
            yield arrow_table(types.empty_table())
        stored = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
        row_bytes = max(stored // max(rows, 1), _BYTES_OF_A_CELL * len(types), 1)
        for batches in _in_pairs(file.iter_batches(size // row_bytes + 1)):
            table = pa.Table.from_batches(batches)
            yield arrow_table(table, first_row)
            first_row += len(table)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise damaged(error) from None


def _long_text(
    stream: IO[bytes], head: bytes, options: ReadOptions, may_type: MayType
) -> Iterator[RawTable]:
    # The head must end between two characters: after a line break, with UTF-16's other byte.
    size, end = len(head), max(head.rfind(b"\n"), head.rfind(b"\r")) + 1
    if b"\0" in head:
        end += end % 2
    head, encoding = decode(head[: end or size], options.encoding)
    text = io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
    try:
        yield from _text(_blocks(text, size), head, encoding, options, may_type)
    except UnicodeDecodeError:
        raise InputError(
            f"it starts in {encoding}, but does not stay so. Set `encoding` under `read` in a "
            "configuration."
        ) from None
    finally:
        text.detach()  # Or it would close the stream.


def _blocks(text: IO[str], size: int) -> Iterator[bytes]:
    """Yield blocks of whole rows. A short end joins the block before it, as in `_in_pairs`."""
    block = text.read(size).encode()
    while len(following := text.read(size).encode()) >= size:
        if not (end := whole_rows(block)):
            raise InputError(f"a line is longer than {size:,} characters. Is it a table?")
        yield block[:end]
        block = block[end:] + following
    yield block + following


def _text(
    blocks: Iterable[bytes], head: bytes, encoding: str, options: ReadOptions, may_type: MayType
) -> Iterator[RawTable]:
    """Parse JSON Lines or delimited text, given as blocks of whole rows in UTF-8."""
    if files.is_json_lines(head):
        tables = _json_lines(blocks)
    else:
        tables = _delimited(blocks, find_layout(head, options), may_type)
    return (replace(table, encoding=encoding) for table in tables)


def _delimited(blocks: Iterable[bytes], layout: Layout, may_type: MayType) -> Iterator[RawTable]:
    for block, following in pairwise(chain(blocks, [b""])):
        frame, lines = read_delimited(block, layout, may_type)
        table = tidy(frame, layout.header, is_last=not following)
        place = f" after line {layout.lines_before:,}" if layout.lines_before else ""
        yield replace(
            table,
            separator=layout.separator,
            notes=[note + place for note in table.notes],
            warnings=swallowed_rows(frame, layout) if b'"' in block else [],
        )
        layout = layout.after(lines)


def _json_lines(blocks: Iterable[bytes]) -> Iterator[RawTable]:
    columns, first_line = None, 1
    for lines in map(bytes.splitlines, blocks):
        frame = files.json_table(files.json_records(lines, first_line))
        columns = frame.columns if columns is None else columns
        if late := frame.columns.difference(columns).tolist():
            raise InputError(
                f"the keys {listing(late)} first come after line {first_line}. Add them to the "
                "first line, as null."
            )
        yield RawTable(frame.reindex(columns=columns), spells_numbers=True)
        first_line += len(lines)


def _in_pairs(batches: Iterator[Any]) -> Iterator[list[Any]]:
    """Yield the first batch, and the others two at a time. The last is never alone, since a few
    rows might not show their decimal mark, or whether day or month comes first."""
    run = list(islice(batches, 1))
    while len(following := list(islice(batches, 2))) == 2:
        yield run
        run = following
    if run:
        yield run + following
