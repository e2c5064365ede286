"""From a file to its cells, whatever the format."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError

from fairsieve.errors import InputError, counted, listing, suggestion
from fairsieve.io.archives import damaged, is_workbook, unpacked
from fairsieve.io.delimited import HEAD_LINES, decode, find_layout, read_delimited
from fairsieve.io.header import Header, find_header, require_distinct
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable
from fairsieve.io.spelling import as_text


def read_raw(
    content: bytes, options: ReadOptions, may_type: Callable[[str], bool] = lambda _: False
) -> RawTable:
    """Text stays text, unless `may_type` lets a column of plain numbers be parsed right away."""
    content = unpacked(content)
    if is_parquet(content):
        return _read_parquet(content)
    if is_workbook(content):
        return _read_workbook(content, options)
    content, encoding = decode(content, options.encoding)
    if is_json_lines(content):
        return RawTable(json_table(json_records(content.splitlines())), encoding)
    layout = find_layout(content, options)
    frame, notes = tidy(read_delimited(content, layout, may_type)[0], layout.header)
    return RawTable(frame, encoding, layout.separator, notes)


def is_parquet(content: bytes) -> bool:
    return content.startswith(b"PAR1")


def is_json_lines(content: bytes) -> bool:
    return re.match(rb'\s*\{\s*"', content) is not None


def _read_parquet(content: bytes) -> RawTable:
    try:
        table = pyarrow.parquet.read_table(pa.BufferReader(content))
    except (pa.ArrowException, OSError) as error:
        raise damaged(error) from None
    return RawTable(arrow_table(table), types=table.schema)


def arrow_table(table: pa.Table, first_row: int = 1) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas()
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    require_distinct(list(frame.columns))
    return frame.set_axis(pd.RangeIndex(first_row, first_row + len(frame), name="row"))


def json_records(lines: Iterable[str | bytes]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, start=1):
        if line.strip():
            try:
                # Numbers stay text, so that they are typed like any other file's.
                yield number, {**json.loads(line, parse_int=str, parse_float=str)}
            except (ValueError, TypeError):
                raise InputError(
                    f"line {number} is not one whole JSON object. Mend or remove it."
                ) from None


def json_table(records: Iterable[tuple[int, dict[str, Any]]]) -> pd.DataFrame:
    by_line = dict(records)
    frame = pd.DataFrame(list(by_line.values()), pd.Index(list(by_line), name="line"))
    require_distinct(list(frame.columns))
    return frame


def _read_workbook(content: bytes, options: ReadOptions) -> RawTable:
    try:
        sheets = pd.read_excel(
            io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except (CalamineError, ValueError) as error:
        raise damaged(error) from None
    filled = [name for name, sheet in sheets.items() if not sheet.empty]
    if options.sheet is None and len(filled) > 1:
        raise InputError(
            f"it has the sheets {listing(filled)}. Name one as `sheet` for this source."
        )
    if (name := options.sheet or [*filled, *sheets][0]) not in sheets:
        raise InputError(f"it has no sheet {name!r}. {suggestion(name, sheets)}")
    frame = sheets[name].map(as_text).astype("str")
    header = find_header(frame[:HEAD_LINES].to_numpy().tolist(), options)
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))[header.rows_above_data :]
    frame, notes = tidy(frame.replace("", None), header)
    return RawTable(frame, notes=notes)


def tidy(frame: pd.DataFrame, header: Header) -> tuple[pd.DataFrame, list[str]]:
    """Name the columns, and set aside what is not part of the table."""
    notes = []
    if header.title_rows:
        notes.append(f"skipped {counted(header.title_rows, 'line')} above the table")
    candidates = frame
    for place in frame.columns:
        cells = candidates[place]
        is_blank = cells.isna() | (cells.dtype == "str" and cells.str.isspace())
        candidates = candidates[is_blank] if is_blank.any() else candidates[:0]
    blank = pd.Series(False, frame.index)
    blank[candidates.index] = True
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
        repeats = (again[name].str.strip() if again[name].dtype == "str" else again[name]) == name
        again = again[repeats] if repeats.any() else again[:0]
    if len(again):
        raise InputError(
            f"line {again.index[0]} repeats the header, so the file holds more than one table. "
            "Remove that line, or split the file there."
        )
    return frame, notes
