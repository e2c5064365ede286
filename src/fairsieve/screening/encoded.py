"""All sources in one numeric form, encoded once and shared by every filter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from fairsieve.arrays import Array, Floats, Indices, Keys, Mask, sums_by
from fairsieve.groups.bands import fit_levels
from fairsieve.groups.rules import Rule
from fairsieve.io.unstructured import structured
from fairsieve.screening.drawn import Drawn
from fairsieve.screening.periods import Periods
from fairsieve.screening.readings import readings
from fairsieve.screening.verdicts import MIN_VOTERS
from fairsieve.table.encoding import Encoder
from fairsieve.table.hashing import combined, row_hashes
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Rows

MIN_ROWS_TO_VOTE = 30

_MAX_INDICATORS = 8
_MAX_LEVELS = 48
_MAX_WIDTH = 400
_RARE_SHARE = 0.05
MAX_DESIGN_EFFECT = 4
"""As a multiple of the median source's. Or a source could escape every check by claiming that all
its rows are one person's, or that one row has nearly all the weight."""


@dataclass(frozen=True)
class SourceSample:
    """One source's m distinct feature rows. Most rows of a table of categories repeat."""

    patterns: Indices
    design: Floats
    """(m, width)"""
    counts: Floats
    """(m,): the effective number of rows with each pattern."""
    yes: Floats
    """(m, indicators): the part of those counts for which each indicator of the target holds."""
    protected: Indices
    given_rows: Indices
    """(m,): the rows as the file has them, for messages."""

    @cached_property
    def rows(self) -> float:
        """The effective sample size."""
        return round(float(self.counts.sum()), 6)

    def gram(self, weights: Floats) -> Floats:
        """Xᵀ diag(weights) X: (width, width)."""
        scaled = self.design * np.sqrt(weights, dtype=np.float32)[:, None]
        return np.asarray(scaled.T @ scaled, dtype=float)


@dataclass(frozen=True)
class EncodedSources:
    """Sources, rows and columns are sorted here, so their given order cannot sway a verdict."""

    names: list[str]
    total_weights: Floats
    """Of each source's rows, as they were given and before any sampling."""
    patterns: pd.DataFrame
    """The distinct feature rows of all sources."""
    readings: list[str]
    """The columns that stand for prose or vectors. No rule may name them."""
    date_parts: dict[str, str]
    """The columns that were derived from a date, each with that date's column."""
    design: sparse.csr_array
    """Those rows as numbers. The first column is constant."""
    feature_of_column: list[str]
    protected_values: list[Rule]
    protected_of_pattern: Indices
    indicator_names: list[str]
    pattern_of_row: Indices
    outcomes: Array
    indicators: Mask
    """(rows, indicators): the target as binary facts."""
    source_of_row: Indices
    person_of_row: Keys
    time_of_row: Floats
    periods: Periods | None
    """If there are any, the number of a row's period is a feature, under the time column's name."""
    count_of_row: Floats
    """Each row's weight, scaled so that a source's sum is its effective sample size. So the
    scale of a source's weights buys it nothing, and a person's repeated rows count as one."""

    @classmethod
    def of(cls, drawn: Drawn, roles: Roles, by_period: bool = False) -> "EncodedSources":
        rows, sizes = drawn.rows, list(drawn.sizes.values())
        source_of_row = np.repeat(np.arange(len(sizes)), sizes)
        features = roles.features(rows.frame).sort_index(axis=1)
        times = rows.frame.get(roles.time_column) if by_period else None
        if periods := None if times is None else Periods.of(times, source_of_row):
            features[periods.column] = periods.numbered(rows.times)
        outcomes = roles.target.encode(rows.frame[roles.target_column])
        counts = _effective_counts(rows, sizes)
        indicators, names = roles.target.indicators(outcomes, counts)

        read = readings(features, indicators[:, _commonest(indicators)], counts, source_of_row)
        features = structured(features).assign(**read)

        pattern_of_row, keys = pd.factorize(row_hashes(features), sort=True)
        example = np.full(len(keys), len(features))
        np.minimum.at(example, pattern_of_row, np.arange(len(features)))
        patterns = features.iloc[example].reset_index(drop=True)
        design, feature_of_column = _design(
            patterns.astype({periods.column: "category"} if periods else {}),
            sums_by(pattern_of_row, counts),
        )
        values, codes = (
            fit_levels(features[roles.first_protected], counts)
            if roles.first_protected
            else ([], np.zeros(len(features), np.intp))
        )
        order = np.lexsort(
            (rows.times, rows.people, outcomes, source_of_row * len(keys) + pattern_of_row)
        )
        given = {*rows.frame.columns, *read}
        return cls(
            names=list(drawn.sizes),
            total_weights=drawn.total_weights,
            patterns=patterns,
            readings=list(read),
            date_parts={n: n.rpartition(".")[0] for n in patterns.columns if n not in given},
            design=design,
            feature_of_column=feature_of_column,
            protected_values=values,
            protected_of_pattern=codes[example],
            indicator_names=[f"{roles.target_column} {name}" for name in names],
            pattern_of_row=pattern_of_row[order],
            outcomes=outcomes[order],
            indicators=indicators[order],
            source_of_row=source_of_row,
            person_of_row=rows.people[order],
            time_of_row=rows.times[order],
            periods=periods,
            count_of_row=counts[order],
        )

    @cached_property
    def samples(self) -> list[SourceSample]:
        return self.cut(np.arange(len(self.source_of_row)))

    @cached_property
    def voters(self) -> Indices:
        """The sources that are large enough to judge, or all of them if too few are."""
        large = np.flatnonzero([sample.rows >= MIN_ROWS_TO_VOTE for sample in self.samples])
        return large if len(large) >= MIN_VOTERS else np.arange(len(self.names))

    @cached_property
    def commonest_indicators(self) -> list[int]:
        return _commonest(self.indicators)

    def cut(self, rows: Indices) -> list[SourceSample]:
        """Samples of the sources' sizes, cut from the pooled rows in this order."""
        ends = np.cumsum(np.bincount(self.source_of_row))
        return [self.sample(part) for part in np.split(rows, ends[:-1])]

    def sample(self, rows: Indices) -> SourceSample:
        patterns, position = np.unique(self.pattern_of_row[rows], return_inverse=True)
        counts = self.count_of_row[rows]
        yes = [sums_by(position, counts * each) for each in self.indicators[rows].T]
        return SourceSample(
            patterns,
            self.design[patterns].toarray(),
            sums_by(position, counts),
            np.column_stack(yes),
            self.protected_of_pattern[patterns],
            np.bincount(position),
        )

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


def _commonest(indicators: Mask) -> list[int]:
    return list(np.argsort(-indicators.sum(axis=0), kind="stable")[:_MAX_INDICATORS])


def _effective_counts(rows: Rows, sizes: Sequence[int]) -> Floats:
    """Each source's weights, scaled to sum to its effective size: its observations over its
    design effect, which is Kish's with each person as one draw."""
    places = np.split(np.arange(len(rows)), np.cumsum(sizes)[:-1])
    samplings, keys = [rows.sampling[own] for own in places], combined(rows.people, rows.contents)
    effective = np.array([each.effective_size for each in samplings])
    observed = np.array([len(pd.unique(keys[own])) for own in places])
    floor = observed / (MAX_DESIGN_EFFECT * np.median(observed / effective))
    pairs = zip(samplings, np.maximum(effective, floor), strict=True)
    return np.concatenate([each.scaled(size).weights for each, size in pairs])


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
