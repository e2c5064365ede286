"""Steps 2 and 3: validate a source, and split its rows."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from fairsieve.arrays import Indices
from fairsieve.data.dates import expand_dates
from fairsieve.data.splits import Part, assign_parts
from fairsieve.errors import counted, listing
from fairsieve.results import SourceRecord
from fairsieve.steps.agree import Agreement
from fairsieve.steps.ingest import Source
from fairsieve.validation import validate


@dataclass(frozen=True)
class Admitted:
    record: SourceRecord
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The rows that have a target, in the agreed schema. Empty for a quarantined source."""
    parts: Indices = field(default_factory=lambda: np.empty(0, np.int8))
    dates: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The date columns as they were, before they became features."""
    row_weight: float = 1.0

    def rows_in(self, *parts: Part) -> pd.DataFrame:
        return self.frame[np.isin(self.parts, parts)]


def admit(source: Source, agreement: Agreement, seed: int) -> Admitted:
    record = source.record("quarantined", source.fault)
    if source.fault:
        return Admitted(record)

    table = agreement.schema.conform(source.frame)
    checks = validate(table, agreement.suite, source.scaled)
    failed = [check for check in checks if not check.passed]
    warnings = [check.message for check in failed if check.severity == "soft"]
    if table.extra:
        warnings.append(f"left out {listing(table.extra)}, which most sources do not have")
    notes = [*source.notes, *table.notes]
    record = record.model_copy(update={"checks": checks, "warnings": warnings, "notes": notes})
    if broken := [check.message.rstrip(".") for check in failed if check.severity == "hard"]:
        reason = f"{Path(source.path).name}: {'; '.join(broken)}."
        return Admitted(record.model_copy(update={"reason": reason}))

    frame = table.frame.dropna(subset=agreement.roles.target_column)
    if unlabelled := len(table.frame) - len(frame):
        warnings = [*warnings, f"set aside {counted(unlabelled, 'row')} without a target"]
    passed = {"verdict": "trusted", "rows_without_target": unlabelled, "warnings": warnings}
    parts = assign_parts(frame, source.name, seed, agreement.roles.id_column)
    dates = frame.select_dtypes("datetime")
    return Admitted(record.model_copy(update=passed), expand_dates(frame), parts, dates)
