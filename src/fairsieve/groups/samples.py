"""Samples that keep what is rare: enough rows of each class, each declared group and each source.

A row is drawn with the chance π, which is the same for all rows unless one of its strata would then
be left with too few. Its weight is divided by π (Horvitz and Thompson, 1952), so that weighted
figures stay unbiased.
"""

from collections.abc import Sequence

import numpy as np

from fairsieve.arrays import Floats, Indices
from fairsieve.groups.cells import Cells
from fairsieve.groups.declared import declare_groups, declared_bands
from fairsieve.groups.rules import Rule
from fairsieve.table.hashing import reshuffled
from fairsieve.table.partitions import Partition, RowTable, gather_by
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Rows
from fairsieve.table.samples import equal_share, sample

SHARE_FOR_A_CLASS, SHARE_FOR_A_SCOPE = 0.05, 0.004
"""The share of a sample that is enough for a class, and for a group or a source."""


def stratified_sample(table: RowTable, most: int, roles: Roles) -> Rows:
    """All used rows if they are no more than `most`, and else about that many. Where nothing is
    rare, it is the plain `sample`."""
    plain, total = sample(table, most), table.count()
    if total <= most:
        return plain
    features = roles.features(plain.frame)
    bands = declared_bands(features, roles.declared, plain.sampling.weights)
    groups = declare_groups(features, roles.declared, roles.depth, bands=bands, must_occur=False)
    used = RowTable([each for each in table.partitions if each.counts.any()])
    classes, names = len(roles.target.classes), used.sources

    def sizes_in(rows: Partition) -> Floats:
        cells, codes = _strata(rows.rows(rows.used()), groups, roles)
        return np.concatenate([np.bincount(codes, minlength=classes)[:classes], cells.group_sums()])

    sizes = np.r_[np.sum(used.each(sizes_in), axis=0), [used.by_source[n].count() for n in names]]
    enough = most * np.where(np.arange(len(sizes)) < classes, SHARE_FOR_A_CLASS, SHARE_FOR_A_SCOPE)
    wanted = np.minimum(sizes, enough)
    if not (is_rare := sizes * most / total < wanted).any():
        return plain
    wanted = is_rare * np.minimum(
        wanted, equal_share(wanted[is_rare].astype(int).tolist(), most // 2)
    )
    usual = (most - wanted.sum()) / total
    by_class, by_group, by_source = np.split(
        wanted / sizes.clip(1), [classes, classes + len(groups)]
    )
    of_source = dict(zip(names, by_source.clip(usual), strict=True))
    salt = sum(each.checksum for each in used.partitions) % 2**64

    def chances(rows: Rows) -> Floats:
        cells, codes = _strata(rows, groups, roles)
        found = (cells.membership * by_group).max(axis=1)[cells.of_row]
        found = np.maximum(found, rows.meta["source"].astype("str").map(of_source).to_numpy(float))
        return np.asarray(np.maximum(found, by_class[codes]) if classes else found)

    def choose(partition: Partition) -> Indices:
        rows = partition.rows(places := np.flatnonzero(partition.used()))
        return np.asarray(places[reshuffled(rows.people, salt) / 2.0**64 < chances(rows)])

    del plain, features
    drawn, _ = gather_by(used.partitions, choose)
    return drawn.with_meta(weight=drawn.meta["weight"] * usual / chances(drawn))


def _strata(rows: Rows, groups: Sequence[Rule], roles: Roles) -> tuple[Cells, Indices]:
    """The rows' groups, and their classes, which are all 0 for a quantity."""
    cells = Cells.of(roles.features(rows.frame), groups)
    if not roles.target.classes:
        return cells, np.zeros(len(rows), int)
    return cells, roles.target.encode(rows.frame[roles.target_column])
