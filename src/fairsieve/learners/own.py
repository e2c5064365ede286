"""Each source's own part: what its rows add to the shared part, for its own scores alone.

With η the shared margins of a row x of the source s, in standard units, its margins become

    η + b_s + (η − η̄) A_s + T_s(x).

The level b_s: (k,) and the slope A_s: (k, k) are shrunk towards 0 as far as the sources are alike.
T_s are small boosted trees, which a source has only if cross-validation supports them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairsieve.arrays import Array, Floats, Indices
from fairsieve.io.spelling import as_text, distinct, value_key
from fairsieve.learners.boosting import BoostedTrees
from fairsieve.learners.glm import Link


@dataclass(frozen=True)
class Placed:
    """Where some rows stand among the own parts."""

    places: Indices
    """The position of each row's source, or -1 if it has no own part: (n,)."""
    from_trees: Floats
    """T_s(x): (n, k)."""

    def __getitem__(self, rows: Array | slice) -> "Placed":
        return Placed(self.places[rows], self.from_trees[rows])


@dataclass(frozen=True)
class SourceNames:
    """Some sources' names, among which rows find theirs, whatever its letter case and spacing."""

    names: tuple[str, ...]

    @cached_property
    def _places(self) -> tuple[dict[str, int], dict[str, int]]:
        """The positions by name, and by each `value_key` that only one name has."""
        keys = pd.Series(list(map(value_key, self.names))).drop_duplicates(keep=False)
        exact = {name: place for place, name in enumerate(self.names)}
        return exact, dict(zip(keys, keys.index, strict=True))

    def places(self, sources: pd.Series) -> Indices:
        """The position of each row's source, or -1."""
        (codes, found), (exact, alike) = distinct(sources), self._places
        places = (exact.get(as_text(name), alike.get(value_key(name), -1)) for name in found)
        return np.array([*places, -1])[codes]

    def matched(self, sources: pd.Series) -> pd.Series:
        """Each row's source as it is spelled here, or an empty text."""
        names = np.array([*self.names, ""], object)[self.places(sources)]
        return pd.Series(names, sources.index, "str")


@dataclass(frozen=True)
class OwnParts:
    """The own parts of S sources."""

    link: Link
    sources: SourceNames
    centre: Floats
    """η̄, in the units of the margins: (k,)."""
    scale: float
    """The standard unit of a quantity. For classes it is 1."""
    coefficients: Floats
    """Each source's level, and below it its slope: (S, 1 + k, k)."""
    trees: Mapping[str, BoostedTrees]

    def place(self, sources: pd.Series, codes: Floats) -> Placed:
        """Find the own parts of rows that the pool's encoder has turned into `codes`."""
        places = self.sources.places(sources)
        from_trees = np.zeros((len(places), self.link.width))
        for name, trees in self.trees.items():
            if (rows := places == self.sources.names.index(name)).any():
                from_trees[rows] = trees.margins(codes[rows])
        return Placed(places, from_trees)

    def terms(self, margins: Floats) -> Floats:
        """What the coefficients multiply, 1 and η − η̄: (n, 1 + k)."""
        return np.column_stack([np.ones(len(margins)), (margins - self.centre) / self.scale])

    def applied(self, shared: Floats, rows: Placed) -> Floats:
        """The scores of these rows, given those of the shared part."""
        margins, added = self.link.margins(shared), rows.from_trees
        for place, term in enumerate(self.terms(margins).T):
            added = added + term[:, None] * self.coefficients[rows.places, place]
        own = self.link.scores(margins + self.scale * added)
        return np.where(rows.places[:, None] < 0, shared, own)

    def rules(self) -> list[str]:
        with_trees = f", and trees for {', '.join(self.trees)}" if self.trees else ""
        return [
            f"add a level and a slope for each of {len(self.sources.names)} sources{with_trees}"
        ]
