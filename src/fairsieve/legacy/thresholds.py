"""Format 1 met a fairness tolerance by shifting each group's log odds, so that one half was its
cut-off. Its models keep those scores, and so their decisions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from fairsieve.arrays import Floats
from fairsieve.groups.rules import Rule
from fairsieve.learners.fair.constraint import locate


@dataclass(frozen=True)
class Thresholds:
    values: tuple[Rule, ...]
    cutoffs: tuple[float, ...]
    """Each value's cut-off, in log odds."""

    def adjust(self, odds: Floats, frame: pd.DataFrame) -> Floats:
        value = locate(self.values, frame, fallback="the ordinary cut-off of one half")
        return np.asarray(odds - np.array([*self.cutoffs, 0.0])[value])

    def rules(self) -> list[str]:
        return [
            f"for fairness, if {value}: select above a probability of {expit(cutoff):.3f}"
            for value, cutoff in zip(self.values, self.cutoffs, strict=True)
        ]
