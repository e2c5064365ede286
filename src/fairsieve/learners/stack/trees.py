"""The stack's boosted trees. Quick pilots choose their size and their pace."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fairsieve.arrays import Array, Floats, Indices, Mask
from fairsieve.learners.boosting import MORE_ROUNDS_FOR_ALL_ROWS, BoostedTrees, objective_for
from fairsieve.learners.glm import Link
from fairsieve.learners.monotone import tree_constraints
from fairsieve.learners.stack.rates import Centring, Rates, RateSums
from fairsieve.native import load_lightgbm, repeatable
from fairsieve.table.encoding import Encoder
from fairsieve.table.weights import Sampling
from fairsieve.workers import workers

Settings = dict[str, Any]

_SETTINGS = {
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 5,
    "min_data_in_leaf": 10,
    "cat_smooth": 20,
    "cat_l2": 20,
    "min_data_per_group": 50,
}
_CHOSEN = ("objective", "num_class", "num_leaves", "learning_rate", "feature_fraction")
_PILOT_RATE, _SLOWEST_RATE = 0.2, 0.03
MAX_ROUNDS = 500
"""The most rounds of boosting in a fold. It bounds the time that a prediction takes."""
_PATIENCE = 2.0
"""Boosting stops after this many rounds, over the learning rate, without a gain."""
_WANTED_ROUNDS = 300
_MANY_ROWS = 20_000
"""Beyond these, slow learning gains less and costs more, so fewer rounds are wanted."""


@dataclass(frozen=True)
class Trees:
    """Boosted trees, with the target encodings that they read beside the codes."""

    rates: tuple[Rates, ...]
    boosted: BoostedTrees

    def inputs(self, codes: Floats) -> Floats:
        return np.hstack([codes, *(each(codes) for each in self.rates)])

    def margins(self, codes: Floats) -> Floats:
        return self.boosted.margins(self.inputs(codes))

    def settings(self) -> tuple[Settings, int]:
        """The settings that the trees were grown with, and their number of rounds."""
        booster = self.boosted.booster
        return {
            key: booster.params[key] for key in (*_SETTINGS, *_CHOSEN)
        }, booster.current_iteration()


def categories_of(encoder: Encoder, rates: tuple[Rates, ...]) -> list[int]:
    """The columns that LightGBM treats as categories. A column of many codes stays as a number,
    since neighbouring codes are often related."""
    return sorted({*np.flatnonzero(encoder.is_text).tolist()} - {each.column for each in rates})


@dataclass(frozen=True)
class _Fold:
    """Rows to learn from and, in a fold, rows that say when to stop."""

    encoder: Encoder
    rates: tuple[Rates, ...]
    known: tuple[Floats, Array, Floats]
    held: tuple[Floats, Array, Floats]

    def train(self, settings: Settings, rounds: int) -> Any:
        lightgbm = load_lightgbm()

        def dataset(columns: Floats, outcomes: Array, weights: Floats, like: Any = None) -> Any:
            categories = categories_of(self.encoder, self.rates)
            return lightgbm.Dataset(
                columns, outcomes, like, weights, categorical_feature=categories
            )

        known, settings = dataset(*self.known), {**settings, **repeatable(settings["seed"])}
        settings |= tree_constraints(self.encoder, self.known[0].shape[1])
        if not len(self.held[0]):
            return lightgbm.train(settings, known, rounds)
        settings["early_stopping_round"] = round(_PATIENCE / settings["learning_rate"])
        return lightgbm.train(settings, known, rounds, [dataset(*self.held, known)])


def cross_fit_trees(
    encoder: Encoder,
    codes: Floats,
    outcomes: Array,
    sampling: Sampling,
    folds: Indices,
    link: Link,
    seed: int,
    like: Trees | None = None,
) -> tuple[Trees, Floats]:
    """The trees of all rows, and out-of-fold margins. Their size and pace are those of `like`,
    if that is given."""

    def fold_data(held: Mask) -> _Fold:
        known, weights = ~held, sampling.weights
        targets = link.targets(outcomes[known])
        centred = Centring.of(targets, weights[known])(targets)
        sums = RateSums.of(encoder, codes[known], centred, sampling[known])
        rates, unseen = sums.rates(), sums.unseen(codes[known], sampling[known])
        others = np.hstack([codes[held], *(each(codes[held]) for each in rates)])
        return _Fold(
            encoder,
            rates,
            (np.hstack([codes[known], *unseen]), outcomes[known], weights[known]),
            (others, outcomes[held], weights[held]),
        )

    held_rows = [folds == fold for fold in np.unique(folds)]
    settings = objective_for(link.classes) | {"seed": seed}
    if like:
        settings = like.settings()[0] | settings
    else:
        settings = _tuned_settings(fold_data(held_rows[0]), settings)

    def in_fold(held: Mask) -> tuple[int, Floats]:
        booster = (own := fold_data(held)).train(settings, MAX_ROUNDS)
        return booster.best_iteration, BoostedTrees.of(booster).margins(own.held[0])

    def on_all_rows(rounds: int) -> Trees:
        everyone = fold_data(np.zeros(len(codes), bool))
        return Trees(everyone.rates, BoostedTrees.of(everyone.train(settings, rounds)))

    # Two folds settle the rounds, so that the trees of all rows can grow beside the other folds'.
    first = workers().map(in_fold, held_rows[:2])
    rounds = round(MORE_ROUNDS_FOR_ALL_ROWS * float(np.mean([each for each, _ in first])))
    jobs: list[Any] = [partial(on_all_rows, rounds), *(partial(in_fold, n) for n in held_rows[2:])]
    trees, *others = workers().map(lambda job: job(), jobs)
    margins = np.empty((len(codes), link.width))
    for held, (_, own) in zip(held_rows, [*first, *others], strict=True):
        margins[held] = own
    return trees, margins


def _tuned_settings(fold_data: _Fold, settings: Settings) -> Settings:
    """The better of small and large trees, at a rate that should take the wanted rounds."""
    rows, columns = fold_data.known[0].shape
    leaves = int(np.clip(np.sqrt(rows) / 10, 4, 32))
    common = _SETTINGS | settings | {"feature_fraction": min(0.4 + 2 / columns, 1)}
    options = [common | {"num_leaves": each} for each in (leaves, 3 * leaves)]

    def pilot(option: Settings) -> tuple[float, int]:
        booster = fold_data.train(option | {"learning_rate": _PILOT_RATE}, _WANTED_ROUNDS)
        (loss,) = booster.best_score["valid_0"].values()
        return loss, booster.best_iteration

    pilots = workers().map(pilot, options)
    (_, rounds), best = min(pilots), options[pilots.index(min(pilots))]
    wanted = _WANTED_ROUNDS * np.clip(np.sqrt(_MANY_ROWS / rows), 0.4, 1)
    rate = float(np.clip(_PILOT_RATE * rounds / wanted, _SLOWEST_RATE, _PILOT_RATE))
    return best | {"learning_rate": rate}
