"""Delimited text: its encoding, its dialect and its lines."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import charset_normalizer
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fairsieve.errors import InputError, counted
from fairsieve.io.dtypes import EXACT_INTEGERS
from fairsieve.io.header import HEAD_LINES, Header, find_header
from fairsieve.io.marks import suggest_thousands
from fairsieve.io.options import ReadOptions

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PLAIN = re.compile(r"(-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d+)?)?")
_SEPARATORS = [",", ";", "\t", "|"]
_SNIFFED_CHARACTERS = 20_000
_BLOCK_BYTES = 1 << 18
_MIN_SWALLOWED_CELLS = 4


@dataclass(frozen=True)
class Layout:
    """How a delimited file is laid out, as its first lines show."""

    separator: str
    header: Header
    plain_numbers: set[int]
    """The fields that start out as numbers which can only be read one way."""
    lines_before: int = 0
    """The number of lines in the file's earlier blocks."""

    def after(self, lines: int) -> "Layout":
        """Return the layout of the next block, which has no header."""
        header = replace(self.header, rows_above_data=0, title_rows=0)
        return replace(self, header=header, lines_before=self.lines_before + lines)


def decode(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The content in UTF-8, and the encoding that it had."""
    if not encoding and content.isascii() and b"\0" not in content:
        return content, "utf-8"
    matches = charset_normalizer.from_bytes(
        content,
        cp_isolation=[encoding] if encoding else _ENCODINGS,
        threshold=float("inf"),  # Tables look like noise to a test that is meant for prose.
        preemptive_behaviour=False,
        enable_fallback=False,
    )
    # Other text is valid UTF-8 only by rare chance, while any UTF-8 is valid Windows-1252.
    match = next((m for m in matches if "utf_8" in m.could_be_from_charset), None) or matches.best()
    if match is None or "\0" in (text := str(match)):
        expected = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise InputError(
            f"it is not a table of text in {expected}. Save it as CSV in UTF-8, or set "
            "`encoding` for this source."
        )
    is_plain = match.encoding == "utf_8" and not match.bom
    in_utf_8 = content if is_plain else text.removeprefix("\ufeff").encode()
    return in_utf_8, match.encoding.replace("_", "-")


def find_layout(content: bytes, options: ReadOptions) -> Layout:
    lines = list(islice(io.TextIOWrapper(io.BytesIO(content), "utf-8", "ignore"), HEAD_LINES))
    csv.field_size_limit(max(csv.field_size_limit(), len(content)))
    sample = "".join(lines)[:_SNIFFED_CHARACTERS]
    is_open = sample.strip() and {*sample} & {*_SEPARATORS} - {","}
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=_SEPARATORS) if is_open else None
    separator = (dialect and dialect.delimiter) or ","
    try:
        rows = list(csv.reader(lines, delimiter=separator))
    except csv.Error as error:
        raise InputError(f"its first lines are not a table ({error}). Check its quotes.") from None
    header = find_header(rows, options)
    body = [row for row in rows[header.rows_above_data :] if len(row) == len(header.names)]
    if separator != "," or options.decimal or any("," in cell for row in body for cell in row):
        return Layout(separator, header, set())
    columns = enumerate(zip(*body, strict=True))
    plain = {
        place
        for place, cells in columns
        if all(map(_PLAIN.fullmatch, cells)) and not suggest_thousands(cells)
    }
    return Layout(separator, header, plain)


def read_delimited(
    content: bytes, layout: Layout, may_type: Callable[[str], bool]
) -> tuple[pd.DataFrame, int]:
    """Parse a block into a frame indexed by line number, and count its lines. Cells are text,
    except in a clean file's columns of plain numbers that `may_type` allows."""
    content = content if content.endswith(b"\n") else content + b"\n"
    try:
        frame = _read_clean(content, layout, may_type)
        lines = layout.header.rows_above_data + len(frame)
    except pa.ArrowInvalid:
        frame, lines = _read_line_by_line(content, layout)
    # The last line break can only end up inside a cell whose quote was never closed.
    is_open = len(frame) and str(frame.iloc[-1, -1]).endswith("\n")
    if is_open and not content[-99:].rstrip().endswith(b'"'):
        line = layout.lines_before + frame.index[-1]
        raise InputError(f"line {line} opens a quote that never closes. Mend that line.")
    frame = frame.loc[layout.header.rows_above_data + 1 :]
    return frame.set_axis(frame.index + layout.lines_before).rename_axis("line"), lines


def _parse(
    content: bytes,
    layout: Layout,
    types: list[pa.DataType],
    skipped: int = 0,
    on_invalid_row: Callable[[pyarrow.csv.InvalidRow], str] | None = None,
) -> pd.DataFrame:
    fields = {str(place): kind for place, kind in enumerate(types)}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(
            column_names=list(fields),
            skip_rows_after_names=skipped,
            use_threads=on_invalid_row is None,  # Arrow numbers the rows only on one thread.
            # A row must fit in a block. Only the second try pays for that.
            block_size=_BLOCK_BYTES if on_invalid_row is None else len(content) + 1,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator,
            newlines_in_values=b'"' in content,  # Allowing for them takes a pass on one thread.
            ignore_empty_lines=False,
            invalid_row_handler=on_invalid_row,
        ),
        pyarrow.csv.ConvertOptions(column_types=fields, null_values=[""], strings_can_be_null=True),
    )
    pa.default_memory_pool().release_unused()  # The parser's scratch space.
    # On one thread, each column is freed before the next is copied.
    frame: pd.DataFrame = table.to_pandas(split_blocks=True, self_destruct=True, use_threads=False)
    pa.default_memory_pool().release_unused()
    return frame


def _read_clean(content: bytes, layout: Layout, may_type: Callable[[str], bool]) -> pd.DataFrame:
    names, above = layout.header.names, layout.header.rows_above_data
    types = [
        pa.float64() if place in layout.plain_numbers and may_type(name) else pa.large_string()
        for place, name in enumerate(names)
    ]
    frame = _parse(content, layout, types, skipped=above)
    numbers = (values.to_numpy() for _, values in frame.items() if values.dtype == float)
    if any(
        np.fmax.reduce(each, initial=0) >= EXACT_INTEGERS
        or np.fmin.reduce(each, initial=0) <= -EXACT_INTEGERS
        for each in numbers
    ):
        return _read_clean(content, layout, lambda _: False)
    return frame.set_axis(pd.RangeIndex(above + 1, above + 1 + len(frame)))


def _read_line_by_line(content: bytes, layout: Layout) -> tuple[pd.DataFrame, int]:
    """Pass over blank lines and titles, and name the first line that does not fit."""
    width = len(layout.header.names)
    odd_rows: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd_rows.append(row)
        return "error" if _is_ragged(row, layout) else "skip"

    try:
        frame = _parse(content, layout, [pa.large_string()] * width, on_invalid_row=set_aside)
    except pa.ArrowInvalid as error:
        if not odd_rows or not _is_ragged(row := odd_rows[-1], layout):
            cause = str(error)  # It may quote a row.
            raise InputError(f"it is not a table: {cause!r}. Check its quotes.", [cause]) from None
        raise InputError(
            f"line {layout.lines_before + row.number} has {counted(row.actual_columns, 'field')} "
            f"where the table has {width}: {row.text[:60]!r}. Mend or remove that line; the file "
            "may be cut off.",
            cells=[row.text[:60]],
        ) from None
    lines = pd.RangeIndex(1, len(frame) + len(odd_rows) + 1)
    return frame.set_axis(lines.difference([row.number for row in odd_rows])), len(lines)


def _is_ragged(row: pyarrow.csv.InvalidRow, layout: Layout) -> bool:
    is_blank = not row.text.strip(f" \t{layout.separator}")
    return row.number > layout.header.rows_above_data and not is_blank


def swallowed_rows(frame: pd.DataFrame, layout: Layout) -> list[str]:
    """Warn of rows that two stray quotes made one cell, whose lines have a row's separators."""
    width, found = len(layout.header.names), list[tuple[Any, int]]()
    for before, (_, cells) in enumerate(frame.items()):
        if cells.dtype != "str":
            continue
        for line, cell in cells[cells.str.contains("\n", regex=False)].items():
            counts = [each.count(layout.separator) for each in cell.split("\n")]
            expected = [width - 1 - before, *[width - 1] * (len(counts) - 2), before]
            if counts == expected and sum(counts) >= _MIN_SWALLOWED_CELLS:
                found.append((line, len(counts)))
    return [
        f"line {line} starts a quoted cell of {lines:,} lines, which look like rows. If they are, "
        "remove the stray quotes around them"
        for line, lines in sorted(found)[:3]
    ]


def whole_rows(text: bytes) -> int:
    """Where the last whole row ends: at the last line break that is outside quotes."""
    mark = b"\n" if b"\n" in text else b"\r"
    end = last = text.rfind(mark)
    quotes = text.count(b'"', 0, max(end, 0)) if b'"' in text else 0
    while quotes % 2 and end >= 0:
        quotes -= text.count(b'"', (earlier := text.rfind(mark, 0, end)) + 1, end)
        end = earlier
    return (last if end < 0 else end) + 1  # A stray quote, as in 5" nail, opens nothing.
