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
_HEAD_LINES = 200
_SNIFFED_CHARACTERS = 20_000


@dataclass(frozen=True)
class Layout:
    encoding: str
    separator: str
    header: Header


def _decode(content: bytes, encoding: str | None) -> tuple[str, str]:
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
    return text.removeprefix("\ufeff"), match.encoding.replace("_", "-")


def _find_layout(text: str, encoding: str, options: ReadOptions) -> Layout:
    lines = list(islice(io.StringIO(text[:5_000_000], newline=None), _HEAD_LINES))
    sample = "".join(lines)[:_SNIFFED_CHARACTERS]
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=_SEPARATORS) if sample.strip() else None
    separator = (dialect and dialect.delimiter) or ","
    try:
        rows = list(csv.reader(lines, delimiter=separator))
    except csv.Error as error:
        raise InputError(f"its first lines are not a table ({error}). Check its quotes.") from None
    return Layout(encoding, separator, find_header(rows, options))


def read_delimited(content: bytes, options: ReadOptions) -> tuple[pd.DataFrame, Layout]:
    """The cells as text, one column for each field, indexed by line number."""
    text, encoding = _decode(content, options.encoding)
    layout = _find_layout(text, encoding, options)
    width, above = len(layout.header.names), layout.header.rows_above_data
    fields = [str(place) for place in range(width)]
    short_rows: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        short_rows.append(row)
        return "error" if _is_ragged(row, layout) else "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.encode() + b"\n"),
            # Arrow numbers the rows only when it reads on one thread.
            pyarrow.csv.ReadOptions(column_names=fields, use_threads=False, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(fields, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        if not short_rows or not _is_ragged(row := short_rows[-1], layout):
            raise InputError(f"it is not a table ({error}). Check its quotes.") from None
        raise InputError(
            f"line {row.number} has {counted(row.actual_columns, 'field')} where the table has "
            f"{width}: {row.text[:60]!r}. Mend or remove that line; the file may be cut off."
        ) from None

    frame: pd.DataFrame = table.to_pandas()
    lines = pd.RangeIndex(1, len(frame) + len(short_rows) + 1)
    frame.index = lines.difference([row.number for row in short_rows])
    # The appended line break can only end up inside a cell whose quote was never closed.
    if len(frame) and str(frame.iloc[-1, -1]).endswith("\n"):
        raise InputError(f"line {frame.index[-1]} opens a quote that never closes. Mend that line.")
    return frame.loc[above + 1 :].rename_axis("line"), layout


def _is_ragged(row: pyarrow.csv.InvalidRow, layout: Layout) -> bool:
    is_blank = not row.text.strip(f" \t{layout.separator}")
    return row.number > layout.header.rows_above_data and not is_blank
