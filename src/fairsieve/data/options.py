"""What a file cannot say about itself."""

import codecs
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator


class Settings(BaseModel):
    """Frozen settings that reject unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True
    )


class ReadOptions(Settings):
    encoding: str | None = None
    """The text encoding, if it is not UTF-8, UTF-16 with a byte-order mark, or Windows-1252."""
    header_row: PositiveInt | None = None
    """The line that holds the column names, counted from 1."""
    columns: tuple[str, ...] | None = None
    """Column names for a file that has no header."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the numbers do not show it."""
    date_order: Literal["day_first", "month_first"] | None = None
    """How to read 01/02/2024, where the other dates do not show it."""
    missing: tuple[str, ...] = ()
    """More spellings of a missing value, such as -200."""
    rename: dict[str, str] = Field(default_factory=dict)
    """New names for columns."""
    values: dict[str, dict[str | bool, str | bool]] = Field(default_factory=dict)
    """For each column, replacements for its values, such as `sex: {0: M, 1: F}`."""

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            return encoding and codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"{encoding!r} is no encoding; use a name such as cp1250") from None
