"""The settings that say which files to read, and what their columns are for."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Annotated, Self

import pandas as pd
from pydantic import BeforeValidator, Field, field_validator, model_validator

from fairsieve.io.options import ReadOptions, Settings
from fairsieve.io.spelling import name_key
from fairsieve.table.reading.entries import SourceFile, listed, without_secret
from fairsieve.table.roles import Roles, listed_columns
from fairsieve.table.samples import SAMPLE_ROWS
from fairsieve.table.storage.store import RunStore, open_store
from fairsieve.table.target import Task


def comma_separated(value: object) -> object:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


Names = Annotated[tuple[str, ...], BeforeValidator(comma_separated)]
Columns = str | tuple[str, ...] | None
"""Names as they were given. Only the table can tell whether a comma is part of one."""


class TableSettings(Settings):
    sources: Annotated[tuple[SourceFile, ...], BeforeValidator(listed)] = Field(min_length=1)
    """The partners' files. Each is a path, or a `path` with its own reading settings."""
    read: ReadOptions = ReadOptions()
    """Reading settings for every file. A source's own are added, and win where they conflict."""
    source_column: str | None = None
    """For a single table, the column that names each row's source."""
    test: SourceFile | None = None
    """A file to evaluate on, in place of the trusted sources' test rows."""

    target: str
    """The column to predict, or a rule on it such as `stage > 0`."""
    positive: str | bool | None = None
    """The class that rates count. For two classes, the default is yes, true or the later one."""
    task: Task | None = None
    """Whether it is classification or regression. By default it is inferred from the target."""
    favourable: str | bool | None = None
    """The decision that is good for a person, as a value of the target."""
    protected: Columns = None
    """The protected columns. Their values are groups too. They reach no score."""
    groups: Names = ()
    """Columns whose values are groups, or rules such as `age >= 60 and sex = F`."""
    depth: int = Field(2, ge=1)
    """How many columns an intersection of groups may span."""
    id_column: str | None = None
    """The person of each row. A person's rows stay together, and count as one draw in every
    interval. It is not a feature."""
    time_column: str | None = None
    """Dates or increasing numbers that order the rows. It is not a feature."""
    weight_column: str | None = None
    """Each row's weight, in learning and in every figure. It is not a feature."""
    prediction: str | None = None
    """For `audit`, the column of predicted labels, probabilities or scores."""
    drop: Names = ()
    """Columns to leave out."""
    keep: Names = ()
    """Columns that look as if they identified people or rows, and are features all the same."""
    categorical: Names = ()
    """Columns of numbers that stand for categories."""
    text: Names = ()
    """Columns of free text, whose words are learned from."""
    keep_extremes: bool = False
    """Use the rows whose numeric target looks like a code for unknown, such as 999999, or is far
    beyond all other values. By default they are set aside."""

    seed: int = Field(0, ge=0, lt=2**32)
    """Seeds the split and everything else that is random."""
    sample_rows: int = Field(SAMPLE_ROWS, ge=1000)
    """The most rows that screening, or any part of the split, holds in one place. Beyond that they
    take a random sample, and only the stack's trees learn from all rows."""
    storage: str | None = None
    """Where runs keep the partners' rows: a folder, or an address such as s3://bucket/work. Every
    Dask worker must reach it. The default is the home."""
    storage_limit_gb: float = Field(10, ge=0)
    """What is kept there between runs, so that unchanged sources are not read again. 0 keeps
    nothing."""

    @field_validator("storage", "dask_address", check_fields=False)
    @classmethod
    def _holds_no_secret(cls, address: str | None) -> str | None:
        return address and without_secret(address)

    @model_validator(mode="after")
    def _columns_have_one_role(self) -> Self:
        exclusive: dict[str, Sequence[str | None]] = {
            "target": [self.target],
            "id_column": [self.id_column],
            "time_column": [self.time_column],
            "weight_column": [self.weight_column],
            "drop": self.drop,
            "text": self.text,
            "source_column": [self.source_column],
            "protected or groups": [*listed_columns(self.protected), *self.groups],
        }
        roles: dict[str, str] = {}
        for role, columns in exclusive.items():
            for column in filter(None, columns):
                if (other := roles.setdefault(name_key(column), role)) != role:
                    raise ValueError(f"{column!r} is given as both {other} and {role}; keep one")
        for column in self.keep:
            if (role := roles.get(name_key(column), "text")) not in ("text", "protected or groups"):
                raise ValueError(f"{column!r} is given as both {role} and keep; remove one")
        for column in self.categorical:
            if roles.get(name_key(column)) == "text":
                raise ValueError(f"{column!r} is given as both text and categorical; keep one")
        return self

    def open_store(self) -> AbstractContextManager[RunStore]:
        return open_store(self.storage, self.storage_limit_gb)

    def roles(self, target_column: str, columns: Iterable[object]) -> Roles:
        """Return the roles in the user's own spellings, with the target's classes still unknown."""
        return Roles(
            target_column,
            protected=tuple(listed_columns(self.protected, columns)),
            groups=self.groups,
            depth=self.depth,
            id_column=self.id_column,
            time_column=self.time_column,
            weight_column=self.weight_column,
        )

    def require_fit(self, roles: Roles, features: pd.DataFrame) -> None:
        """Refuse what cannot work with these columns. Settings of later stages extend this, so that
        a run stops before it has done any work."""

    def unused_by(self, command: str) -> list[str]:
        """A sentence on the settings that were given, and that this command has no use for."""
        return []
