"""Set aside the rows of a table whose target is a sentinel, and say where they are."""

from itertools import groupby
from pathlib import PurePath

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.io.numbers import numbers_of
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Use
from fairsieve.table.sentinels import (
    describe_places,
    describe_sentinels,
    find_sentinels,
    pooled,
    value_tally,
)


def _outcomes(rows: Partition, roles: Roles) -> Floats:
    return numbers_of(rows.frame[roles.target_column])


def sentinels_of(table: RowTable, roles: Roles) -> tuple[float, ...]:
    """Find the sentinels among the rows in use. A target with classes has none."""
    if roles.target.classes:
        return ()
    return find_sentinels(pooled(table.each(lambda p: value_tally(_outcomes(p, roles)[p.used()]))))


def without_sentinels(
    table: RowTable, roles: Roles, sentinels: tuple[float, ...] | None = None
) -> RowTable:
    """Set aside the rows with these sentinels, or by default with those that the table shows."""
    found = sentinels_of(table, roles) if sentinels is None else sentinels
    if not found:
        return table
    return table.map(lambda p: p.set_aside(np.isin(_outcomes(p, roles), found), Use.SENTINEL))


def about_sentinels(source: RowTable, roles: Roles) -> list[str]:
    """Return a phrase for each of a source's files that had sentinels."""
    phrases = []
    for file, partitions in groupby(source.partitions, lambda each: each.file):
        masks = ((each, each.uses == Use.SENTINEL) for each in partitions)
        if found := [each.frame[roles.target_column][mask] for each, mask in masks if mask.any()]:
            values = pd.concat(found)
            places = describe_places(values.index.name, values.index.tolist(), PurePath(file).name)
            phrases.append(describe_sentinels(values.tolist(), roles.target_column, places))
    return [f"set aside {phrase}" for phrase in phrases]
