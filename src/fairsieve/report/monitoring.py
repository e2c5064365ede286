"""The record of a monitoring check, with its alerts and notes in words."""

import numpy as np

from fairsieve.checks.columns import CHECKS
from fairsieve.checks.findings import Finding
from fairsieve.errors import counted, such_as
from fairsieve.io.locations import file_name
from fairsieve.model.watch import KINDS_IN_WORDS, shift_in_words
from fairsieve.monitoring.check import FEW_PEOPLE, Checked
from fairsieve.report.findings import sentence
from fairsieve.report.wording import CRITERIA, percent, quantity
from fairsieve.results import FindingRecord, Result, SourceRecord

_FIGURES = {
    "log_loss": "The log loss",
    "rmse": "The RMSE",
    "auc": "The AUC",
    "calibration_ratio": "Observed over expected outcomes",
}
_BASES = {"ideal": "ideally", "test": "before", "expected": "as expected of these rows"}


def check_record(checked: Checked) -> Result:
    alerts = [alert_record(each, checked.result) for each in checked.alerts]
    result = checked.result.model_copy(update={"alerts": alerts})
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
            "the error rates are those rows' alone. Groups with under 30 get none. They are "
            "compared with what those rows' scores promise. If bad outcomes arrive sooner than "
            "good ones, they are biased."
        )
    if predictions.is_selective:
        notes.append(
            "The outcomes are mostly of one decision, so the recall, the false positive rate and "
            "their gaps cannot be measured."
        )
    return notes


def alert_record(alert: Finding, result: Result) -> FindingRecord:
    """An alert as `result.json` holds it."""
    facts = alert.facts

    def has_it(source: SourceRecord) -> bool:
        return facts.get("file") in (None, *(file_name(each.path) for each in source.files))

    return FindingRecord(
        kind=alert.kind,
        column=alert.column,
        group=str(alert.rule) if alert.rule else None,
        source=alert.source,
        detail=alert_in_words(alert),
        rows=facts.get("count", 0),
        since=facts.get("since"),
        until=facts.get("until"),
        figure=facts.get("figure") or facts.get("criterion"),
        state="new",
        decisions_changed=facts.get("decisions"),
        symptoms=list(facts.get("symptoms", ())),
        sources=facts.get("sources") or [each.name for each in filter(has_it, result.sources)],
        last=result.estimates.last if result.estimates else None,
    )


def alert_in_words(alert: Finding) -> str:
    facts = alert.facts
    if alert.test == "cells":
        cells = f"{counted(facts['count'], 'cell')} of {alert.column!r}{such_as(facts['examples'])}"
        return (
            f"{facts['file']}: {cells} could not be read, first at {facts['place']}. They were "
            f"taken as missing{', and `predict` would refuse them' * facts['is_input']}."
        )
    if alert.kind in ("missing column", "unreadable"):
        return f"{alert.facts['file']}: {sentence(alert)}"
    subject, clause = _subject_and_clause(alert)
    if alert.rule:
        subject += f", in the group {alert.rule}"
    if alert.source:
        subject += f", in the source {alert.source}"
    ends = (f" {word} {facts[word]}" for word in ("since", "until") if facts.get(word))
    subject += f",{when}" if (when := "".join(ends)) else ""
    sentences = [f"{subject}: {clause}."]
    if (count := facts.get("decisions")) is not None and "output" not in facts:
        changed = f"about {counted(count, 'decision')}" if count else "hardly any decision"
        # Wrong values that cancel out, as under exchanged codes, do not show in a shift.
        cause = "The net shift" if alert.kind == "shifted" else "It"
        sentences.append(f"{cause} changes {changed}.")
    if symptoms := facts.get("symptoms"):
        sentences.append(f"It also shows in the {', the '.join(symptoms)}.")
    return " ".join(sentences)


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
        against = f"{quantity(facts['usual'])} {_BASES[facts['basis']]}"
        subject = _FIGURES[facts["figure"]] + (f" of {facts['label']}" if facts["label"] else "")
        when = f" in the period from {facts['period']}" if "period" in facts else ""
        return subject, f"it is {new} ({low} to {high}){when}, against {against}"
    if alert.test == "relations":
        clause = (
            f"it keeps {max(facts['kept'], 0):.0%} of its usual relation to {facts['goes_with']}"
        )
        if facts["is_either"]:
            return column, f"{clause}, as if one of the two were shuffled or joined wrongly"
        return column, f"{clause} and the other columns, as if it were shuffled or joined wrongly"
    clause = shift_in_words(alert)
    if alert.kind in CHECKS.keys() - KINDS_IN_WORDS:
        clause += f"; {sentence(alert)}"
    return f"The {facts['output']}" if "output" in facts else column, clause
