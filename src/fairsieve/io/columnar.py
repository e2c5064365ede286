"""Tables in Arrow's types, which Parquet, Feather and ORC files hold."""

import io
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairsieve.io.header import require_distinct
from fairsieve.io.raw import RawTable

# Whole numbers beside a null would become floats, and lose their last digits.
_INTEGERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
_UNNAMED_INDEX = "__index_level_"


def arrow_table(table: pa.Table, first_row: int = 1) -> RawTable:
    """Convert a table, or a batch of one. An index that pandas stored becomes its first columns."""
    stored = _stored_index(table, first_row)
    rest = table.drop_columns([name for name in stored if name in table.column_names])
    frame: pd.DataFrame = rest.to_pandas(types_mapper=_INTEGERS.get).rename(columns=str)
    frame = frame.set_axis(pd.RangeIndex(first_row, first_row + len(table), name="row"))
    levels = {
        name: values.to_pandas(types_mapper=_INTEGERS.get).set_axis(frame.index).rename(name)
        for name, values in stored.items()
    }
    unnamed = {
        place: levels.pop(name)
        for place, name in enumerate(stored)
        if name.startswith(_UNNAMED_INDEX)
    }
    frame = pd.concat([*levels.values(), frame], axis=1) if levels else frame
    require_distinct(list(frame.columns))
    types = pa.schema([*rest.schema, *((name, each.type) for name, each in stored.items())])
    return RawTable(frame, types=types, unnamed=unnamed)


def _stored_index(table: pa.Table, first_row: int) -> dict[str, Any]:
    """The levels of the index by their names in the file. Of a range, pandas stores only the
    bounds, and the range 0, 1, 2, … without a name is no index at all."""
    levels = {}
    for level in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(level, str):
            if level in table.column_names:
                levels[level] = table[level]
        elif level["name"] is not None or (level["start"], level["step"]) != (0, 1):
            name = f"{_UNNAMED_INDEX}0__" if level["name"] is None else str(level["name"])
            places = np.arange(len(table)) + first_row - 1
            if name not in table.column_names:
                levels[name] = pa.array(level["start"] + level["step"] * places)
    return levels


class _Microseconds:
    """Tells pyorc to give a timestamp as microseconds since 1970."""

    @staticmethod
    def from_orc(seconds: int, nanoseconds: int, timezone: object) -> int:
        return seconds * 1_000_000 + nanoseconds // 1000

    to_orc = None  # pyorc looks for it, though only a writer calls it.


def read_orc(content: bytes) -> RawTable:
    """Read an ORC file. pyorc reads its timestamps, since Arrow's nanoseconds end in 2262."""
    import pyorc
    from pyarrow import orc  # Some builds lack it.

    file = orc.ORCFile(pa.BufferReader(content))
    kinds = (pyorc.TypeKind.TIMESTAMP, pyorc.TypeKind.TIMESTAMP_INSTANT)
    converters: Any = dict.fromkeys(kinds, _Microseconds)

    def column(field: pa.Field) -> Any:
        if not pa.types.is_timestamp(field.type):
            return file.read([field.name])[0]
        rows = pyorc.Reader(io.BytesIO(content), column_names=[field.name], converters=converters)
        return pa.array([cell for (cell,) in rows], pa.timestamp("us", field.type.tz))

    return arrow_table(pa.table(list(map(column, file.schema)), names=file.schema.names))
