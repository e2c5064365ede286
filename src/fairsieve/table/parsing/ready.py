"""A short cut for the few rows of a request, most of whose cells need no parsing.

pandas takes about as long for a column of one cell as for one of thousands, so cells that are ready
as they stand are converted in plain Python. Every other column goes through the parser.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.io.conventions import Convention
from fairsieve.io.dtypes import EXACT_INTEGERS
from fairsieve.io.header import require_distinct
from fairsieve.io.raw import RawTable
from fairsieve.io.spelling import categorical, exact_key, name_key
from fairsieve.io.unstructured import WRITTEN_VECTOR
from fairsieve.table.parsing.base import Batch
from fairsieve.table.parsing.categories import category_reader, held_dates, words_for_nothing
from fairsieve.table.parsing.known import SchemaParser
from fairsieve.table.schema import Column, Schema

_FEW_ROWS = 30


def parse_and_conform(raw: RawTable, parser: SchemaParser) -> Batch:
    """A table in memory with exactly the parser's schema, or an error that says why it cannot."""
    ready = _ready_columns(raw.frame, parser)
    rest = Schema(tuple(each for each in parser.schema.columns if each.name not in ready))
    if rest.columns:
        ready |= dict(rest.require(replace(parser, schema=rest).parse(raw).frame).items())
    columns = {name: ready[name] for name in parser.schema.names}
    return Batch(raw, pd.DataFrame(columns, raw.frame.index, copy=False), parser.options)


def _ready_columns(frame: pd.DataFrame, parser: SchemaParser) -> dict[Any, Any]:
    options = parser.options
    if not 0 < len(frame) <= _FEW_ROWS or options.missing:
        return {}
    require_distinct(names := frame.columns.tolist())
    recoded = {*map(name_key, [*options.values, *options.scale, *options.rename])}
    recoded |= {*map(name_key, options.rename.values())}
    given = zip(map(name_key, names), frame.dtypes, frame.to_numpy(object).T.tolist(), strict=True)
    cells = {key: own for key, dtype, own in given if _is_kept(dtype) and key not in recoded}
    ready = {}
    for column in parser.schema.columns:
        if (key := name_key(column.name)) in cells:
            ready[column.name] = _converted(cells[key], column, parser.formats.get(key, ()))
    return {name: values for name, values in ready.items() if values is not None}


def _is_kept(dtype: Any) -> bool:
    """Whether a column's cells mean the same as Python's objects, as those of float32 do not."""
    return dtype in (float, int, object) or isinstance(dtype, pd.StringDtype)


def _converted(cells: Sequence[Any], column: Column, seen: Collection[Convention]) -> Any:
    """The cells as numbers or categories, or None if one of them may need parsing or a warning."""
    known = [cell for cell in cells if not _is_null(cell)]
    if column.kind == "number":
        are_plain = all(type(cell) in (int, float) and abs(cell) < EXACT_INTEGERS for cell in known)
        return np.array(cells, float) if are_plain else None
    if column.kind != "text" or held_dates(column, seen):
        return None
    if len(known) < len(cells) and words_for_nothing(column):
        return None
    if not all(_is_plain_category(cell, column) for cell in known):
        return None
    read = category_reader(column, seen)
    texts = (None if _is_null(cell) else read(cell) for cell in cells)
    spelled = [None if text is None else column.spell(text) for text in texts]
    return categorical([(np.arange(len(cells)), spelled)])


def _is_null(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and isnan(cell))


def _is_plain_category(cell: object, column: Column) -> bool:
    if type(cell) is int:
        return abs(cell) < EXACT_INTEGERS and exact_key(cell) not in column.spellings
    return isinstance(cell, str) and not WRITTEN_VECTOR.fullmatch(cell)
