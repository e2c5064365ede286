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
from fairsieve.learners.crossfit import TrainingSet, fit_pool
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.multigroup import corrections
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target

MAX_GUARDED = 100
_SPARE_BAGS = 2
"""With only 2K + 1 bags the range is one point, their median, and the learner has no say."""


@dataclass(frozen=True)
class Bag:
    rows: Examples
    target: Target
    base: Any
    seed: int


def deal_sources(names: Collection[str], guarded: int) -> list[list[str]]:
    """By name alone, so that nothing in a source's rows can choose a bag."""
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


def fit_bag(bag: Bag) -> Ensemble:
    """With its own encoder, its own blend of the global models, and its own calibration."""
    target = bag.target.fitted(bag.rows.outcomes, bag.rows.sampling.weights)
    held_out = fit_pool(
        TrainingSet.of(bag.rows, target, [EVERYONE], bag.seed, base=bag.base, is_pooled=True),
        bag.base,
    )
    return Ensemble.of(held_out, corrections(held_out, "log"), "log").pruned()


@dataclass(frozen=True)
class Guard:
    guarded: int
    """K"""
    bags: Sequence[Ensemble]

    def opinions(self, features: pd.DataFrame) -> Floats:
        """The bags' scores of each row, from the lowest to the highest: (B, rows, classes)."""
        return np.sort([bag.scores(features) for bag in self.bags], axis=0)

    def clipped(self, scores: Floats, opinions: Floats) -> Floats:
        """More than two classes are each clipped, and then scaled to sum to 1."""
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
