"""What validation, screening and monitoring return when they find something."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from fairsieve.arrays import Mask
from fairsieve.groups.rules import EVERYONE, Rule
from fairsieve.table.roles import Roles

Severity = Literal["note", "warning", "fault"]
"""A note is only recorded, and a warning is also shown in the summary. A fault quarantines a source
in validation, has an action in screening, and raises an alert in monitoring."""
Action = Literal["note", "blank", "set_aside", "reject"]


@dataclass(frozen=True)
class Finding:
    """One thing that was found, as facts. Its sentence is in `report/findings.py`."""

    kind: str
    column: str | None = None
    """The column that it is about, which is the target if the labels are at fault."""
    facts: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The figures and names that its sentence needs. They are stored, so none is a rare cell."""
    severity: Severity = "fault"
    rule: Rule | None = None
    """The rows that it is about, by their features and time. None stands for all rows."""
    source: str | None = None
    """In monitoring, the one source that it is about."""
    test: str | None = None
    """Which test found it, where several tests give the same kind with different facts."""
    action: Action | None = None
    """For a source's finding, the least that removes its harm: nothing, reading its column as
    missing in its rows, not using those rows, or not using the source."""

    def holds(self, frame: pd.DataFrame, roles: Roles) -> Mask:
        """Which of a source's rows it is about."""
        times = {name: frame[name] for name in [roles.time_column] if name and name in frame}
        return (self.rule or EVERYONE).holds(roles.features(frame).assign(**times))


def note(kind: str, **facts: Any) -> Finding:
    """A finding about no column in particular, which is only recorded."""
    return Finding(kind, None, facts, "note")


def warning(kind: str, column: str | None = None, **facts: Any) -> Finding:
    """A finding that the summary shows, and that is not acted on."""
    return Finding(kind, column, facts, "warning")
