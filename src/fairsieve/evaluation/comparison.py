"""The one test of whether a new figure is higher than an old one by more than noise explains.

In each of G scopes, the statistic is z = (new − old − margin) / the difference's standard error.
Tests are one-sided, at 95% confidence. All arrays but the losses have the shape (G,).
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import special

from fairsieve.arrays import Floats, Mask
from fairsieve.groups.means import GroupMeans
from fairsieve.stats.intervals import CONFIDENCE, ratio


def critical_value(tests: int = 1) -> float:
    """The z that chance exceeds in any of so many tests at most one time in twenty."""
    return float(-special.ndtri((1 - CONFIDENCE) / tests))


class RowLosses(NamedTuple):
    """A model's loss on each of n rows, and the scopes of those rows."""

    values: Floats
    means: GroupMeans


class Measurement(NamedTuple):
    """A figure in each scope, with its standard errors downward and upward."""

    value: Floats
    error_below: Floats
    error_above: Floats

    @classmethod
    def of(cls, value: Floats | float, error: Floats | float = 0.0) -> "Measurement":
        return cls(np.atleast_1d(value), np.atleast_1d(error), np.atleast_1d(error))

    @classmethod
    def of_interval(cls, value: Floats, low: Floats, high: Floats) -> "Measurement":
        """The figure with the errors at which a single test has the confidence of its interval."""
        return cls(value, (value - low) / critical_value(), (high - value) / critical_value())


ZERO = Measurement.of(0.0)


@dataclass(frozen=True)
class Comparison:
    """A new and an old figure in each scope. Where either is undefined, no test succeeds."""

    new: Floats
    old: Floats
    error: Floats
    """The standard error of their difference."""
    margin: Floats | float
    """By how much the new figure may be higher."""

    @property
    def excess(self) -> Floats:
        """How far the new figure lies beyond the margin. It is negative within the margin."""
        return self.new - self.old - self.margin

    @property
    def z(self) -> Floats:
        return self.excess / np.maximum(self.error, 1e-12)

    def is_higher(self, tests: int = 1) -> Mask:
        """Where the new figure is surely beyond the margin, allowing for so many tests."""
        return self.z > critical_value(tests)

    def is_within_margin(self) -> Mask:
        """Where the new figure is shown not to be beyond the margin."""
        return self.excess + critical_value() * self.error <= 0


_Side = TypeVar("_Side", RowLosses, Measurement)


def compare(new: _Side, old: _Side, margin: Floats | float = 0.0) -> Comparison:
    """Compare two models' losses on the same rows, or two independent measurements.

    For losses with the differences d and the weights w, the standard error is
    √(Σ over people of (Σ w d)²) / Σ w, which for errors on independent rows gives McNemar's test.
    It is not centred on the mean of d, or a scope of two alike rows would look certain.

    For measurements, it is the root of the summed squares of the two errors that face each other
    (Newcombe, 1998).
    """
    if isinstance(new, RowLosses):
        means = new.means
        spread = np.sqrt(means.squares(means.weights * (new.values - old.values)))
        error = ratio(spread, means.total_weights)
        return Comparison(means.mean(new.values), means.mean(old.values), error, margin)
    error = np.where(
        new.value - old.value > margin,
        np.hypot(new.error_below, old.error_above),
        np.hypot(new.error_above, old.error_below),
    )
    return Comparison(new.value, old.value, error, margin)
