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
from fairsieve.groups.samples import stratified_sample
from fairsieve.io.conventions import Formats
from fairsieve.io.options import ReadOptions
from fairsieve.io.spelling import name_key
from fairsieve.learners.crossfit import TrainingSet
from fairsieve.learners.fair.proxies import Membership, fit_memberships
from fairsieve.learners.guard import deal_sources
from fairsieve.learners.levels import Levels
from fairsieve.learners.monotone import directions_of
from fairsieve.learners.predictors import takes_weights
from fairsieve.learners.recency import Recency
from fairsieve.model.summary import Names, Summary
from fairsieve.results import SampleRecord, SplitRecord
from fairsieve.screening.admission.agree import Agreement
from fairsieve.screening.trusted import TrustedRows, still_blanked
from fairsieve.table.examples import Examples
from fairsieve.table.frames import stack
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part, Rows, Use
from fairsieve.table.samples import sample
from fairsieve.table.schema import Column, Schema
from fairsieve.table.target import Target
from fairsieve.training.drift import History
from fairsieve.training.settings import TrainingSettings
from fairsieve.training.split import Split, returning_people, untested_sources


@dataclass(frozen=True)
class Prepared:
    """A run's training, validation and test rows in memory, with all that was fitted on them
    before any model."""

    schema: Schema
    reading: ReadOptions
    formats: Formats
    source_reading: Mapping[str, ReadOptions]
    bands: Bands
    summary: Summary
    """A summary of the training rows. Each learner adds what it made of the test rows."""
    training: TrainingSet
    rows: int
    """The number of training rows, of which that may be a sample."""
    protected: pd.DataFrame
    """The protected columns of the shared part's rows. One that is to be equalised comes first."""
    levels: Levels | None
    history: History
    recency: Recency | None
    """What has moved the training rows to the present, if the backtest chose so."""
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
    memberships: Sequence[Membership] = ()
    """What the features say of the protected columns, if a penalty or a search needs that."""

    @property
    def protected_columns(self) -> list[str]:
        return list(self.protected.columns)

    def with_memberships(self) -> "Prepared":
        if self.memberships:
            return self
        table, sampling = self.training.table, self.training.examples.sampling
        found = fit_memberships(table, self.protected, self.bands, sampling, self.training.seed)
        return replace(self, memberships=found)


def prepare(
    split: Split,
    trusted: TrustedRows,
    history: History,
    agreement: Agreement,
    config: TrainingSettings,
) -> Prepared:
    roles = agreement.roles
    # A reference is used whole, and its rows come first among the training rows.
    own = split.training.of_sources(split.table.by_source)
    reference_rows = [] if trusted.reference is None else [trusted.reference.gather()]
    sampled = [_to_train_on(own, roles, config)] if own.partitions else []
    training_rows = Rows.concatenate([*reference_rows, *sampled])
    validation_rows, test_rows = (
        reference_rows[0]
        if part is trusted.reference
        else stratified_sample(part, config.sample_rows, roles).in_order()
        for part in (split.validation, split.test)
    )
    training = Examples.to_learn_from(training_rows, roles).condensed()
    validation = Examples.to_learn_from(validation_rows, roles).supported()
    test, reference = Examples.of(test_rows, roles), None
    if trusted.reference is not None:
        training, validation = training.anonymous(), validation.condensed()
        reference, test = np.arange(len(validation)), test if agreement.test else validation

    bands = declared_bands(training.features, roles.declared, training.weights)
    banded = about_protected_codes(training.features, roles, bands)
    everyone = stack([each.features for each in (training, validation, test)])
    groups = declare_groups(everyone, roles.declared, config.depth, bands=bands, must_occur=False)
    hidden = config.hidden_columns(roles)
    visible = [group for group in groups if not set(group.columns) & set(hidden)]
    target = roles.target.fitted(training.outcomes, training.weights)
    training_set, recency = _training_set(
        training, target, visible, trusted.levels, history, roles, config
    )
    schema, summary = _described(training_rows, groups, agreement, config)
    keys = set(map(name_key, [*schema.names, *roles.protected, *roles.about_rows]))
    columns, _ = split_declarations(everyone, roles.declared, must_occur=False)
    sizes = {
        "training": (len(training_rows), split.record.train),
        "validation": (len(validation_rows), split.record.validation),
        "test": (len(test_rows), split.record.test),
    }
    directions = dict(training_set.table.encoder.directions)
    prepared = Prepared(
        schema=schema,
        reading=trusted.reading,
        formats={key: used for key, used in trusted.formats.items() if key in keys},
        source_reading=trusted.source_reading,
        bands=bands,
        summary=summary,
        training=training_set,
        rows=split.record.train,
        protected=_protected(training, roles, config),
        levels=trusted.levels,
        history=history,
        recency=recency,
        blanked=still_blanked(split.table, roles),
        validation=validation,
        test=test,
        returning=returning_people(split, test_rows.people)
        if split.record.kind == "time"
        else np.zeros(len(test), bool),
        reference=reference,
        groups=groups,
        nesting=[column for column in columns if column not in (*hidden, *directions)],
        split=split.record,
        notes=[*split.notes, *untested_sources(split), *_about_the_guard(split, config), *banded],
        bags=_bags(split.table, config),
        samples=_samples(sizes),
    )
    return prepared.with_memberships() if config.gap_penalty else prepared


def with_training_rows(
    prepared: Prepared, table: RowTable, agreement: Agreement, config: TrainingSettings
) -> Prepared:
    """The same target, bands and groups, with the rows of this table to train on."""
    roles, drawn = agreement.roles, _to_train_on(table, agreement.roles, config)
    rows, (everyone, *others) = (
        Examples.to_learn_from(drawn, roles).condensed(),
        prepared.training.groups,
    )
    arguments = prepared.training.target, [everyone], prepared.levels, prepared.history
    training, recency = _training_set(rows, *arguments, roles, config)
    declared = [group for group in prepared.groups if group not in prepared.strata]
    schema, summary = _described(drawn, declared, agreement, config)
    whole = replace(
        prepared,
        schema=schema,
        summary=summary,
        training=training.with_groups(others),
        rows=table.count(),
        protected=_protected(rows, roles, config),
        memberships=(),
        recency=recency,
        bags=_bags(table, config),
        samples=_samples({"training": (len(drawn), table.count())}),
    )
    return whole.with_memberships() if config.gap_penalty else whole


def _to_train_on(table: RowTable, roles: Roles, config: TrainingSettings) -> Rows:
    """A sample, which can keep more of what is rare only if the models take weights."""
    if takes_weights(config.pool_base(roles.target)):
        return stratified_sample(table, config.sample_rows, roles).in_order()
    return sample(table, config.sample_rows).in_order()


def _training_set(
    rows: Examples,
    target: Target,
    groups: Sequence[Rule],
    levels: Levels | None,
    history: History,
    roles: Roles,
    config: TrainingSettings,
) -> tuple[TrainingSet, Recency | None]:
    rows = _as_learned(rows, roles, config)
    # The folds imitate the test. Calibrated on other times, a fit would miss the level of its own.
    is_split_at_random = config.split_kind == "rows" and not config.test
    rows = rows if is_split_at_random or config.filter == "weights" else rows.in_blocks()
    if recency := history.recency(rows.supported(), levels, target):
        rows = recency.applied(rows)
        rows = replace(rows, sampling=rows.sampling.scaled(len(rows)))
    settings = config.seed, config.min_group_rows, config.pool_base(target)
    directions = directions_of(config.monotone, rows.features, target)
    training = TrainingSet.of(
        rows, target, groups, *settings, is_pooled=True, levels=levels, directions=directions
    )
    training.table.encode()
    return training, recency


def _described(
    rows: Rows, groups: Sequence[Rule], agreement: Agreement, config: TrainingSettings
) -> tuple[Schema, Summary]:
    """The model's columns as these training rows spell them, and the rows' summary."""
    roles = agreement.roles
    spelled = agreement.features.spelled_as_in(rows.frame, rows.people)
    schema = spelled.without(*config.hidden_columns(roles))
    protected = tuple(spelled[name] for name in config.protected_in_order(roles))
    time = Column(name, agreement.schema[name].kind) if (name := roles.time_column) else None
    about_rows = config.source_column, roles.id_column, roles.weight_column, time
    names = Names(config.target, protected, *about_rows)
    return schema, Summary.of(Examples.of(rows, roles), rows.meta["source"], schema, groups, names)


def _protected(rows: Examples, roles: Roles, config: TrainingSettings) -> pd.DataFrame:
    return rows.supported().features[config.protected_in_order(roles)]


def _bags(table: RowTable, config: TrainingSettings) -> list[list[str]]:
    return deal_sources(table.only(Part.TRAINING).sources, config.guard) if config.guard else []


def _samples(sizes: Mapping[str, tuple[int, int]]) -> list[SampleRecord]:
    """A record for each part that has fewer rows here than in all."""
    return [
        SampleRecord.model_validate({"of": part, "rows": rows, "total": total})
        for part, (rows, total) in sizes.items()
        if rows < total
    ]


def _as_learned(rows: Examples, roles: Roles, config: TrainingSettings) -> Examples:
    """The rows in the columns that models see. Those are put in order, so that no score depends on
    a file's order, except for a user's estimator, whose settings may count them."""
    rows = rows.without(config.hidden_columns(roles))
    if config.estimator:
        return rows
    return replace(rows, features=rows.features[sorted(rows.features.columns, key=name_key)])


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
