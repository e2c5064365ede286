"""The settings that change a table's names and values: `rename`, `values` and `missing`."""

from collections.abc import Collection

import pandas as pd

from fairsieve.io.header import require_distinct
from fairsieve.io.options import ReadOptions, missing_key
from fairsieve.io.spelling import as_text, find_column, is_number_column, respell, value_key
from fairsieve.io.unstructured import is_prose_column


def renamed(frame: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    names = {find_column(old, frame.columns, "rename"): new for old, new in options.rename.items()}
    frame = frame.rename(columns=names) if names else frame
    require_distinct(list(frame.columns))
    return frame


def replaced(
    values: pd.Series, replacements: dict[str | bool, str | bool], missing: Collection[str]
) -> pd.Series:
    """Apply a column's own replacements, and then the codes for missing of all columns."""
    if is_prose_column(values) or not (replacements or missing):
        return values
    table: dict[str, str | None] = dict.fromkeys(map(missing_key, missing))
    if not replacements and is_number_column(values):
        codes = pd.to_numeric(pd.Series(list(table)), errors="coerce")
        return values.mask(values.isin(codes.dropna()))
    table |= {value_key(old): str(new) for old, new in replacements.items()}

    def replace(value: object) -> str | None:
        text = as_text(value)
        # A date that a file stores as a timestamp is named in the settings by its day.
        keys = value_key(text), missing_key(text), text.removesuffix(" 00:00:00")
        return next((table[key] for key in keys if key in table), text)

    return respell(values, replace).astype("str")
