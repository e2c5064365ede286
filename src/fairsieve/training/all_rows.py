"""Where the pool was fitted on a sample, its trees then learn from every training row."""

from dataclasses import replace
from functools import partial

from fairsieve.learners.levels import Levels
from fairsieve.learners.pool import OutOfSample, Pool
from fairsieve.learners.recency import Recency
from fairsieve.learners.stack.all_rows import Boost, regrown
from fairsieve.learners.stack.model import Stack
from fairsieve.table.examples import Examples
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles
from fairsieve.training.prepare import Prepared


def has_more_to_learn(prepared: Prepared, pool: Pool) -> bool:
    """Whether the pool has trees, and was fitted on only a sample of the training rows."""
    model = pool.members[0].predictor.model
    is_sampled = any(each.of == "training" for each in prepared.samples)
    return is_sampled and isinstance(model, Stack) and model.trees is not None


def learn_from_all_rows(
    training: RowTable, roles: Roles, prepared: Prepared, held_out: OutOfSample, boost: Boost
) -> OutOfSample:
    """The pool with its trees grown again on all training rows. The out-of-fold scores stay those
    of the sample, so learners judge the trees cautiously."""
    first, *others = held_out.pool.members
    batches = [
        partial(_examples, each, roles, prepared.levels, prepared.recency)
        for each in training.partitions
        if each.counts.sum() > each.rows_outvoted
    ]
    stack = regrown(first.predictor.model, prepared.training, batches, boost)
    first = replace(first, predictor=replace(first.predictor, model=stack))
    return replace(held_out, pool=replace(held_out.pool, members=(first, *others)))


def _examples(
    partition: Partition, roles: Roles, levels: Levels | None, recency: Recency | None
) -> Examples:
    rows = Examples.to_learn_from(partition.rows(partition.used()), roles).supported()
    rows = recency.applied(rows) if recency else rows
    return levels.removed(rows) if levels else rows
