"""What every learner produces: a pool, and a way to share each cell among its members."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Mask
from fairsieve.evaluation.losses import LossName
from fairsieve.learners.calibration import MIN_ROWS_TO_CALIBRATE, Calibration, fit_calibration
from fairsieve.learners.multicalibration import Patch, fit_patches
from fairsieve.learners.pool import MemberScores, OutOfSample, Pool
from fairsieve.learners.predictors import Predictor
from fairsieve.table.target import sign_bounds


class Combiner(Protocol):
    @property
    def by_vote(self) -> bool:
        """Whether the members' labels decide, and not their probabilities."""

    @property
    def members(self) -> set[int]:
        """The members that can ever have a share."""

    def shares(self, membership: Mask, pool: Pool) -> Floats:
        """Each member's share (across) in each cell (down). Any set of groups has an answer."""

    def rules(self, pool: Pool) -> list[str]:
        """The whole model, as sentences."""

    def reason(self, groups: Mask, pool: Pool) -> str:
        """What decides a row that lies in these groups."""


@dataclass(frozen=True)
class Ensemble:
    """A pool, the combiner that shares rows among its members, and any calibration."""

    pool: Pool
    combiner: Combiner
    calibration: Calibration | None = None
    patches: tuple[Patch, ...] = ()
    """Further calibrations of single groups, in order."""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    """The least and the most that is predicted of a quantity."""

    @classmethod
    def of(cls, held_out: OutOfSample, combiner: Combiner, loss: LossName) -> "Ensemble":
        """The ensemble of a combiner. Under a proper loss, probabilities are blended and not voted
        on, and then calibrated."""
        ensemble = cls(held_out.pool, combiner)
        if not held_out.pool.target.classes:
            return replace(ensemble, bounds=sign_bounds(held_out.outcomes))
        if loss == "error":
            return ensemble.graded() if held_out.pool.encoder.directions else ensemble
        ensemble = ensemble.graded()
        if len(held_out.outcomes) < MIN_ROWS_TO_CALIBRATE:
            return ensemble
        scores = ensemble.blend(held_out)
        return replace(
            ensemble, calibration=fit_calibration(scores, held_out.outcomes, held_out.sampling)
        )

    def multicalibrated(self, held_out: OutOfSample) -> "Ensemble":
        if not self.calibration:
            return self
        return replace(self, patches=fit_patches(held_out, self.blend(held_out)))

    def blend(self, predictions: MemberScores) -> Floats:
        shares = self.combiner.shares(predictions.cells.membership, self.pool)
        if self.combiner.by_vote and self.pool.target.classes:
            return predictions.of_majority(shares)
        scores = predictions.mixed(shares)
        scores = self.calibration(scores) if self.calibration else scores
        for patch in self.patches:
            scores = patch.applied(scores, predictions.cells)
        return self.bounded(scores)

    def bounded(self, scores: Floats) -> Floats:
        return np.clip(scores, *self.bounds)

    def scores(self, frame: pd.DataFrame) -> Floats:
        return self.blend(self.pool.predict_members(frame))

    def rules(self) -> list[str]:
        return [
            *self.combiner.rules(self.pool),
            *self._patching(np.ones(len(self.pool.groups), bool)),
        ]

    def _patching(self, groups: Mask) -> list[str]:
        applied = (patch.describe(self.pool) for patch in self.patches if groups[patch.group])
        return list(dict.fromkeys(applied))

    def reasons(self, frame: pd.DataFrame) -> list[str]:
        cells = self.pool.predict_members(frame).cells
        by_cell = [
            "; ".join([self.combiner.reason(groups, self.pool), *self._patching(groups)])
            for groups in cells.membership
        ]
        return list(np.array(by_cell, dtype=object)[cells.of_row])

    def graded(self) -> "Ensemble":
        """The ensemble that blends in place of voting, since a majority's scores jump where the
        vote turns."""
        combiner: Any = self.combiner
        return replace(self, combiner=replace(combiner, by_vote=False))

    def pruned(self) -> "Ensemble":
        """The same predictions, without the fitted models that never get a share."""
        used = self.pool.needed_by(self.combiner.members)
        members = tuple(
            member if place in used else replace(member, predictor=Predictor(None))
            for place, member in enumerate(self.pool.members)
        )
        return replace(self, pool=replace(self.pool, members=members))
