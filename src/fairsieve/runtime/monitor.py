"""The `monitor` command: a check of new rows, its output folder and its MLflow run."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from fairsieve.config import Monitoring
from fairsieve.errors import InputError, TrackingError
from fairsieve.model import Model, load_model
from fairsieve.monitoring.check import check_rows
from fairsieve.monitoring.standing import with_states
from fairsieve.report.changes import unchanged_since
from fairsieve.report.monitoring import check_record
from fairsieve.results import Result
from fairsieve.runtime.output import choose_folder, save_result
from fairsieve.tracking.models import model_data, registered_version
from fairsieve.tracking.series import log_check, monitoring_run
from fairsieve.tracking.store import naming_mlflow


def monitor(
    settings: Monitoring,
    out: str | None,
    skips_repeats: bool = False,
    tags: Mapping[str, str] | None = None,
) -> Result:
    """Check the files, write the output folder, and add the check to the model's series. Its
    MLflow run gets the `tags`."""
    folder = choose_folder(out)
    with model_data(settings.model) as stored:
        model = load_model(stored)
        version = hashlib.sha256(Path(stored, "fairsieve.json").read_bytes()).hexdigest()
        registered = registered_version(stored)
    with monitoring_run(settings.experiment, settings.model, folder.name) as (series, run):
        with naming_mlflow():
            sources = settings.model_dump(mode="json")["sources"]
            run.log(params={"model": settings.model, "sources": sources}, tags=tags)
        result = check(model, settings)
        given = result.settings | {"model_sha256": version}
        inputs = json.dumps([given, [(each.name, each.sha256) for each in result.sources]])
        given["model_version"] = f"version {registered}" if registered else f"sha256 {version[:12]}"
        about = {"settings": given, "inputs_sha256": hashlib.sha256(inputs.encode()).hexdigest()}
        previous = None
        try:
            previous = run.previous_result("monitor", series.id)
        except InputError as error:
            result = result.noting(f"This check is not compared with the last one: {error}")
        if skips_repeats and previous and previous.inputs_sha256 == about["inputs_sha256"]:
            result = unchanged_since(previous)
        known = model.summary.sources if model.summary else ()
        result = with_states(result.model_copy(update=about), previous, known)
        about |= {"command": "monitor", "mlflow_run_id": run.id}
        result = save_result(result.model_copy(update=about), folder)
        try:
            with naming_mlflow():
                log_check(series, run, result, folder)
        except TrackingError as error:
            raise TrackingError(f"{error} The results are in {folder}.") from error
    return result


def check(model: Model, settings: Monitoring) -> Result:
    """The record of a check of new rows, with its alerts and notes in words."""
    return check_record(check_rows(model, settings))
