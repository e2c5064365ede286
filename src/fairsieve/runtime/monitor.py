"""New rows against what a model stored of the rows that made it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fairsieve.checks.findings import Finding
from fairsieve.checks.shifts import outliers
from fairsieve.config import Monitoring
from fairsieve.errors import InputError, TrackingError, counted
from fairsieve.evaluation.outputs import evaluate_outputs
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.evaluation.records import result_of
from fairsieve.groups.rules import Condition, Rule
from fairsieve.learners.crossfit import MIN_GROUP_ROWS
from fairsieve.model import Model, load_model
from fairsieve.monitoring.alerts import DriftTests
from fairsieve.monitoring.outcomes import fairness_alerts, outcome_alerts
from fairsieve.monitoring.scan import Scan, scan
from fairsieve.promotion import history
from fairsieve.report.alerts import alert_in_words, alert_record
from fairsieve.results import Drift, Result, SourceFigures, versions
from fairsieve.runtime.output import choose_folder, save_result
from fairsieve.tracking.models import model_data
from fairsieve.tracking.series import log_check, monitoring_run
from fairsieve.tracking.store import naming_mlflow

# The chance of a false alert is shared among the columns, the outputs and the outcomes.
_CHANCE_IN_COLUMNS, _CHANCE_IN_OUTPUTS = 0.025, 0.005
_FEW_ROWS = 100


def monitor(settings: Monitoring, out: str | None, skips_repeats: bool = False) -> Result:
    """Check the files, write the output folder, and add the check to the model's series."""
    folder = choose_folder(out)
    with model_data(settings.model) as stored:
        model = load_model(stored)
        version = hashlib.sha256(Path(stored, "fairsieve.json").read_bytes()).hexdigest()
    with monitoring_run(settings.experiment, settings.model, folder.name) as (series, run):
        result = check(model, settings)
        given = result.settings | {"model_sha256": version}
        inputs = json.dumps([given, [(each.name, each.sha256) for each in result.sources]])
        about = {"settings": given, "inputs_sha256": hashlib.sha256(inputs.encode()).hexdigest()}
        previous = None
        try:
            previous = run.previous_result("monitor", series.id) if skips_repeats else None
        except InputError as error:
            result = result.noting(f"This check is not compared with the last one: {error}")
        if previous and previous.inputs_sha256 == about["inputs_sha256"]:
            result = history.unchanged_since(previous)
        about |= {"command": "monitor", "mlflow_run_id": run.id}
        result = save_result(result.model_copy(update=about), folder)
        try:
            with naming_mlflow():
                log_check(series, run, result, folder)
        except TrackingError as error:
            raise TrackingError(f"{error} The results are in {folder}.") from error
    return result


def check(model: Model, settings: Monitoring) -> Result:
    found = scan(model, settings)
    alerts, notes, drift = list(found.alerts), list(found.notes), list[Drift]()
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
        alerts += _about_ids(predicted, found)
        notes += [*_about_limits(predicted, model, settings), *_about_outliers(found, alerts)]
    names = {"target": found.target, "protected": found.protected}
    update = {
        "command": "monitor",
        "status": "alert" if alerts else "completed",
        "alerts": list(map(alert_record, alerts)),
        "drift": drift,
        "notes": notes,
        "sources": found.records,
        "samples": found.samples(),
        "settings": settings.model_dump(mode="json", exclude={"schedule", "out"}) | names,
    }
    return result.model_copy(update=update)


def _figures(predicted: Predictions, found: Scan, model: Model) -> Result:
    usual = 0.5 if len(model.target.classes) == 2 else None
    threshold = model.decision.threshold if model.decision else usual
    arguments = found.protected, model.bands, threshold, MIN_GROUP_ROWS
    result = result_of(predicted, "the model", found.usable_groups(), *arguments)

    sources = found.sample().meta["source"]
    names = sorted(sources.unique())
    rules = [Rule(), *(Rule((Condition("source", "=", name),)) for name in names)]
    scopes = Scopes.of_groups(replace(predicted.rows, features=sources.to_frame("source")), rules)
    table = evaluate_outputs(predicted, scopes)[1:].assign(source=names)
    by_source = map(SourceFigures.model_validate, table.drop(columns="group").to_dict("records"))
    return result.model_copy(update={"by_source": list(by_source)})


def _about_ids(predicted: Predictions, found: Scan) -> list[Finding]:
    """One ID on all rows would make them one draw, which is evidence of nothing."""
    people, column = predicted.rows.sampling.people, found.preparer.names.id_column
    if not column or len(people) < _FEW_ROWS or (people != people[0]).any():
        return []
    return [Finding("constant", column, test="one ID")]


def _about_outliers(found: Scan, alerts: Sequence[Finding]) -> list[str]:
    shifts = filter(None, map(outliers, found.total("columns")[:1].histograms.values()))
    named = {each.column for each in alerts}
    return [alert_in_words(each) for each in shifts if each.column not in named]


def _about_limits(predicted: Predictions, model: Model, settings: Monitoring) -> list[str]:
    notes, rows, with_outcomes = [], len(predicted.rows), predicted.with_outcomes()
    known = len(with_outcomes.rows) if with_outcomes else 0
    if not model.summary:
        notes.append(
            "This model is of an earlier version, and holds no summary of its training rows. So "
            "only each column's mean, missing values and categories were checked, and with "
            "outcomes the calibration. Train it again to compare scores, groups, sources and loss."
        )
    if (people := len(np.unique(predicted.rows.sampling.people))) < _FEW_ROWS:
        size = counted(rows, "row") + f" of {counted(people, 'ID')}" * (people < rows)
        notes.append(f"With {size}, only a gross change can show.")
    if settings.target and known < rows:
        notes.append(
            f"{known:,} of the {rows:,} rows have an outcome, and the loss, the calibration and "
            "the error rates are those rows' alone. Groups with under 30 get none. If some "
            "outcomes arrive sooner than others, these figures are biased."
        )
    return notes
