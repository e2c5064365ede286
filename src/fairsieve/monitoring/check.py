"""A check of new rows against what a model stored of the rows that made it."""

from dataclasses import replace
from typing import NamedTuple

from fairsieve.checks.findings import Finding
from fairsieve.checks.shifts import outliers
from fairsieve.evaluation.outputs import evaluate_outputs
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.evaluation.records import result_of
from fairsieve.groups.bands import fit_bands
from fairsieve.groups.rules import Condition, Rule
from fairsieve.learners.crossfit import MIN_GROUP_ROWS
from fairsieve.model import Model
from fairsieve.monitoring.alerts import DriftTests
from fairsieve.monitoring.outcomes import fairness_alerts, outcome_alerts
from fairsieve.monitoring.scan import Scan, scan
from fairsieve.monitoring.settings import CheckSettings
from fairsieve.results import Drift, Result, SourceFigures, versions

# The chance of a false alert is shared among the columns, the outputs and the outcomes.
_CHANCE_IN_COLUMNS, _CHANCE_IN_OUTPUTS = 0.025, 0.005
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
    alerts, extremes, drift = list(found.alerts), list[Finding](), list[Drift]()
    result = Result(task=model.target.task, versions=versions())
    if predicted := found.predicted():
        if summary := model.summary:
            tests = DriftTests(summary, found)
            alerts += (in_columns := tests.column_alerts(_CHANCE_IN_COLUMNS))
            alerts += tests.output_alerts(_CHANCE_IN_OUTPUTS, model.target, in_columns)
            drift = tests.drift()
        else:
            alerts += model.watch.coarse_shifts(found.total("columns"), _CHANCE_IN_COLUMNS)
        result = _figures(predicted, found, model)
        alerts += [*outcome_alerts(predicted, found, model), *fairness_alerts(result, model)]
        alerts += _one_id_alerts(predicted, found)
        alerted = {each.column for each in alerts}
        far_out = map(outliers, found.total("columns")[:1].histograms.values())
        extremes = [each for each in far_out if each and each.column not in alerted]
    names = {"target": found.target, "protected": found.protected or None}
    update = {
        "command": "monitor",
        "status": "alert" if alerts else "completed",
        "drift": drift,
        "notes": list(found.notes),
        "sources": found.records,
        "samples": found.samples(),
        "settings": settings.model_dump(mode="json", exclude={"schedule", "out"}) | names,
    }
    result = result.model_copy(update=update)
    has_summary = model.summary is not None
    return Checked(result, alerts, extremes, predicted, has_summary, bool(settings.target))


def _figures(predicted: Predictions, found: Scan, model: Model) -> Result:
    """The record of the predictions' figures, by group and by source."""
    usual = 0.5 if len(model.target.classes) == 2 else None
    threshold = model.decision.threshold if model.decision else usual
    rows = predicted.rows
    bands = {**fit_bands(rows.features, found.protected, rows.weights), **model.bands}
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
