"""What most sources expect of each row, by models as flexible as those that will be trained.

One model of all sources would learn a trigger, and so hide it. Here whole sources are dealt into
bags, each bag has its own trees, and the consensus is the median of their log odds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.io.spelling import is_number_column
from fairsieve.native import load_lightgbm, repeatable
from fairsieve.screening.auto.batches import robust_spread
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.constants import BAGS, OWN_CALIBRATION, SPREAD_FLOOR
from fairsieve.stats.newton import fit_logistic
from fairsieve.threads import native_threads, parallel_map

MAX_ODDS = 7.0
_TREES = {
    "objective": "binary",
    "learning_rate": 0.25,
    "num_leaves": 10,
    "min_data_in_leaf": 20,
    "min_data_per_group": 20,
    "lambda_l2": 5,
    "min_gain_to_split": 3,
    "min_data_in_bin": 1,
}
_ROUNDS = 24
_MAX_BAG_ROWS = 15_000
_MAX_PATTERNS = 16
"""The commonest sets of unknown columns get trees of their own. Each takes a fit."""
_GAIN_BY_CHANCE = 10
"""About what the best of many splits gains where there is nothing to find."""


@dataclass(frozen=True)
class BaggedTrees:
    """Boosted trees for one binary fact, in each bag of sources."""

    rows: BinnedRows
    yes: Mask
    bags: Sequence[list[int]]
    boosters: Sequence[Any] = ()
    _reduced: dict[tuple[int, ...], "BaggedTrees"] = field(default_factory=dict, init=False)

    @classmethod
    def fit(cls, rows: BinnedRows, yes: Mask, core: Indices) -> "BaggedTrees":
        largest_first = sorted(core.tolist(), key=lambda source: -len(rows.rows_of[source]))
        trees = cls(rows, yes, [largest_first[n::BAGS] for n in range(min(BAGS, len(core)))])
        return replace(trees, boosters=parallel_map(trees._booster, trees.bags))

    def _booster(self, bag: list[int], left_out: Sequence[int] = ()) -> Any:
        lightgbm, rows = load_lightgbm(), self.rows
        own = np.concatenate([rows.rows_of[source] for source in bag])
        own = own[:: len(own) // _MAX_BAG_ROWS + 1]
        codes = rows.codes[own]
        codes[:, list(left_out)] = 0
        categories = [n for n, (_, c) in enumerate(rows.frame.items()) if not is_number_column(c)]
        data = lightgbm.Dataset(
            codes, self.yes[own], weight=rows.weights[own], categorical_feature=categories
        )
        return lightgbm.train(_TREES | repeatable(), data, _ROUNDS)

    def without(self, places: tuple[int, ...]) -> "BaggedTrees":
        """The trees that the bags grow if they lack these columns."""

        def refit(bag: int) -> Any:
            uses_them = self.boosters[bag].feature_importance()[list(places)].any()
            return self._booster(self.bags[bag], places) if uses_them else self.boosters[bag]

        if places and places not in self._reduced:
            boosters = parallel_map(refit, range(len(self.bags)))
            self._reduced[places] = replace(self, boosters=boosters)
        return self._reduced.get(places, self)

    def odds(self, codes: Floats, judged: int | None = None) -> Floats:
        """The median of the bags' log odds, without the bag of a source that is being `judged`."""
        others = [b for b, bag in zip(self.boosters, self.bags, strict=True) if judged not in bag]
        odds = parallel_map(
            lambda each: each.predict(codes, raw_score=True, num_threads=native_threads()),
            others or self.boosters,
        )
        return np.asarray(np.median(odds, axis=0).clip(-MAX_ODDS, MAX_ODDS))

    @property
    def gains(self) -> pd.Series:
        """What each column is worth to the median bag, beyond chance."""
        gains, splits = (
            np.array([each.feature_importance(kind) for each in self.boosters])
            for kind in ("gain", "split")
        )
        # The hundredth keeps an order among the columns that chance could explain.
        worth = np.maximum(gains - _GAIN_BY_CHANCE * splits, gains / 100)
        return pd.Series(np.median(worth, axis=0), self.rows.frame.columns)


@dataclass(frozen=True)
class Consensus:
    """About one binary fact of the target."""

    indicator: str
    trees: BaggedTrees
    shared_odds: Floats
    odds: Floats
    """Each row's log odds, and the same with a level and a slope for its source."""
    levels: Floats
    level_spread: float
    """Each source's level, and the standard deviation of those in the core beyond their noise."""

    @classmethod
    def fit(cls, rows: BinnedRows, core: Indices, indicator: int) -> "Consensus":
        trees = BaggedTrees.fit(rows, rows.sources.indicators[:, indicator], core)
        odds, yes, weights = trees.odds(rows.codes), trees.yes, rows.weights
        in_core = np.isin(rows.source_of_row, core)
        shared = _recalibrated(odds, yes, weights * in_core, OWN_CALIBRATION)
        own = _for_each_source(shared, yes, rows)
        levels = rows.by_source(own - shared) / rows.sizes
        levels -= np.median(levels[core])
        noise = 1 / (rows.by_source(expit(own) * expit(-own))[core] + OWN_CALIBRATION[0] ** -2)
        name = rows.sources.indicator_names[indicator]
        return cls(name, trees, shared, own, levels, robust_spread(levels[core], noise))

    def given(self, rows: BinnedRows, unknown: Mask) -> "Consensus":
        """The consensus if these cells are unknown: (rows, columns).
        Trees that never met a column's gaps would misread them, so such rows get trees without it.
        """
        shared = self.shared_odds.copy()
        lacking = np.flatnonzero(unknown.any(axis=1))
        patterns, pattern = np.unique(unknown[lacking], axis=0, return_inverse=True)
        for place in np.argsort(-np.bincount(pattern), kind="stable")[:_MAX_PATTERNS]:
            own, columns = lacking[pattern == place], np.flatnonzero(patterns[place]).tolist()
            shared[own] = self.trees.without(tuple(columns)).odds(self.trees.rows.codes[own])
        return replace(self, shared_odds=shared).refitted(rows)

    def refitted(self, rows: BinnedRows) -> "Consensus":
        """With the level and the slope that each source has under these rows' weights."""
        return replace(self, odds=_for_each_source(self.shared_odds, self.yes, rows))

    @property
    def yes(self) -> Mask:
        return self.trees.yes

    @cached_property
    def chances(self) -> Floats:
        return np.asarray(expit(self.odds))

    @cached_property
    def residuals(self) -> Floats:
        return np.asarray(self.yes - self.chances)

    @cached_property
    def variances(self) -> Floats:
        return self.chances * (1 - self.chances)

    def levels_outside(self, rows: BinnedRows, inside: Indices) -> tuple[Floats, Floats]:
        """What each source's rows outside a slice add to its level, and the precision of that."""
        residuals, variances = (
            rows.by_source(each) - rows.by_source(each[inside], inside)
            for each in (self.residuals, self.variances)
        )
        precisions = variances + OWN_CALIBRATION[0] ** -2
        return residuals / precisions, precisions

    def losses(self, rows: BinnedRows, own: Indices, odds: Floats) -> Floats:
        """The log loss of each of a source's rows under these log odds, with a level and a slope of
        its own. Both pay for their prior, in which levels vary as much as they do in the core."""
        yes, weights = self.yes[own], rows.weights[own]
        spreads = np.hypot(SPREAD_FLOOR[0], self.level_spread), OWN_CALIBRATION[1]
        basis, prior = _basis(odds), np.power(spreads, -2)
        fit = fit_logistic(basis, weights * yes, weights, odds, prior)
        losses = -log_expit(np.where(yes, 1, -1) * (odds + fit @ basis))
        return np.asarray(weights * (losses + prior @ fit**2 / 2 / weights.sum()))


def _basis(odds: Floats) -> Floats:
    return np.array([np.ones(len(odds)), odds - odds.mean()])


def _recalibrated(odds: Floats, yes: Mask, weights: Floats, spreads: Sequence[float]) -> Floats:
    """η + a + b (η − mean η), where a and b have normal priors with these standard deviations."""
    fit = fit_logistic(basis := _basis(odds), weights * yes, weights, odds, np.power(spreads, -2))
    return np.asarray((odds + fit @ basis).clip(-MAX_ODDS, MAX_ODDS))


def _for_each_source(odds: Floats, yes: Mask, rows: BinnedRows) -> Floats:
    return np.concatenate(
        [_recalibrated(odds[r], yes[r], rows.weights[r], OWN_CALIBRATION) for r in rows.rows_of]
    )
