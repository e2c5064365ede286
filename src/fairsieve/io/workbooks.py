"""A sheet of a workbook."""

import io
import re
import zipfile
from dataclasses import replace

import pandas as pd
from python_calamine import CalamineError

from fairsieve.errors import InputError, listing, suggestion
from fairsieve.io.archives import damaged
from fairsieve.io.header import HEAD_LINES, find_header
from fairsieve.io.layout import tidy
from fairsieve.io.options import ReadOptions
from fairsieve.io.raw import RawTable
from fairsieve.io.spelling import as_text

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*[^/>]?(?<!/)>')
_MAX_EMPTY_CELLS, _MAX_EMPTY_FOR_A_FILLED = 2_000_000, 100


def is_workbook(content: bytes) -> bool:
    """Whether a file is a workbook. Any other zip archive must have been unpacked already."""
    return content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_workbook(content: bytes, options: ReadOptions) -> RawTable:
    try:
        _require_compact(content)
        sheets = pd.read_excel(
            io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except InputError:
        raise
    except (CalamineError, ValueError, zipfile.BadZipFile) as error:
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
    return replace(tidy(frame.replace("", None), header), spells_numbers=True)


def _require_compact(content: bytes) -> None:
    """Refuse a sheet with a far stray cell. It is read as a rectangle, which could fill memory."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            cells = _FILLED_CELL.findall(archive.read(name)) if "worksheets/" in name else []
            if not cells:
                continue
            lowest, widest = cells[-1], max(cells, key=lambda cell: (len(cell[0]), cell[0]))
            width = sum((letter - 64) * 26**n for n, letter in enumerate(widest[0][::-1]))
            area = int(lowest[1]) * width
            if area > max(_MAX_EMPTY_CELLS, _MAX_EMPTY_FOR_A_FILLED * len(cells)):
                ends = dict.fromkeys(b"".join(cell).decode() for cell in (lowest, widest))
                raise InputError(
                    f"a sheet is nearly empty, but has values as far out as {' and '.join(ends)}. "
                    "Delete the cells that are not part of the table."
                )
