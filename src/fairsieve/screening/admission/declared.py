"""The user's own expectations, and what of them may reach Great Expectations.

Settings come from whoever can trigger a deployment, and the library evaluates some of its arguments
as code or fetches them as addresses. So only the types and arguments that are listed here pass.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from fairsieve.errors import DataWarning, InputError, errors_in, suggestion
from fairsieve.groups.selections import Selection, parse_selection
from fairsieve.io.spelling import find_column
from fairsieve.screening.admission.suite import Requirement, checkable
from fairsieve.table.schema import Schema

_NAMES = {
    "expect_column_{}": (
        "distinct_values_to_be_in_set",
        "distinct_values_to_contain_set",
        "distinct_values_to_equal_set",
        "kl_divergence_to_be_less_than",
        "most_common_value_to_be_in_set",
        "pair_values_a_to_be_greater_than_b",
        "pair_values_to_be_equal",
        "pair_values_to_be_in_set",
        "to_exist",
        "type_to_be",
        "value_lengths_to_equal",
        "value_z_scores_to_be_less_than",
    ),
    "expect_column_{}_to_be_between": (
        "max",
        "mean",
        "median",
        "min",
        "proportion_of_non_null_values",
        "proportion_of_unique_values",
        "quantile_values",
        "stdev",
        "sum",
        "unique_value_count",
        "value_lengths",
        "values",
    ),
    "expect_column_values_to_{}": (
        "be_dateutil_parseable",
        "be_decreasing",
        "be_in_set",
        "be_in_type_list",
        "be_increasing",
        "be_json_parseable",
        "be_null",
        "be_of_type",
        "be_unique",
        "match_json_schema",
        "match_regex",
        "match_regex_list",
        "match_strftime_format",
        "not_be_in_set",
        "not_be_null",
        "not_be_outliers",
        "not_match_regex",
        "not_match_regex_list",
    ),
    "expect_table_{}": (
        "column_count_to_be_between",
        "column_count_to_equal",
        "columns_to_match_ordered_list",
        "columns_to_match_set",
        "row_count_to_be_between",
        "row_count_to_equal",
    ),
    "expect_{}": (
        "compound_columns_to_be_unique",
        "multicolumn_sum_to_equal",
        "multicolumn_values_to_be_equal",
        "select_column_values_to_be_unique_within_record",
    ),
}
TYPES = tuple(form.format(name) for form, names in _NAMES.items() for name in names)
"""The expectations that only compute on one table in memory."""
ARGUMENTS = (
    *("column", "column_A", "column_B", "column_index", "column_list", "column_set"),
    *("min_value", "max_value", "strict_min", "strict_max", "strictly", "or_equal"),
    *("value", "value_set", "value_pairs_set", "sum_total", "type_", "type_list"),
    *("mostly", "ignore_row_if", "exact_match", "ties_okay"),
    *("regex", "regex_list", "match_on", "strftime_format", "json_schema"),
    *("quantile_ranges", "allow_relative_error", "threshold", "double_sided"),
    *("method", "multiplier", "partition_object", "bucketize_data"),
    *("internal_weight_holdout", "tail_weight_holdout"),
)
"""The arguments that the library takes as plain values."""
_WITHOUT_EFFECT = ("result_format", "catch_exceptions")
"""The keys of suites from elsewhere that only shape results which the user never sees."""
_NOT_PASSED_ON = ("condition_parser", "description", "notes", "meta", *_WITHOUT_EFFECT)
_SQL_TYPES = ("query", "unexpected_rows", "other_table", "like_pattern")
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_COMPARED_ARGUMENTS = ("min_value", "max_value", "value_set")


class Expectation(BaseModel):
    """A Great Expectations check. Every other key is one of its arguments."""

    model_config = ConfigDict(frozen=True, extra="allow", use_attribute_docstrings=True)

    type: str
    """The expectation's name, such as expect_column_values_to_be_between."""
    severity: Literal["hard", "soft"] = "hard"
    """A source that fails a hard expectation is quarantined; a soft one only warns."""
    row_condition: str | None = None
    """The rows to check, such as `age > 60 and sex = F`. The default is all of them."""

    @property
    def arguments(self) -> dict[str, Any]:
        """The keys that Great Expectations is given."""
        return {key: each for key, each in (self.model_extra or {}).items() if key in ARGUMENTS}

    @field_validator("type")
    @classmethod
    def _type_is_allowed(cls, name: str) -> str:
        if name in TYPES:
            return name
        if any(part in name for part in _SQL_TYPES):
            raise ValueError(
                f"{name} is not allowed, because it needs a database or another table. Pick rows "
                "with `row_condition`, and match text with expect_column_values_to_match_regex"
            )
        raise ValueError(f"there is no {name!r}. {suggestion(name, TYPES).rstrip('.')}")

    @field_validator("row_condition", mode="before")
    @classmethod
    def _condition_is_text(cls, given: object) -> object:
        if given is None or isinstance(given, str):
            return given
        raise ValueError("write it as text, such as `age > 60 and sex = F`")

    @model_validator(mode="after")
    def _arguments_are_allowed(self) -> Self:
        for key in self.model_extra or {}:
            if key not in (*ARGUMENTS, *_NOT_PASSED_ON):
                hint = suggestion(key, [*ARGUMENTS, "row_condition", "severity"]).rstrip(".")
                raise ValueError(f"{self.type} may not have the key {key!r}. {hint}")
        for key, given in self.arguments.items():
            if any(isinstance(part, str) and part == "$PARAMETER" for part in _parts(given)):
                raise ValueError(f"{key} may not use $PARAMETER. Write the value itself")
        _require_no_outside_reference(self.arguments.get("json_schema", {}))
        return self


def _parts(value: object) -> Iterator[object]:
    """The value itself, and every key and value inside it."""
    yield value
    if isinstance(value, Mapping):
        value = [*value.keys(), *value.values()]
    if isinstance(value, list | tuple | set):
        for each in value:
            yield from _parts(each)


def _require_no_outside_reference(schema: object) -> None:
    """The validator of JSON schemas opens any address or file that a reference names."""
    if not isinstance(schema, Mapping):
        raise ValueError("json_schema must be the schema itself, such as {type: object}")
    for part in (each for each in _parts(schema) if isinstance(each, Mapping)):
        # An inner ID changes the address to which a reference such as "#/a" is relative.
        for key in _REFERENCES if part is schema else (*_REFERENCES, "$id", "id"):
            if isinstance(target := part.get(key), str) and not target.startswith("#"):
                raise ValueError(
                    f"json_schema may refer only to its own parts, and has {key}: {target!r}. "
                    "Copy that schema under $defs, and refer to it as #/$defs/NAME"
                )


def own_requirements(
    expectations: Sequence[Expectation], schema: Schema, values: pd.DataFrame | None
) -> list[Requirement]:
    """The expectations as requirements on the agreed columns.

    `values` shows how the sources spell their values. It is None if no source fits the schema,
    and then no condition can be read, and no source is admitted.
    """
    for key in _WITHOUT_EFFECT:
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
    with errors_in(f"expectations: row_condition of {expectation.type}"):
        return parse_selection(expectation.row_condition, checkable(values))


def _arguments(expectation: Expectation, schema: Schema) -> dict[str, Any]:
    """The expectation's arguments, with columns in the agreed spelling and dates as dates."""
    arguments = expectation.arguments
    for key in ("column", "column_A", "column_B"):
        if arguments.get(key) is not None:
            arguments[key] = find_column(arguments[key], schema.names, "expectations")
    if arguments.get("column") is not None and schema[arguments["column"]].kind == "date":
        arguments |= {k: _as_dates(arguments[k]) for k in _COMPARED_ARGUMENTS if k in arguments}
    return arguments


def _as_dates(given: object) -> object:
    """A configuration's text as dates, which Great Expectations can compare with a column's."""
    if isinstance(given, list):
        return list(map(_as_dates, given))
    if not isinstance(given, str):
        return given
    if pd.isna(date := pd.to_datetime(given, format="ISO8601", errors="coerce")):
        raise InputError(f"expectations: write {given!r} as year-month-day, such as 2024-03-01.")
    return date.tz_localize(None).to_pydatetime()
