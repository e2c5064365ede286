"""Screen the valid sources, and record each one's verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from fairsieve.checks.findings import note
from fairsieve.checks.hazards import find_hazards
from fairsieve.errors import InputError
from fairsieve.evaluation.timelines import timelines
from fairsieve.io.conventions import combined_formats
from fairsieve.io.merging import common_options, merge_options
from fairsieve.io.options import ReadOptions
from fairsieve.report.findings import cause, finding_record, for_partner, reason, sentence
from fairsieve.results import (
    ExpectationRecord,
    Result,
    SampleRecord,
    SourceRecord,
    Timeline,
    versions,
)
from fairsieve.screening.admission.admit import Admitted, admit
from fairsieve.screening.admission.agree import Agreed, Agreement, agree_on_person, read_and_agree
from fairsieve.screening.admission.disclose import disclose
from fairsieve.screening.admission.leakage import without_rows_of
from fairsieve.screening.admission.sentinels import set_aside_sentinels
from fairsieve.screening.outvote import vote_on_rows
from fairsieve.screening.screen import Screened, screen
from fairsieve.screening.settings import ScreeningSettings
from fairsieve.screening.trusted import TrustedRows, lines_of, outcomes_of
from fairsieve.screening.verdicts import REFERENCE, Verdict
from fairsieve.table.accounting import shared_ids
from fairsieve.table.delay import without_unripe
from fairsieve.table.frames import stack
from fairsieve.table.overlaps import COMPARED_ROWS
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Use
from fairsieve.table.storage.cache import Cache


def screen_admitted(
    sources: Sequence[Admitted], agreement: Agreement, config: ScreeningSettings
) -> TrustedRows:
    """Screen the sources that passed validation, and put all that was found into words."""
    table, roles = RowTable([p for each in sources for p in each.table.partitions]), agreement.roles
    records = list(map(_with_validation, sources))
    if not table.partitions:
        reasons = "\n".join(dict.fromkeys(record.reason for record in records))
        raise InputError(f"Every source was quarantined.\n{reasons}")
    reference = agreement.reference if config.filter == "weights" else None
    table, notes = without_rows_of(table, agreement.test, reference, roles)
    table, about_delay = without_unripe(table, config.outcome_delay)

    trusted_rows = reference.table if reference else None
    screened = screen(table, roles, config.filter_options, trusted_rows)
    found = screened.result
    if trusted_rows:
        factor = found.verdicts[REFERENCE].factor
        trusted_rows = trusted_rows.marked(lambda each: replace(each, factor=factor))
    notes += [*about_delay, *agreement.notes, *map(sentence, found.notes)]
    notes += _about_settings(sources, agreement, config)
    notes += map(sentence, hazards := find_hazards(table, roles))
    notes += shared_ids(screened.table, roles)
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
        sources=[_with_verdict(each, screened, listings) for each in records],
        leaks=[finding_record(each, 0) for each in hazards if each.kind == "leak"],
        samples=[SampleRecord(of="screening", rows=rows, total=total) for rows, total in sampled],
        distances={
            kind: {name: dict(distances[name].round(6)) for name in distances.columns}
            for kind, distances in found.distances.items()
        },
        timelines=_timelines(table, found.verdicts, agreement),
        settings=config.model_dump(mode="json")
        | {"id_column": config.id_column or roles.id_column},
        versions=versions(),
    )
    names = set(screened.table.sources)
    used = [each for each in sources if each.record.name in names]
    common = common_options(config.read, [options for each in used for options in each.options])
    alike = {each.record.name: common_options(ReadOptions(), each.options) for each in used}
    return TrustedRows(
        screened.table,
        result,
        trusted_rows,
        common,
        combined_formats(formats for each in used for formats in each.formats),
        {
            name: own
            for name, own in alike.items()
            if merge_options(common, own)[0].model_dump() != common.model_dump()
        },
        {name: stack([each.lines for each in own.values()]) for name, own in listings.items()},
    )


def _timelines(
    table: RowTable, verdicts: Mapping[str, Verdict], agreement: Agreement
) -> list[Timeline]:
    if not (column := agreement.roles.time_column):
        return []
    at_fault = [name for name, each in verdicts.items() if each.standing != "trusted"]
    return timelines(table, agreement.roles, agreement.schema[column].kind == "date", at_fault)


class _Located(NamedTuple):
    lines: pd.DataFrame
    outcomes: dict[str, int]


def _listings(screened: Screened, roles: Roles) -> dict[str, dict[int, _Located]]:
    """The rows of each finding by its position, among all of its source's rows and not only the
    sample. A note on a whole source needs no list."""
    findings = {
        name: {n: f for n, f in enumerate(verdict.findings) if f.rule or f.action != "note"}
        for name, verdict in screened.result.verdicts.items()
    }
    at_fault = screened.table.of_sources({name for name, own in findings.items() if own})
    return at_fault.each_source(
        lambda own: {
            place: _Located(lines_of(each, own, roles), outcomes_of(each, own, roles))
            for place, each in findings[own.partitions[0].source].items()
        }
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


def _with_validation(source: Admitted) -> SourceRecord:
    """The source's record, with the outcome of each expectation and the reason for a quarantine."""
    record = source.record
    checks = [
        ExpectationRecord(
            expectation=each.expectation,
            column=each.column,
            severity=each.severity,
            passed=each.failure is None,
            message=sentence(each.failure) if each.failure else "",
        )
        for each in source.outcomes
    ]
    failures = [each.failure for each in source.outcomes if each.failure]
    soft = [each for each in failures if each.severity == "warning"]
    remarks = {
        key: [*dict.fromkeys(map(write, soft)), *record.warnings]
        for key, write in (("warnings", sentence), ("for_partner", for_partner))
    }
    record = record.model_copy(update={"checks": checks, **remarks})
    if record.verdict != "quarantined":
        return record
    if faults := [each for each in failures if each.severity == "fault"]:
        details = "; ".join(dict.fromkeys(sentence(each).rstrip(".") for each in faults))
        why = {"reason": f"{source.culprit}: {details}.", "cause": cause(faults[0])}
    else:  # It could not be read at all.
        faults, why = [note("unusable", error=record.reason)], {}
    as_one_kind = {"kind": "validation", "action": "reject"}
    found = [finding_record(each, record.rows).model_copy(update=as_one_kind) for each in faults]
    return record.model_copy(update={"rows_used": 0, "findings": found, **why})


def _with_verdict(
    record: SourceRecord, screened: Screened, listings: Mapping[str, dict[int, _Located]]
) -> SourceRecord:
    if record.verdict == "quarantined":
        return record
    verdict, own = screened.result.verdicts[record.name], screened.table.by_source[record.name]
    found = [finding_record(each, own.uses().total()) for each in verdict.findings]
    for place, (lines, outcomes) in listings.get(record.name, {}).items():
        found[place] = found[place].model_copy(update={"rows": len(lines), "outcomes": outcomes})
    highlights = [sentence(each) for each in verdict.notes if each.severity == "warning"]
    remarks = [each for each in (*verdict.reasons, *verdict.notes) if each not in verdict.findings]
    update = {
        "verdict": verdict.standing,
        "reason": reason(verdict.reasons),
        "cause": "" if verdict.trusted else cause(verdict.reasons[0]),
        "rows_used": own.count(),
        "rows_unripe": own.uses()[Use.UNRIPE],
        "findings": found,
        "notes": [*record.notes, *map(sentence, verdict.notes)],
        "highlights": [*record.highlights, *highlights],
        "for_partner": [*map(for_partner, remarks), *record.for_partner],
    }
    return record.model_copy(update=update)


def validated(
    agreed: Agreed, config: ScreeningSettings, cache: Cache
) -> tuple[list[Admitted], Agreement]:
    """The sources after validation, in which nothing that could identify a person shows."""
    admitted = [admit(each, config, cache) for each in agreed.sources]
    sources, agreement = disclose(*set_aside_sentinels(admitted, agreed.agreement, config), config)
    if agreement.person:
        return validated(agree_on_person(agreed, agreement.person, config, cache), config, cache)
    return sources, agreement


def screen_files(config: ScreeningSettings, cache: Cache) -> TrustedRows:
    """The stages up to screening, one after the other, with no server."""
    sources, agreement = validated(read_and_agree(config, cache), config, cache)
    trusted = vote_on_rows(screen_admitted(sources, agreement, config), agreement.roles, config)
    return replace(trusted, result=trusted.result.noting(*config.unused_by("screen")))
