"""Learning for the present, from a history in which the outcome drifts.

The rows are cut into periods of about equal size. Each period has a level, as each source has, and
the rows are moved to the level of the latest. No column can then stand in for the time.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import sparse

from fairsieve.arrays import Floats, Indices
from fairsieve.learners.glm import Link
from fairsieve.learners.levels import fit_effects, without_levels
from fairsieve.learners.views import EncodedFrame
from fairsieve.table.examples import Examples
from fairsieve.table.target import sign_bounds

RecencyKind = Literal["alike", "level", "weights"]
"""From the simplest on: all rows alike, the level from recent rows, or also more weight for
them."""

_PERIODS = 20
_HALF_LIFE = 0.25
"""As a share of the rows."""


@dataclass(frozen=True)
class Recency:
    """What moves the rows of P periods to the present."""

    link: Link
    starts: Floats
    """The times at which the periods after the first begin: (P − 1,)."""
    levels: Floats
    """Each period's margins less those of the present: (P, k)."""
    factors: Floats
    """The factor on each period's weights: (P,)."""
    bounds: tuple[float, float]

    @classmethod
    def fit(
        cls, rows: Examples, table: EncodedFrame, link: Link, unripe_from: float | None = None
    ) -> "Recency":
        """The periods' levels, with equal factors. The step from each level to the next is shrunk.

        The present is the last period, unless the outcomes may be unripe from some time on. It is
        then the period before that time.
        """
        times, end = np.asarray(rows.times), np.inf if unripe_from is None else unripe_from
        sound = times[times < end]
        starts = period_starts(sound, np.arange(1, _PERIODS) / _PERIODS)
        present = len(starts)
        starts = np.r_[starts, end] if len(sound) < len(times) else starts
        steps = fit_effects(rows, table, link, sparse.csr_array(times[:, None] >= starts))
        levels = np.vstack([np.zeros(link.width), steps.cumsum(axis=0)])
        ones = np.ones(len(levels))
        return cls(link, starts, levels - levels[present], ones, sign_bounds(rows.outcomes))

    def decaying(self, rows: Examples) -> "Recency":
        """The same, with weights that halve in each quarter of these rows."""
        sizes = np.bincount(self._periods(rows), minlength=len(self.factors))
        age = 1 - (sizes.cumsum() - sizes / 2) / sizes.sum()
        return replace(self, factors=0.5 ** (age / _HALF_LIFE))

    def of_kind(self, kind: RecencyKind, rows: Examples) -> "Recency | None":
        return {"alike": None, "level": self, "weights": self.decaying(rows)}[kind]

    def applied(self, rows: Examples) -> Examples:
        periods = self._periods(rows)
        moved = without_levels(rows, self.levels[periods], self.link, self.bounds)
        return moved.reweighted(self.factors[periods])

    def _periods(self, rows: Examples) -> Indices:
        return np.searchsorted(self.starts, np.asarray(rows.times), "right")


def period_starts(times: Floats, shares: Floats) -> Floats:
    """The distinct times before which about these shares of the rows lie. Equal times stay
    together, so there may be fewer, and the earliest time is none of them."""
    starts = np.unique(np.quantile(times, shares, method="higher"))
    return np.asarray(starts[starts > times.min()])
