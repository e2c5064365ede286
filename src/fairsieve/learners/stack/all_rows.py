"""The stack's trees, grown again on more rows than fit in one place.

A sample has settled the encoder, the trees' size and pace, and the stack's other parts. The rows
come in lots, each of which is loaded where it is needed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fairsieve.arrays import Floats
from fairsieve.learners.boosting import BoostedTrees
from fairsieve.learners.crossfit import TrainingSet
from fairsieve.learners.stack.model import Stack
from fairsieve.learners.stack.rates import Centring, RateSums
from fairsieve.learners.stack.trees import MAX_ROUNDS, Settings, Trees, categories_of
from fairsieve.native import load_lightgbm, repeatable
from fairsieve.table.examples import Examples
from fairsieve.workers import workers

_GROWTH = 0.25
"""Rounds grow with this power of the rows, up to twice a fold's most."""
_GUIDE_ROWS = 50_000


class Lot(NamedTuple):
    columns: Floats
    labels: Floats
    weights: Floats


@dataclass(frozen=True)
class Course:
    """All that boosting needs, in a form that is small enough to send."""

    settings: Settings
    rounds: int
    categories: list[int]
    lots: Sequence[Callable[[], Lot]]
    sizes: Sequence[int]
    guide: Floats
    """Columns of a random sample of all rows, which show where their bins should be."""


Boost = Callable[[Course], BoostedTrees]


def regrown(
    stack: Stack, sample: TrainingSet, lots: Sequence[Callable[[], Examples]], boost: Boost
) -> Stack:
    assert stack.trees
    encoder, link, outcomes = sample.table.encoder, stack.link, sample.examples.outcomes
    centre, scale = link.standardisation(outcomes, weights := sample.examples.sampling.weights)
    centring = Centring.of((link.targets(outcomes) - centre) / scale, weights)

    def tally(lot: Callable[[], Examples]) -> tuple[RateSums, int, float]:
        rows = lot()
        targets = centring((link.targets(rows.outcomes) - centre) / scale)
        sums = RateSums.of(encoder, encoder.codes(rows.features), targets, rows.sampling)
        return sums, len(rows), float(rows.sampling.weights.sum())

    by_lot, sizes, totals = zip(*workers().map(tally, lots), strict=True)
    mean_weight = sum(totals) / sum(sizes)
    sums = RateSums.total(by_lot, mean_weight)

    def encoded(lot: Callable[[], Examples]) -> Lot:
        codes = encoder.codes((rows := lot()).features)
        columns = np.hstack([codes, *sums.unseen(codes, rows.sampling)], dtype=np.float32)
        labels = (rows.outcomes - centre) / scale
        return Lot(columns, *np.array([labels, rows.sampling.weights / mean_weight], np.float32))

    settings, rounds = stack.trees.settings()
    more = min(rounds * (sum(sizes) / len(outcomes)) ** _GROWTH, 2 * MAX_ROUNDS)
    guide = sample.examples[np.arange(0, len(outcomes), len(outcomes) // _GUIDE_ROWS + 1)]
    course = Course(
        settings | {"seed": sample.seed},
        round(more),
        categories_of(encoder, sums.rates()),
        [partial(encoded, lot) for lot in lots],
        sizes,
        encoded(lambda: guide).columns,
    )
    return replace(stack, trees=Trees(sums.rates(), boost(course)))


def boost_here(course: Course, threads: int) -> BoostedTrees:
    """On one machine. Each lot is binned as it is loaded, so a cell takes one byte of memory."""
    lightgbm, ends = load_lightgbm(), np.cumsum(course.sizes)
    labels, weights = np.empty((2, ends[-1]), np.float32)

    class Rows(lightgbm.Sequence):  # type: ignore[name-defined]
        def __init__(self, place: int) -> None:
            self.place, self.batch_size = place, course.sizes[place]

        def __len__(self) -> int:
            return self.batch_size

        def __getitem__(self, rows: Any) -> Floats:
            own = slice(ends[self.place] - len(self), ends[self.place])
            columns, labels[own], weights[own] = course.lots[self.place]()
            return np.asarray(columns[rows])

    settings = course.settings | repeatable(course.settings["seed"]) | {"num_threads": threads}
    options = {"categorical_feature": course.categories, "params": settings}
    guide = lightgbm.Dataset(course.guide, **options)
    data = lightgbm.Dataset(list(map(Rows, range(len(ends)))), reference=guide, **options)
    data.construct().set_label(labels).set_weight(weights)
    return BoostedTrees.of(lightgbm.train(settings, data, course.rounds))
