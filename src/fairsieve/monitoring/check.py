"""A check of new rows against what a model stored of the rows that made it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fairsieve.checks.findings import Finding
from fairsieve.checks.shifts import outliers
from fairsieve.evaluation.outputs import evaluate_outputs
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.evaluation.records import result_of
from fairsieve.groups.bands import Bands, fit_bands
from fairsieve.groups.rules import Condition, Rule
from fairsieve.learners.crossfit import MIN_GROUP_ROWS
from fairsieve.model import Model
from fairsieve.monitoring.alerts import DriftTests
from fairsieve.monitoring.causes import by_cause
from fairsieve.monitoring.joins import relation_alerts
from fairsieve.monitoring.outcomes import fairness_alerts, outcome_alerts
from fairsieve.monitoring.scan import Scan, scan
from fairsieve.monitoring.series import period_records
from fairsieve.monitoring.settings import CheckSettings
from fairsieve.results import Drift, Result, SourceFigures, versions

# The chance of a false alert is shared among the columns, their relations, the outputs and the
# outcomes. With dates it is that of a year of checks.
_CHANCE_IN_COLUMNS, _CHANCE_IN_RELATIONS, _CHANCE_IN_OUTPUTS = 0.025, 0.003, 0.005
FEW_PEOPLE = 100
"""The number of people below which only a gross change can show."""


class Checked(NamedTuple):
    """What a check found. `report/monitoring.py` adds the alerts and notes to its record."""

    result: Result
    alerts: list[Finding]
    outliers: list[Finding]
    """The columns that have extreme values, and no alert."""
    predictions: Predictions | None
    """The model's predictions for the sample of rows, unless no row could be scored."""
    has_summary: bool
    """Whether the model is new enough to hold a summary of its training rows."""
    has_target: bool
    """Whether outcomes were asked for."""


def check_rows(model: Model, settings: CheckSettings) -> Checked:
    found = scan(model, settings)
    alerts = [
        each for each in found.alerts if each.test != "cells" or each.column not in found.ignored
    ]
    extremes, drift = list[Finding](), list[Drift]()
    result = Result(task=model.target.task, versions=versions())
    if predicted := found.predicted():
        rows = predicted.rows
        bands = {**fit_bands(rows.features, found.protected, rows.weights), **model.bands}
        result = _figures(predicted, found, bands)
        tests = DriftTests(model.summary, found) if model.summary else None
        in_columns, symptoms = _shifts(found, tests)
        symptoms += outcome_alerts(predicted, found, tests.other_mix(of_test=True) if tests else 0)
        symptoms += fairness_alerts(result, found)
        alerts += [*_one_id_alerts(predicted, found), *by_cause(in_columns, symptoms, found)]
        drift = _with_alerts(tests.drift(), in_columns) if tests else []
        whole, *periods = period_records(
            predicted, found, bands, alerts, tests.by_period() if tests else {}
        )
        last = found.periods.in_words(float(np.nanmax(found.periods.times))) if periods else None
        in_time = {"period": found.periods.unit, "periods": periods}
        result = result.model_copy(
            update=in_time | {"estimates": whole.model_copy(update={"last": last})}
        )
        alerts = [_with_sources(each, found) for each in alerts]
        alerted = {*found.ignored, *(each.column for each in alerts)}
        far_out = map(outliers, found.total("columns")[:1].histograms.values())
        extremes = [each for each in far_out if each and each.column not in alerted]
    names = {"target": found.target, "protected": found.protected or None}
    update = {
        "command": "monitor",
        "status": "alert" if alerts else "completed",
        "drift": drift,
        "ignored": found.ignored,
        "notes": list(found.notes),
        "sources": found.records,
        "samples": found.samples(),
        "settings": settings.model_dump(mode="json", exclude={"schedule", "out"}) | names,
    }
    result = result.model_copy(update=update)
    has_summary = model.summary is not None
    return Checked(result, alerts, extremes, predicted, has_summary, bool(found.preparer.target))


def _shifts(found: Scan, tests: DriftTests | None) -> tuple[list[Finding], list[Finding]]:
    """The alerts on the columns, and those on the model's outputs."""
    share = found.periods.share_of_a_year
    if not tests:
        coarse = found.model.watch.coarse_shifts(found.total("columns"), share * _CHANCE_IN_COLUMNS)
        watched = (each for each in coarse if each.column not in found.ignored)
        return [found.placed(each, found.throughout) for each in watched], []
    in_columns = tests.column_alerts(share * _CHANCE_IN_COLUMNS)
    faulty = [*found.ignored, *(str(each.column) for each in in_columns)]
    in_outputs = list(tests.output_alerts(share * _CHANCE_IN_OUTPUTS, in_columns))
    in_columns += relation_alerts(tests.summary, found, share * _CHANCE_IN_RELATIONS, faulty)
    return in_columns, in_outputs


def _with_alerts(drift: list[Drift], alerts: list[Finding]) -> list[Drift]:
    """The drift with each column's shift in the rows of its alert, those with the largest first."""
    sizes = {each.column: each.facts.get("size") for each in reversed(alerts)}
    own = (each.model_copy(update={"size_in_alert": sizes.get(each.column)}) for each in drift)
    return sorted(own, key=lambda each: -(each.size_in_alert or each.size))


def _with_sources(alert: Finding, found: Scan) -> Finding:
    """The alert with the sources and the number of its rows, by which a later check can end it."""
    if (rows := alert.facts.get("rows")) is None:
        return alert
    names = [found.sources[each] for each in np.unique(found.source_codes[rows])]
    count = round(rows.mean() * found.checked.total())
    return replace(alert, facts={**alert.facts, "sources": names, "count": count})


def _figures(predicted: Predictions, found: Scan, bands: Bands) -> Result:
    """The record of the predictions' figures, by group and by source."""
    model = found.model
    usual = 0.5 if len(model.target.classes) == 2 else None
    threshold = model.decision.threshold if model.decision else usual
    arguments = found.protected, bands, threshold, MIN_GROUP_ROWS
    result = result_of(predicted, "the model", found.usable_groups(), *arguments)

    sources = found.sample().meta["source"]
    names = sorted(sources.unique())
    rules = [Rule(), *(Rule((Condition("source", "=", name),)) for name in names)]
    scopes = Scopes.of_groups(replace(predicted.rows, features=sources.to_frame("source")), rules)
    table = evaluate_outputs(predicted, scopes)[1:].assign(source=names)
    by_source = map(SourceFigures.model_validate, table.drop(columns="group").to_dict("records"))
    return result.model_copy(update={"by_source": list(by_source), **model.uses(found.protected)})


def _one_id_alerts(predicted: Predictions, found: Scan) -> list[Finding]:
    """An alert if all rows have one ID, which makes them one draw and evidence of nothing."""
    people, column = predicted.rows.sampling.people, found.preparer.names.id_column
    if not column or len(people) < FEW_PEOPLE or (people != people[0]).any():
        return []
    return [Finding("constant", column, test="one ID")]
