"""Time, cut into the periods in which partners deliver: months where they fit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices
from fairsieve.groups.bands import round_quantiles
from fairsieve.groups.rules import Condition, Operator, Rule
from fairsieve.io.numbers import day_as_text, numbers_of
from fairsieve.io.spelling import is_date_column
from fairsieve.screening.auto.constants import PERIODS

_FEWEST, _MOST = PERIODS
_CALENDAR = ("M", "Q", "Y", "W", "D")
_PERIODS_OF_NUMBERS = 12


@dataclass(frozen=True)
class Periods:
    column: str
    cuts: Floats
    """The start of each period but the first, in days if the times are dates. The first and the
    last period are open."""
    are_dates: bool

    @classmethod
    def of(cls, times: pd.Series, source_of_row: Indices) -> "Periods | None":
        """None if the times span too few periods for a source to have a history."""
        numbers = numbers_of(times)
        if not len(known := numbers[~np.isnan(numbers)]):
            return None
        if is_date_column(times):
            cuts = numbers_of(_calendar(times, source_of_row))
        elif len(values := np.unique(known)) <= _MOST:
            cuts = values[1:]
        else:
            cuts = np.array(round_quantiles(known, _PERIODS_OF_NUMBERS))
        return (
            cls(str(times.name), cuts, is_date_column(times)) if len(cuts) + 1 >= _FEWEST else None
        )

    def __len__(self) -> int:
        return len(self.cuts) + 1

    def numbered(self, times: Floats) -> Floats:
        """Each time's period, or NaN."""
        return np.where(np.isnan(times), np.nan, np.searchsorted(self.cuts, times, "right"))

    def span(self, first: int, last: int) -> tuple[float, float]:
        """The start of one period and the end of another."""
        edges = np.r_[-np.inf, self.cuts, np.inf]
        return float(edges[max(first, 0)]), float(edges[min(last + 1, len(self))])

    def rule(self, start: float, end: float) -> Rule:
        def condition(operator: Operator, time: float) -> Condition:
            value = day_as_text(time) if self.are_dates else time
            return Condition(self.column, operator, value)

        bounds: dict[Operator, float] = {">=": start, "<": end}
        return Rule(
            tuple(condition(sign, time) for sign, time in bounds.items() if np.isfinite(time))
        )

    def in_time(self, rule: Rule) -> Rule:
        """A rule on the periods' numbers, as one on the time itself."""
        own = Rule(tuple(each for each in rule.conditions if each.column == self.column))
        inside = np.flatnonzero(own.holds(pd.DataFrame({self.column: np.arange(len(self))})))
        others = Rule(tuple(each for each in rule.conditions if each.column != self.column))
        return others & (self.rule(*self.span(inside[0], inside[-1])) if len(inside) else own)


def _calendar(times: pd.Series, source_of_row: Indices) -> pd.Series:
    """The first day of each period but the first."""
    # Most sources decide on the span, so that one wild date cannot stretch the periods.
    first, last = (times.groupby(source_of_row).agg(end).median() for end in ("min", "max"))
    for unit in _CALENDAR:
        if _FEWEST <= len(pd.period_range(first, last, freq=unit)) <= _MOST:
            return pd.Series(pd.period_range(first, last, freq=unit)[1:].start_time)
    return pd.Series([], dtype=times.dtype)
