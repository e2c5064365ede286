"""Values far outside the usual range, such as −999 for unknown, or some rows in other units."""

from collections.abc import Iterator

import numpy as np

from fairsieve.checks.findings import Finding
from fairsieve.groups.rules import Condition, Operator, Rule
from fairsieve.io.numbers import numbers_of
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.column_tests import ColumnTests
from fairsieve.screening.auto.constants import WILD
from fairsieve.screening.auto.harm import Fault

_SIGNS: tuple[Operator, ...] = ("<", ">")


def wild_values(rows: BinnedRows, tests: ColumnTests) -> Iterator[Fault]:
    """Beyond the median voter's range by more than its width, where the others have next to none,
    and apart from the source's own other values. A site with a long tail is a population."""
    levels, batches = tests.levels, tests.batches
    if not levels.is_measured:
        return
    ranges = levels.column.groupby(rows.source_of_row).agg(["min", "max"])
    low, high = ranges[batches.voters].median()
    if not high > low:
        return
    # To a tenth of the width or so, so that the rule is easy to read.
    bounds = np.round([2 * low - high, 2 * high - low], 1 - int(np.floor(np.log10(high - low))))
    values = numbers_of(levels.column)
    is_wild = np.column_stack([values < bounds[0], values > bounds[1]])
    shares = batches.means(is_wild.astype(float))
    expected, deviates = batches.compare_shares(shares)
    for batch, side in np.argwhere(
        (deviates > tests.critical) & (shares >= WILD) & (expected < WILD / 10)
    ).tolist():
        own = rows.rows_of[source := int(batches.sources[batch])]
        wild, outward = own[is_wild[own, side]], values[own] * (2 * side - 1)
        gap = outward[is_wild[own, side]].min() - np.nanmax(
            outward[~is_wild[own, side]], initial=(-low, high)[side]
        )
        if gap > (high - low) / 2 and tests.is_fault(batch, is_stark=True):
            rule = Rule((Condition(levels.name, _SIGNS[side], float(bounds[side])),))
            facts = {"low": low, "high": high}
            yield Fault(source, Finding("range", levels.name, facts, rule=rule, test="wild"), wild)
