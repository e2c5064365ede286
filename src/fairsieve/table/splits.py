"""Splits by time and by source. A split by rows follows from each person's key alone."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from fairsieve.arrays import Floats
from fairsieve.errors import InputError, counted
from fairsieve.table.hashing import is_among, salt
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import PART_BOUNDS, Part, Use
from fairsieve.table.samples import sample

SplitKind = Literal["rows", "time", "sources"]

MIN_SOURCES_TO_SPLIT = 3
_TEST_SHARE = 1 - PART_BOUNDS[-1]
_VALIDATION_SHARE_OF_THE_REST = 0.25


def split_by_time(table: RowTable, roles: Roles, has_test_file: bool, most: int) -> RowTable:
    """Give the earliest rows to training, the next to validation and the latest to the test. Equal
    times stay together. The cuts are set on a sample of at most `most` rows."""
    times = sample(table, most).first_of_each().times
    cuts = time_cuts(times, time_bounds(has_test_file), str(roles.time_column))
    return table.map(lambda each: each.with_parts(np.searchsorted(cuts, each.key("time"), "right")))


def time_bounds(has_test_file: bool) -> Sequence[float]:
    return [1 - _VALIDATION_SHARE_OF_THE_REST] if has_test_file else PART_BOUNDS


def time_cuts(times: Floats, bounds: Sequence[float], column: str) -> Floats:
    """For each bound, the time that has the nearest share of rows before it. No part is empty."""
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) <= len(bounds):
        raise InputError(
            f"time_column: {column!r} has {counted(len(distinct), 'distinct time')}, and a split "
            f"by time needs {len(bounds) + 1}. Choose another column, or pass --split rows."
        )
    before, cuts, end = (np.cumsum(counts) - counts) / len(times), [], len(distinct)
    for earlier_cuts, bound in reversed(list(enumerate(bounds))):
        start = earlier_cuts + 1
        end = start + int(np.abs(before[start:end] - bound).argmin())
        cuts.append(distinct[end])
    return np.array(cuts[::-1])


def require_sources_to_split(sources: int, noun: str = "source") -> None:
    if sources < MIN_SOURCES_TO_SPLIT:
        raise InputError(
            f"split: testing on whole sources takes at least {MIN_SOURCES_TO_SPLIT}, one to test "
            f"on and two to learn from, and the run has {counted(sources, noun)}. "
            "Add sources, or pass --split rows."
        )


def split_by_sources(table: RowTable, roles: Roles, seed: int) -> RowTable:
    """Whole sources are the test rows, and their people do not train, wherever else they appear.
    A quarter of the other people are the validation rows."""
    require_sources_to_split(len(table.sources), "trusted source")
    tested = _test_sources({name: table.by_source[name].count() for name in table.sources}, seed)
    with_ids = table.of_sources(tested if roles.id_column else ())
    found = with_ids.each(lambda each: np.unique(each.people[each.used()]))
    people = np.concatenate([np.empty(0, np.uint64), *found])

    def assign(rows: Partition) -> Partition:
        if rows.source in tested:
            return rows.with_parts(Part.TEST)
        validates = rows.people / 2.0**64 >= 1 - _VALIDATION_SHARE_OF_THE_REST
        return rows.with_parts(validates).set_aside(is_among(rows.people, people), Use.TESTED)

    return table.map(assign)


def _test_sources(sizes: Mapping[str, int], seed: int) -> list[str]:
    """Choose, in a seeded order, each source that brings the test rows nearer to a fifth of all."""
    wanted, chosen, rows = _TEST_SHARE * sum(sizes.values()), list[str](), 0
    for name in sorted(sizes, key=lambda name: salt(seed, name, "test")):
        leaves_two = len(sizes) - len(chosen) >= MIN_SOURCES_TO_SPLIT
        if leaves_two and abs(rows + sizes[name] - wanted) < abs(rows - wanted):
            chosen.append(name)
            rows += sizes[name]
    return chosen or [min(sizes, key=lambda name: (sizes[name], name))]
