"""Which column is at fault in each batch, when several tests fail at once."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from fairsieve.arrays import Floats, Mask
from fairsieve.checks.findings import Finding
from fairsieve.screening.auto.batches import Batches
from fairsieve.screening.auto.column_tests import ColumnTests
from fairsieve.screening.auto.constants import CLEAR, DISPLACED
from fairsieve.screening.auto.levels import Levels
from fairsieve.screening.auto.profiles import Scores

_TESTS_OF_A_COLUMN = 8
_MOST_BLAMED = 3


def tests_of(
    columns: Sequence[Levels], scores: Floats, batches: Batches, alpha: float
) -> list[ColumnTests]:
    """The tests of each column, which share the false-alarm rate `alpha`."""
    critical = -ndtri(alpha / (len(batches) * len(columns) * _TESTS_OF_A_COLUMN))
    moments = Scores.of(scores, batches)
    return [
        ColumnTests(each, place, moments, batches, critical) for place, each in enumerate(columns)
    ]


def find_faults(tested: Sequence[ColumnTests]) -> dict[tuple[int, str], Finding]:
    """The first fault that is found in each batch and feature. The last column is the target, whose
    own faults are left to the checks of labels."""
    features = tested[:-1]
    place_of = {each.levels.name: each.place for each in features}
    found: dict[tuple[int, str], Finding] = {}

    def record(faults: Iterator[tuple[int, Finding]]) -> None:
        for batch, fault in faults:
            found.setdefault((batch, str(fault.column)), fault)

    # Several columns with other values are another population.
    is_unusual = np.sum([each.displaced > DISPLACED / 2 for each in features], axis=0) > 1
    record(_swapped(features))
    for column in features:
        record(column.rescaled())
        record(column.filled(is_unusual))
    record(_unrelated(tested, [(batch, place_of[name]) for batch, name in found]))
    for column in features:
        record(column.shifted(is_unusual))
    return found


def _swapped(columns: Sequence[ColumnTests]) -> Iterator[tuple[int, Finding]]:
    """Find pairs of displaced columns that each have the values expected of the other."""

    def fits(values: ColumnTests, home: ColumnTests) -> Mask:
        shares = home.batches.shares(home.levels.encode(values.levels.column), len(home.levels))
        # The total variation distance, less about what sampling adds to it.
        noise = np.sqrt(np.count_nonzero(shares, axis=1) / home.batches.sizes)
        distance = (np.abs(shares - home.shares[1]).sum(axis=1) - noise) / 2
        return np.asarray(distance < np.minimum(home.displaced / 2, DISPLACED))

    displaced = [each for each in columns if (each.displaced > DISPLACED / 2).any()]
    for one, other in combinations(displaced, 2):
        if (both := np.minimum(one.displaced, other.displaced) > DISPLACED / 2).any():
            for batch in np.flatnonzero(both & fits(one, other) & fits(other, one)).tolist():
                for own, partner in ((one, other), (other, one)):
                    yield batch, own.finding("swapped", partner=partner.levels.name)


def _unrelated(
    columns: Sequence[ColumnTests], known: Sequence[tuple[int, int]]
) -> Iterator[tuple[int, Finding]]:
    """Find columns that have lost their relation to the others. A broken column also weakens its
    partners' relations, so the one that lost most is blamed, and the rest are tested without it."""
    *features, target = columns
    partners = np.ones((len(target.batches), len(columns)), bool)
    for batch, place in known:
        partners[batch, place] = False
    for _ in range(_MOST_BLAMED if features else 0):
        found = [each.relation_loss(partners) for each in features]
        is_open = partners[:, :-1].T
        # Of two columns that have lost the same relation, one whose values have also changed.
        gains = is_open * [
            f.gains * (1 + (c.displaced > 0.05)) for f, c in zip(found, features, strict=True)
        ]
        if not (is_suspect := (is_open & [each.is_fault for each in found]).any(axis=0)).any():
            return
        for place in np.unique(gains.argmax(axis=0)[is_suspect]).tolist():
            blamed = is_suspect & (gains.argmax(axis=0) == place)
            lost, is_fault = found[place].lost, blamed & found[place].is_fault
            excused = is_fault & _is_the_targets_fault(features[place], target, partners, lost)
            for batch in np.flatnonzero(is_fault & ~excused).tolist():
                yield batch, features[place].unrelated(batch, lost[batch], partners)
            partners[blamed & ~excused, place] = partners[excused, -1] = False


def _is_the_targets_fault(
    column: ColumnTests, target: ColumnTests, partners: Mask, lost: Floats
) -> Mask:
    """Either end can break a column's relation to the target. It is the column's end if its other
    relations are broken too, or if the target's other relations and its shares are intact."""
    places = np.arange(partners.shape[1])
    own = column.relation_loss(partners & (places != target.place))
    other = target.relation_loss(partners & (places != column.place))
    intact = ((lost - other.lost) ** 2 - other.lost**2) / (2 * other.noise)
    has_moved = np.abs(target.shares[2]).max(axis=1) > target.critical
    return np.asarray(partners[:, -1] & (own.gains < CLEAR**2) & ((intact < 1) | has_moved))
