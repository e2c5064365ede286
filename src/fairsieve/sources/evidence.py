"""All sources in one numeric form, encoded once and shared by every filter."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.data.encoding import Encoder
from fairsieve.data.frames import stack
from fairsieve.data.splits import numbered, row_hashes
from fairsieve.data.target import Target
from fairsieve.groups.declared import partition
from fairsieve.groups.rules import Rule
from fairsieve.sources.verdicts import MIN_VOTERS

MAX_ROWS = 50_000
"""A larger source is judged on a sample of this size, chosen by the rows' hashes."""

MIN_ROWS_TO_VOTE = 30

_MAX_LEVELS = 48
_MAX_WIDTH = 400
_RARE_SHARE = 0.05


@dataclass(frozen=True)
class Roles:
    """What the columns of the sources' tables are for."""

    target_column: str
    target: Target
    protected: str | None = None
    groups: tuple[str, ...] = ()
    depth: int = 2
    id_column: str | None = None

    def without_id(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.drop(columns=self.id_column or [], errors="ignore")

    @property
    def declared(self) -> list[str]:
        return list(dict.fromkeys([*filter(None, [self.protected]), *self.groups]))


@dataclass(frozen=True)
class Sample:
    """One source's distinct feature rows. Most rows of a table of categories repeat."""

    patterns: Indices
    design: Floats
    counts: Floats
    yes: Floats
    """For each question about the target (across), how many of the rows answer yes."""
    protected: Indices

    @cached_property
    def rows(self) -> int:
        return int(self.counts.sum())

    def gram(self, weights: Floats) -> Floats:
        scaled = self.design * np.sqrt(weights, dtype=np.float32)[:, None]
        return np.asarray(scaled.T @ scaled, dtype=float)


@dataclass(frozen=True)
class Evidence:
    """Sources, rows and columns are sorted here, so their given order cannot sway a verdict."""

    names: list[str]
    patterns: pd.DataFrame
    """The distinct feature rows of all sources."""
    design: sparse.csr_array
    """Those rows as numbers. The first column is constant."""
    feature_of_column: list[str]
    protected_values: list[Rule]
    protected_of_pattern: Indices
    questions: list[str]
    pattern_of_row: Indices
    answers: Mask
    source_of_row: Indices

    @classmethod
    def gather(cls, sources: Mapping[str, pd.DataFrame], roles: Roles) -> "Evidence":
        names = sorted(sources)
        frames = [_capped(roles.without_id(sources[name])) for name in names]
        pooled = stack(frames).sort_index(axis=1)
        source_of_row = np.repeat(np.arange(len(names)), list(map(len, frames)))
        outcomes = roles.target.encode(pooled.pop(roles.target_column))
        answers, questions = roles.target.questions(outcomes)

        _, example, pattern_of_row = np.unique(
            row_hashes(pooled), return_index=True, return_inverse=True
        )
        patterns = pooled.iloc[example].reset_index(drop=True)
        design, feature_of_column = _design(patterns, np.bincount(pattern_of_row).astype(float))
        values, codes = (
            partition(pooled[roles.protected])
            if roles.protected
            else ([], np.zeros(len(pooled), np.intp))
        )
        order = np.lexsort((outcomes, pattern_of_row, source_of_row))
        return cls(
            names=names,
            patterns=patterns,
            design=design,
            feature_of_column=feature_of_column,
            protected_values=values,
            protected_of_pattern=codes[example],
            questions=[f"{roles.target_column} {question}" for question in questions],
            pattern_of_row=pattern_of_row[order],
            answers=answers[order],
            source_of_row=source_of_row,
        )

    @cached_property
    def samples(self) -> list[Sample]:
        return self.deal(np.arange(len(self.source_of_row)))

    @cached_property
    def voters(self) -> Indices:
        """The sources that are large enough to judge, or all of them if too few are."""
        large = np.flatnonzero([sample.rows >= MIN_ROWS_TO_VOTE for sample in self.samples])
        return large if len(large) >= MIN_VOTERS else np.arange(len(self.names))

    def deal(self, rows: Indices) -> list[Sample]:
        """Samples of the sources' sizes, cut from the pooled rows in this order."""
        ends = np.cumsum(np.bincount(self.source_of_row))
        return [self.sample(part) for part in np.split(rows, ends[:-1])]

    def sample(self, rows: Indices) -> Sample:
        patterns, position = np.unique(self.pattern_of_row[rows], return_inverse=True)
        yes = np.column_stack(
            [np.bincount(position, each) for each in self.answers[rows].T]
        ).astype(float)
        counts = np.bincount(position).astype(float)
        design = self.design[patterns].toarray()
        return Sample(patterns, design, counts, yes, self.protected_of_pattern[patterns])

    @cached_property
    def protected_shares(self) -> Floats:
        """The share of each protected value (across) in each source (down)."""
        size = len(self.protected_values)
        return np.array([np.bincount(s.protected, s.counts, size) / s.rows for s in self.samples])

    @cached_property
    def protected_sides(self) -> list[int]:
        """The protected values to set against the rest. A rare one would only add noise."""
        if len(self.protected_values) < 2:
            return []
        shares = self.protected_shares.mean(axis=0)
        common = np.flatnonzero(shares >= min(_RARE_SHARE, np.sort(shares)[-2]))
        return [int(common[shares[common].argmin()])] if len(common) == 2 else common.tolist()


def _capped(frame: pd.DataFrame) -> pd.DataFrame:
    if len(frame) <= MAX_ROWS:
        return frame
    return frame.iloc[np.argpartition(numbered(row_hashes(frame)), MAX_ROWS)[:MAX_ROWS]]


def _design(patterns: pd.DataFrame, counts: Floats) -> tuple[sparse.csr_array, list[str]]:
    numbers = patterns.select_dtypes("number")
    # One source's wild values must not squeeze everyone else's into a point.
    low, high = numbers.quantile(0.25), numbers.quantile(0.75)
    reach = (10 * (high - low)).where(high > low, np.inf)
    patterns = patterns.assign(**dict(numbers.clip(low - reach, high + reach, axis=1)))

    texts = max(1, patterns.shape[1] - numbers.shape[1])
    encoder = Encoder.fit(patterns, counts, int(np.clip(_MAX_WIDTH // texts, 2, _MAX_LEVELS)))
    design = sparse.hstack([np.ones((len(patterns), 1)), encoder.design(encoder.codes(patterns))])
    features = ["", *(each.name for each in encoder.features for _ in range(each.width))]
    design = sparse.csr_array(design, dtype=np.float32)
    used = np.flatnonzero(abs(design).sum(axis=0))
    return design[:, used], [features[column] for column in used]
