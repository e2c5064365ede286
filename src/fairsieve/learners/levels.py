"""Each source's level: how much higher its outcomes are than another's, in rows that are alike.

The shared part learns from rows whose levels are taken out. It then cannot mistake a source's level
for the effect of a column, and a minority of sources cannot move its own level.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from fairsieve.arrays import Floats, Indices, sums_by
from fairsieve.learners.glm import Glm, Link
from fairsieve.learners.stack.additive import (
    additive_design,
    families_of,
    fit_additive,
    fit_curves,
)
from fairsieve.learners.views import EncodedFrame
from fairsieve.table.examples import Examples
from fairsieve.table.target import sign_bounds

_ROWS_FOR_A_FULL_SAY = 200
"""A smaller source counts for less in the median level, since its own is mostly shrunk away."""


@dataclass(frozen=True)
class Levels:
    """Each source's margins less those of the median source."""

    link: Link
    names: pd.Index
    values: Floats
    """(sources, k)"""
    bounds: tuple[float, float]
    """The bounds that a quantity keeps when its level is taken out."""

    def of_rows(self, rows: Examples) -> Floats:
        """The level of each row's source, which is 0 for an unknown one: (n, k)."""
        padded = np.vstack([self.values, np.zeros(self.link.width)])
        return padded[self.names.get_indexer(pd.Index(rows.source_names))]

    def removed(self, rows: Examples) -> Examples:
        """The rows as the median source would have given them."""
        return without_levels(rows, self.of_rows(rows), self.link, self.bounds)


def without_levels(
    rows: Examples, levels: Floats, link: Link, bounds: tuple[float, float]
) -> Examples:
    """The rows as if their margins were lower by the `levels` b: (n, k).

    A quantity loses b, within its `bounds`. Classes are weighted, so that any learner can take
    them: weights in proportion to exp(−b_c) move the log odds of class c by −b_c. No weight rises,
    so that no source can amplify its rows by its level.
    """
    if not link.classes:
        return replace(rows, outcomes=np.clip(rows.outcomes - levels[:, 0], *bounds))
    levels = levels * [0, 1] if link.classes == 2 else levels
    return rows.reweighted(np.exp(levels.min(axis=1) - levels[np.arange(len(rows)), rows.outcomes]))


def fit_levels(rows: Examples, table: EncodedFrame, link: Link) -> Levels:
    source_of_row, names = pd.factorize(rows.source_names, sort=True)
    indicators = sparse.eye_array(len(names), format="csr")[source_of_row]
    effects = fit_effects(rows, table, link, indicators)
    values = effects - _median(effects, source_of_row)
    return Levels(link, pd.Index(names), values, sign_bounds(rows.outcomes))


def fit_effects(
    rows: Examples, table: EncodedFrame, link: Link, indicators: sparse.csr_array
) -> Floats:
    """The effects of some indicators, (n, m), in an additive model of all columns: (m, k). They
    share a penalty, and so are shrunk as far as they are small."""
    curves = fit_curves(table.encoder, table.codes)
    design = sparse.hstack([indicators, table.design], format="csr")
    families, count = families_of(table.encoder, curves), indicators.shape[1]
    families = np.r_[np.full(count, families.max(initial=0) + 1), families]
    weights = rows.sampling.scaled(len(rows)).weights
    centre, scale = link.standardisation(rows.outcomes, weights)
    targets = (link.targets(rows.outcomes) - centre) / scale
    zeros = np.zeros(targets.shape)
    glm = Glm(link, additive_design(table.codes, design, curves), targets, weights, zeros)
    return scale * fit_additive(glm, families).coefficients[:count]


def _median(effects: Floats, source_of_row: Indices) -> Floats:
    says = np.minimum(sums_by(source_of_row), _ROWS_FOR_A_FULL_SAY)
    low, high = (
        sign * np.quantile(sign * effects, 0.5, axis=0, weights=says, method="inverted_cdf")
        for sign in (1, -1)
    )
    return np.asarray((low + high) / 2)
