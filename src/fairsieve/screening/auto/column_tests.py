"""The tests of one column, for all batches at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fairsieve.arrays import Floats, Mask
from fairsieve.checks.columns import ColumnSummary, diagnose
from fairsieve.checks.findings import Finding
from fairsieve.io.numbers import numbers_of
from fairsieve.io.spelling import as_text, is_number_column
from fairsieve.screening.auto import constants
from fairsieve.screening.auto.batches import Batches, median
from fairsieve.screening.auto.constants import CLEAR
from fairsieve.screening.auto.levels import MISSING, Levels
from fairsieve.screening.auto.profiles import Profile, Scores

_RARE = 0.01
_FEW_ROWS = 5


class RelationLoss(NamedTuple):
    """How much of its relation to the other columns a column has lost, in each batch."""

    lost: Floats
    noise: Floats
    """The share of its usual agreement with its partners that a column has lost, and its
    variance."""
    gains: Floats
    """Twice the log likelihood ratio for that loss, or for two exchanged codes."""
    is_fault: Mask


@dataclass(frozen=True)
class ColumnTests:
    """The tests of one column. Each finding comes with the position of its batch."""

    levels: Levels
    place: int
    scores: Scores
    batches: Batches
    critical: float

    @cached_property
    def profile(self) -> Profile:
        return Profile.of(self.levels, self.place, self.scores, self.batches)

    @cached_property
    def shares(self) -> tuple[Floats, Floats, Floats]:
        """Each level's share, the expected one, and the deviate: (batches, levels)."""
        own = self.batches.shares(self.levels.of_row, len(self.levels))
        return own, *self.batches.compare_shares(own)

    @cached_property
    def displaced(self) -> Floats:
        """The share of each batch's rows that have clearly moved to other levels, beyond three
        times the median voter's."""
        own, expected, deviates = self.shares
        differences = (own - expected) * (np.abs(deviates) > CLEAR)
        moved = np.maximum(differences.clip(0).sum(axis=1), (-differences).clip(0).sum(axis=1))
        is_sure = np.abs(deviates).max(axis=1) > self.critical
        return np.asarray(is_sure * (moved - 3 * median(moved[self.batches.votes])))

    @cached_property
    def alone(self) -> Floats:
        """The log likelihood ratio for the other columns having stayed, against their having moved
        by δ, as this one's profiles predict: Σ ((s − δ)² − s²) / 2 Var s, where they moved by s."""
        batches, means, predicted = self.batches, self.scores.means, self.profile.predicted
        moved, due = means - batches.expected(means), predicted - batches.expected(predicted)
        variances = batches.variance(moved, 1 / batches.sizes[:, None])
        ratios = ((moved - due) ** 2 - moved**2) / (2 * variances)
        return np.asarray(np.nansum(ratios, axis=1) / self.profile.redundancy)

    def finding(self, kind: str, test: str | None = None, **facts: Any) -> Finding:
        return Finding(kind, self.levels.name, facts, test=test)

    def filled(self, is_unusual: Mask) -> Iterator[tuple[int, Finding]]:
        """Check the batches in which missing values, or one value, have taken the place of nearly
        all others, or surely of a good share of the rows."""
        (own, expected, deviates), levels = self.shares, self.levels
        is_value = np.arange(own.shape[1]) >= levels.first_value
        least = np.where(is_value & levels.is_measured, constants.NEW_PILE, np.inf)
        least[MISSING] = constants.NEW_MISSING[self.batches.by_period]
        surely = (own - expected) * (1 - self.critical / np.maximum(deviates, self.critical))
        is_total = (1 - own < (1 - constants.CONSTANT) * (1 - expected)) & (surely > 0)
        is_total[:, 1 : levels.first_value] = False
        is_filled = (surely > least) | is_total
        # Where most sources have a value of their own, such as their home state, it is no fault.
        favourites = (own - expected)[:, is_value].max(axis=1, initial=0)
        is_filled[:, is_value] &= median(favourites[self.batches.votes]) <= constants.DISPLACED
        for batch, level in np.argwhere(is_filled).tolist():
            share, usual = own[batch, level], expected[batch, level]
            # A source of women alone is a population, unless its other columns say otherwise.
            is_new = usual < _RARE and np.sum(expected[batch] > _RARE) > 2
            is_stark = level == MISSING or levels.is_measured or is_new
            if level == MISSING:
                sides = [ColumnSummary(missing=each) for each in (share, usual)]
            else:
                value = as_text(levels.values[level - levels.first_value])
                sides = [ColumnSummary(value=value, value_share=each) for each in (share, usual)]
            found = diagnose(levels.name, *sides)
            if found and self.is_fault(batch, is_stark, is_unusual[batch]):
                yield batch, found

    def rescaled(self) -> Iterator[tuple[int, Finding]]:
        """Check the batches in which the mean m of ln |x| has surely moved, and the share of zeros
        has not. With its variance v, the centre is exp(m) and the spread is exp(m) √v."""
        if not is_number_column(self.levels.column):
            return
        batches, sizes = self.batches, np.abs(numbers_of(self.levels.column))
        logs = np.log(np.where(known := sizes > 0, sizes, 1))
        share, first, second = batches.means(np.column_stack([known, logs, logs**2])).T
        rows = np.where(share * batches.sizes >= _FEW_ROWS, share * batches.sizes, np.nan)
        means = first * batches.sizes / rows
        variances = np.maximum(second * batches.sizes / rows - means**2, 1e-4)
        expected, deviates = batches.compare(means, variances / rows)
        usual_variances = np.exp(batches.expected(np.log(variances)))
        has_moved = np.abs(deviates) > self.critical
        has_moved &= np.abs(batches.compare_shares(share[:, None])[1][:, 0]) < CLEAR
        for batch in np.flatnonzero(has_moved).tolist():
            now, usual = (
                ColumnSummary(rows[batch], np.exp(m[batch]), np.exp(m[batch]) * np.sqrt(v[batch]))
                for m, v in ((means, variances), (expected, usual_variances))
            )
            if (found := diagnose(self.levels.name, now, usual)) and self.is_fault(batch, True):
                yield batch, found

    def shifted(self, is_unusual: Mask) -> Iterator[tuple[int, Finding]]:
        """Find the batches in which many rows have other values. Over a whole source that may well
        be its population, unless they lie outside the usual range."""
        (own, expected, _), levels = self.shares, self.levels
        outside = levels.is_measured * (own - expected)[:, [1, levels.first_value - 1]].sum(axis=1)
        moved = self.displaced if self.batches.by_period else np.minimum(self.displaced, outside)
        kind = "shifted" if levels.is_measured else "remapped"
        for batch in np.flatnonzero(moved >= constants.DISPLACED).tolist():
            if self.is_fault(batch, False, is_unusual[batch]):
                share = np.abs(own[batch] - expected[batch]).sum() / 2
                yield batch, self.finding(kind, "moved alone", share=share)

    @cached_property
    def drifts(self) -> bool:
        """Whether, in some period, a good share of the median voter's rows have other values than
        usual, beyond noise."""
        batches, (own, *_) = self.batches, self.shares
        rows = np.maximum(np.bincount(batches.periods, batches.sizes * batches.votes), 1)
        moved = np.abs(batches.drift(own)).sum(axis=1) / 2 - np.sqrt(len(self.levels) / rows)
        return bool((moved > constants.DISPLACED / 2).any())

    def is_fault(self, batch: int, is_stark: bool, is_unusual: bool = False) -> bool:
        """A stark change, or a sudden one in a steady column, is a fault unless the rows show it to
        be another population. Any other must be shown to be a fault, among usual columns."""
        if is_stark or (self.batches.by_period and not is_unusual and not self.drifts):
            return bool(self.alone[batch] > -CLEAR)
        return bool(self.alone[batch] > self.critical**2 / 2) and not is_unusual

    def relation_loss(self, partners: Mask) -> RelationLoss:
        """Test the column's relation to its `partners` in each batch: (batches, k)."""
        agreement, noise, expected, deviates = figures = np.empty((4, len(partners)))
        for some in np.unique(partners, axis=0):
            # A batch is compared with the others on the same partners.
            own, alike = self.profile.agreement(some), (partners == some).all(axis=1)
            figures[:, alike] = np.array([*own, *self.batches.compare(*own)])[:, alike]
        usual = np.maximum(expected, 0.25)
        lost = np.nan_to_num((expected - agreement) / usual)
        noise = np.nan_to_num(noise / usual**2, nan=np.inf) + 1e-12
        least = np.take(constants.DETACHED, self.alone < -CLEAR)
        exchange = 2 * self.profile.codes.exchanges(partners).max(axis=(1, 2), initial=0)
        is_exchanged = (exchange > self.critical**2) & (deviates < -1)
        gains = np.maximum(lost.clip(0) ** 2 / noise, 2 * exchange * is_exchanged)
        return RelationLoss(
            lost, noise, gains, is_exchanged | ((deviates < -self.critical) & (lost > least))
        )

    def unrelated(self, batch: int, lost: float, partners: Mask) -> Finding:
        """Say how a column lost its relations. Shuffled values say nothing about their rows, and
        other codes still do."""
        profile, ratios = self.profile, self.profile.codes.exchanges(partners)[batch]
        own, usual = (
            each[batch] @ partners[batch] for each in (profile.structure, profile.expected)
        )
        if self.levels.is_measured or own < usual / 2:
            return self.finding("shuffled", kept=max(1 - lost, 0))
        if ratios.max(initial=0) > self.critical**2 / 2:
            one, other = (
                as_text(self.levels.values[c]) for c in divmod(ratios.argmax(), len(ratios))
            )
            return self.finding("remapped", "exchanged codes", one=one, other=other)
        return self.finding("remapped")
