"""What a fair model must achieve, and on which rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.errors import DataWarning, InputError, counted, listing
from fairsieve.evaluation.fairness import (
    MIN_PEOPLE,
    Criterion,
    Gap,
    by_level,
    compared_values,
    counted_rows,
    measure_gap,
)
from fairsieve.groups.bands import Bands, levels_of
from fairsieve.groups.means import GroupMeans
from fairsieve.groups.rules import Rule
from fairsieve.io.spelling import as_text
from fairsieve.table.weights import Sampling

TOLERANCE = 0.05
BLIND_THRESHOLDS = (
    "per-group thresholds decide by the protected column, which a blind model may not use. "
    "Choose the penalty method, or turn blind off"
)
PENALISED_ODDS = (
    "equalized_odds is met by cut-offs for each protected value, and not by the penalty method "
    "that blind uses. Choose equal_opportunity, or the thresholds method"
)
_MAX_VALUES = 50


@dataclass(frozen=True)
class Constraint:
    """A fairness criterion and its tolerance, with the rows on which it is to be met."""

    criterion: Criterion
    tolerance: float
    values: tuple[Rule, ...]
    protected: Indices
    """For each row, the position of its protected value."""
    actual: Mask
    sampling: Sampling

    @classmethod
    def of(
        cls,
        criterion: Criterion,
        tolerance: float,
        column: pd.Series,
        bands: Bands,
        actual: Mask,
        sampling: Sampling,
    ) -> "Constraint":
        values, protected = levels_of(column, bands)
        if len(values) > _MAX_VALUES:
            raise InputError(
                f"protected: {column.name!r} has {len(values):,} values, and fairness can be "
                f"enforced among at most {_MAX_VALUES}. Merge some of them."
            )
        return cls(criterion, tolerance, tuple(values), protected, actual, sampling)

    @property
    def weights(self) -> Floats:
        return self.sampling.weights

    @cached_property
    def levels(self) -> GroupMeans:
        return by_level(self.protected, self.sampling)

    @cached_property
    def counted(self) -> list[Mask]:
        return [rows & (self.weights > 0) for rows in counted_rows(self.criterion, self.actual)]

    @cached_property
    def compared(self) -> Indices:
        return compared_values(self.levels, self.counted[0])

    @cached_property
    def adjustable(self) -> Indices:
        """The values with enough people behind each rate to be given a cut-off of their own."""
        people = np.min([self.levels.people(rows) for rows in self.counted], axis=0)
        return np.flatnonzero(people >= MIN_PEOPLE)

    @cached_property
    def sizes(self) -> Floats:
        """The effective number of counted rows with each value that is compared."""
        return self.levels.kish_sizes(self.counted[0])[self.compared]

    def knowing(self, values: Sequence[Rule]) -> "Constraint":
        return replace(self, values=tuple(dict.fromkeys([*self.values, *values])))

    def with_margin(self) -> "Constraint":
        """The constraint, tightened by about a test set's noise so that new rows usually meet
        it."""
        # A rate's variance is at most 1 / 4n, here and on the new rows, which may be fewer.
        noise = np.sqrt(np.sum(0.75 / np.sort(self.sizes)[:2]))
        return replace(self, tolerance=self.tolerance - min(self.tolerance / 2, float(noise)))

    def measure(self, selected: Mask) -> Gap:
        return measure_gap(self.criterion, selected, self.actual, self.levels)

    def small_values(self) -> list[str]:
        """A sentence about the values that keep the common cut-off, if any do."""
        own = {*self.adjustable} if len(self.adjustable) >= 2 else set()
        if not (small := [str(value) for n, value in enumerate(self.values) if n not in own]):
            return []
        return [
            f"{listing(small, limit=4)} keep the common cut-off: it takes {MIN_PEOPLE} people "
            "behind each rate, in two protected values or more, to fit cut-offs of their own."
        ]


def locate(values: Sequence[Rule], frame: pd.DataFrame, fallback: str) -> Indices:
    """The position of each row's protected value, or -1, with a warning, if training had none."""
    found = np.full(len(frame), -1)
    for place, value in enumerate(values):
        found[value.holds(frame)] = place
    if (unseen := found < 0).any():
        column = values[0].columns[0]
        examples = listing(map(as_text, frame[column][unseen].unique().tolist()), limit=3)
        rows = counted(int(unseen.sum()), "row")
        message = f"{column!r} has {examples} in {rows}, unseen in training. They get {fallback}."
        warnings.warn(message, DataWarning, stacklevel=2)
    return found
