"""The sentence for each finding of monitoring."""

from fairsieve.checks.columns import CHECKS
from fairsieve.checks.findings import Finding
from fairsieve.model.watch import KINDS_IN_WORDS, shift_in_words
from fairsieve.report.findings import sentence
from fairsieve.report.wording import CRITERIA, percent, quantity
from fairsieve.results import FindingRecord

_FIGURES = {
    "log_loss": "The log loss",
    "rmse": "The RMSE",
    "auc": "The AUC",
    "calibration_ratio": "Observed over expected outcomes",
}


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
