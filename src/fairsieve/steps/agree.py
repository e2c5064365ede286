"""Between steps 1 and 2: what most sources agree on, and whether the settings fit it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fairsieve.config import Config, Expectation
from fairsieve.data.agreement import (
    agree_on_schema,
    agree_on_target,
    shared_vocabulary,
    usual_magnitude,
)
from fairsieve.data.dates import expand_dates
from fairsieve.data.frames import stack
from fairsieve.data.schema import Column, Schema
from fairsieve.data.spelling import as_text, find_column, name_key
from fairsieve.errors import InputError, listing
from fairsieve.groups.declared import declare_groups
from fairsieve.groups.parsing import column_of
from fairsieve.sources.evidence import Roles
from fairsieve.steps.ingest import Source, find_files, ingest, read_trusted_file
from fairsieve.validation import Suite, check_own


@dataclass(frozen=True)
class Agreement:
    schema: Schema
    roles: Roles
    suite: Suite
    test: Source | None = None
    reference: Source | None = None
    """Like the test file, it is read once, so that every step uses the bytes that were hashed."""

    @property
    def features(self) -> Schema:
        return self.schema.without(self.roles.target_column, self.roles.id_column)

    def labelled_rows(self, source: Source) -> pd.DataFrame:
        return expand_dates(self.conformed_rows(source))

    def conformed_rows(self, source: Source) -> pd.DataFrame:
        """A file that is not up for a vote, such as the test file, in the agreed form."""
        target, classes = self.roles.target_column, self.roles.target.classes
        name = Path(source.path).name
        try:
            frame = (
                self.schema.without(self.roles.id_column)
                .require(source.frame)
                .dropna(subset=target)
            )
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if frame.empty:
            raise InputError(f"{name}: no row has a value in {target!r}.")
        if classes and (odd := sorted(set(frame[target].tolist()) - set(classes))):
            raise InputError(
                f"{name}: {target!r} has {listing(map(as_text, odd))}, where the sources have "
                f"{listing(map(as_text, classes))}. Map them with `values` for this file."
            )
        return frame

    def reference_rows(self) -> pd.DataFrame | None:
        return self.labelled_rows(self.reference) if self.reference else None


def agree(sources: Sequence[Source], config: Config) -> Agreement:
    frames = [source.frame for source in sources if len(source.frame)]
    if not frames:
        faults = (each.fault or f"{Path(each.path).name}: it has no rows." for each in sources)
        raise InputError("No source can be read.\n" + "\n".join(faults))
    schema = agree_on_schema(frames, [*config.categorical, *filter(None, [config.id_column])])

    def column(name: str, setting: str) -> str:
        return _shared_column(name, setting, schema, sources)

    dropped = [name for source in sources for name in source.dropped]
    for name in config.drop:
        find_column(name, [*dropped, *(each for frame in frames for each in frame.columns)], "drop")
    for name in config.categorical:
        find_column(name, [*dropped, *schema.names], "categorical")
    target = column(column_of(config.target, schema.names), "target")
    id_column = config.id_column and column(config.id_column, "id_column")
    if not schema.without(target, id_column).columns:
        raise InputError(f"the sources share no column to predict {target!r} from.")
    roles = Roles(
        target,
        agree_on_target(_versions(schema[target], frames), config.task, config.positive),
        config.protected and column(config.protected, "protected"),
        config.groups,
        config.depth,
        id_column,
    )
    vocabularies = {
        each.name: shared_vocabulary(_versions(each, frames))
        for each in schema.without(target, id_column).columns
        if each.kind == "text"
    }
    magnitudes = {
        each.name: usual_magnitude(_versions(each, frames))
        for each in schema.without(id_column).columns
        if each.kind == "number"
    }
    own = [_respelled(each, schema) for each in config.expectations]
    suite = Suite(schema, target, roles.target.classes, vocabularies, own, magnitudes)
    files = (read_trusted_file(f, config) if f else None for f in (config.test, config.reference))
    return Agreement(schema, roles, suite, *files)


def _shared_column(name: str, setting: str, schema: Schema, sources: Sequence[Source]) -> str:
    holders = [s.name for s in sources if name_key(name) in map(name_key, s.frame.columns)]
    if holders and name_key(name) not in map(name_key, schema.names):
        raise InputError(
            f"{setting}: only {listing(holders)} have the column {name!r}, and more than half of "
            "the sources must. Use `rename` where it has another name."
        )
    names = schema.names or [each for source in sources for each in source.frame.columns]
    return find_column(name, names, setting, " in the sources")


def _versions(column: Column, frames: Sequence[pd.DataFrame]) -> list[pd.Series]:
    """The column as each source has it. A source whose version is faulty has no say."""
    versions = []
    for frame in frames:
        with suppress(InputError):
            versions.append(Schema((column,)).require(frame)[column.name])
    return versions or [Schema((column,)).require(frames[0])[column.name]]


def _respelled(expectation: Expectation, schema: Schema) -> Expectation:
    if (name := (expectation.model_extra or {}).get("column")) is None:
        return expectation
    return expectation.model_copy(
        update={"column": find_column(name, schema.names, "expectations")}
    )


def preflight(config: Config) -> int:
    """Raise what the files and settings make certain, before any server starts. Counts sources."""
    sources = [source for file in find_files(config) for source in ingest(file, config)]
    settle(sources, config)
    return len(sources)


def settle(sources: Sequence[Source], config: Config) -> Agreement:
    """What the sources agree on, once it is clear that the settings fit it."""
    agreement = agree(sources, config)
    config.filter_options.check([source.name for source in sources])
    conformed = [agreement.features.conform(source.frame) for source in sources]
    width = len(agreement.features.columns)
    if sound := [
        each.frame for each in conformed if each.frame.shape[1] == width and not each.faults
    ]:
        declare_groups(expand_dates(stack(sound)), agreement.roles.declared, config.depth)
    for file in filter(None, (agreement.test, agreement.reference)):
        agreement.conformed_rows(file)
    if config.fairness and len(agreement.roles.target.classes) != 2:
        raise InputError(
            f"fairness can be enforced for a target with two classes, and {config.target!r} is not "
            "one. Leave fairness out, or recode the target with `values`."
        )
    check_own(config.expectations)
    return agreement
