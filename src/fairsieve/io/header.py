"""Finding the header among a file's first rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

from fairsieve.errors import InputError, counted, listing
from fairsieve.io.options import ReadOptions
from fairsieve.io.spelling import MISSING, name_key

MAX_COLUMNS = 2000
HEAD_LINES = 200
Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    names: list[str]
    """One name for each field of a row; empty where the field has none."""
    rows_above_data: int
    title_rows: int


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_number(cell: str) -> bool:
    return cell.strip().lstrip("+-").replace(".", "").replace(",", "").isdigit()


def _first_table_row(rows: Sequence[Row], width: int) -> int:
    """Find the table's first row. Titles and notes fill fewer cells than the rows below them."""
    fullest = max(_filled(row) for row in rows if len(row) == width)
    wide = [
        index
        for index, row in enumerate(rows)
        if _filled(row) >= fullest or (len(row) == width and _filled(row) > fullest / 2)
    ]
    first, second = rows[wide[0]], rows[wide[min(1, len(wide) - 1)]]
    is_caption = first[0].strip() and _filled(first) < fullest == _filled(second)
    return wide[1] if is_caption and not _holds_data(second, rows[wide[1] + 1 :]) else wide[0]


def _holds_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether every cell is a number or missing, or some words come again in their columns."""
    words = {
        place: cell
        for place, cell in enumerate(row)
        if not _is_number(cell) and cell.strip().lower() not in MISSING
    }
    others = [other for other in below if len(other) == len(row) and other != row]
    repeated = sum(any(other[place] == word for other in others) for place, word in words.items())
    return not words or repeated > len(words) / 2


def find_header(rows: Sequence[Row], options: ReadOptions) -> Header:
    if not any(map(_filled, rows)):
        raise InputError("the file is empty. Ask for it again, or leave it out.")
    width = mode(len(row) for row in reversed(rows) if _filled(row))
    start = options.header_row - 1 if options.header_row else _first_table_row(rows, width)
    if start >= len(rows):
        raise InputError(f"header_row is {start + 1}, past the first {counted(len(rows), 'line')}.")
    titles = sum(bool(_filled(row)) for row in rows[:start])

    if options.columns:
        if len(options.columns) != width:
            raise InputError(
                f"`columns` gives {len(options.columns)} names, but rows have {width} fields."
            )
        names, above = list(options.columns), start + bool(options.header_row)
    elif not options.header_row and _holds_data(rows[start], rows[start + 1 :]):
        raise InputError(
            f"line {start + 1} looks like data, not column names. If the file has no header, set "
            f"`columns` for this source; if that line is the header, set `header_row: {start + 1}`."
        )
    else:
        names, above = [" ".join(cell.split()) for cell in rows[start]], start + 1
    require_distinct(names)
    return Header(names + [""] * (width - len(names)), above, titles)


def require_distinct(names: Sequence[str]) -> None:
    if len(names) > MAX_COLUMNS:
        raise InputError(f"it has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    uses = Counter(name_key(name) for name in names if name)
    if repeated := [name for name in names if uses[name_key(name)] > 1]:
        places = [place for place, name in enumerate(names, 1) if name in repeated]
        raise InputError(
            f"the columns {listing(repeated)} share a name, at the positions {listing(places)}. "
            "Give each its own, or set `columns` if the file has no header.",
            cells=repeated,  # Without a header, they are someone's values.
        )
