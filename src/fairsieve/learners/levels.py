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
from fairsieve.learners.views import EncodedFrame, Parts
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
        """The rows as the median source would have given them.

        A quantity loses its source's level b. Classes are weighted, so that any learner can take
        them: weights in proportion to exp(−b_c) move the log odds of class c by −b_c. No weight
        rises, so that no source can amplify its rows by its level.
        """
        levels = self.of_rows(rows)
        if not self.link.classes:
            return replace(rows, outcomes=np.clip(rows.outcomes - levels[:, 0], *self.bounds))
        if self.link.classes == 2:
            levels = levels * [0, 1]
        factors = np.exp(levels.min(axis=1) - levels[np.arange(len(rows)), rows.outcomes])
        return replace(rows, sampling=replace(rows.sampling, weights=rows.weights * factors))


def fit_levels(rows: Examples, table: EncodedFrame, link: Link) -> Levels:
    """The sources' effects in an additive model of all columns, which shrinks them as far as they
    are alike."""
    source_of_row, names = pd.factorize(rows.source_names, sort=True)
    curves = fit_curves(table.encoder, table.codes)
    indicators = sparse.eye_array(len(names), format="csr")[source_of_row]
    columns = additive_design(Parts(table.codes, table.design, []), curves)
    families = families_of(table.encoder, curves)
    families = np.r_[families, np.full(len(names), families.max(initial=0) + 1)]

    centre, scale = link.standardisation(rows.outcomes, rows.weights)
    targets = (link.targets(rows.outcomes) - centre) / scale
    design = sparse.hstack([columns, indicators], format="csr")
    glm = Glm(link, design, targets, rows.weights, np.zeros(targets.shape))
    effects = scale * fit_additive(glm, families).coefficients[-len(names) :]
    values = effects - _median(effects, source_of_row)
    return Levels(link, pd.Index(names), values, sign_bounds(rows.outcomes))


def _median(effects: Floats, source_of_row: Indices) -> Floats:
    says = np.minimum(sums_by(source_of_row), _ROWS_FOR_A_FULL_SAY)
    low, high = (
        sign * np.quantile(sign * effects, 0.5, axis=0, weights=says, method="inverted_cdf")
        for sign in (1, -1)
    )
    return np.asarray((low + high) / 2)
