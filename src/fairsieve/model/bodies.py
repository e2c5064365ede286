"""The body of a request as a table whose cells are exactly those that were sent."""

import csv
import io
from collections.abc import Collection
from typing import Any

import pandas as pd

from fairsieve.errors import InputError, counted
from fairsieve.io.dtypes import EXACT_INTEGERS


def csv_table(body: str) -> pd.DataFrame:
    """A CSV body as a table, in which every cell is text and an empty one is missing."""
    csv.field_size_limit(max(csv.field_size_limit(), len(body)))
    try:
        lines = list(csv.reader(io.StringIO(body.removeprefix("\ufeff"), newline=""), strict=True))
    except csv.Error as error:
        raise InputError(f"the request is no CSV table ({error}). Check its quotes.") from None
    header, *rows = lines or [[]]
    # In a table of one column, a blank line is a row whose cell is empty.
    rows = [row or [""] for row in rows if row or len(header) == 1]
    return _table(header, [[cell or None for cell in row] for row in rows])


def json_table(kind: str, content: Any, names: list[str], vectors: Collection[str]) -> pd.DataFrame:
    """What a JSON body holds under the key `kind`, as a table. `names` are the model's columns."""
    if kind == "dataframe_split":
        parts = content if isinstance(content, dict) else {}
        if not all(isinstance(parts.get(key), list) for key in ("columns", "data")):
            raise InputError("dataframe_split needs the lists `columns` and `data`. Send both.")
        return _table(parts["columns"], parts["data"])
    if isinstance(content, dict):
        if not _holds_columns(content, vectors):
            return _of_records([content])
        if len({*map(len, content.values())}) > 1:
            raise InputError(f"the lists in {kind} differ in length. Send null for a missing cell.")
        return _table(list(content), list(map(list, zip(*content.values(), strict=True))))
    if isinstance(content, list) and all(isinstance(row, dict) for row in content):
        return _of_records(content)
    if isinstance(content, list) and len(names) == 1:
        return _table(names, [[cell] for cell in content])
    raise InputError(f"{kind} does not name its columns. Send an object for each row.")


def _holds_columns(content: dict[str, Any], vectors: Collection[str]) -> bool:
    """Whether each value is a list with a cell for each row, and not the cell of one row."""
    return all(
        isinstance(cells, list)
        and not (name in vectors and any(isinstance(cell, int | float) for cell in cells))
        for name, cells in content.items()
    )


def _of_records(records: list[dict[str, Any]]) -> pd.DataFrame:
    names = list(dict.fromkeys(name for record in records for name in record))
    return _table(names, [list(map(record.get, names)) for record in records])


def _table(names: list[Any], rows: list[Any]) -> pd.DataFrame:
    if not rows:
        raise InputError("the request has no rows. Send the columns' names and at least one row.")
    for number, row in enumerate(rows, start=1):
        if not isinstance(row, list) or len(row) != len(names):
            raise InputError(
                f"row {number} of the request does not have {counted(len(names), 'cell')}, one for "
                "each column. Mend that row."
            )
    cells = [list(map(_kept, row)) for row in rows]
    return pd.DataFrame(cells, columns=list(map(str, names)), dtype=object)


def _kept(cell: Any) -> Any:
    """The cell, as text if it is a long whole number, which a float beside a null would round."""
    return str(cell) if isinstance(cell, int) and abs(cell) >= EXACT_INTEGERS else cell
