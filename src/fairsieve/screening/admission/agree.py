"""Settle what most sources agree on, bring each into line, and check that the settings fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairsieve.environment import cores
from fairsieve.errors import InputError
from fairsieve.groups.declared import declare_groups, split_declarations
from fairsieve.groups.parsing import column_of, is_rule
from fairsieve.io.conventions import Formats, combined_formats
from fairsieve.io.numbers import numbers_of
from fairsieve.io.spelling import as_text, find_column, name_key
from fairsieve.learners.guard import deal_sources
from fairsieve.screening.admission.declared import own_requirements
from fairsieve.screening.admission.ingest import (
    Source,
    columns_of_words,
    ingest,
    read_required_file,
    with_words_kept,
)
from fairsieve.screening.admission.suite import Suite
from fairsieve.screening.admission.validation import check_own
from fairsieve.screening.screen import reference_table
from fairsieve.screening.settings import ScreeningSettings
from fairsieve.table.agreement import shared_vocabulary, usual_magnitude
from fairsieve.table.disclosure import about_person
from fairsieve.table.frames import stack
from fairsieve.table.partitions import RowTable, partition_of
from fairsieve.table.profiles import Profile
from fairsieve.table.rare import quotable
from fairsieve.table.reading.entries import SourceFile
from fairsieve.table.reading.sources import find_files, source_names
from fairsieve.table.reconcile import Profiles, Reconciled, reconcile, require_usable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part
from fairsieve.table.schema import Schema
from fairsieve.table.splits import require_sources_to_split, time_bounds, time_cuts
from fairsieve.table.storage.cache import Cache
from fairsieve.table.storage.frames import load
from fairsieve.threads import allowing_threads, parallel_map
from fairsieve.workers import workers

TEST = "\0test"
"""The name of the test file among the sources, which none of them can have."""
_PROFILED = (200_000, (200, 10_000)), (2_000_000, (1000, 20_000))
"""Rows, and distinct values of a column: in all files, and the least and the most of one."""


@dataclass(frozen=True)
class AgreedSource:
    """A source, and the suite that it is to be validated against."""

    source: Source
    suite: Suite
    """The suite as far as it bears on this source, so that other sources can change without its
    being validated again."""


@dataclass(frozen=True)
class GivenRows:
    """A file that is not up for a vote: the test file, or the reference."""

    path: str
    sha256: str
    table: RowTable


@dataclass(frozen=True)
class Agreement:
    """The schema and roles that most sources have, and the files that were read into them."""

    schema: Schema
    roles: Roles
    test: GivenRows | None = None
    reference: GivenRows | None = None
    notes: Sequence[str] = ()
    person: str | None = None
    """A column that turned out to be the ID column. The sources must be admitted again with it."""

    def with_given(self, change: Callable[[RowTable], RowTable]) -> "Agreement":
        """The agreement with this change made to the rows of the test file and the reference."""
        given = self.test, self.reference
        test, reference = (each and replace(each, table=change(each.table)) for each in given)
        return replace(self, test=test, reference=reference)

    @property
    def features(self) -> Schema:
        roles = self.roles
        return self.schema.without(roles.target_column, *roles.about_rows, *roles.identifiers)


@dataclass(frozen=True)
class Agreed:
    """The outcome of the vote: the agreement, and the sources that await validation."""

    agreement: Agreement
    sources: Sequence[AgreedSource]


def read_and_agree(config: ScreeningSettings, cache: Cache) -> Agreed:
    """The first two stages, for a caller that has no flow to run them as tasks."""
    with allowing_threads(cores()):
        read = parallel_map(lambda files: ingest(files, config, cache), find_files(config))
    return agree([source for sources in read for source in sources], config, cache)


def agree(sources: Sequence[Source], config: ScreeningSettings, cache: Cache) -> Agreed:
    """Vote on the schema, and derive each source's suite from it. Whatever the files and the
    settings make certain to fail is refused here."""
    profiles = profiles_of(sources)
    reconciled = _reconciled(sources, profiles, config)
    words = columns_of_words(sources, reconciled.categories)
    if again := with_words_kept(sources, words, config, cache):
        sources = [again.get(each.name, each) for each in sources]
        reconciled = _reconciled(sources, profiles := profiles_of(sources), config)
    agreement = Agreement(reconciled.schema, reconciled.roles)
    suite = _suite(reconciled, profiles, config)
    formats = combined_formats(file.content.formats for each in sources for file in each.files)
    if config.test:
        test = _given(config.test, agreement, formats, words, config)
        held_out = test.table.marked(lambda each: each.with_parts(Part.TEST))
        agreement = replace(agreement, test=replace(test, table=held_out))
    if config.reference:
        given = _given(config.reference, agreement, formats, words, config)
        agreement = replace(agreement, reference=replace(given, table=reference_table(given.table)))
    _check_settings(reconciled, profiles, sources, config)
    check_own(suite.own)

    def narrowed(name: str) -> Suite:
        return suite.narrowed_to(profiles.get(name, ()), reconciled.tables.get(name, ()))

    return Agreed(agreement, [AgreedSource(each, narrowed(each.name)) for each in sources])


def agree_on_person(agreed: Agreed, person: str, config: ScreeningSettings, cache: Cache) -> Agreed:
    """Agree again, as if the user had named this ID column."""
    sources = [each.source for each in agreed.sources]
    again = agree(sources, config.model_copy(update={"id_column": person}), cache)
    return replace(again, agreement=replace(again.agreement, notes=[about_person(person)]))


def profiles_of(sources: Sequence[Source]) -> Profiles:
    """The profiles of the sources that could be read. The more files, the less each shows."""
    readable = [each for each in sources if not each.fault]
    files = max(sum(len(each.files) for each in readable), 1)
    rows, values = (int(np.clip(total // files, *limits)) for total, limits in _PROFILED)
    found = workers().map(
        lambda source: [Profile.of(file.frames(), rows, values) for file in source.files], readable
    )
    return {source.name: own for source, own in zip(readable, found, strict=True)}


def _reconciled(
    sources: Sequence[Source], profiles: Profiles, config: ScreeningSettings
) -> Reconciled:
    samples = [each.sample for own in profiles.values() for each in own]
    if not any(map(len, samples)):
        faults = [s.fault or InputError(f"{s.files[0].name}: it has no rows.") for s in sources]
        cells = (cell for fault in faults for cell in fault.cells)
        raise InputError("\n".join(["No source can be read.", *map(str, faults)]), cells)
    dropped = (name for each in sources for file in each.files for name in file.content.dropped)
    columns = dict.fromkeys([*dropped, *(name for frame in samples for name in frame.columns)])
    for setting in ("drop", "keep", "categorical", "text"):
        for name in getattr(config, setting):
            find_column(name, columns, setting)
    named = config.roles(column_of(config.target, columns), columns)
    agreed = reconcile(profiles, named, config.categorical, config.task, config.positive)
    target = agreed.roles.target.favouring(config.favourable)
    return replace(agreed, roles=replace(agreed.roles, target=target))


def _suite(reconciled: Reconciled, profiles: Profiles, config: ScreeningSettings) -> Suite:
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
    has_conditions = any(each.row_condition for each in config.expectations)
    values = _every_value(reconciled, profiles) if has_conditions else None
    own = own_requirements(config.expectations, schema, values)
    quoted = {**vocabularies, roles.target_column: list(map(as_text, roles.target.classes))}
    return Suite(schema, roles, required, vocabularies, own, magnitudes, _rare(quoted, reconciled))


def _rare(quoted: Mapping[str, list[str]], reconciled: Reconciled) -> dict[str, list[str]]:
    """Which of these values of each column too few people have for a message to quote them."""
    sound = reconciled.sound
    frame, ids = stack(sound or [pd.DataFrame()]), reconciled.roles.id_column
    return {
        name: sorted(set(values) - (quotable(frame[name], frame.get(ids)) if sound else set()))
        for name, values in quoted.items()
        if values and reconciled.schema[name].kind == "text"
    }


def _every_value(reconciled: Reconciled, profiles: Profiles) -> pd.DataFrame | None:
    """The samples that fit the schema, and rows that hold the values which they lack."""
    schema, sound = reconciled.schema, reconciled.sound
    rare = (schema.conform(each.rarities()) for own in profiles.values() for each in own)
    return stack([*sound, *(each.frame for each in rare if schema.fits(each))]) if sound else None


def _given(
    entry: SourceFile,
    agreement: Agreement,
    formats: Formats,
    words: Sequence[str],
    config: ScreeningSettings,
) -> GivenRows:
    """Read a test or reference file into the agreed schema. It may lack ID, time and weight."""
    file = read_required_file(entry, config, formats, words)
    schema, roles = agreement.schema, agreement.roles
    given = file.whole()
    try:
        frame = schema.without(*roles.about_rows).require_whole(schema.conform(given))
        require_usable(frame, roles)
    except InputError as error:
        raise InputError(f"{file.name}: {error.redacted()}") from None
    rows = partition_of(TEST, file.entry.path, frame, roles, config.seed)
    own = [name for name in given if name_key(name) == name_key(config.source_column or "")]
    sources = source_names(given[own[0]]).array if own else entry.name or file.name
    rows = replace(rows, keys=load(rows.keys).assign(source=sources))
    return GivenRows(file.entry.path, file.sha256, RowTable([rows]))


def _check_settings(
    reconciled: Reconciled, profiles: Profiles, sources: Sequence[Source], config: ScreeningSettings
) -> None:
    roles, names = reconciled.roles, [each.name for each in sources]
    config.filter_options.check(names)
    if config.guard:
        deal_sources(set(names) - set(config.exclude), config.guard)  # Refuses too few.
    if sound := reconciled.sound:
        declare_groups(roles.features(stack(sound)), roles.declared, config.depth, must_occur=False)
    every_value = _every_value(reconciled, profiles) if any(map(is_rule, roles.declared)) else None
    if every_value is not None:
        split_declarations(roles.features(every_value), roles.declared)
    is_whole = sum(map(len, sound)) == sum(file.rows for each in sources for file in each.files)
    if is_whole and config.split_kind == "time":
        times = np.concatenate([numbers_of(frame[roles.time_column]) for frame in sound])
        time_cuts(times[~np.isnan(times)], time_bounds(bool(config.test)), str(roles.time_column))
    if config.split_kind == "sources":
        require_sources_to_split(len(set(names) - set(config.exclude)))
    if sound:
        config.require_fit(roles, roles.features(sound[0]))
