"""From a file to its cells, whatever the format."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.feather

from fairsieve.errors import InputError
from fairsieve.io.archives import damaged
from fairsieve.io.columnar import arrow_table, read_orc
from fairsieve.io.dtypes import plain_frame
from fairsieve.io.header import require_distinct
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable
from fairsieve.io.workbooks import is_workbook, read_workbook

_REFUSED = {
    rb"\$FL[23]": "an SPSS file",
    rb"SQLite format": "a SQLite database, which a `query` can read",
    rb"Obj\x01": "an Avro file",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"RD[XA][23]\n|X\n\0\0\0": "an R file",
    rb"\x89HDF": "an HDF5 file",
    rb"%PDF": "a PDF",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "a web page or XML",
    rb"(?s).{257}ustar": "a tar archive",
}


def _statistical(read: Callable[..., Any], content: bytes, **options: str) -> RawTable:
    """A file of Stata or SAS, by pandas' reader of it."""
    frame = read(io.BytesIO(content), **options)
    require_distinct(list(frame.columns))
    return RawTable(plain_frame(frame).set_axis(pd.RangeIndex(1, len(frame) + 1, name="row")))


def _json_array(content: bytes) -> RawTable:
    records = enumerate(json.loads(content, parse_int=str, parse_float=str), start=1)
    frame = json_table((n, {**record}) for n, record in records)
    return RawTable(frame.rename_axis("row"), spells_numbers=True)


_sas = partial(_statistical, pd.read_sas, encoding="cp1252")
_READERS: dict[bytes, Callable[[bytes], RawTable]] = {
    rb"ARROW1\0": lambda content: arrow_table(pyarrow.feather.read_table(pa.BufferReader(content))),
    rb"ORC[\0-\x08\x0b-\x1f]|ORC\n[\0-\x1f]": read_orc,
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01": partial(_statistical, pd.read_stata),
    rb"\0{12}\xc2\xea\x81\x60": partial(_sas, format="sas7bdat"),
    rb"HEADER RECORD\*{7}LIBRARY": partial(_sas, format="xport"),
    rb'(\xef\xbb\xbf)?\s*\[\s*\{\s*"': _json_array,
}


def whole_reader(head: bytes, options: ReadOptions) -> Callable[[bytes], RawTable] | None:
    """Return the reader of a file that starts with `head`, or None if it is read in batches."""
    if is_workbook(head):
        return lambda content: read_workbook(content, options)
    if kind := next((kind for magic, kind in _REFUSED.items() if re.match(magic, head)), None):
        raise InputError(f"it is {kind}. Save its table as CSV or Parquet.")
    read = next((each for magic, each in _READERS.items() if re.match(magic, head)), None)
    if not read:
        return None

    def named(content: bytes) -> RawTable:
        try:
            return read(content)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # Each format's library fails in its own way on a damaged file.
            raise damaged(error) from None

    return named


def is_parquet(content: bytes) -> bool:
    return re.match(rb"PAR1(?![,;|\t])", content) is not None


def is_json_lines(content: bytes) -> bool:
    return re.match(rb'\s*\{\s*"', content) is not None


def json_records(lines: Iterable[bytes], first_line: int) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, start=first_line):
        if line.strip():
            try:
                # Numbers stay text, so that they are typed like any other file's.
                yield number, {**json.loads(line, parse_int=str, parse_float=str)}
            except (ValueError, TypeError, RecursionError):
                raise InputError(
                    f"line {number} is not one whole JSON object. Mend or remove it."
                ) from None


def json_table(records: Iterable[tuple[int, dict[str, Any]]]) -> pd.DataFrame:
    by_line = dict(records)
    frame = pd.DataFrame(list(by_line.values()), pd.Index(list(by_line), name="line"))
    if len(frame) == 1 and all(isinstance(cell, dict) for cell in frame.iloc[0]):
        raise InputError(
            "it is one JSON object that holds others. Save it as a list of records, or with one "
            "record on each line."
        )
    require_distinct(list(frame.columns))
    return frame
