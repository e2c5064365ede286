"""A finding says where a source went wrong: in which rows, in which column, and how that shows."""

from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from fairsieve.arrays import Mask
from fairsieve.groups.rules import EVERYONE, Rule
from fairsieve.io.spelling import repeated
from fairsieve.table.frames import stack
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles

Kind = Literal[
    "labels",
    "slice",
    "protected",
    "units",
    "constant",
    "missing",
    "swapped",
    "remapped",
    "shuffled",
    "shifted",
    "range",
    "distance",
]
FIELDS = ("kind", "column", "rule", "rows", "detail")


@dataclass(frozen=True)
class Finding:
    kind: Kind
    column: str | None
    """The target, if the labels are at fault. None if the filter cannot say."""
    rule: Rule | None
    """On the features and the time. None stands for all rows."""
    detail: str

    def holds(self, frame: pd.DataFrame, roles: Roles) -> Mask:
        """Which of a source's rows it is about."""
        times = {name: frame[name] for name in [roles.time_column] if name and name in frame}
        return (self.rule or EVERYONE).holds(roles.features(frame).assign(**times))

    def summary(self, rows: int) -> dict[str, Any]:
        rule = str(self.rule) if self.rule else None
        return dict(zip(FIELDS, (self.kind, self.column, rule, rows, self.detail), strict=True))

    def listing(self, source: RowTable, roles: Roles) -> pd.DataFrame:
        """Where its rows are in the files. Their values are left out."""
        about = {"kind": self.kind, "column": self.column, "rule": self.summary(0)["rule"]}

        def lines(rows: Partition) -> pd.DataFrame:
            found = rows.frame.index[self.holds(rows.frame, roles)].to_numpy()
            texts = {"file": rows.file, **about}
            table = pd.DataFrame({key: repeated(text, len(found)) for key, text in texts.items()})
            table.insert(1, "line", found)
            return table

        return stack(list(map(lines, source.partitions)))
