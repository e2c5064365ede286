"""Keep what a test file or a reference holds out of the sources, since those files evaluate."""

from pathlib import Path

import numpy as np

from fairsieve.errors import counted
from fairsieve.screening.admission.agree import GivenRows
from fairsieve.table.accounting import rows_without_id, unusable_rows
from fairsieve.table.hashing import is_among
from fairsieve.table.overlaps import find_overlaps
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Use


def without_rows_of(
    table: RowTable, test: GivenRows | None, reference: GivenRows | None, roles: Roles
) -> tuple[RowTable, list[str]]:
    """The table with those rows set aside, and notes on them."""
    notes: list[str] = []
    if test:
        table, notes = _without_people(table, test, roles)
    for given in filter(None, (test, reference)):
        name, before = Path(given.path).name, table.count()
        table = _without_copies(table, given.table, roles)
        if copied := before - table.count():
            notes.append(
                f"Set aside {counted(copied, 'row')} of the sources that {name} holds too."
            )
        remarks = [*unusable_rows(given.table), *rows_without_id(given.table, roles)]
        notes += [f"{name}: {remark}." for remark in remarks]
        (rows,) = given.table.partitions
        if roles.weight_column and roles.weight_column not in rows.frame:
            notes.append(f"{name} has no column {roles.weight_column!r}, so its rows weigh 1 each.")
    return table, notes


def _without_people(table: RowTable, test: GivenRows, roles: Roles) -> tuple[RowTable, list[str]]:
    name, rows = Path(test.path).name, test.table.gather()
    if not roles.id_column:
        return table, []
    if roles.id_column not in rows.frame:
        return table, [
            f"{name} has no column {roles.id_column!r}, so its people may also be in the sources."
        ]
    is_shared = table.holds_people(rows.people)
    if not is_shared.any():
        return table, []
    people, before = rows.people[is_shared], table.count()
    table = table.map(lambda p: p.set_aside(is_among(p.people, people), Use.TESTED))
    ids, line = counted(len(np.unique(people)), "ID"), rows.meta["line"][is_shared].iloc[0]
    return table, [
        f"{name} shares {ids} with the sources, first at line {line}. Those "
        f"people do not train, which sets aside {counted(before - table.count(), 'row')}."
    ]


def _without_copies(table: RowTable, given: RowTable, roles: Roles) -> RowTable:
    partitions = [*given.partitions, *table.partitions]
    for each in find_overlaps(partitions, roles, originals=len(given.partitions)):
        partitions[each.copy] = partitions[each.copy].set_aside(each.rows, Use.TESTED)
    return RowTable(partitions[len(given.partitions) :])
