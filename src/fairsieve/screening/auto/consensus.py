"""What most sources expect of each row, by models as flexible as those that will be trained.

One model of all sources would learn a trigger, and so hide it. Here whole sources are dealt into
bags, each bag has its own trees, and the consensus is the median of their log odds.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

from fairsieve.arrays import Floats, Indices, Mask
from fairsieve.io.spelling import is_number_column
from fairsieve.native import load_lightgbm, repeatable
from fairsieve.screening.auto.binned import BinnedRows
from fairsieve.screening.auto.constants import BAGS, OWN_CALIBRATION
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
_GAIN_BY_CHANCE = 10
"""About what the best of many splits gains where there is nothing to find."""


@dataclass(frozen=True)
class Consensus:
    """About one binary fact of the target."""

    indicator: str
    yes: Mask
    shared_odds: Floats
    odds: Floats
    """Each row's log odds, and the same with a level and a slope for its source."""
    gains: pd.Series
    """What each column is worth to the median bag, beyond chance."""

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


def fit_consensus(rows: BinnedRows, core: Indices, indicator: int) -> Consensus:
    lightgbm, yes, frame = load_lightgbm(), rows.sources.indicators[:, indicator], rows.frame
    codes = (rows.conditions.bins - rows.conditions.bins.min(axis=0)).astype(np.float32)
    categories = [place for place, name in enumerate(frame) if not is_number_column(frame[name])]
    largest_first = sorted(core.tolist(), key=lambda source: -len(rows.rows_of[source]))

    def fit(bag: list[int]) -> tuple[Floats, Floats]:
        own = np.concatenate([rows.rows_of[source] for source in bag])
        own = own[:: len(own) // _MAX_BAG_ROWS + 1]
        data = lightgbm.Dataset(
            codes[own], yes[own], weight=rows.weights[own], categorical_feature=categories
        )
        trees = lightgbm.train(_TREES | repeatable(), data, _ROUNDS)
        odds = trees.predict(codes, raw_score=True, num_threads=native_threads())
        gains, splits = map(trees.feature_importance, ("gain", "split"))
        # The hundredth keeps an order among the columns that chance could explain.
        return odds, np.maximum(gains - _GAIN_BY_CHANCE * splits, gains / 100)

    bags = [largest_first[place::BAGS] for place in range(min(BAGS, len(core)))]
    odds, gains = (np.median(each, axis=0) for each in zip(*parallel_map(fit, bags), strict=True))
    in_core = rows.weights * np.isin(rows.source_of_row, core)
    shared = _recalibrated(odds.clip(-MAX_ODDS, MAX_ODDS), yes, in_core, [np.arange(len(yes))])
    odds = _recalibrated(shared, yes, rows.weights, rows.rows_of)
    name = rows.sources.indicator_names[indicator]
    return Consensus(name, yes, shared, odds, pd.Series(gains, frame.columns))


def _recalibrated(odds: Floats, yes: Mask, weights: Floats, parts: list[Indices]) -> Floats:
    """η + a + b (η − mean η), with an a and a b for each part of the rows, under a prior."""
    basis, prior = np.array([np.ones(len(odds)), odds - odds.mean()]), np.power(OWN_CALIBRATION, -2)
    fitted, positives = odds.copy(), weights * yes
    for rows in parts:
        own = basis.take(rows, axis=1)
        fitted[rows] += fit_logistic(own, positives[rows], weights[rows], odds[rows], prior) @ own
    return fitted.clip(-MAX_ODDS, MAX_ODDS)
