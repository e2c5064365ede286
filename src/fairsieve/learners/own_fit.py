"""Fitting the sources' own parts, on scores from a shared part that has not seen their rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fairsieve.arrays import Floats, Indices
from fairsieve.evaluation.comparison import RowLosses, compare
from fairsieve.groups.means import GroupMeans
from fairsieve.learners.boosting import MORE_ROUNDS_FOR_ALL_ROWS, BoostedTrees, objective_for
from fairsieve.learners.crossfit import FOLDS, TrainingSet
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.glm import Glm, Link
from fairsieve.learners.monotone import tree_constraints
from fairsieve.learners.own import OwnParts, Placed, SourceNames
from fairsieve.learners.stack.additive import fit_additive
from fairsieve.native import load_lightgbm, repeatable
from fairsieve.table.rare import MIN_HOLDERS
from fairsieve.threads import parallel_map

MIN_PEOPLE_FOR_TREES = 150
_SETTINGS = {
    "learning_rate": 0.1,
    "min_data_in_leaf": 2 * MIN_HOLDERS,
    "min_data_per_group": 2 * MIN_HOLDERS,
    "lambda_l2": 5,
    "cat_smooth": 20,
    "feature_fraction": 0.7,
}
_MAX_ROUNDS, _PATIENCE = 300, 8
_LEAST_GAIN = 1.5
"""In standard errors: what a source's trees must gain on rows that they have not seen."""
_NO_INTERCEPT = 1e12
"""A penalty so high that the sources share no intercept, which would be no one's own."""


class FittedOwn(NamedTuple):
    """The own parts, and what they make of the rows that they were fitted on, out of fold."""

    parts: OwnParts
    placed: Placed
    scores: Floats


def fit_own_parts(
    training: TrainingSet, ensemble: Ensemble, out_of_fold: Floats, like: FittedOwn | None = None
) -> FittedOwn | None:
    """The own parts, or None if the rows are not of several sources.

    `out_of_fold` has the ensemble's scores of the rows that it learned from. The trees are those
    of `like`, if that is given, since the learners of one pool differ too little to need their own.
    """
    rows, link = training.given, Link(len(training.target.classes))
    if not rows.has_several_sources:
        return None
    outvoted = ensemble.pool.predict_members(rows.features.iloc[len(training.table) :])
    shared = (
        np.vstack([out_of_fold, ensemble.blend(outvoted)]) if len(outvoted.table) else out_of_fold
    )
    margins = link.margins(shared)
    people = pd.Series(rows.sampling.people).groupby(rows.source_names.to_numpy()).nunique()
    centre = np.average(margins, axis=0, weights=rows.weights)
    _, scale = link.standardisation(rows.outcomes, rows.weights)
    names = tuple(people.index[people >= MIN_HOLDERS])
    if not names:
        return None
    trees = like.parts.trees if like else {}
    parts = OwnParts(link, SourceNames(names), centre, scale, np.empty(0), trees)
    placed = Placed(parts.sources.places(rows.source_names), np.zeros(margins.shape))
    placed = like.placed if like else placed

    # Outvoted rows are scored by the fit on all other rows, and not by a fold's. A slope could tell
    # them by that, so they teach none.
    terms = parts.terms(margins)
    terms[len(out_of_fold) :, 1:] = 0
    design = _design(terms, placed.places, len(names))
    targets, offsets = link.targets(rows.outcomes) / scale, margins / scale + placed.from_trees
    glm = Glm(link, design, targets, rows.weights, offsets, _NO_INTERCEPT)
    # Levels and slopes each have a penalty of their own, which the spread among sources sets.
    linear = fit_additive(glm, np.tile(np.arange(1 + link.width) > 0, len(names)).astype(int))
    coefficients = linear.coefficients.reshape(len(names), -1, link.width)
    if training.table.encoder.directions:  # No slope may turn the shared part round.
        coefficients[:, 1] = coefficients[:, 1].clip(-1)
    parts = replace(parts, coefficients=coefficients)
    if not like:
        linear_margins = link.margins(parts.applied(shared, placed))
        codes = np.vstack([training.table.codes, outvoted.table.codes])
        boosting = _Boosting(training, replace(glm, design=codes, offsets=linear_margins / scale))
        large = people.index[people >= MIN_PEOPLE_FOR_TREES]
        trees, from_trees = boosting.for_each(
            {name: np.flatnonzero(placed.places == names.index(name)) for name in large}
        )
        parts, placed = replace(parts, trees=trees), replace(placed, from_trees=from_trees)
    return FittedOwn(parts, placed, ensemble.bounded(parts.applied(shared, placed)))


def _design(terms: Floats, places: Indices, sources: int) -> sparse.csr_array:
    """Each row's terms, (n, t), in the columns of its source: (n, sources × t)."""
    rows, width = terms.shape
    columns = places.clip(0)[:, None] * width + np.arange(width)
    entries = (terms * (places >= 0)[:, None]).ravel(), columns.ravel(), np.arange(rows + 1) * width
    return sparse.csr_array(entries, shape=(rows, sources * width))


@dataclass(frozen=True)
class _Boosting:
    """Boosting from the margins that the levels and slopes leave."""

    training: TrainingSet
    data: Glm
    """Of all rows. Its design holds their codes, and its offsets those margins."""

    def for_each(self, rows_of: Mapping[str, Indices]) -> tuple[dict[str, BoostedTrees], Floats]:
        """The trees of the sources that gain by them, and all rows' out-of-fold margins."""
        trees, margins = {}, np.zeros(self.data.offsets.shape)
        for name, found in zip(rows_of, parallel_map(self._trees, rows_of.values()), strict=True):
            if found:
                trees[name], margins[rows_of[name]] = found
        return trees, margins

    def _trees(self, rows: Indices) -> tuple[BoostedTrees, Floats] | None:
        lightgbm, data, given = load_lightgbm(), self.data[rows], self.training.given
        link, sampling = data.link, given.sampling[rows]
        settings = _SETTINGS | objective_for(link.classes) | repeatable(self.training.seed)
        settings |= tree_constraints(self.training.table.encoder)
        settings["num_leaves"] = int(np.clip(np.sqrt(len(rows)) / 6, 4, 31))
        dataset = lightgbm.Dataset(
            data.design,
            given.outcomes[rows] if link.classes else data.targets[:, 0],
            weight=data.weights,
            init_score=data.offsets if link.width > 1 else data.offsets[:, 0],
            categorical_feature=np.flatnonzero(self.training.table.encoder.is_text).tolist(),
        )
        folds = sampling.folds(FOLDS, "pool")
        splits = [(np.flatnonzero(folds != n), np.flatnonzero(folds == n)) for n in range(FOLDS)]
        stopping = settings | {"early_stopping_round": _PATIENCE}
        by_fold = lightgbm.cv(stopping, dataset, _MAX_ROUNDS, splits, return_cvbooster=True)
        margins = np.empty(data.offsets.shape)
        for booster, (_, held) in zip(by_fold["cvbooster"].boosters, splits, strict=True):
            margins[held] = BoostedTrees.of(booster).margins(data.design[held])

        without, with_trees = (
            RowLosses(link.losses(data.targets, each), GroupMeans.of_everyone(sampling))
            for each in (data.offsets, data.offsets + margins)
        )
        if compare(without, with_trees).z.item() < _LEAST_GAIN:
            return None
        rounds = round(MORE_ROUNDS_FOR_ALL_ROWS * by_fold["cvbooster"].best_iteration)
        return BoostedTrees.of(lightgbm.train(settings, dataset, max(rounds, 1))), margins
