"""What an adjustment must achieve, and on which rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.errors import DataWarning, InputError, counted, listing
from fairsieve.groups.bands import Bands, levels_of
from fairsieve.groups.rules import Rule
from fairsieve.io.spelling import as_text
from fairsieve.metrics.fairness import (
    Criterion,
    by_level,
    compared_values,
    counted_rows,
    measure_gap,
)
from fairsieve.metrics.means import GroupMeans
from fairsieve.table.weights import Sampling

TOLERANCE = 0.05
BLIND_THRESHOLDS = (
    "per-group thresholds decide by the protected column, which a blind model may not use. "
    "Choose the penalty method, or turn blind off"
)
_MAX_VALUES = 50


@dataclass(frozen=True)
class Constraint:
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
    def counted(self) -> Mask:
        return counted_rows(self.criterion, self.actual) & (self.weights > 0)

    @cached_property
    def compared(self) -> Indices:
        return compared_values(self.levels, self.counted)

    @cached_property
    def sizes(self) -> Floats:
        """The effective number of counted rows with each value that is compared."""
        return self.levels.kish_sizes(self.counted)[self.compared]

    def with_margin(self) -> "Constraint":
        """Tighter by about the noise of a test set, so that new rows usually meet it."""
        # A rate's variance is at most 1 / 4n, and there are a third as many test rows.
        noise = np.sqrt(np.sum(0.75 / np.sort(self.sizes)[:2]))
        return replace(self, tolerance=self.tolerance - min(self.tolerance / 2, float(noise)))

    def gap(self, selected: Mask) -> float:
        return measure_gap(self.criterion, selected, self.actual, self.levels).gap


def log_odds(probabilities: Floats) -> Floats:
    return np.asarray(logit(np.clip(probabilities, 1e-6, 1 - 1e-6)))


def two_class_scores(odds: Floats, positive: int) -> Floats:
    return np.asarray(expit(np.outer(odds, [1, -1] if positive == 0 else [-1, 1])))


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
