"""The figures of each period, and what can be expected where outcomes have not come."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fairsieve.arrays import Floats, Mask
from fairsieve.checks.findings import Finding
from fairsieve.evaluation.comparison import critical_value
from fairsieve.evaluation.evaluate import evaluate
from fairsieve.evaluation.expected import EXPECTED
from fairsieve.evaluation.impact import adverse_impacts
from fairsieve.evaluation.outputs import evaluate_outputs
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.groups.bands import Bands
from fairsieve.groups.cells import Cells
from fairsieve.groups.means import GroupMeans
from fairsieve.monitoring.scan import Scan
from fairsieve.results import PeriodRecord

_TELLING_SHARE = 0.01
"""The share of a period's rows under a fault from which its estimates cannot be believed."""


def period_records(
    predicted: Predictions,
    scan: Scan,
    bands: Bands,
    alerts: Sequence[Finding],
    shifts: Mapping[str, Floats],
) -> list[PeriodRecord]:
    """A record of all rows, and then one of each period. `shifts` has each column's in each."""
    periods, count = scan.periods, len(scan.periods)
    membership = np.column_stack([np.ones(count + 1, bool), np.eye(count + 1, count, dtype=bool)])
    means = GroupMeans(Cells(periods.of_row, membership), predicted.rows.sampling)
    scopes = Scopes(["", *map(periods.in_words, periods.starts)], means)
    table = evaluate_outputs(predicted, scopes, together=False).rename(columns={"group": "start"})
    if not scan.model.adjustment:
        table = table.join(
            evaluate(predicted, scopes, [EXPECTED], together=False).filter(like="expected_")
        )
    if (score := predicted.score) is not None:
        reach = critical_value(2) * np.sqrt(means.variance(score))
        table["mean_score_low"] = means.mean(score) - reach
        table["mean_score_high"] = means.mean(score) + reach
    doubts = _doubts(alerts, means)

    def record(place: int, figures: pd.Series) -> PeriodRecord:
        more: dict[str, object] = {"doubt": doubts[place]}
        if place:
            more["shifts"] = {name: each[place - 1] for name, each in shifts.items()}
            more |= _lowest_impact(predicted, periods.of_row == place - 1, scan, bands)
        return PeriodRecord.model_validate(figures.dropna().to_dict() | more)

    return [record(place, each) for place, (_, each) in enumerate(table.iterrows())]


def _lowest_impact(
    predicted: Predictions, rows: Mask, scan: Scan, bands: Bands
) -> dict[str, float]:
    own = predicted[rows] if scan.protected else predicted
    found = [each for name in scan.protected for each in adverse_impacts(own, [name], bands)]
    if not (lowest := min(found, key=lambda each: each.ratio, default=None)):
        return {}
    return {"impact": lowest.ratio, "impact_low": lowest.low, "impact_high": lowest.high}


def _doubts(alerts: Sequence[Finding], means: GroupMeans) -> list[str | None]:
    """For each scope, the column of the first alert that says its probabilities are wrong: a fault
    that moves the scores, or outcomes that differ from them."""
    doubts: list[str | None] = [None] * len(means.rows)
    for alert in reversed(alerts):
        is_fault = alert.kind != "shifted" and alert.facts.get("move", 0) > 0
        if is_fault or "figure" in alert.facts:
            for scope in np.flatnonzero(means.mean(alert.facts["rows"]) >= _TELLING_SHARE):
                doubts[scope] = alert.column
    return doubts
