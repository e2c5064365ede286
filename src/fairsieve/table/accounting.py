"""Sentences about the rows that play no part, and about people who appear in several places."""

from pathlib import PurePath

import numpy as np
import pandas as pd

from fairsieve.arrays import Keys
from fairsieve.errors import counted, listing
from fairsieve.table.overlaps import COMPARED_ROWS
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Use

_LACKS = {
    Use.NO_TARGET: "a target",
    Use.NO_WEIGHT: "a weight above zero",
    Use.NO_TIME: "a time",
}


def unusable_rows(table: RowTable) -> list[str]:
    """Of one source: a phrase for each kind of row that lacks something."""
    uses, phrases = table.uses(), []
    for use, lack in _LACKS.items():
        if uses[use]:
            phrase = f"set aside {counted(uses[use], 'row')} without {lack}"
            phrases.append(phrase if use == Use.NO_TARGET else f"{phrase}, {_first(table, use)}")
    return phrases


def _first(table: RowTable, use: Use) -> str:
    first = next(each for each in table.partitions if (each.uses == use).any())
    lines = first.frame.index
    place = f"first at {lines.name or 'row'} {lines[first.uses == use][0]}"
    is_one_file = len({each.file for each in table.partitions}) == 1
    return place if is_one_file else f"{place} of {PurePath(first.file).name}"


def rows_without_id(table: RowTable, roles: Roles) -> list[str]:
    frames = (each.frame for each in table.partitions if roles.id_column)
    missing = sum(int(f[roles.id_column].isna().sum()) for f in frames if roles.id_column in f)
    phrase = f"{counted(missing, 'row')} without an ID, each taken to be another person"
    return [phrase] if missing else []


def shared_ids(table: RowTable, roles: Roles) -> list[str]:
    """A sentence about IDs that are in several sources, if there are any."""
    if not roles.id_column or not table.sources:
        return []
    share = min(COMPARED_ROWS / table.count(), 1)

    def lowest(own: RowTable) -> Keys:
        people = own.column("person")
        return pd.unique(people[people / 2.0**64 <= share])

    people = table.each_source(lowest)
    keys = pd.Series(np.concatenate(list(people.values())))
    if not len(shared := keys[keys.duplicated()].unique()):
        return []
    example = shared.min()
    holders = [name for name, own in people.items() if example in own]
    number = f"{'About ' * (share < 1)}{counted(round(len(shared) / share), 'ID')}"
    known = next(each for each in table.by_source[holders[0]].partitions if example in each.people)
    return [
        f"{number} in more than one source, such as {_id_of(example, known, roles)!r} in "
        f"{listing(holders)}. Each is taken to be one person."
    ]


def _id_of(person: np.uint64, rows: Partition, roles: Roles) -> str:
    return str(rows.frame[roles.id_column].iloc[np.argmax(rows.people == person)])
