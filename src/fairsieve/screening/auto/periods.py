"""Time, cut into the periods in which partners deliver: months where they fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Indices
from fairsieve.groups.bands import round_quantiles
from fairsieve.groups.rules import Condition, Rule
from fairsieve.io.numbers import numbers_of
from fairsieve.io.spelling import is_date_column
from fairsieve.screening.auto.constants import PERIODS

_FEWEST, _MOST = PERIODS
_CALENDAR = ("M", "Q", "Y", "W", "D")
_PERIODS_OF_NUMBERS = 12


@dataclass(frozen=True)
class Periods:
    column: str
    starts: list[Any]
    """Of each period but the first, as a rule writes them. The first and the last are open."""
    of_row: Indices
    """-1 for a row without a time."""

    @classmethod
    def of(cls, times: pd.Series, source_of_row: Indices) -> "Periods | None":
        """None if the times span too few periods for a source to have a history."""
        numbers = numbers_of(times)
        if not len(known := numbers[~np.isnan(numbers)]):
            return None
        if is_date_column(times):
            days = _calendar(times, source_of_row)
            starts, cuts = days.dt.strftime("%Y-%m-%d").tolist(), numbers_of(days).tolist()
        elif len(values := np.unique(known)) <= _MOST:
            starts = cuts = values[1:].tolist()
        else:
            starts = cuts = round_quantiles(known, _PERIODS_OF_NUMBERS)
        of_row = np.where(np.isnan(numbers), -1, np.searchsorted(cuts, numbers, "right"))
        return cls(str(times.name), starts, of_row) if len(starts) + 1 >= _FEWEST else None

    def __len__(self) -> int:
        return len(self.starts) + 1

    def rule(self, first: int, last: int) -> Rule:
        """The rows from one period to another, both included."""
        since = [Condition(self.column, ">=", self.starts[first - 1])] if first > 0 else []
        until = [Condition(self.column, "<", self.starts[last])] if last < len(self) - 1 else []
        return Rule((*since, *until))

    def in_time(self, rule: Rule) -> Rule:
        """A rule on the periods' numbers, as one on the time itself."""
        own = Rule(tuple(each for each in rule.conditions if each.column == self.column))
        inside = np.flatnonzero(own.holds(pd.DataFrame({self.column: np.arange(len(self))})))
        others = tuple(each for each in rule.conditions if each.column != self.column)
        return Rule(others) & self.rule(inside[0], inside[-1])


def _calendar(times: pd.Series, source_of_row: Indices) -> pd.Series:
    """The first day of each period but the first."""
    # Most sources decide on the span, so that one wild date cannot stretch the periods.
    first, last = (times.groupby(source_of_row).agg(end).median() for end in ("min", "max"))
    for unit in _CALENDAR:
        if _FEWEST <= len(pd.period_range(first, last, freq=unit)) <= _MOST:
            return pd.Series(pd.period_range(first, last, freq=unit)[1:].start_time)
    return pd.Series([], dtype=times.dtype)
