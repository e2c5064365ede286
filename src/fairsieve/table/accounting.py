"""Sentences about the rows that play no part, and about people who appear in several places."""

from collections.abc import Callable
from pathlib import PurePath

import numpy as np
import pandas as pd

from fairsieve.arrays import Keys, Mask
from fairsieve.errors import counted, listing
from fairsieve.io.raw import place_of
from fairsieve.table.hashing import is_among
from fairsieve.table.overlaps import COMPARED_ROWS
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Use

_LACKS = {Use.NO_TARGET: "a target", Use.NO_WEIGHT: "a weight above zero", Use.NO_TIME: "a time"}


def unusable_rows(table: RowTable) -> list[str]:
    """Return a phrase for each kind of row in one source that lacks a target, weight or time."""
    uses = table.uses()

    def phrase(use: Use) -> str:
        place = "" if use == Use.NO_TARGET else f", {_first(table, lambda each: each.uses == use)}"
        return f"set aside {counted(uses[use], 'row')} without {_LACKS[use]}{place}"

    return [phrase(use) for use in _LACKS if uses[use]]


def _first(table: RowTable, choose: Callable[[Partition], Mask]) -> str:
    """Where the first of the chosen rows stands."""
    first = next(each for each in table.partitions if choose(each).any())
    place = f"first at {place_of(first.frame, int(choose(first).argmax()))}"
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
    holders = [name for name, own in people.items() if is_among(own, shared).any()]
    number = counted(round(len(shared) / share), "ID")
    number = f"About {number}" if share < 1 else number
    first = _first(table.by_source[holders[0]], lambda each: is_among(each.people, shared))
    return [
        f"{number} in more than one source, among {listing(holders)}, {first} in {holders[0]!r}. "
        "Each is taken to be one person."
    ]
