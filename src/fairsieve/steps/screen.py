"""Step 4: screen the valid sources, without their test rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from fairsieve.config import Config
from fairsieve.data.hazards import find_hazards, shared_ids
from fairsieve.data.splits import Part
from fairsieve.errors import InputError
from fairsieve.results import Result, versions
from fairsieve.sources.ruling import rule_on
from fairsieve.sources.verdicts import REFERENCE, TOO_SMALL, Verdict
from fairsieve.steps.admit import Admitted, admit
from fairsieve.steps.agree import Agreement, settle
from fairsieve.steps.ingest import find_files, ingest


@dataclass(frozen=True)
class Screened:
    trusted: list[Admitted]
    result: Result
    """The record so far: everything but the learners."""
    reference: tuple[pd.DataFrame, float] | None = None
    """Under the weights filter, the reference and the weight of its rows."""


def screen(sources: Sequence[Admitted], agreement: Agreement, config: Config) -> Screened:
    valid = [source for source in sources if source.record.verdict != "quarantined"]
    if not valid:
        reasons = "\n".join(dict.fromkeys(source.record.reason for source in sources))
        raise InputError(f"Every source was quarantined.\n{reasons}")
    frames = {
        source.record.name: rows
        for source in valid
        if len(rows := source.rows_in(Part.TRAINING, Part.VALIDATION))
    }
    reference = agreement.reference_rows() if config.filter == "weights" else None
    ruling = rule_on(frames, agreement.roles, config.filter_options, reference)
    judged = [_judged(each, ruling.verdicts.get(each.record.name, TOO_SMALL)) for each in sources]
    notes = list(ruling.notes)
    if config.reference and reference is None:
        notes.append("The reference was not used: only the weights filter compares with one.")
    elif file := agreement.reference:
        notes.append(f"The reference is {file.path} (sha256 {file.sha256}).")
    if config.max_bad is not None and config.filter == "auto":
        notes.append("max_bad was not used: the auto filter needs no count.")
    notes += [
        f"{each.record.name!r} is under `trust`, but cannot be used while it is quarantined."
        for each in sources
        if each.record.verdict == "quarantined" and each.record.name in config.trust
    ]
    roles = agreement.roles
    if frames:
        features = {name: roles.without_id(frame) for name, frame in frames.items()}
        notes += map(str, find_hazards(features, roles.target_column, not roles.target.classes))
    if roles.id_column:
        notes += shared_ids({each.record.name: each.frame for each in valid}, roles.id_column)
    result = Result(
        status="completed" if ruling.has_majority else "no_majority",
        task=agreement.roles.target.task,
        notes=notes,
        sources=[source.record for source in judged],
        distances={
            kind: {name: dict(table[name].round(6)) for name in table.columns}
            for kind, table in ruling.distances.items()
        },
        settings=config.model_dump(mode="json"),
        versions=versions(),
    )
    trusted = [each for each in judged if each.record.verdict == "trusted" and each.row_weight]
    if reference is None:
        return Screened(trusted, result)
    return Screened(trusted, result, (reference, ruling.verdicts[REFERENCE].row_weight))


def _judged(source: Admitted, verdict: Verdict) -> Admitted:
    if source.record.verdict == "quarantined":
        return source
    update = {
        "verdict": "trusted" if verdict.trusted else "rejected",
        "reason": verdict.reason,
        "notes": [*source.record.notes, *verdict.notes],
    }
    return replace(
        source, record=source.record.model_copy(update=update), row_weight=verdict.row_weight
    )


def screen_files(config: Config) -> Screened:
    """Steps 1 to 4, one after the other, with no server."""
    sources = [source for file in find_files(config) for source in ingest(file, config)]
    agreement = settle(sources, config)
    return screen([admit(each, agreement, config.seed) for each in sources], agreement, config)
