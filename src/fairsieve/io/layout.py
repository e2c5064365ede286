"""What a sheet or a text holds besides its table: titles, empty rows, totals, a second header."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from fairsieve.errors import InputError, counted
from fairsieve.io.header import Header
from fairsieve.io.numbers import to_numbers
from fairsieve.io.raw import RawTable

_TOTAL = re.compile(
    r"(grand |overall )?(totals?|sum|summe|gesamt(summe)?|totale|totaal|somme|suma)( général)?:?",
    re.IGNORECASE,
)
_MIN_ROWS_TO_SUM = 10


def tidy(frame: pd.DataFrame, header: Header, is_last: bool = True) -> RawTable:
    """Name the columns, set aside what is not part of the table, and mark a row of totals."""
    notes = []
    if header.title_rows:
        notes.append(f"skipped {counted(header.title_rows, 'line')} above the table")
    blank = pd.Series(frame.index.isin(_rows_where_all(frame, _is_blank)), frame.index)
    if blank.any():
        # Blank lines at the very end are just how a file ends.
        if inner := int(blank.sum() - blank[::-1].cummin().sum()):
            notes.append(f"skipped {counted(inner, 'empty row')}")
        frame = frame[~blank]

    named = [bool(name) for name in header.names]
    unnamed = {
        place: frame.iloc[:, place].rename("")
        for place, name in enumerate(header.names)
        if not name
    }
    notes += [
        f"left out column {place + 1}, which has values but no name"
        for place, values in unnamed.items()
        if values.notna().any()
    ]
    ends_in_totals = is_last and _ends_in_totals(frame)
    frame = frame.loc[:, named].set_axis([name for name in header.names if name], axis=1)
    if len(again := _rows_where_all(frame, _is_own_name)):
        raise InputError(
            f"line {again[0]} repeats the header, so the file holds more than one table. "
            "Remove that line, or split the file there."
        )
    return RawTable(frame, notes=notes, unnamed=unnamed, ends_in_totals=ends_in_totals)


def _rows_where_all(frame: pd.DataFrame, holds: Callable[[pd.Series], pd.Series]) -> pd.Index:
    """The rows in which every cell passes a test. Most fail early, and are not tested further."""
    for name in frame.columns:
        passes = holds(frame[name])
        if not passes.any():
            return frame.index[:0]
        frame = frame[passes]
    return frame.index


def _is_blank(cells: pd.Series) -> pd.Series:
    return cells.isna() | (cells.dtype == "str" and cells.str.isspace())


def _is_own_name(cells: pd.Series) -> pd.Series:
    return (cells.str.strip() if cells.dtype == "str" else cells) == str(cells.name)


def says_total(cell: object) -> bool:
    return isinstance(cell, str) and _TOTAL.fullmatch(cell.strip()) is not None


def _ends_in_totals(frame: pd.DataFrame) -> bool:
    """Whether the last row has two signs of totals out of three: a label of its own, empty cells,
    and a column's sum. A knee replacement may be "total", and a number a sum by chance."""
    if len(frame) < 3:
        return False
    last, above = frame.iloc[-1], frame[:-1]
    labels = [(place, cell) for place, cell in last.items() if says_total(cell)]
    is_labelled = any(not (above[place] == cell).any() for place, cell in labels)
    has_gaps = any(above[place].notna().all() for place in last.index[last.isna()])
    if is_labelled and has_gaps:
        return True
    if len(above) < _MIN_ROWS_TO_SUM or not (is_labelled or has_gaps):
        return False
    return any(_is_summed(frame[place], mark) for place in last.dropna().index for mark in ".,")


def _is_summed(values: pd.Series, decimal: str) -> bool:
    numbers, wrong = to_numbers(values, decimal)
    terms = np.nan_to_num(numbers[:-1])
    is_sum = np.isclose(terms.sum(), numbers[-1], rtol=1e-4)
    return bool(not wrong.any() and is_sum and abs(numbers[-1]) > 2 * np.abs(terms).max() > 0)
