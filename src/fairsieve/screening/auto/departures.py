"""The ways in which a slice's labels may depart from the consensus's log odds η.

Each is a family η + δ b(η), δ ≥ 0. Labels that are forced to one value have b = ±1 and a large δ,
and labels that are flipped have b = −η and δ = 2.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import log_expit

from fairsieve.arrays import Floats, Indices, sums_by
from fairsieve.screening.auto.batches import MEDIAN_OF_CHI_SQUARED
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.consensus import MAX_ODDS, Consensus
from fairsieve.screening.auto.constants import PERIODS

SHIFTS = np.linspace(-8, 8, 161)
_ODDS = np.linspace(-MAX_ODDS, MAX_ODDS, 71)


@dataclass(frozen=True)
class Departure:
    consensus: Consensus
    level: float
    slope: float
    """b(η) = level + slope · η"""

    @classmethod
    def all_from(cls, consensus: Consensus) -> list["Departure"]:
        return [cls(consensus, 1, 0), cls(consensus, -1, 0), cls(consensus, 0, -1)]

    def basis(self, odds: Floats) -> Floats:
        return self.level + self.slope * odds

    @cached_property
    def scores(self) -> Floats:
        """Each row's slope of the log likelihood in δ, at 0: (y − p) b."""
        return self.consensus.residuals * self.basis(self.consensus.odds)

    @cached_property
    def information(self) -> Floats:
        """The variance of each row's score: p (1 − p) b²."""
        return self.consensus.variances * self.basis(self.consensus.odds) ** 2

    def sums(self, binned: BinnedRows, rows: Indices) -> list[Floats]:
        """The score and the information of these rows in each source."""
        return [binned.by_source(each[rows], rows) for each in (self.scores, self.information)]

    def gains(self, rows: Indices, shift: float) -> Floats:
        """Each row's log likelihood ratio for δ = shift, up to a whole flip or a forced label."""
        odds, signs = self.consensus.odds[rows], np.where(self.consensus.yes[rows], 1, -1)
        shifted = odds + np.clip(shift, 0.1, 2 if self.slope else 6) * self.basis(odds)
        return np.asarray(log_expit(signs * shifted) - log_expit(signs * odds))

    def curves(self, binned: BinnedRows, rows: Indices, inside: Indices) -> Floats:
        """Each source's log likelihood of some rows of a slice at each δ: (sources, shifts).

        A source's level is taken from outside the slice, or a large slice would excuse itself.
        """
        source, sources = binned.source_of_row[rows], binned.source_count
        levels, _ = self.consensus.levels_outside(binned, inside)
        step = np.searchsorted(
            (_ODDS[1:] + _ODDS[:-1]) / 2, self.consensus.odds[rows] + levels[source]
        )
        cell = (2 * source + self.consensus.yes[rows]) * len(_ODDS) + step
        counts = sums_by(cell, binned.weights[rows], 2 * sources * len(_ODDS))
        shifted = _ODDS[:, None] + self.basis(_ODDS)[:, None] * SHIFTS
        return np.asarray(counts.reshape(sources, -1) @ log_expit(np.r_[-shifted, shifted]))

    def spread_of_periods(self, binned: BinnedRows) -> Floats:
        """The variance of δ among each source's periods, beyond noise: (sources,). Rows come in
        clusters that no ID shows, so some sources' periods vary more than their sizes suggest.

        It is half the median squared step between neighbours, of which a fault moves only two.
        """
        score, information = (
            sums_by(binned.deliveries, binned.weights * each)
            for each in (self.scores, self.information)
        )
        sources = np.zeros(len(score), int)
        sources[binned.deliveries] = binned.source_of_row
        shifts, sizes, sources = (
            each[information > 1] for each in (score / (information + 1e-9), information, sources)
        )
        steps = np.diff(shifts) ** 2 / MEDIAN_OF_CHI_SQUARED - 1 / sizes[1:] - 1 / sizes[:-1]
        by_source = pd.Series(steps, sources[1:])[np.diff(sources) == 0].groupby(level=0)
        spreads = by_source.median()[by_source.size() > PERIODS[0]].clip(lower=0) / 2
        return np.asarray(spreads.reindex(range(binned.source_count), fill_value=0.0))


def evidence(score: Floats, information: Floats) -> Floats:
    """About the log likelihood ratio for δ > 0, from the sums U of scores and I of information.

    It is (I + U) ln(1 + U / I) − U, as for a Poisson count. The normal U² / 2I would make much of
    one surprise where the outcome is rare.
    """
    score, information = np.maximum(score, 0), information + 0.5
    return np.asarray((information + score) * np.log1p(score / information) - score)


def evidence_above(score: Floats, information: Floats, floor: Floats) -> Floats:
    """The `evidence` where it exceeds the floor, and else 0. It never exceeds U² / 2I, which rules
    out most entries without a logarithm."""
    hopeful = np.flatnonzero(score * np.abs(score) > floor * (2 * information + 1))
    gains = np.zeros(score.shape)
    gains.ravel()[hopeful] = evidence(score.take(hopeful), information.take(hopeful))
    return np.asarray(gains * (gains > floor))
