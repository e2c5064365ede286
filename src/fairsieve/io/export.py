"""Tables as CSV files that are safe to open in a spreadsheet."""

from pathlib import Path

import numpy as np
import pandas as pd

_SIGNED_NUMBER = r"[+-][\d.,]*([eE][+-]?\d+)?|-(\d+ days?,? \+?)?\d+(:\d\d){1,2}(\.\d+)?"


def _as_plain_text(values: pd.Series) -> pd.Series:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    if pd.api.types.is_numeric_dtype(values) or pd.api.types.is_timedelta64_dtype(values):
        return values
    if values.dtype == object:  # NumPy would abbreviate a long vector.
        values = values.map(lambda cell: cell.tolist() if isinstance(cell, np.ndarray) else cell)
    texts = values.astype("str")
    is_formula = texts.str.match(r"[=@+\-\t\r]") & ~texts.str.fullmatch(_SIGNED_NUMBER)
    return texts.mask(is_formula, "'" + texts)


def write_csv(table: pd.DataFrame, path: Path, append: bool = False) -> None:
    columns = (values for _, values in table.items())  # Those without a name share the empty one.
    safe = pd.DataFrame(dict(enumerate(map(_as_plain_text, columns))))
    names = _as_plain_text(table.columns.to_series()).tolist()
    separator = "\t" if ".tsv" in path.suffixes else ","
    safe.to_csv(
        path, sep=separator, index=False, header=not append and names, mode="a" if append else "w"
    )
