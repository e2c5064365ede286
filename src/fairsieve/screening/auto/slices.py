"""Slice discrepancy: whether some sources' labels disagree with the majority's in any slice.

Half of the people suggest a slice, and who is in on it. The other half tests that. The accused are
compared with the other sources in the same slice, which cancels the consensus's own mistakes.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb, log
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.groups.conditions import Conjunction
from fairsieve.screening.auto.accusations import Accusation, crowding, from_groups, from_search
from fairsieve.screening.auto.batches import MEDIAN_OF_CHI_SQUARED
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.consensus import Consensus
from fairsieve.screening.auto.constants import (
    ACCOMPLICE_RATE,
    CLEAR,
    CONSENSUS_ERROR,
    MIN_ROWS_TO_SEARCH,
    SHARE_OF_A_SLICE,
    SHARE_OF_LEVELS,
    SLICE_SPREAD,
    SUSPICION,
    USUAL_DEPARTURE,
)
from fairsieve.screening.auto.departures import SHIFTS, Departure, evidence
from fairsieve.screening.auto.slice_search import polished, propose
from fairsieve.screening.verdicts import MIN_VOTERS

_ALWAYS_TESTED = 16
_FEW = 5
"""Up to this many sources, a median's standard error is about as large as the noise itself."""
_MAX_SLICES = 4
_SHARPENING_ROUNDS = 2


@dataclass(frozen=True)
class Slice:
    conjunction: Conjunction
    departure: Departure
    usual_shift: float
    """δ among the other sources."""
    convicted: Indices


class _Evidence(NamedTuple):
    accusation: Accusation
    accused: Mask
    scores: Floats
    information: Floats
    """Each source's score and information, on the rows that are held out for the test."""


@dataclass(frozen=True)
class SliceTests:
    rows: BinnedRows
    core: Mask
    """The sources that others are compared with."""

    def find(
        self,
        consensuses: Sequence[Consensus],
        searched: Indices,
        declared: Collection[str],
        alpha: float,
        floor: float,
    ) -> tuple[list[Slice], float]:
        """The slices in which some sources disagree, and the least variance of honest sources in
        a slice, which is at least `floor`. `alpha` is shared among all tests."""
        if self.core.sum() < 2 or not self.rows.conditions.all:
            return [], floor
        departures = [each for consensus in consensuses for each in Departure.all_from(consensus)]
        accusations = from_groups(self.rows, declared, departures)
        accusations += from_search(self.rows, self.core, searched, departures)
        needed = ndtri(alpha / max(len(accusations), 1)) ** 2 / 2
        tested = [self._evidence(each) for each in accusations if self._is_worth_testing(each)]
        by_level = SHARE_OF_LEVELS * max(each.level_spread for each in consensuses)
        floor = max(floor, SLICE_SPREAD**2 + by_level**2)
        suspects = [t for t in tested if self._strength(t, floor, needed) > needed]
        # A minority that stands out must not make it look usual to stand out.
        peers = self.core & ~np.any([each.accused for each in suspects], axis=0)
        peers = peers if 2 * peers.sum() > self.core.sum() else self.core
        usual = USUAL_DEPARTURE * self._usual_departure(tested, peers)
        floor = max(floor, SLICE_SPREAD**2 + usual**2)
        strengths = [self._strength(each, floor, needed) for each in suspects]
        found, groups = list[Slice](), list[Slice]()
        for place in np.argsort(np.negative(strengths), kind="stable").tolist():
            accusation, accused, *_ = suspects[place]
            if strengths[place] <= needed:
                break
            if not self._is_known(accusation, accused, found):
                sharp = self._sharpened(accusation, accused)
                found += self._convicted(accusation, accused, floor, *sharp)
            if accusation.searched is None:
                # A sharper rule may leave out rows of the group that are too few to show it alone.
                whole = accusation.conjunction, accusation.departure
                groups += self._convicted(accusation, accused, floor, *whole)
        return found + groups, floor

    def _is_worth_testing(self, accusation: Accusation) -> bool:
        """A test reads all sources' rows. So among many sources, only a sample of them is always
        tested, and any other only if its own rows bear the accusation out."""
        if (source := accusation.source) is None or source in self._always_tested:
            return True
        inside = self.rows.conditions.select(self.rows.rows_of[source], accusation.conjunction)
        sums = accusation.departure.sums(self.rows, accusation.halves(inside)[1])
        return bool(evidence(*sums)[source] > SUSPICION)

    @cached_property
    def _always_tested(self) -> set[int]:
        sources = np.flatnonzero([len(own) >= MIN_ROWS_TO_SEARCH for own in self.rows.rows_of])
        return set(sources[:: len(sources) // _ALWAYS_TESTED + 1].tolist())

    def _evidence(self, accusation: Accusation) -> _Evidence:
        inside = self.rows.inside(accusation.conjunction)
        sums = accusation.departure.sums(self.rows, accusation.halves(inside)[1])
        return _Evidence(accusation, accusation.accused(self.rows, self.core, inside), *sums)

    def _usual_departure(self, tested: Sequence[_Evidence], peers: Mask) -> float:
        """How far the median peer surely is from the others, in the slices where it looked worst.
        It is about 0 among samples of one population, and more among real sites."""
        sums = np.zeros((2, len(self.core)))
        for accusation, _, scores, information in tested:
            if (source := accusation.source) in self._always_tested and accusation.departure.level:
                others = peers & (np.arange(len(peers)) != source)
                usual = scores[others].sum() / (information[others].sum() + 1)
                sums[:, source] += scores[source] - usual * information[source], information[source]
        scores, information = sums[:, peers & (sums[1] > 0)]
        if len(scores) < MIN_VOTERS:
            return 0.0
        return max(float(np.median((scores - np.sqrt(information)) / information)), 0)

    def _strength(self, tested: _Evidence, floor: float, needed: float) -> float:
        """The log likelihood ratio against the accused."""
        accusation, accused, scores, information = tested
        score = scores[accused].sum()
        if score <= 0 or 2 * score**2 < needed * information[accused].sum():
            return 0.0  # Not a quarter of enough, even if the consensus were exact.
        inside, departure = self.rows.inside(accusation.conjunction), accusation.departure
        curves = departure.curves(self.rows, accusation.halves(inside)[1], inside)
        sides = curves[accused].sum(axis=0), self._others(curves, accused, inside)
        spread = self._spread(accused, departure, inside)
        spread += self._of_periods(accusation.conjunction, departure)[accused].max()
        strength = _contrast(*sides, floor + spread)
        if accusation.searched is None:
            # The same rows chose the accused, and could have chosen any others.
            strength -= log(comb(int(self.core.sum()), int(accused.sum())))
        return strength

    def _others(self, curves: Floats, accused: Mask, inside: Indices) -> Floats:
        """The log posterior of δ in the rest of the core: (shifts,).

        Its prior is normal around 0, so the consensus stands in as far as they lack such rows.
        Where they have their share of them, they speak for themselves.
        """
        peers, within, sizes = self.core & ~accused, self.rows.counts(inside), self.rows.sizes
        theirs, own = (within[side].sum() / max(sizes[side].sum(), 1) for side in (peers, accused))
        error = np.interp(theirs / max(own, 1e-9), SHARE_OF_A_SLICE, CONSENSUS_ERROR)
        return np.asarray(curves[peers].sum(axis=0) - SHIFTS**2 / (2 * error**2))

    def _spread(self, accused: Mask, departure: Departure, inside: Indices) -> float:
        """The variance of honest δ around the others': beyond the floor, the median source's excess
        over its noise, a share of the level of the accused, and the noise in that level."""
        (score, information), peers = departure.sums(self.rows, inside), self.core & ~accused
        deviations = score / (information + 1) - score[peers].sum() / (information[peers].sum() + 1)
        # The median of d² is m (τ² + noise). That of k sources is itself uncertain, so about one
        # standard error more of the noise is taken off, which falls as 1 / √k.
        caution = (1 / MEDIAN_OF_CHI_SQUARED - 1) * min(np.sqrt(_FEW / self.core.sum()), 1)
        excess = deviations**2 / MEDIAN_OF_CHI_SQUARED - (1 + caution) / (information + 1e-9)
        outside, precisions = departure.consensus.levels_outside(self.rows, inside)
        # Labels forced in a large slice, or in all but it, move only one of these two levels.
        levels = departure.consensus.levels
        own = SHARE_OF_LEVELS * np.abs([levels, levels + outside])[:, accused].min()
        between = max(np.median(excess[self.core]), 0)
        return float(between + own**2 + abs(departure.level) / precisions[accused].sum())

    def _of_periods(self, conjunction: Conjunction, departure: Departure) -> Floats:
        """What each source's own history adds to that variance, if the slice names a period."""
        if self.rows.names_a_period(conjunction):
            return departure.spread_of_periods(self.rows)
        return np.zeros(len(self.core))

    def _is_known(self, accusation: Accusation, accused: Mask, found: list[Slice]) -> bool:
        """Whether each of the accused is already convicted of most of these rows, or often."""
        select = self.rows.conditions.select

        def is_known(source: int) -> bool:
            own = select(self.rows.rows_of[source], accusation.conjunction)
            known = [
                len(select(own, each.conjunction)) for each in found if source in each.convicted
            ]
            return len(known) >= _MAX_SLICES or 2 * max(known, default=0) > len(own)

        if accusation.source is not None:
            return is_known(accusation.source)
        return all(map(is_known, np.flatnonzero(accused).tolist()))

    def _sharpened(self, accusation: Accusation, accused: Mask) -> tuple[Conjunction, Departure]:
        """The rule and the departure that best explain all the rows of the accused."""
        rows, theirs = self.rows, np.flatnonzero(accused[self.rows.source_of_row])
        conditions, tested = rows.conditions.on_rows(theirs), rows.inside(accusation.conjunction)
        tested = tested[accused[rows.source_of_row[tested]]]
        surprise = accusation.departure.scores[tested]
        options = [(-np.inf, accusation.conjunction, accusation.departure)]
        departures = Departure.all_from(accusation.departure.consensus)
        for departure, found in zip(departures, propose(rows, theirs, departures), strict=True):
            for conjunction in {accusation.conjunction, *found[:1]}:
                for _ in range(_SHARPENING_ROUNDS):
                    inside = rows.inside(conjunction)
                    curve = departure.curves(rows, inside, inside)[accused].sum(axis=0)
                    gains = departure.gains(theirs, SHIFTS[curve.argmax()])
                    gain, conjunction = polished(
                        conditions, rows.weights[theirs] * gains, conjunction
                    )
                # It must still be about the rows that were tested.
                kept = surprise @ np.isin(tested, rows.inside(conjunction))
                if conjunction and 2 * kept > surprise.sum():
                    options.append((gain, conjunction, departure))
        return max(options, key=lambda each: each[0])[1:]

    def _convicted(
        self,
        accusation: Accusation,
        accused: Mask,
        floor: float,
        conjunction: Conjunction,
        departure: Departure,
    ) -> list[Slice]:
        """Each source by its own rows: are they clearly more like the accused's than the rest's?"""
        inside = self.rows.inside(conjunction)
        curves = departure.curves(self.rows, inside, inside)
        held = departure.curves(self.rows, accusation.halves(inside)[1], inside)
        theirs = curves[accused].sum(axis=0).argmax()
        usual = self._others(curves, accused, inside).argmax()
        support, unsearched = (each[:, theirs] - each[:, usual] for each in (curves, held))
        support += crowding(self.rows, self.core, inside) * (support > SUSPICION)
        is_like_them = support > np.log(len(support) / ACCOMPLICE_RATE)
        if theirs <= usual or 2 * is_like_them[self.core].sum() >= self.core.sum():
            return []
        # A large source may be surely off, and yet by no more than honest sources are.
        spread = floor + self._of_periods(conjunction, departure)
        is_far = SHIFTS[curves.argmax(axis=1)] - SHIFTS[usual] > CLEAR * np.sqrt(spread)
        is_convicted = is_like_them & is_far & (unsearched >= 0)
        return [Slice(conjunction, departure, SHIFTS[usual], np.flatnonzero(is_convicted))]


def _contrast(accused: Floats, others: Floats, spread: float) -> float:
    """The log likelihood ratio for the accused having a δ of their own, above the others'.

    Otherwise theirs is normal around the others', with the variance `spread`.
    """
    if accused.argmax() <= others.argmax():
        return 0.0
    together = accused[:, None] + others - (SHIFTS[:, None] - SHIFTS) ** 2 / (2 * spread)
    return float(accused.max() + others.max() - together.max())
