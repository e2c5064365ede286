"""The record of a monitoring check, with its alerts and notes in words."""

import numpy as np

from fairsieve.errors import counted
from fairsieve.monitoring.check import FEW_PEOPLE, Checked
from fairsieve.report.alerts import alert_in_words, alert_record
from fairsieve.results import Result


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
