"""Calibration within every group at once (Hébert-Johnson et al., 2018), by patching.

While a test finds some group miscalibrated in its level or its slope, that group is recalibrated.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from fairsieve.arrays import Floats
from fairsieve.groups.cells import Cells
from fairsieve.learners.calibration import Calibration, fit_calibration
from fairsieve.learners.pool import OutOfSample, Pool

_MAX_PATCHES = 20
_FALSE_PATCHES = 0.05
"""The chance that any group is patched when all are calibrated."""


@dataclass(frozen=True)
class Patch:
    """A further calibration of one group's scores."""

    group: int
    calibration: Calibration

    def applied(self, scores: Floats, cells: Cells) -> Floats:
        rows, patched = cells.rows_in(self.group), scores.copy()
        patched[rows] = self.calibration(scores[rows])
        return patched

    def describe(self, pool: Pool) -> str:
        return f"if {pool.groups[self.group]}: recalibrate"


def fit_patches(held_out: OutOfSample, scores: Floats) -> tuple[Patch, ...]:
    """Patches for the groups that fail a test. Each patch is Platt's scaling of one group, shrunk
    by 1 − 1 / z² for its test's z."""
    patches = list[Patch]()
    while len(patches) < _MAX_PATCHES:
        deviates = np.abs(_deviates(held_out, scores))
        deviates[:, 0] = 0  # Everyone has had Platt's scaling.
        if (largest := deviates.max()) < -special.ndtri(_FALSE_PATCHES / 2 / deviates.size):
            break
        group, kept = int(deviates.max(axis=0).argmax()), float(1 - 1 / largest**2)
        rows = held_out.cells.rows_in(group)
        fit = fit_calibration(scores[rows], held_out.outcomes[rows], held_out.sampling[rows])
        shrunk = Calibration(1 + kept * (fit.slope - 1), tuple(kept * b for b in fit.biases))
        patches.append(Patch(group, shrunk))
        scores = patches[-1].applied(scores, held_out.cells)
    return tuple(patches)


def _deviates(held_out: OutOfSample, scores: Floats) -> Floats:
    """Score tests of each class's level, and of the slope: (tests, groups).

    The variance is the larger of the observed one, which allows for a person's repeated rows, and
    the predicted one, which holds where a group has too few outcomes to show any.
    """
    weights, sums = held_out.weights, held_out.cells.group_sums
    seen = held_out.outcomes[:, None] == np.arange(scores.shape[1])
    logs = np.log(np.maximum(scores, 1e-6) / scores.mean(axis=0).clip(1e-6))
    logs -= np.sum(scores * logs, axis=1, keepdims=True)
    tests = [(logs[seen], np.sum(scores * logs**2, axis=1))]
    levels = [(y - p, p * (1 - p)) for y, p in zip(seen.T, scores.T, strict=True)]
    # With two classes, either level implies the other.
    tests += levels[1:] if len(levels) == 2 else levels
    deviates = []
    for terms, predicted in tests:
        variance = np.maximum(held_out.means.squares(weights * terms), sums(weights**2 * predicted))
        deviates.append(sums(weights * terms) / np.sqrt(variance + 1))
    return np.array(deviates)
