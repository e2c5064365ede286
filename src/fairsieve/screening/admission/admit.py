"""Validate a source, and admit its rows to the table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import pandas as pd

from fairsieve.errors import listing
from fairsieve.io.conventions import Formats
from fairsieve.io.options import ReadOptions
from fairsieve.io.spelling import name_key
from fairsieve.results import SourceRecord
from fairsieve.screening.admission.agree import AgreedSource
from fairsieve.screening.admission.files import File
from fairsieve.screening.admission.ingest import Source
from fairsieve.screening.admission.suite import Outcome, Suite
from fairsieve.screening.admission.validation import over_blocks, validate
from fairsieve.screening.settings import ScreeningSettings
from fairsieve.table.accounting import rows_without_id, unusable_rows
from fairsieve.table.frames import joined, stack
from fairsieve.table.keys import row_keys, with_people
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.rows import Use
from fairsieve.table.schema import Conformed
from fairsieve.table.storage.cache import Cache
from fairsieve.table.storage.frames import Held, hold

BLOCK_CELLS = 10_000_000
"""A larger source is validated and stored a block at a time."""

Block = list[tuple[File, Conformed]]


@dataclass(frozen=True)
class Admitted:
    """A source after validation."""

    record: SourceRecord
    outcomes: Sequence[Outcome] = ()
    culprit: str = ""
    """The file that failed a hard expectation, if any did."""
    table: RowTable = field(default_factory=lambda: RowTable(()))
    """Its rows, of which a quarantined source has none."""
    options: Sequence[ReadOptions] = ()
    formats: Sequence[Formats] = ()
    """Each file's own reading settings, and the formats that it showed."""


@dataclass(frozen=True)
class _Validated:
    """What validating a source gave, in the form that the cache keeps."""

    culprit: str
    checks: list[Outcome]
    extra: list[str]
    notes: list[str]
    stored: list[tuple[str, Held, Held]]
    """The file, the values and the keys of each partition."""


def admit(agreed: AgreedSource, config: ScreeningSettings, cache: Cache) -> Admitted:
    """Validate a source, and store its rows if it passes. One broken file quarantines its whole
    source, which would otherwise have a silent gap."""
    source, suite = agreed.source, agreed.suite
    record = source.record("quarantined", source.fault.redacted() if source.fault else "")
    if source.fault:
        return Admitted(record)

    files = [(each.entry.path, each.content.pieces, each.content.scaled) for each in source.files]
    found = cache.remembered(
        _Validated,
        (source.name, files, suite, config.seed) if cache.address else None,
        lambda folder: _validate(source, suite, config.seed, folder),
    )
    warnings = list(record.warnings)
    if found.extra:
        warnings.append(f"left out {listing(found.extra)}, which most sources do not have")
    notes = [*record.notes, *found.notes]
    record = record.model_copy(update={"warnings": warnings, "notes": notes})
    if _broken(found.checks):
        return Admitted(record, found.checks, found.culprit)

    table = RowTable([Partition.of(source.name, *each) for each in found.stored])
    if config.split_kind == "time":
        table = table.marked(lambda each: each.set_aside(np.isnan(each.key("time")), Use.NO_TIME))
    passed = {
        "verdict": "trusted",
        "rows_without_target": table.uses()[Use.NO_TARGET],
        "warnings": [*warnings, *unusable_rows(table), *rows_without_id(table, suite.roles)],
    }
    options = [file.entry.options for file in source.files]
    formats = [file.content.formats for file in source.files]
    return Admitted(record.model_copy(update=passed), found.checks, "", table, options, formats)


def _broken(checks: Sequence[Outcome]) -> list[Outcome]:
    return [each for each in checks if each.failure and each.severity == "hard"]


def _validate(source: Source, suite: Suite, seed: int, folder: str | None) -> _Validated:
    remarks: dict[str, dict[str, None]] = {file.entry.path: {} for file in source.files}
    extra: dict[str, None] = {}
    values: list[tuple[str, Held]] = []
    outcomes, keys = [], []

    def conformed(file: File, frame: pd.DataFrame) -> Conformed:
        respelled = suite.schema.respellings(frame, suite.roles.id_column)
        remarks[file.entry.path] |= dict.fromkeys(respelled)
        present = set(map(name_key, frame.columns))
        absent = [name for name in suite.schema.names if name_key(name) not in present]
        for name in absent if suite.may_be_unknown.issuperset(absent) else ():
            remarks[file.entry.path][f"has no column {name!r}, which is read as unknown"] = None
            frame = frame.assign(**{name: np.nan})
        return suite.schema.conform(frame)

    for block in _blocks(source, conformed):
        for _, table in block:
            extra |= dict.fromkeys(table.extra if table.has_header else ())
        outcomes.append(_checked(block, suite))
        if not all(suite.schema.fits(table) for _, table in block):
            outcomes, values = outcomes[-1:], []
            break
        for file, frame in _by_file(block):
            values.append((file.entry.path, hold(frame, folder)))
            keys.append(row_keys(frame, suite.roles, seed))

    checks = over_blocks([own for _, own in outcomes])
    broken = _broken(checks)
    culprit = next((name for name, own in outcomes if any(c in own for c in broken)), "")
    notes = source.about_files([list(own) for own in remarks.values()])
    if len(outcomes) > 1:
        notes.append(
            f"validated in {len(outcomes)} blocks of rows, so an expectation on a whole column, "
            "such as its mean or its uniqueness, was checked within each"
        )
    pairs = () if broken else zip(values, with_people(source.name, keys, seed), strict=True)
    stored = [(path, held, hold(own, folder)) for (path, held), own in pairs]
    return _Validated(culprit, checks, list(extra), notes, stored)


def _blocks(source: Source, conform: Callable[[File, pd.DataFrame], Conformed]) -> Iterator[Block]:
    """The source's rows in blocks of limited size. An empty file counts only if all are empty."""
    block: Block = []
    cells = 0
    for file in [file for file in source.files if file.rows] or source.files[:1]:
        for frame in file.frames():
            if block and cells + frame.size > BLOCK_CELLS:
                yield block
                block, cells = [], 0
            if len(frame) or not file.rows:
                block.append((file, conform(file, frame)))
                cells += frame.size
    if block:
        yield block


def _by_file(block: Block) -> Iterator[tuple[File, pd.DataFrame]]:
    for _, own in groupby(block, lambda each: each[0].entry.path):
        files, tables = zip(*own, strict=True)
        yield files[0], joined([table.frame for table in tables])


def _checked(block: Block, suite: Suite) -> tuple[str, list[Outcome]]:
    """The checks of the block as a whole or, if it fails, of the first file that does too."""
    scaled = [name for file, _ in block for name in file.content.scaled]
    if misfits := [(file, table) for file, table in block if not suite.schema.fits(table)]:
        return misfits[0][0].name, validate(misfits[0][1], suite, scaled)
    files = list(_by_file(block))

    def checks_of(frame: pd.DataFrame) -> list[Outcome]:
        return validate(Conformed(frame, {}, []), suite, scaled)

    def failures(checks: list[Outcome]) -> set[tuple[str, str | None]]:
        return {(c.expectation, c.column) for c in _broken(checks)}

    if len(files) == 1:
        return files[0][0].name, checks_of(files[0][1])
    failed = failures(checks := checks_of(stack([frame for _, frame in files])))
    for file, frame in files if failed else ():
        if failed & failures(own := checks_of(frame)):
            return file.name, own
    return f"its {len(files)} files", checks
