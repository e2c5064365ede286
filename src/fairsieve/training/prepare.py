"""Fit all that comes before the models, once and on the training rows alone: the target's span,
the bands and the encoder. Then find the groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairsieve.arrays import Indices, Mask
from fairsieve.errors import counted
from fairsieve.evaluation.records import about_protected_codes
from fairsieve.groups.bands import Bands
from fairsieve.groups.declared import declare_groups, declared_bands, split_declarations
from fairsieve.groups.rules import Rule
from fairsieve.io.conventions import Formats
from fairsieve.io.options import ReadOptions
from fairsieve.io.spelling import name_key
from fairsieve.learners.crossfit import TrainingSet
from fairsieve.learners.guard import deal_sources
from fairsieve.learners.levels import Levels
from fairsieve.model.summary import Names, Summary
from fairsieve.results import SampleRecord, SplitRecord
from fairsieve.screening.admission.agree import Agreement
from fairsieve.screening.trusted import TrustedRows
from fairsieve.table.examples import Examples
from fairsieve.table.frames import stack
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part, Rows, Use
from fairsieve.table.samples import sample
from fairsieve.table.schema import Schema
from fairsieve.training.settings import TrainingSettings
from fairsieve.training.split import Split, returning_people, untested_sources


@dataclass(frozen=True)
class Prepared:
    """A run's training, validation and test rows in memory, with all that was fitted on them
    before any model."""

    schema: Schema
    reading: ReadOptions
    formats: Formats
    bands: Bands
    summary: Summary
    """A summary of the training rows. Each learner adds what it made of the test rows."""
    training: TrainingSet
    protected: pd.Series | None
    """The protected values of the shared part's rows, even where the model is blind to them."""
    levels: Levels | None
    blanked: Mapping[str, tuple[str, ...]]
    """The columns that the model is to read as missing in each source's rows."""
    validation: Examples
    """Those that are not outvoted."""
    test: Examples
    returning: Mask
    """Under a split by time, the test rows of people who also have earlier rows."""
    reference: Indices | None
    """Where the validation rows stand among the training rows, if they are a reference."""
    groups: list[Rule]
    """Every declared group, however small."""
    nesting: list[str]
    """The group columns, in the order in which the tree nests them."""
    split: SplitRecord
    notes: list[str]
    bags: list[list[str]]
    """The sources of each of the guard's bags, if there is one."""
    samples: list[SampleRecord]
    """A record of each part of which only a sample is here."""
    strata: Sequence[Rule] = ()
    """The groups that the search added."""


def prepare(
    split: Split, trusted: TrustedRows, agreement: Agreement, config: TrainingSettings
) -> Prepared:
    roles, most = agreement.roles, config.sample_rows
    # A reference is used whole, and its rows come first among the training rows.
    own = split.training.of_sources(split.table.by_source)
    reference_rows = [] if trusted.reference is None else [trusted.reference.gather()]
    sampled = [sample(own, most).in_order()] if own.partitions else []
    training_rows = Rows.concatenate([*reference_rows, *sampled])
    validation_rows, test_rows = (
        reference_rows[0] if part is trusted.reference else sample(part, most).in_order()
        for part in (split.validation, split.test)
    )
    training = Examples.to_learn_from(training_rows, roles).condensed()
    validation = Examples.to_learn_from(validation_rows, roles).supported()
    test, reference = Examples.of(test_rows, roles), None
    if trusted.reference is not None:
        training, validation = training.anonymous(), validation.condensed()
        reference, test = np.arange(len(validation)), test if agreement.test else validation

    weights = training.sampling.weights
    bands = declared_bands(training.features, roles.declared, weights)
    banded = about_protected_codes(training.features, roles, bands)
    everyone = stack([each.features for each in (training, validation, test)])
    groups = declare_groups(everyone, roles.declared, config.depth, bands=bands, must_occur=False)
    hidden = hidden_columns(roles, config)
    training_set = TrainingSet.of(
        _as_learned(training, roles, config),
        roles.target.fitted(training.outcomes, weights),
        [group for group in groups if not set(group.columns) & set(hidden)],
        config.seed,
        config.min_group_rows,
        config.pool_base(roles.target),
        is_pooled=True,
        levels=trusted.levels,
    )
    training_set.table.encode()

    spelled = agreement.features.spelled_as_in(training_rows.frame, training_rows.people)
    schema = spelled.without(*hidden)
    keys = set(map(name_key, schema.names))
    formats = {key: used for key, used in trusted.formats.items() if key in keys}
    columns, _ = split_declarations(everyone, roles.declared, must_occur=False)
    sizes = {
        "training": (len(training_rows), split.record.train),
        "validation": (len(validation_rows), split.record.validation),
        "test": (len(test_rows), split.record.test),
    }
    summary = Summary.of(
        Examples.of(training_rows, roles),
        training_rows.meta["source"],
        schema,
        groups,
        _names(spelled, roles, config),
    )
    return Prepared(
        schema=schema,
        reading=trusted.reading,
        formats=formats,
        bands=bands,
        summary=summary,
        training=training_set,
        protected=training.supported().features[roles.protected] if roles.protected else None,
        levels=trusted.levels,
        blanked=still_blanked(split.table, roles),
        validation=validation,
        test=test,
        returning=returning_people(split, test_rows.people)
        if split.record.kind == "time"
        else np.zeros(len(test), bool),
        reference=reference,
        groups=groups,
        nesting=[column for column in columns if column not in hidden],
        split=split.record,
        notes=[*split.notes, *untested_sources(split), *_about_the_guard(split, config), *banded],
        bags=deal_sources(split.table.only(Part.TRAINING).sources, config.guard)
        if config.guard
        else [],
        samples=[
            SampleRecord.model_validate({"of": part, "rows": rows, "total": total})
            for part, (rows, total) in sizes.items()
            if rows < total
        ],
    )


def _as_learned(rows: Examples, roles: Roles, config: TrainingSettings) -> Examples:
    """The rows in the columns that models see. Those are put in order, so that no score depends on
    a file's order, except for a user's estimator, whose settings may count them."""
    rows = rows.without(hidden_columns(roles, config))
    if config.estimator:
        return rows
    return replace(rows, features=rows.features[sorted(rows.features.columns, key=name_key)])


def still_blanked(table: RowTable, roles: Roles) -> dict[str, tuple[str, ...]]:
    """Each source's columns that are blanked in its latest rows, or in all if rows have no time.
    Nothing shows that the source has mended them."""

    def of_source(own: RowTable) -> tuple[str, ...]:
        times = own.column("time")
        is_latest = times == times.max() if roles.time_column else np.ones(len(times), bool)
        return tuple(
            name
            for name in sorted({name for each in own.partitions for name in each.blanked})
            if np.concatenate(
                [
                    (each.blanked.get(name, False) & each.used())[each.used()]
                    for each in own.partitions
                ]
            )[is_latest].all()
        )

    blanked = table.of_sources({each.source for each in table.partitions if each.blanked})
    found = blanked.of_sources(blanked.sources).each_source(of_source)
    return {name: columns for name, columns in found.items() if columns}


def _names(schema: Schema, roles: Roles, config: TrainingSettings) -> Names:
    protected = schema[roles.protected] if roles.protected else None
    return Names(
        config.target, protected, config.source_column, roles.id_column, roles.weight_column
    )


def hidden_columns(roles: Roles, config: TrainingSettings) -> list[str]:
    return [roles.protected] if roles.protected and config.blind else []


def _about_the_guard(split: Split, config: TrainingSettings) -> list[str]:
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
