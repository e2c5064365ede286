"""The vote on rows: what no majority of the sources supports does not train the shared part.

It is robust aggregation of gradients (Yin, Chen, Ramchandran and Bartlett, 2018), used to find
rows, so that it protects any learner that comes after it. The sources are dealt whole into B bags,
and K = ⌊(B − 1) / 2⌋. Quick, flexible trees are fitted on all rows. Their leaves are then computed
again, tree by tree, each without the K bags that pull hardest there. A row is outvoted if the two
models differ clearly on it, and its own bag is among those that pull the first away from the
second.

Each row is judged by models of other folds' rows. Its own label so plays no part, and the rows that
remain are no biased sample of their labels.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
import pandas as pd
from scipy import special

from fairsieve.arrays import Floats, Indices, Mask, sums_by
from fairsieve.learners.boosting import BoostedTrees, objective_for
from fairsieve.learners.glm import Link
from fairsieve.learners.levels import Levels, fit_levels
from fairsieve.learners.views import plainly_encoded
from fairsieve.native import load_lightgbm, repeatable
from fairsieve.screening.verdicts import MIN_VOTERS
from fairsieve.table.encoding import Encoder
from fairsieve.table.examples import Examples
from fairsieve.table.hashing import combined, deal, row_hashes
from fairsieve.table.target import Target
from fairsieve.threads import native_threads, parallel_map
from fairsieve.workers import workers

MAX_BAGS = 7
"""More bags outvote more colluders, and leave fewer rows to speak for each leaf."""
MIN_ROWS_OF_A_BAG = 50
"""A smaller bag could support nothing, and would only veto."""
CLEAR_DIFFERENCE = {"log odds": 0.5, "standard deviations": 0.35}
"""A row on which the two models differ by more is outvoted. Lower outvotes smaller triggers, and
more of what only one honest source knows."""
USUAL_SHARE = 0.01
"""A difference or a pull is unusual if only this share of the median bag's rows has it. Half of a
clear difference is enough if it is unusual, and a fifth under an unusual pull."""
ALLOWANCE = 0.8
"""In standard errors: how much further than the majority's rows say a leaf may go. Higher outvotes
less noise, and lets more of a trigger into the second model."""
_FOLDS, _ROUNDS, _LEAVES, _RATE = 3, 40, 31, 0.25
_RIDGE = 1.0
_SETTINGS = {
    "num_leaves": _LEAVES,
    "learning_rate": _RATE,
    "lambda_l2": _RIDGE,
    "min_data_in_leaf": 5,
    "feature_fraction": 0.7,
    # A trigger's category must get a leaf of its own, where honest rows cannot speak for it.
    "max_cat_to_onehot": 10_000,
    "min_data_per_group": 5,
    "cat_smooth": 5,
}
_SHARE_OF_THE_BASE_RATE = 0.3
"""Probabilities are blended with so much of the base rate before they are compared. Otherwise 0.1%
and 0.3% would differ as much as 25% and 50% do."""
_EXTREME_SHARE = 0.01


@dataclass(frozen=True)
class _Models:
    """The two models of one fold: T rounds of k trees, and the majority's value of each leaf."""

    trees: BoostedTrees
    fitted: Floats
    supported: Floats
    """What each leaf adds to the first model, and to the second: (T, k, leaves)."""
    pulls: Floats
    """How far each bag would move each leaf beyond that: (T, k, leaves, B)."""

    def margins(self, codes: Floats, bags: Indices) -> tuple[Floats, Floats, Floats]:
        """What the first model and the second add to some rows' margins, and the pull of each
        row's own bag. Each is (n, k)."""
        classes = np.arange(self.supported.shape[1])
        fitted, supported, pulls = np.zeros((3, len(codes), len(classes)))
        for place, leaf in enumerate(_leaves(self.trees, codes, len(classes))):
            fitted += self.fitted[place, classes, leaf]
            supported += self.supported[place, classes, leaf]
            pulls += self.pulls[place, classes, leaf, bags[:, None]]
        return fitted, supported, pulls


def _leaves(trees: BoostedTrees, codes: Floats, width: int) -> Indices:
    """The leaf of each row in each tree: (T, n, k)."""
    found = trees.booster.predict(codes, pred_leaf=True, num_threads=native_threads())
    return np.ascontiguousarray(found.reshape(len(codes), -1, width).transpose(1, 0, 2), np.int8)


@dataclass(frozen=True)
class Vote:
    """What the sources' rows have settled. It can judge further rows of the same sources."""

    levels: Levels
    encoder: Encoder
    bag_of: Mapping[str, int]
    """It is empty if there were too few sources for a vote."""
    start: Floats
    """The margins of the median source's mean outcome: (k,)."""
    scale: float
    """The unit in which the trees measure a quantity."""
    salt: int
    """It follows from all rows, so that whoever made some cannot choose their folds."""
    models: Sequence[_Models] = ()
    """For each fold, those of the other folds' rows."""
    usual: tuple[float, float] = np.inf, np.inf
    """The difference and the pull that only the `USUAL_SHARE` of the median bag's rows exceed."""

    def outvoted(self, rows: Examples) -> Mask:
        """Where the models differ clearly, or differ at all under an unusual pull."""
        (differences, pulls), (usual_difference, usual_pull) = self.dissent(rows), self.usual
        clear = CLEAR_DIFFERENCE["log odds" if self.levels.link.classes else "standard deviations"]
        is_pulled = (pulls > usual_pull) & (differences > clear / 5)
        return np.asarray(is_pulled | (differences > np.clip(usual_difference, clear / 2, clear)))

    def dissent(self, rows: Examples) -> Floats:
        """How far the first model goes beyond the second, the way that each row's bag pulls, and
        the size of that pull: (2, n). Both are of the class in which it goes furthest."""
        found = np.zeros((2, len(rows)))
        if not self.models or not len(rows):
            return found
        codes, bags, base = self.encoder.codes(rows.features), self.bags(rows), self.base(rows)
        folds = self.folds(rows, codes)

        def judge(fold: int) -> None:
            own = folds == fold
            first, second, pulls = self.models[fold].margins(codes[own], bags[own])
            beyond = self._differences(base[own], first, second) * np.sign(pulls)
            furthest = np.arange(len(beyond)), beyond.argmax(axis=1)
            found[:, own] = beyond[furthest], np.abs(pulls[furthest])

        parallel_map(judge, np.unique(folds).tolist())
        return found

    def folds(self, rows: Examples, codes: Floats) -> Indices:
        """Folds are of rows and not of people, or one ID could hide a trigger in a single fold."""
        keys = combined(rows.sampling.people, row_hashes(pd.DataFrame(codes).rename(columns=str)))
        return deal(keys, _FOLDS, f"vote {self.salt}")

    def bags_of_sources(self) -> list[list[str]]:
        bags = sorted(set(self.bag_of.values()))
        return [sorted(name for name, own in self.bag_of.items() if own == bag) for bag in bags]

    def bags(self, rows: Examples) -> Indices:
        source, names = pd.factorize(rows.source_names)
        return np.array([self.bag_of.get(name, 0) for name in names], int)[source]

    def base(self, rows: Examples) -> Floats:
        """The margins from which both models start: those of each row's source, (n, k)."""
        return (self.start + self.levels.of_rows(rows)) / self.scale

    def _differences(self, base: Floats, first: Floats, second: Floats) -> Floats:
        link = self.levels.link
        if link.classes:
            usual = _SHARE_OF_THE_BASE_RATE * link.means(base)
            first, second = (
                special.logit((link.means(base + each) + usual) / (1 + _SHARE_OF_THE_BASE_RATE))
                for each in (first, second)
            )
        return first - second


def hold_vote(rows: Examples, target: Target, seed: int, outvotes: bool = True) -> Vote | None:
    """The sources' levels and, unless `outvotes` is off, their vote. There is neither if the rows
    are of one source. Prose and vectors play no part."""
    if not rows.has_several_sources:
        return None
    table, link = plainly_encoded(rows), Link(len(target.classes))
    levels = fit_levels(rows, table, link)
    bag_of = deal_into_bags(rows.source_names) if outvotes and table.encoder.features else {}

    alike = levels.removed(rows)
    outcomes = _without_extremes(alike.outcomes) if not link.classes else alike.outcomes
    start = link.margins(target.baseline(outcomes, alike.weights)[None])[0]
    scale = link.standardisation(outcomes, alike.weights)[1]
    vote = Vote(levels, table.encoder, bag_of, start, scale, int(rows.sampling.people.sum()))
    if not bag_of:
        return vote
    labels = rows.outcomes if link.classes else (outcomes + levels.of_rows(rows)[:, 0]) / scale
    models = _fit_models(vote, replace(rows, outcomes=labels), table.codes, seed)
    vote = replace(vote, models=models)
    by_bag = pd.DataFrame(vote.dissent(rows).T).groupby(vote.bags(rows)).quantile(1 - USUAL_SHARE)
    difference, pull = by_bag.median()
    return replace(vote, usual=(difference, pull))


def _without_extremes(values: Floats) -> Floats:
    """An honest long tail must not be outvoted, or the shared part would predict too little."""
    low, high = np.quantile(values, [_EXTREME_SHARE, 1 - _EXTREME_SHARE])
    return values.clip(low, high) if low < high else values


def deal_into_bags(sources: pd.Series) -> dict[str, int]:
    """Each source's bag, in as many bags as can each be filled. The largest source goes first, and
    each goes into the emptiest bag. With too few bags for a majority, no source has one."""
    sizes = sources.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    for count in range(min(MAX_BAGS, len(sizes)), MIN_VOTERS - 1, -1):
        totals, bag_of = np.zeros(count), {}
        for name, size in sizes.items():
            bag_of[str(name)] = emptiest = int(totals.argmin())
            totals[emptiest] += size
        if totals.min() >= MIN_ROWS_OF_A_BAG:
            return bag_of
    return {}


def _fit_models(vote: Vote, rows: Examples, codes: Floats, seed: int) -> list[_Models]:
    lightgbm, link, folds = load_lightgbm(), vote.levels.link, vote.folds(rows, codes)
    bags, base, targets = vote.bags(rows), vote.base(rows), link.targets(rows.outcomes)

    def without(fold: int) -> _Models:
        known = folds != fold
        dataset = lightgbm.Dataset(
            codes[known],
            rows.outcomes[known],
            weight=rows.weights[known],
            init_score=base[known] if link.width > 1 else base[known, 0],
            categorical_feature=np.flatnonzero(vote.encoder.is_text).tolist(),
        )
        settings = _SETTINGS | objective_for(link.classes) | repeatable(seed + fold)
        trees = BoostedTrees.of(lightgbm.train(settings, dataset, _ROUNDS))
        leaves = _leaves(trees, codes[known], link.width)
        arguments = targets[known], rows.weights[known], base[known], bags[known]
        majority = _majority_leaves(link, leaves, *arguments, bags.max() + 1)
        return _Models(trees, _leaf_values(trees, link.width), *majority)

    return workers().map(without, range(_FOLDS))


def _leaf_values(trees: BoostedTrees, width: int) -> Floats:
    """(T, k, leaves). Adding these up spares a second walk down the trees."""
    listed = [line.split() for line in re.findall("^leaf_value=(.*)", trees.text, re.MULTILINE)]
    padded = [own + ["0"] * (_LEAVES - len(own)) for own in listed]
    return np.array(padded, float).reshape(-1, width, _LEAVES)


def _majority_leaves(
    link: Link,
    leaves: Indices,
    targets: Floats,
    weights: Floats,
    margins: Floats,
    bags: Indices,
    count: int,
) -> tuple[Floats, Floats]:
    """Boost again on the same leaves, and return `_Models.supported` and `_Models.pulls`.

    In a leaf, each bag has G = Σ w (y − μ) and H = Σ w μ (1 − μ), or Σ w for a quantity. All rows
    give the Newton step ΣG / (ΣH + λ). The majority is all but the K bags whose G goes furthest
    that way, and its sums g and h allow a step of at most (g + z σ √h) / (h + λ / 2), where z is
    the `ALLOWANCE`, and σ is 1 for classes. Where it has no rows, it allows none. It may also go
    back, or a minority that keeps pulling would gain by every leaf in which noise is on its side.
    """
    classes = np.arange(link.width)
    shape, majority = (link.width, _LEAVES, count), count - (count - 1) // 2
    steps, pulls = np.empty((len(leaves), *shape[:2])), np.empty((len(leaves), *shape))
    for place, leaf in enumerate(leaves):
        residuals = targets - (means := link.means(margins))
        noise = 1.0 if link.classes else np.average(residuals[:, 0] ** 2, weights=weights) ** 0.5
        cells = ((classes * _LEAVES + leaf) * count + bags[:, None]).ravel()
        gradients, hessians = (
            sums_by(cells, (weights[:, None] * each).ravel(), prod(shape)).reshape(shape)
            for each in (residuals, link.variances(means))
        )
        curvatures = hessians.sum(axis=2) + _RIDGE
        direction = np.sign(step := gradients.sum(axis=2) / curvatures)
        others = np.argsort(gradients * direction[..., None], kind="stable")[..., :majority]
        g, h = (np.take_along_axis(each, others, 2).sum(axis=2) for each in (gradients, hessians))
        allowed = (g * direction + ALLOWANCE * noise * np.sqrt(h)) / (h + _RIDGE / 2)
        step = direction * np.clip(allowed, -np.abs(step), np.abs(step))
        steps[place] = _RATE * step
        pulls[place] = (gradients - hessians * step[..., None]) / curvatures[..., None]
        margins = margins + steps[place, classes, leaf]
    return steps, pulls
