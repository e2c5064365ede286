"""Delimited text, read as text: nothing is typed here."""

import csv
import io
from dataclasses import dataclass
from itertools import islice

import charset_normalizer
import clevercsv
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fairsieve.data.header import Header, find_header
from fairsieve.data.options import ReadOptions
from fairsieve.errors import InputError, counted

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = [",", ";", "\t", "|"]
HEAD_LINES = 200
_SNIFFED_CHARACTERS = 20_000


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Header


def decode(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The content in UTF-8, and the encoding that it had."""
    match = charset_normalizer.from_bytes(
        content,
        cp_isolation=[encoding] if encoding else _ENCODINGS,
        threshold=float("inf"),  # Tables look like noise to a test that is meant for prose.
        preemptive_behaviour=False,
        enable_fallback=False,
    ).best()
    if match is None or "\0" in (text := str(match)):
        expected = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise InputError(
            f"it is not a table of text in {expected}. Save it as CSV in UTF-8, or set "
            "`encoding` for this source."
        )
    is_plain = match.encoding == "utf_8" and not match.bom
    return content if is_plain else text.removeprefix("\ufeff").encode(), match.encoding.replace(
        "_", "-"
    )


def _find_layout(content: bytes, options: ReadOptions) -> Layout:
    text = content[:5_000_000].decode(errors="ignore")
    lines = list(islice(io.StringIO(text, newline=None), HEAD_LINES))
    sample = "".join(lines)[:_SNIFFED_CHARACTERS]
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=_SEPARATORS) if sample.strip() else None
    separator = (dialect and dialect.delimiter) or ","
    try:
        rows = list(csv.reader(lines, delimiter=separator))
    except csv.Error as error:
        raise InputError(f"its first lines are not a table ({error}). Check its quotes.") from None
    return Layout(separator, find_header(rows, options))


def read_delimited(content: bytes, options: ReadOptions) -> tuple[pd.DataFrame, Layout]:
    """The cells as text, one column for each field, indexed by line number."""
    layout = _find_layout(content, options)
    width, above = len(layout.header.names), layout.header.rows_above_data
    fields = [str(place) for place in range(width)]
    short_rows: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        short_rows.append(row)
        return "error" if _is_ragged(row, layout) else "skip"

    def parse(numbered: bool) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(content if content.endswith(b"\n") else content + b"\n"),
            # Arrow numbers the rows only when it reads on one thread.
            pyarrow.csv.ReadOptions(
                column_names=fields, use_threads=not numbered, block_size=1 << 21
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside if numbered else None,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(fields, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    try:
        try:
            table = parse(numbered=False)
        except pa.ArrowInvalid:
            table = parse(numbered=True)
    except pa.ArrowInvalid as error:
        if not short_rows or not _is_ragged(row := short_rows[-1], layout):
            raise InputError(f"it is not a table ({error}). Check its quotes.") from None
        raise InputError(
            f"line {row.number} has {counted(row.actual_columns, 'field')} where the table has "
            f"{width}: {row.text[:60]!r}. Mend or remove that line; the file may be cut off."
        ) from None

    frame: pd.DataFrame = table.to_pandas()
    lines = pd.RangeIndex(1, len(frame) + len(short_rows) + 1)
    frame.index = lines.difference([row.number for row in short_rows]) if short_rows else lines
    # The last line break can only end up inside a cell whose quote was never closed.
    if (
        len(frame)
        and str(frame.iloc[-1, -1]).endswith("\n")
        and not content[-99:].rstrip().endswith(b'"')
    ):
        raise InputError(f"line {frame.index[-1]} opens a quote that never closes. Mend that line.")
    return frame.loc[above + 1 :].rename_axis("line"), layout


def _is_ragged(row: pyarrow.csv.InvalidRow, layout: Layout) -> bool:
    is_blank = not row.text.strip(f" \t{layout.separator}")
    return row.number > layout.header.rows_above_data and not is_blank
