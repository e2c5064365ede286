"""Tables as numbers: compact codes for trees, and a one-hot design for everything else."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from fairsieve.arrays import Floats, Indices, Keys
from fairsieve.io.numbers import numbers_of
from fairsieve.io.spelling import as_text, distinct, is_date_column, is_number_column, respell
from fairsieve.io.unstructured import structured, unstructured_columns
from fairsieve.table.blocks import Block, Matrix
from fairsieve.table.rare import common_values, shown_as

# Boosted trees take 255 categories, and one is kept for the rare and the unseen.
MAX_LEVELS = 254

Directions = tuple[tuple[str, int], ...]
"""Columns of numbers, each with +1 if a margin may only rise with it, or −1 if it may only fall."""


@dataclass(frozen=True)
class NumberFeature:
    """A standardised value, and a flag for a missing one if training had any."""

    name: str
    centre: float
    scale: float
    has_missing: bool

    @classmethod
    def fit(cls, values: pd.Series, weights: Floats) -> "NumberFeature":
        numbers = numbers_of(values)
        known = ~np.isnan(numbers)
        centre = np.average(numbers[known], weights=weights[known])
        variance = np.average((numbers[known] - centre) ** 2, weights=weights[known])
        return cls(str(values.name), float(centre), float(variance**0.5) or 1.0, not known.all())

    @property
    def width(self) -> int:
        return 1 + self.has_missing

    @property
    def typical(self) -> float:
        return float(f"{self.centre:.3g}")

    def codes(self, values: pd.Series) -> Floats:
        return (numbers_of(values) - self.centre) / self.scale


@dataclass(frozen=True)
class TextFeature:
    """One column for each common value, one for all other values, and one for missing."""

    name: str
    levels: tuple[str, ...]

    @classmethod
    def fit(
        cls, values: pd.Series, weights: Floats, max_levels: int, people: Keys | None
    ) -> "TextFeature":
        texts = respell(values, as_text).array
        seen = pd.Series(weights).groupby(texts).agg(["sum", "size"])
        if people is not None:
            seen = seen.loc[common_values(values, people)]
        # A value seen once, such as an ID, could only be memorised.
        common = seen[seen["size"] > 1] if len(seen) > min(max_levels, MAX_LEVELS) else seen
        return cls(str(values.name), tuple(sorted(common["sum"].nlargest(max_levels).index)))

    @property
    def width(self) -> int:
        return len(self.levels) + 2

    @property
    def typical(self) -> str | None:
        return self.levels[0] if self.levels else None

    @cached_property
    def _places(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def codes(self, values: pd.Series) -> Floats:
        (codes, found), place = distinct(values), self._places
        known = [place.get(shown_as(as_text(value), place), len(place)) for value in found]
        return np.array([*known, np.nan])[codes]


@dataclass(frozen=True)
class Encoder:
    """The encoding of every feature of a table, fitted on training rows."""

    features: tuple[NumberFeature | TextFeature, ...]
    blocks: tuple[Block, ...] = ()
    """The columns of prose and vectors. Their leading components follow the features' codes."""
    directions: Directions = ()
    """What the models that are fitted on this encoding must keep to. It is not stored."""

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        weights: Floats | None = None,
        max_levels: int = MAX_LEVELS,
        people: Keys | None = None,
    ) -> "Encoder":
        """Fit an encoder. One that will be stored must be given each row's person as `people`, so
        that it holds no rare value and no rare word."""
        weights = np.ones(len(frame)) if weights is None else weights
        features = (
            NumberFeature.fit(values, weights)
            if (is_number_column(values) or is_date_column(values)) and values.notna().any()
            else TextFeature.fit(values, weights, max_levels, people)
            for _, values in structured(frame).items()
        )
        blocks = (Block.fit(frame[name], people) for name in unstructured_columns(frame))
        return cls(tuple(features), tuple(blocks))

    @property
    def coded(self) -> list[NumberFeature | TextFeature]:
        """What each column of the codes is."""
        components = (
            NumberFeature(block.name, 0, 1, False)
            for block in self.blocks
            for _ in block.components.T
        )
        return [*self.features, *components]

    @property
    def vocabulary(self) -> dict[str, tuple[str, ...]]:
        """The values that it tells apart in each category."""
        return {each.name: each.levels for each in self.features if isinstance(each, TextFeature)}

    @property
    def is_text(self) -> list[bool]:
        return [isinstance(feature, TextFeature) for feature in self.coded]

    @property
    def signs(self) -> list[int]:
        """The direction of each column of the codes, which is 0 for a free one."""
        given = dict(self.directions)
        return [given.get(each.name, 0) * isinstance(each, NumberFeature) for each in self.coded]

    @property
    def design_signs(self) -> Indices:
        """The same for each column of the design. The flag for a missing value is free."""
        widths = np.array([each.width for each in self.coded], int)
        signs = np.zeros(widths.sum(), int)
        signs[widths.cumsum() - widths] = self.signs
        return signs

    def matrices(self, frame: pd.DataFrame) -> list[Matrix]:
        return [block.reading.matrix(frame[block.name]) for block in self.blocks]

    def codes(self, frame: pd.DataFrame, matrices: Sequence[Matrix] = ()) -> Floats:
        """Encode each cell as a standardised number, a category's code or NaN: (rows, coded)."""
        codes = np.empty((len(frame), len(self.features)))
        for place, feature in enumerate(self.features):
            codes[:, place] = feature.codes(frame[feature.name])
        if not self.blocks:
            return codes
        pairs = zip(matrices or self.matrices(frame), self.blocks, strict=True)
        return np.hstack([codes, *(matrix @ block.components for matrix, block in pairs)])

    def design(self, codes: Floats) -> sparse.csr_array:
        """Expand codes to a sparse one-hot design, in which many categories cost no memory. Each
        code makes one entry. A missing one is a 1 in its feature's last column, unless that is a
        number with no flag."""
        (rows, count), is_text, missing = codes.shape, np.array(self.is_text, bool), np.isnan(codes)
        widths = np.array([each.width for each in self.coded], np.int32)
        columns = np.zeros(codes.shape, np.int32)
        np.copyto(columns, codes, casting="unsafe", where=is_text & ~missing)
        np.copyto(columns, widths - 1, where=missing)
        columns += widths.cumsum(dtype=np.int32) - widths
        values = np.where(is_text, 1.0, codes)
        np.copyto(values, widths > 1, where=missing)
        row_starts = np.arange(rows + 1, dtype=np.int32) * count
        shape = (rows, int(widths.sum()))
        return sparse.csr_array((values.ravel(), columns.ravel(), row_starts), shape=shape)
