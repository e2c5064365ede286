"""The new rows' times, cut into periods, and the stretch of time in which a change holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from fairsieve.arrays import Floats, Indices, Mask, sums_by
from fairsieve.errors import InputError
from fairsieve.io.numbers import day_as_text
from fairsieve.table.weights import Sampling

Unit = Literal["day", "week", "month", "year"]

MAX_PERIODS = 400
_LONGEST_SPANS: dict[Unit, float] = {"day": 21, "week": 182, "month": 3660, "year": np.inf}
"""The most days that are cut into each unit by default."""
_MOST_NUMBERS, _PARTS = 60, 12
_MOST_WINDOWS = 60
_CLEARLY_SOUND = 5.0
"""The log likelihood ratio by which rows must look unchanged. Changed rows reach it with a chance
of exp(−5) at most, wherever the search stops (Ville's inequality)."""


class Stretch(NamedTuple):
    """The rows that a change holds in, and its first and last time where those can be told."""

    rows: Mask
    since: float | None = None
    until: float | None = None


@dataclass(frozen=True)
class Periods:
    """The periods that have rows. A date counts in whole days."""

    times: Floats
    """Each row's time, or NaN."""
    unit: Unit | None
    """None if the times are plain numbers."""
    starts: Floats

    @classmethod
    def of(cls, times: Floats, are_dates: bool, unit: Unit | None = None) -> "Periods":
        known = np.unique(times[~np.isnan(times)])
        if not are_dates or not len(known):
            if len(known) > _MOST_NUMBERS:
                known = np.unique(np.quantile(known, np.arange(_PARTS) / _PARTS, method="lower"))
            return cls(times, None, known)
        span = np.ptp(np.nanquantile(times, [0.01, 0.99]))  # A few wrong dates set no unit.
        unit = unit or next(each for each, longest in _LONGEST_SPANS.items() if span <= longest)
        starts = np.unique(_start_of(known, unit))
        if len(starts) > MAX_PERIODS:
            raise InputError(
                f"period: the rows fall into {len(starts):,} {unit}s, and the limit is "
                f"{MAX_PERIODS}. Choose a longer period."
            )
        return cls(times, unit, starts)

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def of_row(self) -> Indices:
        """Each row's period, or their number for a row without a time."""
        places = np.searchsorted(self.starts, self.times, "right") - 1
        return np.where(np.isnan(self.times), len(self), places)

    @property
    def share_of_a_year(self) -> float:
        """This check's share of a year's false alerts. Without dates, it has them all."""
        if not self.unit:
            return 1.0
        return min(float(np.nanmax(self.times) - np.nanmin(self.times) + 1) / 365, 1)

    def in_words(self, time: float) -> str:
        return day_as_text(time) if self.unit else f"{time:.12g}"

    def windows(self) -> Iterator[tuple[Indices, int]]:
        """Ways to cut time into windows, each as every row's window and their number. A row
        outside them has that number. They are the periods, and then the latest 2, 4, 8 … of
        them."""
        if len(self) < 2:
            return
        step, has_time = -(-len(self) // _MOST_WINDOWS), self.of_row < len(self)
        count = -(-len(self) // step)
        yield np.where(has_time, (len(self) - 1 - self.of_row) // step, count), count
        for latest in 2 ** np.arange(1, np.ceil(np.log2(len(self)))):
            yield np.where(has_time & (self.of_row >= len(self) - latest), 0, 1), 1

    def stretch(self, excess: Floats, among: Mask, focus: Mask, sampling: Sampling) -> Stretch:
        """When the rows `among` have an `excess` whose mean is not 0, as it is in the `focus`.

        If the mean is μ and the variance σ², a row's log likelihood ratio is μ (e − μ / 2) / σ².
        The stretch is the run of times with the largest sum of those (Page, 1954).
        """
        timed = among & ~np.isnan(self.times)
        if not (focus := focus & timed).any():
            return Stretch(among)
        times, places = np.unique(self.times[timed], return_inverse=True)
        own = sampling[timed]
        weights = own.weights * own.effective_size / own.weights.sum()
        for _ in range(2):  # The first stretch gives a better μ.
            mean = np.average(excess[focus], weights=sampling.weights[focus])
            variance = max(np.var(excess[focus]), np.var(excess[timed]) / 2, mean**2 / 20, 1e-12)
            ratios = weights * mean * (excess[timed] - mean / 2) / variance
            sums = np.r_[0, sums_by(places, ratios).cumsum()]
            stop = max(int(np.argmax(sums - np.minimum.accumulate(sums))), 1)
            first = int(np.argmin(sums[:stop]))
            focus = timed & (self.times >= times[first]) & (self.times <= times[stop - 1])
        since = float(times[first]) if -sums[first] > _CLEARLY_SOUND else None
        until = float(times[stop - 1]) if sums[stop] - sums[-1] > _CLEARLY_SOUND else None
        if since is None and until is None:
            return Stretch(among)
        low, high = (-np.inf if since is None else since), (np.inf if until is None else until)
        return Stretch(timed & (self.times >= low) & (self.times <= high), since, until)


def _start_of(days: Floats, unit: Unit) -> Floats:
    if unit == "week":
        return np.asarray((days + 3) // 7 * 7 - 3)  # Day 0 was a Thursday.
    dates = days.astype("int64").astype("datetime64[D]").astype(f"datetime64[{unit[0].upper()}]")
    return np.asarray(dates.astype("datetime64[D]").astype(float))
