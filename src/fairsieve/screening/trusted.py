"""Screen the valid sources, and record each one's verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from fairsieve.errors import InputError
from fairsieve.evaluation.curves import timelines
from fairsieve.io.conventions import Formats, combined_formats
from fairsieve.io.merging import common_options
from fairsieve.io.options import ReadOptions
from fairsieve.results import FindingRecord, Result, SampleRecord, SourceRecord, Timeline, versions
from fairsieve.screening.admission.admit import Admitted, admit
from fairsieve.screening.admission.agree import Agreement, read_and_agree
from fairsieve.screening.admission.disclose import disclose
from fairsieve.screening.admission.leakage import without_rows_of
from fairsieve.screening.admission.sentinels import set_aside_sentinels
from fairsieve.screening.screen import Screened, screen
from fairsieve.screening.settings import ScreeningSettings
from fairsieve.screening.verdicts import REFERENCE, Verdict
from fairsieve.table.accounting import shared_ids
from fairsieve.table.frames import stack
from fairsieve.table.hazards import find_hazards
from fairsieve.table.overlaps import COMPARED_ROWS
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part
from fairsieve.table.storage.cache import Cache


@dataclass(frozen=True)
class TrustedRows:
    table: RowTable
    result: Result
    """The record so far: everything but the learners."""
    reference: RowTable | None
    """Under the weights filter."""
    reading: ReadOptions
    formats: Formats
    """How the files of the sources in use were read, which is how the model will read."""
    findings: Mapping[str, pd.DataFrame]
    """For each source that has any, the file and line of each of their rows."""


def screen_admitted(
    sources: Sequence[Admitted], agreement: Agreement, config: ScreeningSettings
) -> TrustedRows:
    table, roles = RowTable([p for each in sources for p in each.table.partitions]), agreement.roles
    if not table.partitions:
        reasons = "\n".join(dict.fromkeys(source.record.reason for source in sources))
        raise InputError(f"Every source was quarantined.\n{reasons}")
    reference = agreement.reference if config.filter == "weights" else None
    table, notes = without_rows_of(table, agreement.test, reference, roles)

    # In any other split, which rows are test rows depends on which sources are trusted.
    parts = (Part.TRAINING, Part.VALIDATION) if config.split_kind == "rows" else ()
    trusted_rows = reference.table if reference else None
    screened = screen(table, roles, config.filter_options, trusted_rows, parts)
    found = screened.result
    if trusted_rows:
        factor = found.verdicts[REFERENCE].factor
        trusted_rows = trusted_rows.marked(lambda each: replace(each, factor=factor))
    notes += [*agreement.notes, *found.notes, *_about_settings(sources, agreement, config)]
    notes += [*map(str, find_hazards(table, roles, *parts)), *shared_ids(screened.table, roles)]
    if table.count() > COMPARED_ROWS:
        notes.append(
            f"Files were compared by a random {COMPARED_ROWS:,} of {table.count():,} rows, so a "
            "small overlap can be missed. Those that overlap were then compared in full."
        )
    listings = _listings(screened, roles)
    sampled = [found.sampled] if found.sampled else []
    result = Result(
        status="completed" if found.has_majority else "no_majority",
        task=roles.target.task,
        notes=notes,
        sources=[_with_verdict(each.record, screened, listings) for each in sources],
        samples=[SampleRecord(of="screening", rows=rows, total=total) for rows, total in sampled],
        distances={
            kind: {name: dict(distances[name].round(6)) for name in distances.columns}
            for kind, distances in found.distances.items()
        },
        timelines=_timelines(table, found.verdicts, agreement),
        settings=config.model_dump(mode="json"),
        versions=versions(),
    )
    names = set(screened.table.sources)
    used = [each for each in sources if each.record.name in names]
    return TrustedRows(
        screened.table,
        result,
        trusted_rows,
        common_options(config.read, [options for each in used for options in each.options]),
        combined_formats(formats for each in used for formats in each.formats),
        {name: stack(own) for name, own in listings.items()},
    )


def _timelines(
    table: RowTable, verdicts: Mapping[str, Verdict], agreement: Agreement
) -> list[Timeline]:
    if not (column := agreement.roles.time_column):
        return []
    at_fault = [name for name, each in verdicts.items() if each.standing != "trusted"]
    return timelines(table, agreement.roles, agreement.schema[column].kind == "date", at_fault)


def _listings(screened: Screened, roles: Roles) -> dict[str, list[pd.DataFrame]]:
    """Findings come from a sample, and are applied to all of a source's rows."""
    findings = {name: each.findings for name, each in screened.result.verdicts.items()}
    at_fault = screened.table.of_sources({name for name, own in findings.items() if own})
    return at_fault.each_source(
        lambda own: [each.listing(own, roles) for each in findings[own.partitions[0].source]]
    )


def _about_settings(
    sources: Sequence[Admitted], agreement: Agreement, config: ScreeningSettings
) -> list[str]:
    notes = []
    if agreement.reference and config.filter != "weights":
        notes.append("The reference was not used: only the weights filter compares with one.")
    elif file := agreement.reference:
        notes.append(f"The reference is {file.path} (sha256 {file.sha256}).")
    if config.max_bad is not None and config.filter == "auto":
        notes.append("max_bad was not used: the auto filter needs no count.")
    if config.time_column and config.filter == "weights":
        notes.append(
            "The rows are not split by time: under the weights filter, the reference tests."
        )
    return notes + [
        f"{each.record.name!r} is under `trust`, but cannot be used while it is quarantined."
        for each in sources
        if each.record.verdict == "quarantined" and each.record.name in config.trust
    ]


def _with_verdict(
    record: SourceRecord, screened: Screened, listings: Mapping[str, list[pd.DataFrame]]
) -> SourceRecord:
    if record.verdict == "quarantined":
        return record.model_copy(update={"rows_used": 0, "findings": _failed_checks(record)})
    verdict, own = screened.result.verdicts[record.name], screened.table.by_source[record.name]
    found = zip(verdict.findings, listings.get(record.name, ()), strict=True)
    update = {
        "verdict": verdict.standing,
        "reason": verdict.reason,
        "rows_used": own.count(),
        "findings": [FindingRecord(**each.summary(len(rows))) for each, rows in found],
        "notes": [*record.notes, *verdict.notes],
        "highlights": [*record.highlights, *verdict.highlights],
    }
    return record.model_copy(update=update)


def _failed_checks(record: SourceRecord) -> list[FindingRecord]:
    """Why a source was quarantined, which may be that it could not be read at all."""
    failed = [(c.column, c.message) for c in record.checks if c.severity == "hard" and not c.passed]
    return [
        FindingRecord(kind="validation", column=column, rule=None, rows=record.rows, detail=detail)
        for column, detail in failed or [(None, record.reason)]
    ]


def screen_files(config: ScreeningSettings, cache: Cache) -> TrustedRows:
    """The stages up to screening, one after the other, with no server."""
    agreed = read_and_agree(config, cache)
    admitted = [admit(each, config, cache) for each in agreed.sources]
    measured = set_aside_sentinels(admitted, agreed.agreement, config)
    trusted = screen_admitted(*disclose(*measured, config), config)
    return replace(trusted, result=trusted.result.noting(*config.unused_by("screen")))
