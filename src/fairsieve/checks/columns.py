"""The checks of a column, which say what a change in it looks like.

Validation compares a source with most sources, screening compares a source or a period with the
others, and monitoring compares new rows with the training rows. Each of them summarises both sides
and calls `diagnose`. Screening and monitoring do so only where a column has surely changed.

To add a check, write a function like those below, list it in `CHECKS`, and give its kind a sentence
in `report/findings.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import log, nan, sqrt
from typing import Any

from fairsieve.checks.findings import Finding

UNIT_FACTOR = 1.5
"""The smallest factor that counts as other units. Miles are 1.6 kilometres; lower takes a richer
site for one."""

Facts = dict[str, Any]


@dataclass(frozen=True)
class ColumnSummary:
    """One column in some rows. A figure is NaN, which fails every comparison, if the stage does not
    measure it or cannot tell its change from noise."""

    rows: float = nan
    centre: float = nan
    spread: float = nan
    """A typical value, and the scatter around it in the same units: the median and interquartile
    range in validation, the geometric mean in screening, and the mean in monitoring."""
    missing: float = nan
    """The share of the rows that have no value."""
    value: str = ""
    value_share: float = nan
    """One value that may have replaced others, and its share of the rows."""
    outside: float = nan
    """The share of the rows beyond the range that nearly all usual rows lie in."""


def other_units(now: ColumnSummary, usual: ColumnSummary) -> Facts | None:
    """Other units multiply the centre and the spread by one factor. Another population rarely does.

    With c and s the logarithms of the two factors, the test is |s − c| < 0.2 + 3 / √n. That bound
    is kept between |c| / 4, for skewed columns, and |c| / 2, so that an unchanged spread fails it.
    """
    if not (now.centre * usual.centre > 0 and now.spread * usual.spread > 0):
        return None
    factor = now.centre / usual.centre
    size, mismatch = abs(log(factor)), abs(log(now.spread / usual.spread / factor))
    allowed = min(max(0.2 + 3 / sqrt(now.rows), size / 4), size / 2)
    return {"factor": factor} if size > log(UNIT_FACTOR) and mismatch < allowed else None


def more_missing(now: ColumnSummary, usual: ColumnSummary) -> Facts | None:
    return {"share": now.missing, "usual": usual.missing} if now.missing > usual.missing else None


def one_value(now: ColumnSummary, usual: ColumnSummary) -> Facts | None:
    facts = {"value": now.value, "share": now.value_share, "usual": usual.value_share}
    return facts if now.value_share > usual.value_share else None


def out_of_range(now: ColumnSummary, usual: ColumnSummary) -> Facts | None:
    return {"outside": now.outside} if now.outside > 0.05 + 2 * usual.outside else None


CHECKS: dict[str, Callable[[ColumnSummary, ColumnSummary], Facts | None]] = {
    "units": other_units,
    "missing": more_missing,
    "constant": one_value,
    "range": out_of_range,
}
"""Each check under the kind of its findings. It returns None if the column passes."""


def diagnose(column: str, now: ColumnSummary, usual: ColumnSummary) -> Finding | None:
    """The finding of the first check that the column fails."""
    for kind, check in CHECKS.items():
        if (facts := check(now, usual)) is not None:
            return Finding(kind, column, facts)
    return None
