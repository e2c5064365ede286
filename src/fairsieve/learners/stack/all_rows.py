"""The stack's trees, grown again on more rows than fit in one place.

A sample has settled the encoder, the trees' size and pace, and the stack's other parts. The rows
come in batches, each of which is loaded where it is needed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fairsieve.arrays import Floats
from fairsieve.learners.boosting import BoostedTrees
from fairsieve.learners.crossfit import TrainingSet
from fairsieve.learners.monotone import tree_constraints
from fairsieve.learners.stack.model import Stack
from fairsieve.learners.stack.rates import Centring, RateSums
from fairsieve.learners.stack.trees import MAX_ROUNDS, Settings, Trees, categories_of
from fairsieve.native import load_lightgbm, repeatable
from fairsieve.table.examples import Examples
from fairsieve.workers import workers

_GROWTH = 0.25
"""Rounds grow with this power of the rows, up to twice a fold's most."""
_BIN_SAMPLE_ROWS = 50_000


class Batch(NamedTuple):
    """Some training rows, in the form in which LightGBM takes them."""

    columns: Floats
    labels: Floats
    weights: Floats


@dataclass(frozen=True)
class BoostingJob:
    """All that boosting needs, in a form that is small enough to send."""

    settings: Settings
    rounds: int
    categories: list[int]
    batches: Sequence[Callable[[], Batch]]
    sizes: Sequence[int]
    bin_sample: Floats
    """The columns of a random sample of all rows, from which LightGBM sets its bins."""


Boost = Callable[[BoostingJob], BoostedTrees]


def regrown(
    stack: Stack, sample: TrainingSet, batches: Sequence[Callable[[], Examples]], boost: Boost
) -> Stack:
    """The stack with new trees, which `boost` grows on all of the batches."""
    assert stack.trees
    encoder, link, outcomes = sample.table.encoder, stack.link, sample.examples.outcomes
    centre, scale = link.standardisation(outcomes, weights := sample.examples.sampling.weights)
    centring = Centring.of((link.targets(outcomes) - centre) / scale, weights)

    def tally(batch: Callable[[], Examples]) -> tuple[RateSums, int, float]:
        rows = batch()
        targets = centring((link.targets(rows.outcomes) - centre) / scale)
        sums = RateSums.of(encoder, encoder.codes(rows.features), targets, rows.sampling)
        return sums, len(rows), float(rows.sampling.weights.sum())

    by_batch, sizes, totals = zip(*workers().map(tally, batches), strict=True)
    mean_weight = sum(totals) / sum(sizes)
    sums = RateSums.total(by_batch, mean_weight)

    def encoded(batch: Callable[[], Examples]) -> Batch:
        codes = encoder.codes((rows := batch()).features)
        columns = np.hstack([codes, *sums.unseen(codes, rows.sampling)], dtype=np.float32)
        labels = (rows.outcomes - centre) / scale
        return Batch(columns, *np.array([labels, rows.sampling.weights / mean_weight], np.float32))

    settings, rounds = stack.trees.settings()
    more = min(rounds * (sum(sizes) / len(outcomes)) ** _GROWTH, 2 * MAX_ROUNDS)
    bin_sample = sample.examples[np.arange(0, len(outcomes), len(outcomes) // _BIN_SAMPLE_ROWS + 1)]
    columns = encoded(lambda: bin_sample).columns
    job = BoostingJob(
        settings | tree_constraints(encoder, columns.shape[1]) | {"seed": sample.seed},
        round(more),
        categories_of(encoder, sums.rates()),
        [partial(encoded, batch) for batch in batches],
        sizes,
        columns,
    )
    return replace(stack, trees=Trees(sums.rates(), boost(job)))


def boost_here(job: BoostingJob, threads: int) -> BoostedTrees:
    """Grow the trees on this machine. Each batch is binned as it is loaded, so that a cell takes
    one byte of memory."""
    lightgbm, ends = load_lightgbm(), np.cumsum(job.sizes)
    labels, weights = np.empty((2, ends[-1]), np.float32)

    class Rows(lightgbm.Sequence):  # type: ignore[name-defined, misc]
        def __init__(self, place: int) -> None:
            self.place, self.batch_size = place, job.sizes[place]

        def __len__(self) -> int:
            return self.batch_size

        def __getitem__(self, rows: Any) -> Floats:
            own = slice(ends[self.place] - len(self), ends[self.place])
            columns, labels[own], weights[own] = job.batches[self.place]()
            return np.asarray(columns[rows])

    settings = job.settings | repeatable(job.settings["seed"]) | {"num_threads": threads}
    options = {"categorical_feature": job.categories, "params": settings}
    bin_sample = lightgbm.Dataset(job.bin_sample, **options)
    data = lightgbm.Dataset(list(map(Rows, range(len(ends)))), reference=bin_sample, **options)
    data.construct().set_label(labels).set_weight(weights)
    return BoostedTrees.of(lightgbm.train(settings, data, job.rounds))
