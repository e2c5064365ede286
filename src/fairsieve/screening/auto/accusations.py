"""Which slices are put to the test, and which sources are accused in each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.groups.conditions import Conjunction
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.constants import MIN_ROWS_TO_SEARCH, SHARE_OF_A_SLICE, SUSPICION
from fairsieve.screening.auto.departures import Departure, evidence
from fairsieve.screening.auto.slice_search import LARGEST_SHARE, propose
from fairsieve.threads import parallel_map

_SMALLEST_GROUP = 0.05
"""The least share of the rows in a declared group that is tested. Smaller ones are left to the
search, so that they do not raise the bar for all."""


@dataclass(frozen=True)
class Accusation:
    """A slice in which some sources' labels may depart from the consensus, yet to be tested."""

    conjunction: Conjunction
    departure: Departure
    searched: Mask | None
    """The half of the rows that suggested it. None for a declared group, which all rows test."""
    source: int | None
    """The source whose rows suggested it. None if those of the whole core did."""

    def halves(self, inside: Indices) -> tuple[Indices, Indices]:
        """Of the rows inside the slice, those that say who is accused, and those that test it."""
        if self.searched is None:
            return inside, inside
        return inside[self.searched[inside]], inside[~self.searched[inside]]

    def accused(self, rows: BinnedRows, core: Mask, inside: Indices) -> Mask:
        """The source, and those of the core whose rows point the same way, up to a minority."""
        scores, information = self.departure.sums(rows, self.halves(inside)[0])
        suspicion = evidence(scores, information) + crowding(rows, core, inside) * (scores >= 0)
        own = np.arange(len(core)) == self.source
        suspicion = np.where(core, np.where(own, np.inf, suspicion), 0)
        most = np.argsort(-suspicion, kind="stable")[: max(1, (core.sum() - 1) // 2)]
        return np.asarray(own | (np.isin(np.arange(len(core)), most) & (suspicion > SUSPICION)))


def crowding(rows: BinnedRows, core: Mask, inside: Indices) -> Floats:
    """Where most sources have no such rows, having them is evidence too. It uses no label."""
    within = rows.counts(inside)
    due = rows.sizes * within[core].sum() / rows.sizes[core].sum()
    is_rare = np.median((within / (due + 1e-9))[core]) < SHARE_OF_A_SLICE[0]
    return np.asarray(is_rare * evidence(within - due, due))


def from_search(
    rows: BinnedRows, core: Mask, sources: Indices, departures: Sequence[Departure]
) -> list[Accusation]:
    """Those in the core are also searched together, for colluders too small to show one by one."""
    together, has_weight = sources[core[sources]], rows.weights > 0
    places: dict[int | None, Indices] = {}
    if len(together) > 1:
        places[None] = np.flatnonzero(np.isin(rows.source_of_row, together) & has_weight)
    for source in sources.tolist():
        if len(own := rows.rows_of[source][has_weight[rows.rows_of[source]]]) >= MIN_ROWS_TO_SEARCH:
            places[source] = own

    def accuse(source: int | None) -> list[Accusation]:
        own = places[source]
        return [
            Accusation(conjunction, departure, half, source)
            for half in (rows.in_first_half, ~rows.in_first_half)
            for departure, found in zip(
                departures, propose(rows, own[half[own]], departures), strict=True
            )
            for conjunction in found
        ]

    return [each for own in parallel_map(accuse, places) for each in own]


def from_groups(
    rows: BinnedRows, columns: Collection[str], departures: Sequence[Departure]
) -> list[Accusation]:
    """Each common value of the columns that define groups."""
    sizes, _ = rows.conditions.sums(np.arange(len(rows.frame)), rows.weights)
    is_common = (sizes > _SMALLEST_GROUP * len(rows.frame)) & (
        sizes < LARGEST_SHARE * len(rows.frame)
    )
    return [
        Accusation((place,), departure, None, None)
        for place, each in enumerate(rows.conditions.all)
        if each.column in columns and each.operator == "=" and is_common[place]
        for departure in departures
    ]
