"""Keep the rest of a source whose findings are confined, if that rest passes screening again."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import numpy as np

from fairsieve.checks.findings import note, warning
from fairsieve.screening.verdicts import FilterResult, Verdict
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Use

_ROUNDS = 3


def salvage(
    table: RowTable,
    roles: Roles,
    verdicts: Mapping[str, Verdict],
    exempt: Collection[str],
    screen_again: Callable[[RowTable], FilterResult],
) -> tuple[RowTable, dict[str, Verdict]]:
    """The table without the rows that are trimmed, and the verdicts on the sources at fault."""
    pending = {
        name: each for name, each in verdicts.items() if each.findings and name not in exempt
    }
    settled: dict[str, Verdict] = {}

    def refuse(name: str, why: str) -> None:
        verdict = pending.pop(name)
        if all(each.rule for each in verdict.findings):
            verdict = replace(verdict, reasons=[*verdict.reasons, note(why)])
        settled[name] = verdict

    for _ in range(_ROUNDS):
        rest = _without_findings(table, roles, pending).by_source
        for name in list(pending):
            if 2 * rest[name].count() < table.by_source[name].count():
                refuse(name, "mostly at fault")
        if not pending:
            break
        kept = {name: each for name, each in settled.items() if each.trimmed}
        again = screen_again(_without_findings(table, roles, pending | kept)).verdicts
        for name, before in list(pending.items()):
            if name not in again or not (again[name].trusted or again[name].findings):
                refuse(name, "rest not judged")
            elif again[name].trusted:
                trimmed = warning("trimmed", rows=rest[name].uses()[Use.TRIMMED])
                settled[name] = replace(pending.pop(name), trimmed=True).noting(trimmed)
            else:
                more = [*before.findings, *again[name].findings]
                pending[name] = replace(before, reasons=more, findings=more)
    for name in list(pending):
        refuse(name, "always more found")
    kept = {name: each for name, each in settled.items() if each.trimmed}
    return _without_findings(table, roles, kept), settled


def _without_findings(table: RowTable, roles: Roles, verdicts: Mapping[str, Verdict]) -> RowTable:
    def trimmed(rows: Partition) -> Partition:
        if rows.source not in verdicts:
            return rows
        found = [each.holds(rows.frame, roles) for each in verdicts[rows.source].findings]
        return rows.set_aside(np.any(found, axis=0), Use.TRIMMED)

    return table.map(trimmed)
