"""Settle what most sources agree on, bring each into line, and check that the settings fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairsieve.config import Config, Expectation, SourceFile
from fairsieve.config.usage import decision_policy
from fairsieve.environment import cores
from fairsieve.errors import InputError
from fairsieve.groups.declared import declare_groups
from fairsieve.groups.parsing import column_of
from fairsieve.io.cleaning import Formats, common_formats
from fairsieve.io.numbers import numbers_of
from fairsieve.io.spelling import find_column, name_key
from fairsieve.learners.guard import deal_sources
from fairsieve.screening.screen import reference_table
from fairsieve.steps.ingest import (
    Source,
    find_files,
    ingest,
    read_required_file,
    source_names,
)
from fairsieve.table.agreement import shared_vocabulary, usual_magnitude
from fairsieve.table.frames import stack
from fairsieve.table.reconcile import Reconciled, reconcile, require_usable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part, RowTable, partitions_of
from fairsieve.table.schema import Conformed, Schema
from fairsieve.table.splits import require_sources_to_split, time_bounds, time_cuts
from fairsieve.threads import allowing_threads, parallel_map
from fairsieve.validation import Suite, check_own

TEST = "\0test"
"""The name of the test file among the sources, which none of them can have."""


@dataclass(frozen=True)
class ConformedSource:
    source: Source
    tables: Sequence[Conformed]
    """One for each of its files, or none if one of them could not be read."""


@dataclass(frozen=True)
class GivenRows:
    """A file that is not up for a vote: the test file, or the reference."""

    path: str
    sha256: str
    table: RowTable


@dataclass(frozen=True)
class Agreement:
    schema: Schema
    roles: Roles
    suite: Suite
    test: GivenRows | None = None
    reference: GivenRows | None = None

    @property
    def features(self) -> Schema:
        return self.schema.without(self.roles.target_column, *self.roles.about_rows)


@dataclass(frozen=True)
class Agreed:
    agreement: Agreement
    sources: Sequence[ConformedSource]


def read_and_agree(config: Config) -> Agreed:
    """The first two stages, for a caller that has no flow to run them as tasks."""
    with allowing_threads(cores()):
        read = parallel_map(lambda files: ingest(files, config), find_files(config))
    return agree([source for sources in read for source in sources], config)


def agree(sources: Sequence[Source], config: Config) -> Agreed:
    """Raises whatever the files and the settings make certain to fail."""
    reconciled = _reconciled(sources, config)
    schema, roles = reconciled.schema, reconciled.roles
    agreement = Agreement(schema, roles, _suite(reconciled, config))
    formats = common_formats(file.formats for source in sources for file in source.files)
    if config.test:
        test = _given(config.test, agreement, formats, config)
        held_out = test.table.map(lambda each: each.with_meta(part=np.int8(Part.TEST)))
        agreement = replace(agreement, test=replace(test, table=held_out))
    if config.reference:
        given = _given(config.reference, agreement, formats, config)
        agreement = replace(agreement, reference=replace(given, table=reference_table(given.table)))
    _check_settings(reconciled, [source.name for source in sources], config)

    def conformed(source: Source) -> ConformedSource:
        if not (tables := reconciled.tables.get(source.name, ())):
            return ConformedSource(source, ())
        # The files' own frames are no longer needed, and would double the memory.
        pairs = zip(source.files, tables, strict=True)
        files = [replace(file, frame=table.frame) for file, table in pairs]
        return ConformedSource(replace(source, files=files), tables)

    return Agreed(agreement, list(map(conformed, sources)))


def _reconciled(sources: Sequence[Source], config: Config) -> Reconciled:
    tables = {s.name: [file.frame for file in s.files] for s in sources if not s.fault}
    if not any(len(frame) for own in tables.values() for frame in own):
        faults = (each.fault or f"{each.files[0].name}: it has no rows." for each in sources)
        raise InputError("No source can be read.\n" + "\n".join(faults))
    files = [file for source in sources for file in source.files]
    columns = dict.fromkeys(name for file in files for name in (*file.dropped, *file.frame.columns))
    for setting in ("drop", "categorical", "text"):
        for name in getattr(config, setting):
            find_column(name, columns, setting)
    named = config.roles(column_of(config.target, columns))
    return reconcile(tables, named, config.categorical, config.task, config.positive)


def _suite(reconciled: Reconciled, config: Config) -> Suite:
    schema, roles = reconciled.schema, reconciled.roles
    measured = schema.without(*roles.about_rows)
    vocabularies = {
        each.name: shared_vocabulary(reconciled.versions(each.name))
        for each in measured.without(roles.target_column).columns
        if each.kind == "text"
    }
    magnitudes = {
        each.name: usual_magnitude(reconciled.versions(each.name))
        for each in measured.columns
        if each.kind == "number"
    }
    timed = roles.time_column if config.split_kind == "time" else None
    required = [*filter(None, (roles.target_column, roles.weight_column, timed))]
    own = [_respelled(each, schema) for each in config.expectations]
    return Suite(schema, roles, required, vocabularies, own, magnitudes)


def _respelled(expectation: Expectation, schema: Schema) -> Expectation:
    if (name := (expectation.model_extra or {}).get("column")) is None:
        return expectation
    return expectation.model_copy(
        update={"column": find_column(name, schema.names, "expectations")}
    )


def _given(entry: SourceFile, agreement: Agreement, formats: Formats, config: Config) -> GivenRows:
    """It may lack the ID, the time and the weight."""
    file = read_required_file(entry, config, formats)
    schema, roles = agreement.schema, agreement.roles
    try:
        frame = schema.without(*roles.about_rows).require_whole(schema.conform(file.frame))
        require_usable(frame, roles)
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None
    (rows,) = partitions_of(TEST, {file.entry.path: frame}, roles, config.seed)
    own = [name for name in file.frame if name_key(name) == name_key(config.source_column or "")]
    sources = source_names(file.frame[own[0]]) if own else entry.name or file.name
    rows = rows.with_meta(source=sources)
    return GivenRows(file.entry.path, file.sha256, RowTable([rows]))


def _check_settings(reconciled: Reconciled, names: Sequence[str], config: Config) -> None:
    schema, roles = reconciled.schema, reconciled.roles
    config.filter_options.check(names)
    if config.guard:
        deal_sources(set(names) - set(config.exclude), config.guard)  # Refuses too few.
    sound = [t.frame for own in reconciled.tables.values() for t in own if schema.fits(t)]
    if sound:
        declare_groups(roles.features(stack(sound)), roles.declared, config.depth)
    if sound and config.split_kind == "time":
        times = np.concatenate([numbers_of(frame[roles.time_column]) for frame in sound])
        time_cuts(times[~np.isnan(times)], time_bounds(bool(config.test)), str(roles.time_column))
    if config.split_kind == "sources":
        require_sources_to_split(len(set(names) - set(config.exclude)))
    if config.fairness and len(roles.target.classes) != 2:
        raise InputError(
            f"fairness can be enforced for a target with two classes, and {config.target!r} is not "
            "one. Leave fairness out, or recode the target with `values`."
        )
    decision_policy(config, roles.target)
    config.pool_base(roles.target)  # Refuses an estimator that cannot serve.
    check_own(config.expectations)
