"""What the columns of the sources' tables are for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from fairsieve.io.spelling import name_key
from fairsieve.table.frames import expand_dates
from fairsieve.table.target import Target

NO_SOURCE = "(no source)"
"""The source of the rows whose source column is empty."""


def listed_columns(given: str | Sequence[str] | None, columns: Iterable[object] = ()) -> list[str]:
    """The names in a list, or between a text's commas. A text that is the name of one of the
    `columns` stays whole."""
    known, names = set(map(name_key, columns)), list[str]()
    for text in [given] if isinstance(given, str) else given or ():
        names += (
            [text] if name_key(text) in known else filter(None, map(str.strip, text.split(",")))
        )
    return names


@dataclass(frozen=True)
class Roles:
    target_column: str
    target: Target = field(default_factory=Target)
    protected: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    depth: int = 2
    id_column: str | None = None
    time_column: str | None = None
    weight_column: str | None = None
    identifiers: tuple[str, ...] = ()
    """The other columns that turned out to identify people or rows, and so are no features."""

    @property
    def first_protected(self) -> str | None:
        """The protected column for the methods that take only one."""
        return next(iter(self.protected), None)

    @property
    def declared(self) -> list[str]:
        """The columns and rules that define groups."""
        return list(dict.fromkeys([*self.protected, *self.groups]))

    @property
    def about_rows(self) -> list[str]:
        """The columns that describe a row, and are neither features nor the target."""
        return [name for name in (self.id_column, self.time_column, self.weight_column) if name]

    def features(self, frame: pd.DataFrame) -> pd.DataFrame:
        """What a model sees of a table."""
        others = [self.target_column, *self.about_rows, *self.identifiers]
        return expand_dates(frame.drop(columns=others, errors="ignore"))

    def content(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The columns in which two rows must agree to be the same observation."""
        others = [name for name in (self.id_column, self.weight_column) if name]
        return frame.drop(columns=others, errors="ignore")
