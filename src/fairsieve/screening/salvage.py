"""Carry out the findings' actions: blank their cells, and set their rows aside."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fairsieve.arrays import Mask
from fairsieve.checks.findings import Finding, note, warning
from fairsieve.screening.verdicts import Verdict
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Use

_LEAST_REST = 0.25
"""The share of its rows that a source must keep. A smaller rest says too little about it."""


def salvage(
    table: RowTable, roles: Roles, verdicts: Mapping[str, Verdict]
) -> tuple[RowTable, dict[str, Verdict]]:
    """The table without the harm of these sources' findings, and the verdicts that change."""
    confined = {name: each.findings for name, each in verdicts.items() if each.is_confined}
    rest, settled = trimmed(table, roles, confined), {}
    for name in confined:
        verdict, own = verdicts[name], rest.by_source[name]
        if own.count() < _LEAST_REST * table.by_source[name].count():
            settled[name] = replace(verdict, reasons=[*verdict.reasons, note("mostly at fault")])
            continue
        blanks = dict.fromkeys(f.column for f in verdict.findings if f.action == "blank")
        done = [warning("blanked", columns=list(blanks))] if blanks else []
        if rows := own.uses()[Use.TRIMMED]:
            done.append(warning("trimmed", rows=rows))
        settled[name] = replace(verdict, trimmed=True).noting(*done)
    refused = {name for name, verdict in settled.items() if not verdict.trimmed}
    pairs = zip(table.partitions, rest.partitions, strict=True)
    return RowTable([old if old.source in refused else new for old, new in pairs]), settled


def trimmed(table: RowTable, roles: Roles, findings: Mapping[str, Sequence[Finding]]) -> RowTable:
    """The table once each source's findings have blanked their cells and set their rows aside."""

    def acted_on(rows: Partition) -> Partition:
        own = findings.get(rows.source, ())
        for each in (each for each in own if each.action == "blank"):
            rows = rows.blank(str(each.column), rows_of(each, rows, roles))
        for each in (each for each in own if each.action == "set_aside"):
            rows = rows.set_aside(rows_of(each, rows, roles), Use.TRIMMED)
        return rows

    return table.map(acted_on) if findings else table


def rows_of(finding: Finding, rows: Partition, roles: Roles) -> Mask:
    """The rows that a finding is about. Columns are judged as they came, and slices are searched
    for once the faulty cells are blanked."""
    is_slice = finding.kind == "slice"
    return finding.holds((rows if is_slice else replace(rows, blanked={})).frame, roles)
