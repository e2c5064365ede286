"""The guard's bags, each of which learns from its own sources alone."""

from dataclasses import replace

import numpy as np

from fairsieve.config import Config
from fairsieve.learners.ensemble import Ensemble
from fairsieve.learners.guard import Bag, fit_bag
from fairsieve.steps.prepare import hidden_columns
from fairsieve.table.examples import Examples
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part, Use
from fairsieve.table.samples import sample


def learn_bag(sources: list[str], table: RowTable, roles: Roles, config: Config) -> Ensemble:
    """A bag keeps the rows that another source also holds, or copying them would remove them."""
    bag = table.of_sources(sources).marked(
        lambda each: replace(each, uses=np.where(each.uses == Use.COPY, Use.USED, each.uses))
    )
    rows = Examples.to_learn_from(sample(bag, config.sample_rows, Part.TRAINING), roles).condensed()
    rows = replace(rows, features=rows.features.drop(columns=hidden_columns(roles, config)))
    return fit_bag(Bag(rows, roles.target, config.pool_base(roles.target), config.seed))
