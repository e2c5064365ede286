"""The fitted decision rule."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Mask
from fairsieve.groups.rules import Rule
from fairsieve.io.numbers import numbers_of
from fairsieve.io.spelling import is_number_column
from fairsieve.learners.decision.policy import Policy
from fairsieve.learners.fair.constraint import locate
from fairsieve.table.hashing import reshuffled, row_hashes
from fairsieve.table.rare import Vocabulary, pool_rare
from fairsieve.table.weights import Sampling

DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True)
class GroupCutoffs:
    """One protected value's cut-off. Equalised odds may need several, each for some of its rows."""

    value: Rule
    """The rows that have this protected value."""
    cutoffs: tuple[float, ...]
    shares: tuple[float, ...] = (1.0,)

    def __str__(self) -> str:
        pairs = zip(self.cutoffs, self.shares, strict=True)
        several = ", ".join(f"{cutoff:.3g} for {share:.0%}" for cutoff, share in pairs)
        start = f"{self.cutoffs[0]:.3g}" if len(self.cutoffs) == 1 else f"{several} of the rows"
        return f"for fairness, if {self.value}: select from a probability of {start}"


@dataclass(frozen=True)
class DecisionRule:
    """The cut-offs that turn scores of the positive class into decisions."""

    threshold: float = DEFAULT_THRESHOLD
    policy: Policy | None = None
    """What the threshold was fitted for."""
    by_group: tuple[GroupCutoffs, ...] = ()
    """Every protected value that training saw, if any has a cut-off of its own."""
    vocabulary: Vocabulary | None = None
    """The values that tell rows apart in a draw. Without it, all do."""

    @classmethod
    def fit(
        cls, policy: Policy | None, scores: Floats, actual: Mask, sampling: Sampling
    ) -> "DecisionRule":
        """The rule with one cut-off for everyone."""
        return cls(policy.cutoff(scores, actual, sampling), policy) if policy else cls()

    @property
    def is_randomised(self) -> bool:
        return any(len(each.cutoffs) > 1 for each in self.by_group)

    def select(self, scores: Floats, features: pd.DataFrame) -> Mask:
        """Which rows get the positive label. The same row always gets the same answer."""
        cutoffs = np.full(len(scores), self.threshold)
        if self.by_group:
            values = [each.value for each in self.by_group]
            group = locate(values, features, fallback="the common cut-off")
            draws: Floats = np.zeros(len(scores))
            if self.is_randomised:
                draws = _draws(pool_rare(features, self.vocabulary or {}))
            for place, each in enumerate(self.by_group):
                drawn = np.searchsorted(np.cumsum(each.shares)[:-1], draws[group == place], "right")
                cutoffs[group == place] = np.array(each.cutoffs)[drawn]
        return scores >= cutoffs

    def rules(self) -> list[str]:
        common = f"select from a probability of {self.threshold:.3g}"
        return [f"{common}, {self.policy}" if self.policy else common, *map(str, self.by_group)]


def _draws(features: pd.DataFrame) -> Floats:
    """A number from 0 to 1 for each row, which looks random and follows from the row's values.

    Numbers count to 10 binary digits, so that JSON or single precision seldom changes a draw.
    """

    def rounded(values: pd.Series) -> Floats:
        mantissas, exponents = np.frexp(numbers_of(values))
        return np.asarray(np.ldexp(np.round(1024 * mantissas), exponents))

    numbers = {
        str(name): rounded(each) for name, each in features.items() if is_number_column(each)
    }
    return np.asarray(reshuffled(row_hashes(features.assign(**numbers)), "cut-off") / 2.0**64)
