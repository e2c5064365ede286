"""Rows in the form that learners and metrics take."""

from dataclasses import dataclass

import pandas as pd

from fairsieve.arrays import Array
from fairsieve.table.hashing import combined, row_hashes
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Rows
from fairsieve.table.weights import Sampling


@dataclass(frozen=True)
class Examples:
    features: pd.DataFrame
    outcomes: Array
    """The target's values, as `Target.encode` gives them."""
    sampling: Sampling

    @classmethod
    def of(cls, rows: Rows, roles: Roles) -> "Examples":
        """Make examples with the weights as they were given, by which every figure is measured."""
        outcomes = roles.target.encode(rows.frame[roles.target_column])
        return cls(roles.features(rows.frame), outcomes, rows.sampling)

    @classmethod
    def to_learn_from(cls, rows: Rows, roles: Roles) -> "Examples":
        """Make examples with the weights that screening allows."""
        weights = rows.meta["weight"] * rows.meta["factor"]
        return cls.of(rows.with_meta(weight=weights), roles)

    def __len__(self) -> int:
        return len(self.outcomes)

    def __getitem__(self, rows: Array) -> "Examples":
        return Examples(self.features.iloc[rows], self.outcomes[rows], self.sampling[rows])

    def condensed(self) -> "Examples":
        """Merge each person's equal rows into one, and scale the weights to a mean of 1.

        Repeating a row, or scaling all weights, then changes nothing that is fitted.
        """
        examples, sampling = self, self.sampling
        if sampling.has_repeats:
            outcomes = row_hashes(pd.DataFrame({"outcome": self.outcomes}))
            kept, sampling = sampling.merge_repeats(combined(row_hashes(self.features), outcomes))
            examples = self[kept]
        return Examples(examples.features, examples.outcomes, sampling.scaled(len(sampling)))
