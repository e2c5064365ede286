"""Outcomes that are not final: the latest rows have not had the time to show theirs."""

from typing import NamedTuple

import numpy as np

from fairsieve.arrays import Floats, Mask
from fairsieve.learners.recency import period_starts
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target

_TAILS = np.array([0.01, 0.02, 0.04, 0.06, 0.08, 0.12, 0.16, 0.2, 0.25, 0.33])
"""The shares of the rows, at the end of the history, that are tried."""
LARGEST_RATIO = 0.65
"""A fall counts if the rate drops to at most this share of what it was."""
_LEAST_DEVIATE = 3.3
"""Chance gives so large a fall, in any of the tails, about once in three hundred histories."""
_EARLIER_STRETCHES = 8


class Fall(NamedTuple):
    """A fall in the rate of the rarest class, from some time to the end of the history."""

    since: float
    label: int
    rate: float
    rate_before: float


def find_fall(rows: Examples, target: Target) -> Fall | None:
    """The clearest fall that is large, and that neither chance nor the history's own swings
    explain.

    Rates are compared as 2 arcsin √rate, whose variance is 1 / n. The tail is set beside the three
    stretches of its size before it. The swings are the median squared step between such stretches.
    """
    if len(target.classes) < 2:
        return None
    order = np.argsort(times := np.asarray(rows.times), kind="stable")
    label = int(target.baseline(rows.outcomes, rows.weights).argmin())
    rows, times = rows[order], times[order]
    has_label, falls = rows.outcomes == label, []

    def angle(stretch: slice) -> tuple[float, float]:
        own = rows.sampling[np.arange(len(rows))[stretch]]
        return _angle(has_label[stretch], own.weights), 1 / own.effective_size

    for since in period_starts(times, 1 - _TAILS).tolist():
        size = len(times) - (start := int(np.searchsorted(times, since)))
        now, noise = angle(slice(start, None))
        before, noise_before = angle(slice(max(start - 3 * size, 0), start))
        ends = range(start, size - 1, -size)[:_EARLIER_STRETCHES]
        steps = np.diff([angle(slice(end - size, end))[0] for end in ends])
        # Half of χ² with one degree of freedom lies below 0.455, and a step has two stretches.
        swings = np.median(steps**2) / 0.455 / 2 if len(steps) > 1 else 0.0
        deviate = (before - now) / np.sqrt(max(noise, swings) * (1 + noise_before / noise))
        rate, rate_before = (float(np.sin(each / 2) ** 2) for each in (now, before))
        if deviate > _LEAST_DEVIATE and rate <= LARGEST_RATIO * rate_before:
            falls.append(((before - now) / np.sqrt(noise), Fall(since, label, rate, rate_before)))
    return max(falls)[1] if falls else None


def _angle(has_label: Mask, weights: Floats) -> float:
    return float(2 * np.arcsin(np.sqrt(np.average(has_label, weights=weights))))
