"""Validate a source, and admit its rows to the table."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fairsieve.config import Config
from fairsieve.errors import listing
from fairsieve.io.cleaning import Formats
from fairsieve.io.options import ReadOptions
from fairsieve.results import Check, SourceRecord
from fairsieve.steps.agree import Agreement, ConformedSource
from fairsieve.table.accounting import rows_without_id, unusable_rows
from fairsieve.table.frames import stack
from fairsieve.table.rows import RowTable, Use, partitions_of
from fairsieve.table.schema import Conformed
from fairsieve.validation import validate


@dataclass(frozen=True)
class Admitted:
    record: SourceRecord
    table: RowTable = field(default_factory=lambda: RowTable(()))
    """Empty for a quarantined source."""
    options: Sequence[ReadOptions] = ()
    formats: Sequence[Formats] = ()
    """Each file's own reading settings, and the formats that it showed."""


def admit(conformed: ConformedSource, agreement: Agreement, config: Config) -> Admitted:
    """One broken file quarantines its whole source, which would otherwise have a silent gap."""
    source, tables = conformed.source, conformed.tables
    record = source.record("quarantined", source.fault)
    if source.fault:
        return Admitted(record)

    culprit, checks = _validated(conformed, agreement)
    warnings = _messages(checks, "soft")
    if extra := dict.fromkeys(name for table in tables for name in table.extra):
        warnings.append(f"left out {listing(extra)}, which most sources do not have")
    notes = [*record.notes, *source.about_files([table.notes for table in tables])]
    record = record.model_copy(update={"checks": checks, "warnings": warnings, "notes": notes})
    if broken := [message.rstrip(".") for message in _messages(checks, "hard")]:
        return Admitted(record.model_copy(update={"reason": f"{culprit}: {'; '.join(broken)}."}))

    frames = {file.entry.path: file.frame for file in source.files if len(file.frame)}
    table = RowTable(partitions_of(source.name, frames, agreement.roles, config.seed))
    if config.split_kind == "time":
        table = table.map(lambda each: each.set_aside(np.isnan(each.times), Use.NO_TIME))
    passed = {
        "verdict": "trusted",
        "rows_without_target": table.uses()[Use.NO_TARGET],
        "warnings": [*warnings, *unusable_rows(table), *rows_without_id(table, agreement.roles)],
    }
    options, formats = [f.entry.options for f in source.files], [f.formats for f in source.files]
    return Admitted(record.model_copy(update=passed), table, options, formats)


def _messages(checks: Sequence[Check], severity: str) -> list[str]:
    return list(dict.fromkeys(c.message for c in checks if not c.passed and c.severity == severity))


def _validated(conformed: ConformedSource, agreement: Agreement) -> tuple[str, list[Check]]:
    """The checks of the source as a whole or, if it fails, of the first file that does too."""
    files = list(zip(conformed.source.files, conformed.tables, strict=True))
    files = [(file, table) for file, table in files if len(table.frame)] or files[:1]
    scaled = [name for file, _ in files for name in file.scaled]
    if misfits := [(file, table) for file, table in files if not agreement.schema.fits(table)]:
        files = misfits[:1]
    if len(files) == 1:
        return files[0][0].name, validate(files[0][1], agreement.suite, scaled)

    whole = Conformed(stack([table.frame for _, table in files]), {}, [], [])
    checks = validate(whole, agreement.suite, scaled)
    failed = {(c.expectation, c.column) for c in checks if not c.passed and c.severity == "hard"}
    for file, table in files if failed else ():
        own = validate(table, agreement.suite, scaled)
        if any(
            not c.passed and c.severity == "hard" and (c.expectation, c.column) in failed
            for c in own
        ):
            return file.name, own
    return f"its {len(files)} files", checks
