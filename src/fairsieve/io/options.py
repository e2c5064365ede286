"""The reading settings, which say what a file cannot say about itself."""

import codecs
from typing import Any, Literal
from zoneinfo import available_timezones

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
)

from fairsieve.io.spelling import value_key


def missing_key(code: object) -> str:
    """Return the key of a code for missing, which is the same with either decimal mark."""
    return value_key(str(code).replace(",", "."))


class Settings(BaseModel):
    """Frozen settings that reject unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True
    )


class ReadOptions(Settings):
    encoding: str | None = None
    """The text encoding, if it is not UTF-8, UTF-16 with a byte-order mark, or Windows-1252."""
    sheet: str | None = None
    """The sheet to read, in a workbook that has several."""
    header_row: PositiveInt | None = None
    """The line that holds the column names, counted from 1."""
    columns: tuple[str, ...] | None = None
    """Column names for a file that has no header."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the numbers do not show it."""
    date_order: Literal["day_first", "month_first"] | None = None
    """How to read 01/02/2024, where the other dates do not show it."""
    latest_year: int | None = Field(default=None, ge=1800, le=2200)
    """The last year that a year of two digits can stand for."""
    timezone: str | None = None
    """The zone, such as Europe/Paris, to which times that have one are converted. By default they
    keep the time on their own clock, except in the time column, which goes by UTC."""
    missing: tuple[str, ...] = ()
    """More spellings of a missing value, such as -200."""
    rename: dict[str, str] = Field(default_factory=dict)
    """New names for columns."""
    values: dict[str, dict[str | bool, str | bool]] = Field(default_factory=dict)
    """For each column, replacements for its values, such as `sex: {0: M, 1: F}`."""
    scale: dict[str, PositiveFloat] = Field(default_factory=dict)
    """For a column in other units, the factor that converts it. 1 confirms it as it is."""

    @model_serializer(mode="wrap")
    def _only_what_is_set(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialize(self).items() if value}

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, timezone: str | None) -> str | None:
        if timezone and timezone != "UTC" and timezone not in available_timezones():
            raise ValueError(f"{timezone!r} is no time zone; use a name such as Europe/Paris")
        return timezone

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            return encoding and codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"{encoding!r} is no encoding; use a name such as cp1250") from None
