"""Sentences about the rows that play no part, and about people who appear in several places."""

from pathlib import PurePath

import numpy as np
import pandas as pd

from fairsieve.errors import counted, listing
from fairsieve.table.roles import Roles
from fairsieve.table.rows import RowTable, Use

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
    rows = next(own for each in table.partitions if len(own := each[each.uses == use]))
    place = f"first at {rows.frame.index.name or 'row'} {rows.meta['line'].iloc[0]}"
    return place if len(table.partitions) == 1 else f"{place} of {PurePath(rows.file).name}"


def rows_without_id(table: RowTable, roles: Roles) -> list[str]:
    ids = (
        each.frame[roles.id_column] for each in table.partitions if roles.id_column in each.frame
    )
    missing = sum(int(own.isna().sum()) for own in ids)
    phrase = f"{counted(missing, 'row')} without an ID, each taken to be another person"
    return [phrase] if missing else []


def shared_ids(table: RowTable, roles: Roles) -> list[str]:
    """A sentence about IDs that are in several sources, if there are any."""
    if not roles.id_column or not table.sources:
        return []
    people = {name: pd.unique(own.column("person")) for name, own in table.by_source.items()}
    keys = pd.Series(np.concatenate(list(people.values())))
    if not len(shared := keys[keys.duplicated()].unique()):
        return []
    example = shared.min()
    holders = [name for name, own in people.items() if example in own]
    return [
        f"{counted(len(shared), 'ID')} in more than one source, such as "
        f"{id_of(example, table, roles)!r} in {listing(holders)}. Each is taken to be one person."
    ]


def id_of(person: np.uint64, table: RowTable, roles: Roles) -> str:
    """The ID behind a person's key."""
    rows = next(own for each in table.partitions if len(own := each[each.people == person]))
    return str(rows.frame[roles.id_column].iloc[0])
