"""The record of a monitoring check, with its alerts and notes in words."""

import numpy as np

from fairsieve.checks.columns import CHECKS
from fairsieve.checks.findings import Finding
from fairsieve.errors import counted
from fairsieve.model.watch import KINDS_IN_WORDS, shift_in_words
from fairsieve.monitoring.check import FEW_PEOPLE, Checked
from fairsieve.report.findings import sentence
from fairsieve.report.wording import CRITERIA, percent, quantity
from fairsieve.results import FindingRecord, Result

_FIGURES = {
    "log_loss": "The log loss",
    "rmse": "The RMSE",
    "auc": "The AUC",
    "calibration_ratio": "Observed over expected outcomes",
}


def check_record(checked: Checked) -> Result:
    result = checked.result.model_copy(update={"alerts": list(map(alert_record, checked.alerts))})
    return result.noting(*_about_limits(checked), *map(alert_in_words, checked.outliers))


def _about_limits(checked: Checked) -> list[str]:
    """Notes on what this check could not have found."""
    if not (predictions := checked.predictions):
        return []
    notes, rows, with_outcomes = [], len(predictions.rows), predictions.with_outcomes()
    known = len(with_outcomes.rows) if with_outcomes else 0
    if not checked.has_summary:
        notes.append(
            "This model is of an earlier version, and holds no summary of its training rows. So "
            "only each column's mean, missing values and categories were checked, and with "
            "outcomes the calibration. Train it again to compare scores, groups, sources and loss."
        )
    if (people := len(np.unique(predictions.rows.sampling.people))) < FEW_PEOPLE:
        size = counted(rows, "row") + (f" of {counted(people, 'ID')}" if people < rows else "")
        notes.append(f"With {size}, only a gross change can show.")
    if checked.has_target and known < rows:
        notes.append(
            f"{known:,} of the {rows:,} rows have an outcome, and the loss, the calibration and "
            "the error rates are those rows' alone. Groups with under 30 get none. If some "
            "outcomes arrive sooner than others, these figures are biased."
        )
    return notes


def alert_record(alert: Finding) -> FindingRecord:
    """An alert as `result.json` holds it."""
    group, detail = str(alert.rule) if alert.rule else None, alert_in_words(alert)
    return FindingRecord(
        kind=alert.kind, column=alert.column, group=group, source=alert.source, detail=detail
    )


def alert_in_words(alert: Finding) -> str:
    if alert.kind in ("missing column", "unreadable"):
        return f"{alert.facts['file']}: {sentence(alert)}"
    subject, clause = _subject_and_clause(alert)
    if alert.rule:
        subject += f", in the group {alert.rule}"
    if alert.source:
        subject += f", in the source {alert.source}"
    return f"{subject}: {clause}."


def _subject_and_clause(alert: Finding) -> tuple[str, str]:
    facts, column = alert.facts, str(alert.column)
    if alert.test == "one ID":
        return column, "every row has the same ID, so no other change can show. Mend or remove it"
    if alert.kind == "fairness":
        new, low, high = map(percent, facts["now"])
        usual = percent(facts["usual"])
        against = f"a tolerance of {usual}" if facts["is_tolerance"] else f"{usual} before"
        subject = f"The gap in {CRITERIA[facts['criterion']]} between the values of {column}"
        return subject, f"it is {new} ({low} to {high}), against {against}"
    if "figure" in facts:
        new, low, high = map(quantity, facts["now"])
        against = f"{quantity(facts['usual'])} {'ideally' if facts['is_ideal'] else 'before'}"
        subject = _FIGURES[facts["figure"]] + (f" of {facts['label']}" if facts["label"] else "")
        return subject, f"it is {new} ({low} to {high}), against {against}"
    clause = shift_in_words(alert)
    if alert.kind in CHECKS.keys() - KINDS_IN_WORDS:
        clause += f"; {sentence(alert)}"
    return f"The {facts['output']}" if "output" in facts else column, clause
