"""Monitoring in MLflow. A model has one run for its series, in which each check is a step. Each
check is also a child of that run, with its own report."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from fairsieve.environment import home
from fairsieve.report.wording import model_name
from fairsieve.results import Result
from fairsieve.tracking.reporting import headline_metrics, key_for, key_metrics, result_tags
from fairsieve.tracking.runs import TrackedRun, open_experiment
from fairsieve.tracking.store import naming_mlflow

_SERIES = "fairsieve.series"
_MOST_COLUMNS = 200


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
    with parent.child(f"monitor {name}", command="monitor") as run:
        yield parent, run


def log_check(series: TrackedRun, run: TrackedRun, result: Result, out: Path) -> None:
    metrics = {"alerts": float(len(result.alerts)), "rows": sum(s.rows for s in result.sources)}
    metrics |= key_metrics(result)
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
    is_new = result.status != "unchanged"
    run.log(metrics if is_new else {}, {"model": result.settings["model"]}, result_tags(result))
    for name in ("result.json", "report.html"):
        run.client.log_artifact(run.id, str(out / name))
    if is_new:
        with FileLock(home() / "series.lock"):
            step = len(series.client.get_metric_history(series.id, "alerts"))
            series.log(metrics, tags=result_tags(result), step=step)
