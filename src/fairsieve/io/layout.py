"""What a sheet or a text holds besides its table: titles, empty rows, totals, a second header."""

import re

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
    if (blank := _blank_rows(frame)).any():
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
    _require_one_header(frame)
    return RawTable(frame, notes=notes, unnamed=unnamed, ends_in_totals=ends_in_totals)


def _blank_rows(frame: pd.DataFrame) -> pd.Series:
    candidates = frame
    for place in frame.columns:
        cells = candidates[place]
        is_blank = cells.isna() | (cells.dtype == "str" and cells.str.isspace())
        if not len(candidates := candidates[is_blank] if is_blank.any() else candidates[:0]):
            break
    blank = pd.Series(False, frame.index)
    blank[candidates.index] = True
    return blank


def _require_one_header(frame: pd.DataFrame) -> None:
    again = frame
    for name in frame:
        repeats = (again[name].str.strip() if again[name].dtype == "str" else again[name]) == name
        if not len(again := again[repeats] if repeats.any() else again[:0]):
            return
    raise InputError(
        f"line {again.index[0]} repeats the header, so the file holds more than one table. "
        "Remove that line, or split the file there."
    )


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
