"""The guard's bags, each of which learns from its own sources alone."""

from dataclasses import replace

import numpy as np

from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.guard import fit_bag
from fairsieve.learners.monotone import directions_of
from fairsieve.table.examples import Examples
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part, Use
from fairsieve.table.samples import sample
from fairsieve.table.sentinel_rows import without_sentinels
from fairsieve.training.settings import TrainingSettings


def learn_bag(
    sources: list[str], table: RowTable, roles: Roles, config: TrainingSettings
) -> Ensemble:
    """The model of one bag of sources. No other source decides which rows a bag learns from. So it
    keeps the rows that are outvoted or that another source also holds, and finds its own
    sentinels."""

    def restored(rows: Partition) -> Partition:
        by_others = np.isin(rows.uses, [Use.COPY, Use.SENTINEL])
        return replace(rows, uses=np.where(by_others, Use.USED, rows.uses))

    bag = table.of_sources(sources).marked(restored)
    bag = bag if config.keep_extremes else without_sentinels(bag, roles)
    drawn = sample(bag, config.sample_rows, Part.TRAINING).in_order()
    rows = Examples.to_learn_from(drawn, roles).condensed()
    rows, target = rows.without(config.hidden_columns(roles)), roles.target
    directions = directions_of(config.monotone, rows.features, target)
    return fit_bag(rows, target, config.pool_base(target), config.seed, directions)
