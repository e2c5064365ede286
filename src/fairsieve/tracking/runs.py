"""One MLflow run for the pipeline, and a child run for each learner."""

import json
import math
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from fairsieve.errors import InputError, ServiceError, without_credentials
from fairsieve.report import charts, summary
from fairsieve.report.tables import source_table, stress_tables, write_csv
from fairsieve.results import LearnerRecord, Result
from fairsieve.tracking.keys import key_for
from fairsieve.tracking.store import artifact_root, connect, tracking_uri

_MAX_VALUE_LENGTH = 5000
_GROUP_METRICS = ("risk", "excess_risk")
_HEADLINES = ("risk", "worst_group_risk", "max_excess_risk", "validation_score")


@dataclass(frozen=True)
class TrackedRun:
    """Everything goes through a client and a run's id: MLflow's fluent API is thread-local."""

    client: MlflowClient
    id: str
    experiment_id: str

    def log(
        self,
        metrics: Mapping[str, float] | None = None,
        params: Mapping[str, object] | None = None,
        tags: Mapping[str, object] | None = None,
    ) -> None:
        now = int(time.time() * 1000)
        self.client.log_batch(
            self.id,
            [Metric(k, v, now, 0) for k, v in (metrics or {}).items() if math.isfinite(v)],
            [Param(key, _text(value)) for key, value in (params or {}).items()],
            [RunTag(key, _text(value)) for key, value in (tags or {}).items()],
        )

    @contextmanager
    def artifacts(self) -> Iterator[Path]:
        """A folder whose files are logged together at the end."""
        with tempfile.TemporaryDirectory(prefix="fairsieve-") as scratch:
            yield Path(scratch)
            self.client.log_artifacts(self.id, scratch)

    def log_model(self, folder: Path) -> None:
        logged = self.client.create_logged_model(self.experiment_id, "model", self.id)
        self.client.log_model_artifacts(logged.model_id, str(folder))
        self.client.finalize_logged_model(logged.model_id, "READY")
        self.client.log_outputs(self.id, [LoggedModelOutput(logged.model_id, step=0)])

    def log_learner(
        self, result: Result, learner: LearnerRecord, groups: pd.DataFrame, model: Path
    ) -> None:
        """Children share their metrics' keys, so the UI compares them side by side."""
        keys = groups["group"].map(key_for)
        by_group = {
            f"{figure}_by_group/{key}": value
            for figure in _GROUP_METRICS
            for key, value in zip(keys, groups[figure], strict=True)
        }
        tags = {"mlflow.parentRunId": self.id}
        with _opened(self.client, self.experiment_id, learner.name, tags) as child:
            child.log_model(model)
            child.log(
                _headlines(learner) | by_group,
                {"learner": learner.name} | {k: result.settings[k] for k in ("base", "seed")},
                {
                    "selected": learner.name == result.selected,
                    "worst_group": learner.worst_group,
                    "mlflow.note.content": summary.learner_markdown(result, learner),
                },
            )
            with child.artifacts() as folder:
                write_csv(groups.assign(metric_key=keys), folder / "groups.csv")
                charts.group_risks(groups, learner.name).savefig(folder / "group_risk.png")

    def log_result(self, result: Result, out: Path) -> None:
        named = {each: result.names_of(each) for each in ("trusted", "rejected", "quarantined")}
        metrics: dict[str, float] = {f"sources_{v}": len(names) for v, names in named.items()}
        tags: dict[str, object] = {
            "status": result.status,
            "mlflow.note.content": summary.markdown(result),
        }
        tags |= {f"{v}_sources": ", ".join(named[v]) or "none" for v in ("rejected", "quarantined")}
        if result.learners:
            metrics |= _headlines(result.chosen)
            tags |= {"selected_learner": result.selected, "worst_group": result.chosen.worst_group}
        for figure, table in stress_tables(result).items():
            metrics |= {f"worst_{figure}/{name}": table[name].iloc[-1] for name in table.columns}
        given = {key: value for key, value in result.settings.items() if value not in (None, [])}
        self.log(metrics, given, tags)

        with self.artifacts() as folder:
            checks = {s.name: [check.model_dump() for check in s.checks] for s in result.sources}
            (folder / "validation.json").write_text(json.dumps(checks, indent=2))
            (folder / "config.json").write_text(json.dumps(result.settings, indent=2))
            write_csv(source_table(result), folder / "sources.csv")
            if result.distances:
                charts.distances(result).savefig(folder / "distances.png")
        for name in ("result.json", "report.html", "stress.csv", "stress.png"):
            if (out / name).exists():
                self.client.log_artifact(self.id, str(out / name))


def _headlines(learner: LearnerRecord) -> dict[str, float]:
    gaps = {
        f"{criterion}_gap" + f"_{end}" * (end != "gap"): value
        for criterion, gap in learner.fairness.items()
        for end, value in gap.model_dump(exclude_none=True).items()
    }
    return {name: getattr(learner, name) for name in _HEADLINES} | gaps


def _text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[: _MAX_VALUE_LENGTH - 1]}…"


@contextmanager
def _opened(
    client: MlflowClient, experiment_id: str, name: str, tags: dict[str, str]
) -> Iterator[TrackedRun]:
    run_id = client.create_run(experiment_id, run_name=name, tags=tags).info.run_id
    try:
        yield TrackedRun(client, run_id, experiment_id)
    except BaseException as error:
        with suppress(MlflowException):  # The first error is the one to report.
            client.set_terminated(run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    client.set_terminated(run_id)


@contextmanager
def tracked_run(experiment: str, name: str) -> Iterator[TrackedRun]:
    try:
        client = connect()
        with _opened(client, _experiment_id(client, experiment), name, {}) as run:
            yield run
    except MlflowException as error:
        address = without_credentials(tracking_uri())
        raise ServiceError(
            f"MLflow at {address} failed: {without_credentials(str(error))}"
        ) from error


def _experiment_id(client: MlflowClient, name: str) -> str:
    if client.get_experiment_by_name(name) is None:
        with suppress(MlflowException):  # Another run may have created it meanwhile.
            client.create_experiment(
                name, artifact_root(), {"mlflow.experimentKind": "custom_model_development"}
            )
    experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage != "active":
        raise InputError(
            f"experiment: MLflow has deleted or will not create {name!r}. Restore it, or set "
            "another name."
        )
    return str(experiment.experiment_id)
