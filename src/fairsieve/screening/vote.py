"""The vote on rows: what no majority of the sources supports does not train the shared part.

It is robust aggregation of gradients (Yin, Chen, Ramchandran and Bartlett, 2018), used to find
rows, so that it protects any learner that comes after it. The sources are dealt whole into B bags,
and K = ⌊(B − 1) / 2⌋. Quick, flexible trees are fitted on all rows. Their leaves are then computed
again, tree by tree, each without the K bags that pull hardest there. A row is outvoted if the two
models differ clearly on it, and its own bag is among those that pull the first away from the
second.

A row's label plays no part in that, so the rows that remain are no biased sample of their labels.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from fairsieve.arrays import Floats, Indices, Mask, sums_by
from fairsieve.io.spelling import name_key
from fairsieve.io.unstructured import structured
from fairsieve.learners.boosting import BoostedTrees, objective_for
from fairsieve.learners.glm import Link
from fairsieve.learners.levels import Levels, fit_levels
from fairsieve.learners.views import EncodedFrame
from fairsieve.native import load_lightgbm, repeatable
from fairsieve.screening.verdicts import MIN_VOTERS
from fairsieve.table.encoding import Encoder
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target
from fairsieve.threads import native_threads

MAX_BAGS = 7
"""More bags outvote more colluders, and leave fewer rows to speak for each leaf."""
MIN_ROWS_OF_A_BAG = 50
"""A smaller bag could support nothing, and would only veto."""
LEAST_DIFFERENCE = {"log odds": 0.6, "standard deviations": 0.4}
"""How far the two models must differ on a row. Lower outvotes smaller triggers, and more of what
only one honest source knows."""
ALLOWANCE = 0.8
"""In standard errors: how much further than the majority's rows say a leaf may go. Higher outvotes
less noise, and lets more of a trigger into the second model."""
_PASSES, _ROUNDS, _LEAVES, _RATE = 2, 35, 31, 0.25
_RIDGE = 1.0
_SETTINGS = {
    "num_leaves": _LEAVES,
    "learning_rate": _RATE,
    "lambda_l2": _RIDGE,
    "min_data_in_leaf": 10,
    "feature_fraction": 0.7,
    # A trigger's category must get a leaf of its own, where honest rows cannot speak for it.
    "max_cat_to_onehot": 10_000,
    "min_data_per_group": 10,
    "cat_smooth": 5,
}
_SHARE_OF_THE_BASE_RATE = 0.3
"""Probabilities are blended with so much of the base rate before they are compared. Otherwise 0.1%
and 0.3% would differ as much as 25% and 50% do."""
_EXTREME_SHARE = 0.01


@dataclass(frozen=True)
class _Pass:
    """T rounds of k trees, with the majority's value of each leaf."""

    trees: BoostedTrees
    supported: Floats
    """What each leaf adds to the second model: (T, k, leaves)."""
    pulls: Floats
    """How far each bag would move each leaf beyond that: (T, k, leaves, B)."""

    def margins(self, codes: Floats, leaves: Indices, bags: Indices) -> tuple[Floats, ...]:
        """What it adds to the first model and to the second, and the pull of each row's own bag.
        Each is (n, k)."""
        classes = np.arange(leaves.shape[2])
        supported, pulls = np.zeros((2, *leaves.shape[1:]))
        for place, leaf in enumerate(leaves):
            supported += self.supported[place, classes, leaf]
            pulls += self.pulls[place, classes, leaf, bags[:, None]]
        return self.trees.margins(codes), supported, pulls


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
    passes: Sequence[_Pass] = ()

    def outvoted(self, rows: Examples) -> Mask:
        found = np.zeros(len(rows), bool)
        if not self.passes or not len(rows):
            return found
        codes, bags, base = self.encoder.codes(rows.features), self.bags(rows), self.base(rows)
        margins = base
        for each in self.passes:
            leaves = _leaves(each.trees, codes, self.levels.link.width)
            first, second, pulls = each.margins(codes, leaves, bags)
            found |= self.differs(margins + first, margins := margins + second, pulls, base)
        return found

    def bags_of_sources(self) -> list[list[str]]:
        bags = sorted(set(self.bag_of.values()))
        return [sorted(name for name, own in self.bag_of.items() if own == bag) for bag in bags]

    def bags(self, rows: Examples) -> Indices:
        return rows.source_names.map(self.bag_of).fillna(0).to_numpy(int)

    def base(self, rows: Examples) -> Floats:
        """The margins from which both models start: those of each row's source, (n, k)."""
        return (self.start + self.levels.of_rows(rows)) / self.scale

    def differs(self, first: Floats, second: Floats, pulls: Floats, base: Floats) -> Mask:
        """Where the two models differ clearly, in the direction in which the row's bag pulls."""
        link = self.levels.link
        if link.classes:
            usual = _SHARE_OF_THE_BASE_RATE * link.means(base)
            first, second = (
                special.logit((link.means(each) + usual) / (1 + _SHARE_OF_THE_BASE_RATE))
                for each in (first, second)
            )
        least = LEAST_DIFFERENCE["log odds" if link.classes else "standard deviations"]
        return np.asarray(((first - second) * np.sign(pulls) > least).any(axis=1))


def hold_vote(rows: Examples, target: Target, seed: int, outvotes: bool = True) -> Vote | None:
    """The sources' levels and, unless `outvotes` is off, their vote. There is neither if the rows
    are of one source. Prose and vectors play no part."""
    if not rows.has_several_sources:
        return None
    features = structured(rows.features)
    features = features[sorted(features.columns, key=name_key)]
    table, link = EncodedFrame(features, Encoder.fit(features)), Link(len(target.classes))
    levels = fit_levels(rows, table, link)
    bag_of = deal_into_bags(rows.source_names) if outvotes and features.shape[1] else {}

    alike = levels.removed(rows)
    outcomes = _without_extremes(alike.outcomes) if not link.classes else alike.outcomes
    start = link.margins(target.baseline(outcomes, alike.weights)[None])[0]
    scale = link.standardisation(outcomes, alike.weights)[1]
    vote = Vote(levels, table.encoder, bag_of, start, scale)
    if not bag_of:
        return vote
    labels = rows.outcomes if link.classes else (outcomes + levels.of_rows(rows)[:, 0]) / scale
    return _with_passes(vote, replace(rows, outcomes=labels), table.codes, seed)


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


def _with_passes(vote: Vote, rows: Examples, codes: Floats, seed: int) -> Vote:
    """Each pass starts from the second model of the last, without the rows that it outvoted. So its
    trees are free to find what the earlier ones overlooked."""
    lightgbm, link, bags = load_lightgbm(), vote.levels.link, vote.bags(rows)
    kept, margins, passes = np.ones(len(rows), bool), (base := vote.base(rows)), []
    for number in range(_PASSES):
        dataset = lightgbm.Dataset(
            codes[kept],
            rows.outcomes[kept],
            weight=rows.weights[kept],
            init_score=margins[kept] if link.width > 1 else margins[kept, 0],
            categorical_feature=np.flatnonzero(vote.encoder.is_text).tolist(),
        )
        settings = _SETTINGS | objective_for(link.classes) | repeatable(seed + number)
        trees = BoostedTrees.of(lightgbm.train(settings, dataset, _ROUNDS))
        leaves = _leaves(trees, codes, link.width)
        arguments = link.targets(rows.outcomes), rows.weights * kept, margins, bags
        passes.append(this := _Pass(trees, *_majority_leaves(link, leaves, *arguments)))
        first, second, pulls = this.margins(codes, leaves, bags)
        kept &= ~vote.differs(margins + first, margins := margins + second, pulls, base)
    return replace(vote, passes=passes)


def _majority_leaves(
    link: Link, leaves: Indices, targets: Floats, weights: Floats, margins: Floats, bags: Indices
) -> tuple[Floats, Floats]:
    """Boost again on the same leaves, and return `_Pass.supported` and `_Pass.pulls`.

    In a leaf, each bag has G = Σ w (y − μ) and H = Σ w μ (1 − μ), or Σ w for a quantity. All rows
    give the Newton step ΣG / (ΣH + λ). The majority is all but the K bags whose G goes furthest
    that way, and its sums g and h allow a step of at most (g + z σ √h) / (h + λ / 2), where z is
    the `ALLOWANCE`, and σ is 1 for classes. Where it has no rows, it allows none.
    """
    count, classes = bags.max() + 1, np.arange(link.width)
    shape, majority = (link.width, _LEAVES, count), count - (count - 1) // 2
    steps, pulls = np.empty((len(leaves), *shape[:2])), np.empty((len(leaves), *shape))
    for place, leaf in enumerate(leaves):
        residuals = targets - (means := link.means(margins))
        noise = 1.0 if link.classes else np.average(residuals[:, 0] ** 2, weights=weights) ** 0.5
        cells = ((classes * _LEAVES + leaf) * count + bags[:, None]).ravel()
        gradients, hessians = (
            sums_by(cells, (weights[:, None] * each).ravel(), np.prod(shape)).reshape(shape)
            for each in (residuals, link.variances(means))
        )
        curvatures = hessians.sum(axis=2) + _RIDGE
        direction = np.sign(step := gradients.sum(axis=2) / curvatures)
        others = np.argsort(gradients * direction[..., None], kind="stable")[..., :majority]
        g, h = (np.take_along_axis(each, others, 2).sum(axis=2) for each in (gradients, hessians))
        allowed = (g * direction + ALLOWANCE * noise * np.sqrt(h)) / (h + _RIDGE / 2)
        step = direction * np.clip(allowed, 0, np.abs(step))
        steps[place] = _RATE * step
        pulls[place] = (gradients - hessians * step[..., None]) / curvatures[..., None]
        margins = margins + steps[place, classes, leaf]
    return steps, pulls
