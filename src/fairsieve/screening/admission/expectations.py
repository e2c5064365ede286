"""The user's own expectations, as requirements on the columns that the sources agree on."""

import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from fairsieve.errors import DataWarning, InputError
from fairsieve.groups.selections import Selection, parse_selection
from fairsieve.io.spelling import find_column
from fairsieve.screening.admission.declared import WITHOUT_EFFECT, Expectation
from fairsieve.screening.admission.validation import Requirement, checkable
from fairsieve.table.schema import Schema

_COMPARED_ARGUMENTS = ("min_value", "max_value", "value_set")


def own_requirements(
    expectations: Sequence[Expectation], schema: Schema, values: pd.DataFrame | None
) -> list[Requirement]:
    """`values` shows how the sources spell their values. It is None if no source fits the schema,
    and then no condition can be read, and no source is admitted."""
    for key in WITHOUT_EFFECT:
        if any(key in (each.model_extra or {}) for each in expectations):
            message = f"expectations: {key} has no effect here. Leave it out."
            warnings.warn(message, DataWarning, stacklevel=1)
    return [
        Requirement(each.type, _arguments(each, schema), each.severity, rows=_rows(each, values))
        for each in expectations
        if values is not None or not each.row_condition
    ]


def _rows(expectation: Expectation, values: pd.DataFrame | None) -> Selection | None:
    if values is None or not expectation.row_condition:
        return None
    try:
        return parse_selection(expectation.row_condition, checkable(values))
    except InputError as error:
        raise InputError(f"expectations: row_condition of {expectation.type}: {error}") from None


def _arguments(expectation: Expectation, schema: Schema) -> dict[str, Any]:
    """With columns in the agreed spelling, and dates as dates."""
    arguments = expectation.arguments
    for key in ("column", "column_A", "column_B"):
        if arguments.get(key) is not None:
            arguments[key] = find_column(arguments[key], schema.names, "expectations")
    if arguments.get("column") is not None and schema[arguments["column"]].kind == "date":
        arguments |= {k: _as_dates(arguments[k]) for k in _COMPARED_ARGUMENTS if k in arguments}
    return arguments


def _as_dates(given: object) -> object:
    """A configuration holds dates as text, which Great Expectations cannot compare with them."""
    if isinstance(given, list):
        return list(map(_as_dates, given))
    if not isinstance(given, str):
        return given
    if pd.isna(date := pd.to_datetime(given, format="ISO8601", errors="coerce")):
        raise InputError(f"expectations: write {given!r} as year-month-day, such as 2024-03-01.")
    return date.tz_localize(None).to_pydatetime()
