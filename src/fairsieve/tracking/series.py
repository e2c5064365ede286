"""Monitoring in MLflow. A model has one run for its series, in which each check is a step. Each
check is also a child of that run, with its own report."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock

from fairsieve.environment import home
from fairsieve.report.wording import model_name
from fairsieve.results import REPORT, RESULT, Result
from fairsieve.tracking.reporting import (
    NAME,
    headline_metrics,
    key_for,
    key_metrics,
    name_of,
    result_tags,
)
from fairsieve.tracking.runs import STATUS, TrackedRun, open_experiment, run_name
from fairsieve.tracking.store import naming_mlflow

_SERIES = "fairsieve.series"
_MOST_COLUMNS, _MOST_STEPS = 200, 2**62
_BY_PERIOD = (
    *("rows", "selection_rate", "mean_score", "impact", "calibration_ratio", "rmse"),
    *("auc", "log_loss", "true_positive_rate", "precision"),
    *("expected_auc", "expected_log_loss", "expected_recall", "expected_precision"),
)


@contextmanager
def monitoring_run(
    experiment: str, model: str, name: str
) -> Iterator[tuple[TrackedRun, TrackedRun]]:
    """The series of the model at this location, and a new check in it."""
    client, experiment_id = open_experiment(experiment)
    key = hashlib.sha256(model.encode()).hexdigest()[:16]
    with naming_mlflow(), FileLock(home() / "series.lock"):
        if found := client.search_runs([experiment_id], f"tags.{_SERIES} = '{key}'", max_results=1):
            series = found[0]
        else:
            tags, title = {_SERIES: key, "model": model}, f"monitoring {model_name(model)}"
            series = client.create_run(experiment_id, tags=tags, run_name=title)
            client.set_terminated(series.info.run_id)
    parent = TrackedRun(client, series.info.run_id, experiment_id)
    with parent.child(run_name("monitor", name), command="monitor") as run:
        yield parent, run


def log_check(series: TrackedRun, run: TrackedRun, result: Result, out: Path) -> None:
    metrics = {"alerts": float(len(result.alerts)), "rows": sum(s.rows for s in result.sources)}
    metrics |= key_metrics(result) | {"open_alerts": len(result.open_alerts)}
    if result.learners:
        metrics |= headline_metrics(result.chosen)
        metrics["calibration_ratio"] = result.groups[0].figure("calibration_ratio")
        metrics["mean_score"] = result.groups[0].figure("mean_score")
        metrics |= {
            f"selection_rate_by_group/{key_for(each.group)}": each.figure("selection_rate")
            for each in result.groups
            if each.depth == 1
        }
    outputs_first = sorted(result.drift, key=lambda each: (not each.is_output, each.column))
    for each in outputs_first[:_MOST_COLUMNS]:
        key = f"{each.column}_drift" if each.is_output else f"drift/{key_for(each.column)}"
        metrics[key] = each.size
    params, tags = {"model_version": result.settings["model_version"]}, result_tags(run, result)
    params["files"] = ", ".join(dict.fromkeys(f.path for own in result.sources for f in own.files))
    is_new = result.status != "unchanged"
    run.log(metrics if is_new else {}, params, tags | {NAME: name_of(result)})
    for name in (RESULT, REPORT):
        run.client.log_artifact(run.id, str(out / name))
    if is_new:
        with FileLock(home() / "series.lock"):
            step = len(series.client.get_metric_history(series.id, "alerts"))
            status = {STATUS: "alert"} if result.open_alerts else {}
            series.log(metrics, tags=tags | status, step=step)
        _log_periods(series, result)


def _log_periods(series: TrackedRun, result: Result) -> None:
    """Log each period at its own time. Its step is its first day, counted from 1970, or its
    number."""
    for period in result.periods:
        start = (
            np.datetime64(period.start, "D").astype(int) if result.period else float(period.start)
        )
        figures = {key: period.figure(key) for key in _BY_PERIOD}
        if period.doubt:
            figures = {key: each for key, each in figures.items() if "expected" not in key}
        figures["largest_shift"] = max(period.shifts.values(), default=np.nan)
        metrics = {f"by_{result.period or 'period'}/{key}": each for key, each in figures.items()}
        seconds = start * 86_400 if result.period and start > 0 else None
        series.log(metrics, step=int(np.clip(start, -_MOST_STEPS, _MOST_STEPS)), seconds=seconds)
