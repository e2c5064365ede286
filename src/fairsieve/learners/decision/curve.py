"""What each possible cut-off on a score would select."""

from dataclasses import dataclass

import numpy as np

from fairsieve.arrays import Floats, Mask

_TIE = 1e-9
"""Scores this close are one score. Sums in another order could put them either way round."""


@dataclass(frozen=True)
class Curve:
    """What each of m cut-offs would select, from no row to all. Each array is (m,), and counts
    weights."""

    cutoffs: Floats
    """Each cut-off lies midway between two scores. A row is selected from its cut-off up."""
    selected: Floats
    hits: Floats
    """The selected rows that are truly positive."""
    expected_hits: Floats

    @classmethod
    def of(
        cls,
        scores: Floats,
        actual: Mask,
        weights: Floats,
        chances: Floats | None = None,
        most: int = 0,
    ) -> "Curve":
        """The curve of these scores. With `most`, it keeps about so many cut-offs, spread evenly
        over the rows and over the hits."""
        order = np.flatnonzero(weights)[np.argsort(-scores[weights > 0], kind="stable")]
        ranked, step = scores[order], 1e-6 * (1 + np.abs(scores).max())
        padded = np.r_[ranked[0] + 2 * step, ranked, ranked[-1] - 2 * step]
        cuts = np.flatnonzero(-np.diff(padded) > _TIE)
        selected, hits, expected = (
            np.r_[0, np.cumsum((weights * each)[order])][cuts]
            for each in (1.0, actual, actual if chances is None else chances)
        )
        kept = np.arange(len(cuts))
        if most and len(cuts) > most:
            shares = np.linspace(0, 1, most // 2)
            kept = np.union1d(
                *(np.searchsorted(each, shares * each[-1]) for each in (selected, expected))
            )
        midpoints = (padded[cuts] + padded[cuts + 1]) / 2
        return cls(midpoints[kept], selected[kept], hits[kept], expected[kept])

    @property
    def false_alarms(self) -> Floats:
        return self.selected - self.hits

    def costs(self, break_even: float) -> Floats:
        """The expected cost, up to a constant and a factor, if selecting a row pays from this
        chance up: Σ w (break_even − chance) over the selected rows."""
        return break_even * self.selected - self.expected_hits
