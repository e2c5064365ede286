"""Divide the trusted rows into those that train, those that select and those that test."""

from dataclasses import dataclass

import pandas as pd

from fairsieve.arrays import Keys, Mask
from fairsieve.errors import InputError, counted, listing
from fairsieve.io.spelling import as_text
from fairsieve.results import SplitRecord
from fairsieve.screening.admission.agree import Agreement
from fairsieve.screening.trusted import TrustedRows
from fairsieve.table.partitions import Partition, RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.rows import Part, Use
from fairsieve.table.splits import split_by_sources, split_by_time
from fairsieve.training.settings import TrainingSettings

_MIN_TRAINING_ROWS = 10


@dataclass(frozen=True)
class Split:
    """The trusted rows, divided into those that train, select and test."""

    training: RowTable
    validation: RowTable
    test: RowTable
    table: RowTable
    """All of the sources' rows, each with its part."""
    record: SplitRecord
    notes: list[str]


def split_rows(trusted: TrustedRows, agreement: Agreement, config: TrainingSettings) -> Split:
    table, roles, kind = trusted.table, agreement.roles, config.split_kind
    if not table.sources and trusted.reference is None:
        causes = " ".join(trusted.result.notes)
        raise InputError(
            f"No source is left to train on. Exclude fewer, or mend those quarantined. {causes}"
        )
    notes = []
    if kind == "time":
        table = split_by_time(table, roles, bool(agreement.test), config.sample_rows)
    elif kind == "sources":
        table = split_by_sources(table, roles, config.seed)
        if shared := table.uses()[Use.TESTED]:
            notes.append(
                f"Set aside {counted(shared, 'row')} of people who are also in a test source."
            )

    training, validation, test = (table.only(part) for part in Part)
    if trusted.reference is not None:
        # Most sources may be bad, so only the reference can select and evaluate.
        training = trusted.reference + table.only(Part.TRAINING, Part.VALIDATION)
        validation = test = trusted.reference
    if agreement.test:
        test = agreement.test.table
    notes += _about_the_test_rows(table, trusted, agreement, config.refit)
    _require_rows(training.count(), validation.count(), test.count(), trusted)
    notes += _absent_classes(training, test, roles, must_vary=kind != "rows")

    counts = {"train": training.count(), "validation": validation.count(), "test": test.count()}
    record = SplitRecord.model_validate({"kind": kind, **counts})
    if kind == "time":
        starts = {"validation_from": validation} | ({} if agreement.test else {"test_from": test})
        record = record.model_copy(update={k: _earliest(rows, roles) for k, rows in starts.items()})
    elif kind == "sources":
        record = record.model_copy(update={"test_sources": test.sources})
    return Split(training, validation, test, table, record, notes)


def _about_the_test_rows(
    table: RowTable, trusted: TrustedRows, agreement: Agreement, refits: bool
) -> list[str]:
    notes = []
    if file := agreement.test:
        notes.append(f"Evaluated on {file.path} (sha256 {file.sha256}).")
    elif trusted.reference is not None:
        notes.append(
            "Cross-validation on the reference both selected and evaluated the model, so its "
            "figures may flatter it. Give a test file for an independent measure."
        )
    is_refitted = refits and trusted.reference is None
    if notes and not is_refitted and (spare := table.count(Part.TEST)):
        notes.append(f"The sources' own {counted(spare, 'test row')} stay held out, and unused.")
    return notes


def _require_rows(training: int, validation: int, test: int, trusted: TrustedRows) -> None:
    if training < _MIN_TRAINING_ROWS or not validation or not test:
        raise InputError(
            f"The trusted sources are too small: they give {training:,} training, {validation:,} "
            f"validation and {test:,} test rows. Add more rows, or more people if there is an "
            f"id_column. {' '.join(trusted.result.notes)}".strip()
        )


def _absent_classes(training: RowTable, test: RowTable, roles: Roles, must_vary: bool) -> list[str]:
    if not roles.target.classes:
        return []
    target, notes = roles.target_column, []

    def labels(rows: Partition) -> list[object]:
        return list(rows.frame[target][rows.used()].unique())

    for rows, name, effect in (
        (training, "training", "the model never predicts it"),
        (test, "test", "the figures say nothing about it"),
    ):
        held = set().union(*rows.each(labels))
        absent = [as_text(label) for label in roles.target.classes if label not in held]
        if absent and must_vary and rows is training and len(held) == 1:
            raise InputError(
                f"split: no training row has {target} = {absent[0]}, so there is nothing to learn. "
                "Pass --split rows."
            )
        notes += [f"No {name} row has {target} = {label}, so {effect}." for label in absent]
    return notes


def _earliest(rows: RowTable, roles: Roles) -> str:
    times = rows.each(lambda each: each.frame[roles.time_column][each.used()].min())
    first = min(time for time in times if pd.notna(time))
    return (
        str(first).removesuffix(" 00:00:00") if isinstance(first, pd.Timestamp) else as_text(first)
    )


def untested_sources(split: Split) -> list[str]:
    """A sentence about the sources that train and have no test row, unless none is meant to."""
    tested = set(split.test.sources)
    absent = [name for name in split.table.sources if name not in tested]
    if split.record.kind == "sources" or not absent or not tested & set(split.table.sources):
        return []
    return [f"No test rows came from {counted(len(absent), 'source')}: {listing(absent, limit=3)}."]


def returning_people(split: Split, people: Keys) -> Mask:
    """Which of these people have rows that trained or selected the model."""
    return (split.training + split.validation).holds_people(people)
