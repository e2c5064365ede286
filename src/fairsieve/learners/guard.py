"""A bound on what any K sources can do to a score, whether or not they are detected.

This is partition aggregation (Levine and Feizi, 2021), with sources as the unit. Whole sources are
dealt into B ≥ 2K + 1 bags, and each bag has a model that has seen nothing else. A score is clipped
to the range from the (K + 1)-th lowest to the (K + 1)-th highest of theirs. K sources touch at most
K bags, so one of the K + 1 lowest is untouched, and so is one of the K + 1 highest.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats
from fairsieve.errors import InputError, counted
from fairsieve.groups.rules import EVERYONE
from fairsieve.learners.catalogue import Learner
from fairsieve.learners.crossfit import TrainingSet
from fairsieve.learners.ensemble import Ensemble
from fairsieve.table.encoding import Directions
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target

MAX_GUARDED = 100
_SPARE_BAGS = 2
"""With only 2K + 1 bags the range is one point, their median, and the learner has no say."""


def deal_sources(names: Collection[str], guarded: int) -> list[list[str]]:
    """The sources of each bag. They are dealt by name, so that no source's rows can choose one."""
    if len(names) <= 2 * guarded:
        most = (len(names) - 1) // 2
        raise InputError(
            f"guard: to outvote {counted(guarded, 'source')} it takes {2 * guarded + 1} that "
            "train, "
            f"and there {'is' if len(names) == 1 else 'are'} {len(names)}. Add sources, or "
            + (f"lower the guard to {most}." if most > 0 else "leave the guard out.")
        )
    bags = min(len(names), 2 * guarded + 1 + _SPARE_BAGS)
    return [sorted(names)[place::bags] for place in range(bags)]


def fit_bag(
    rows: Examples, target: Target, base: Any, seed: int, directions: Directions = ()
) -> Ensemble:
    """A model of one bag's rows, with its own encoder, blend of global models and calibration."""
    target = target.fitted(rows.outcomes, rows.sampling.weights)
    training = TrainingSet.of(
        rows.anonymous(), target, [EVERYONE], seed, base=base, is_pooled=True, directions=directions
    )
    return Learner("multigroup").fit_with_pool(training, base).ensemble


@dataclass(frozen=True)
class Guard:
    """The bags' models, and K: the number of sources that they can outvote."""

    guarded: int
    bags: Sequence[Ensemble]

    def opinions(self, features: pd.DataFrame) -> Floats:
        """The bags' scores of each row, from the lowest to the highest: (B, rows, classes)."""
        return np.sort([bag.scores(features) for bag in self.bags], axis=0)

    def clipped(self, scores: Floats, opinions: Floats) -> Floats:
        """The scores, within the bags' range. More than two classes are then scaled to sum to 1."""
        scores = np.clip(scores, opinions[self.guarded], opinions[-1 - self.guarded])
        if scores.shape[1] <= 2:
            return scores
        scores = np.maximum(scores, 1e-12)
        return np.asarray(scores / scores.sum(axis=1, keepdims=True))

    def rules(self) -> list[str]:
        return [
            f"keep each score within the range of {len(self.bags)} bags of sources, without the "
            f"{self.guarded} lowest and the {self.guarded} highest"
        ]
