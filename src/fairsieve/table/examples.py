"""Rows in the form that learners and metrics take."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Mask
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
    sources: pd.Series | None = None
    """The name of each row's source, where that is known."""
    outvoted: Mask | None = None
    """The rows that no majority of the sources supports, where there was a vote."""
    times: Floats | None = None

    @classmethod
    def of(cls, rows: Rows, roles: Roles) -> "Examples":
        """Make examples with the weights as they were given, by which every figure is measured."""
        outcomes = roles.target.encode(rows.frame[roles.target_column])
        about = rows.meta["source"], rows.meta["outvoted"].to_numpy(), rows.times
        return cls(roles.features(rows.frame), outcomes, rows.sampling, *about)

    @classmethod
    def to_learn_from(cls, rows: Rows, roles: Roles) -> "Examples":
        """Make examples with the weights that screening allows."""
        weights = rows.meta["weight"] * rows.meta["factor"]
        return cls.of(rows.with_meta(weight=weights), roles)

    def __len__(self) -> int:
        return len(self.outcomes)

    def __getitem__(self, rows: Array) -> "Examples":
        return Examples(
            self.features.iloc[rows],
            self.outcomes[rows],
            self.sampling[rows],
            None if self.sources is None else self.sources.iloc[rows],
            None if self.outvoted is None else self.outvoted[rows],
            None if self.times is None else self.times[rows],
        )

    def supported(self) -> "Examples":
        """The rows that are not outvoted."""
        return self if self.outvoted is None or not self.outvoted.any() else self[~self.outvoted]

    def outvoted_last(self) -> "Examples":
        if self.outvoted is None or not self.outvoted.any():
            return self
        return self[np.argsort(self.outvoted, kind="stable")]

    @property
    def weights(self) -> Floats:
        return self.sampling.weights

    @cached_property
    def source_names(self) -> pd.Series:
        """Each row's source as text, which is empty where the sources are not known."""
        if self.sources is None:
            return pd.Series("", self.features.index, "str")
        return self.sources.astype("str")

    @property
    def has_several_sources(self) -> bool:
        return self.sources is not None and self.sources.nunique() > 1

    def are_from(self, sources: Collection[str]) -> Mask:
        return self.source_names.isin(sources).to_numpy()

    def anonymous(self) -> "Examples":
        """The rows without their sources, so that none is outvoted and none has an own part."""
        return replace(self, sources=None, outvoted=None)

    def in_blocks(self) -> "Examples":
        """The same rows, with folds that keep those of one time together, if they have times."""
        if self.times is None or np.isnan(self.times).any():
            return self
        return replace(self, sampling=self.sampling.in_blocks(self.times))

    def reweighted(self, factors: Floats) -> "Examples":
        return replace(self, sampling=replace(self.sampling, weights=self.weights * factors))

    def without(self, columns: Sequence[str]) -> "Examples":
        return replace(self, features=self.features.drop(columns=list(columns)))

    def condensed(self) -> "Examples":
        """Merge each person's equal rows in a source into one, and scale the weights to a mean of
        1.

        Repeating a row, or scaling all weights, then changes nothing that is fitted.
        """
        examples, sampling = self, self.sampling
        if sampling.has_repeats:
            about = {"outcome": self.outcomes, "source": self.sources, "time": self.times}
            others = row_hashes(pd.DataFrame(about))
            kept, sampling = sampling.merge_repeats(combined(row_hashes(self.features), others))
            examples = self[kept]
        return replace(examples, sampling=sampling.scaled(len(sampling)))
