"""Fit all that comes before the models, once and on the training rows alone: the target's span,
the bands and the encoder. Then find the groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairsieve.arrays import Indices, Mask
from fairsieve.config import Config
from fairsieve.errors import counted
from fairsieve.groups.bands import Bands
from fairsieve.groups.declared import declare_groups, declared_bands, split_declarations
from fairsieve.groups.rules import Rule
from fairsieve.io.cleaning import Formats
from fairsieve.io.options import ReadOptions
from fairsieve.io.spelling import name_key
from fairsieve.learners.crossfit import TrainingSet
from fairsieve.learners.guard import Bag, deal_sources
from fairsieve.results import SplitRecord
from fairsieve.steps.agree import Agreement
from fairsieve.steps.screen import TrustedRows
from fairsieve.steps.split import Split, returning_people, untested_sources
from fairsieve.table.examples import Examples
from fairsieve.table.frames import stack
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part, RowTable, Use
from fairsieve.table.schema import Schema


@dataclass(frozen=True)
class Inputs:
    """What a model takes, and how it reads it."""

    schema: Schema
    reading: ReadOptions
    formats: Formats
    bands: Bands


@dataclass(frozen=True)
class Prepared:
    inputs: Inputs
    training: TrainingSet
    protected: pd.Series | None
    """For the training rows, even where the model is blind to it."""
    validation: Examples
    test: Examples
    test_sources: pd.Series
    returning: Mask
    """Under a split by time, the test rows of people who also have earlier rows."""
    reference: Indices | None
    """Where the validation rows stand among the training rows, if they are a reference."""
    groups: list[Rule]
    """Every declared group, however small."""
    nesting: list[str]
    split: SplitRecord
    notes: list[str]
    bags: Sequence[Bag]
    """The guard's, if there is one."""
    strata: Sequence[Rule] = ()
    """The groups that the search added."""


def prepare(split: Split, trusted: TrustedRows, agreement: Agreement, config: Config) -> Prepared:
    roles, training_rows, test_rows = agreement.roles, split.training.gather(), split.test.gather()
    training = Examples.to_learn_from(training_rows, roles).condensed()
    validation = Examples.to_learn_from(split.validation.gather(), roles)
    test, test_sources, reference = Examples.of(test_rows, roles), test_rows.meta["source"], None
    if trusted.reference is not None:
        validation = validation.condensed()
        reference = np.arange(len(validation))  # Its rows come first among the training rows.
        if not agreement.test:
            test, test_sources = validation, test_sources[: len(validation)]

    weights = training.sampling.weights
    bands = declared_bands(training.features, roles.declared, weights)
    everyone = stack([each.features for each in (training, validation, test)])
    groups = declare_groups(everyone, roles.declared, config.depth, bands=bands)
    hidden = [roles.protected] if roles.protected and config.blind else []
    training_set = TrainingSet.of(
        Examples(training.features.drop(columns=hidden), training.outcomes, training.sampling),
        roles.target.fitted(training.outcomes, weights),
        [group for group in groups if not set(group.columns) & set(hidden)],
        config.seed,
        config.min_group_rows,
        config.pool_base(roles.target),
    )
    training_set.table.encode()

    schema = agreement.features.without(*hidden).spelled_as_in(training_rows.frame)
    keys = set(map(name_key, schema.names))
    formats = {key: used for key, used in trusted.formats.items() if key in keys}
    columns, _ = split_declarations(everyone, roles.declared)
    return Prepared(
        inputs=Inputs(schema, trusted.reading, formats, bands),
        training=training_set,
        protected=training.features[roles.protected] if roles.protected else None,
        validation=validation,
        test=test,
        test_sources=test_sources,
        returning=returning_people(split)
        if split.record.kind == "time"
        else np.zeros(len(test), bool),
        reference=reference,
        groups=groups,
        nesting=[column for column in columns if column not in hidden],
        split=split.record,
        notes=[*split.notes, *untested_sources(split), *_about_the_guard(split, config)],
        bags=_bags(split.table, roles, hidden, config) if config.guard else [],
    )


def _bags(table: RowTable, roles: Roles, hidden: list[str], config: Config) -> list[Bag]:
    """A bag keeps the rows that another source also holds, or copying them would remove them."""
    whole = table.map(
        lambda each: each.with_meta(use=np.where(each.uses == Use.COPY, Use.USED, each.uses))
    )

    def bag(sources: list[str]) -> Bag:
        rows = Examples.to_learn_from(
            whole.of_sources(sources).gather(Part.TRAINING), roles
        ).condensed()
        rows = replace(rows, features=rows.features.drop(columns=hidden))
        return Bag(sources, rows, roles.target, config.pool_base(roles.target), config.seed)

    return list(map(bag, deal_sources(table.only(Part.TRAINING).sources, config.guard)))


def _about_the_guard(split: Split, config: Config) -> list[str]:
    notes = []
    if config.guard and (copies := split.table.uses()[Use.COPY]):
        notes.append(
            f"The guard's bags keep the {counted(copies, 'row')} that other files also hold. Some "
            "may be test rows there, which would flatter the figures."
        )
    if config.guard and split.record.kind == "time":
        notes.append(
            "The guard takes the split as given. All sources' times set its cut, so one source "
            "can move it, and with it how many rows the other bags learn from."
        )
    return notes
