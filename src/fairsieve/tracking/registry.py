"""Versions of a registered model, and its champion."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from fairsieve.errors import InputError, TrackingError, without_credentials
from fairsieve.model import Model, load_model, save_model
from fairsieve.progress import report_progress
from fairsieve.report import card
from fairsieve.report.sections import Section, as_markdown, fitted_markdown
from fairsieve.results import RESULT, Result
from fairsieve.tracking.liveness import is_at_work
from fairsieve.tracking.models import model_data
from fairsieve.tracking.runs import MAX_VALUE_LENGTH, TrackedRun, fetched
from fairsieve.tracking.store import (
    as_default_store,
    impatiently,
    naming_mlflow,
    registry_uri,
    require_reachable,
    tracking_uri,
)

CHAMPION = "champion"
_GATES = "gates"
_FINGERPRINTS = "fingerprints.parquet"
_TESTED = "tested_fit"
_FINGERPRINT_TYPES = pa.schema(
    {"source": pa.large_string()}
    | dict.fromkeys(["features", "row", "id"], pa.uint64())
    | {"seen": pa.bool_()}
)
_BATCH_ROWS = 500_000
_LONGEST_WAIT_SECONDS = 15 * 60


@dataclass(frozen=True)
class Version:
    client: MlflowClient
    name: str
    number: int
    run_id: str | None

    def champion(self) -> "Version | None":
        number = self.client.get_registered_model(self.name).aliases.get(CHAMPION)
        if number is None:
            return None
        run_id = self.client.get_model_version(self.name, str(number)).run_id
        return Version(self.client, self.name, int(number), run_id)

    def tested_model(self) -> Model:
        """The fit that has not seen the test rows. Where none was kept, it is the version
        itself."""
        if self.run_id and self.client.list_artifacts(self.run_id, _TESTED):
            with fetched(self.client, self.run_id, _TESTED) as folder:
                return load_model(folder)
        with model_data(f"models:/{self.name}/{self.number}") as folder:
            return load_model(folder)

    def fingerprints(self) -> Iterator[pd.DataFrame]:
        if not self.run_id:
            raise InputError("nothing records which rows it saw.")
        with fetched(self.client, self.run_id, _FINGERPRINTS) as path:
            for batch in pyarrow.parquet.ParquetFile(path).iter_batches(_BATCH_ROWS):
                yield batch.to_pandas(strings_to_categorical=True)

    def record(self) -> Result:
        with fetched(self.client, self.run_id or "", RESULT) as path:
            return Result.parse(path.read_text("utf-8"), f"version {self.number} of {self.name}")

    def await_turn(self) -> None:
        """Wait for the runs of earlier versions, so that runs decide one at a time and in order.

        MLflow has no lock, but it never gives a number twice, and that holds across machines.
        """
        for other in _own_versions(self.client, self.name):
            is_ahead = int(other.version) < self.number and other.run_id != self.run_id
            if is_ahead and self._await_end(str(other.run_id)) == "FINISHED":
                return  # It waited for all before it.

    def _await_end(self, run_id: str) -> str:
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        try:
            while is_at_work(run := self.client.get_run(run_id)):
                if time.monotonic() > deadline:
                    raise TrackingError(
                        f"MLflow run {run_id} has been deciding on an earlier version of "
                        f"{self.name} for {_LONGEST_WAIT_SECONDS // 60} minutes, so nothing was "
                        "promoted. End that run's process, and run again."
                    )
                report_progress("Waiting for another run's promotion")
                time.sleep(2)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return "DELETED"
        return str(run.info.status)

    def describe(self, result: Result, links: Mapping[str, str]) -> None:
        """Say what the version predicts, how well, and how it fared at the gates."""
        assert result.promotion
        failed = ", ".join(gate.name for gate in result.promotion.gates if not gate.passed)
        tags = {_GATES: f"failed: {failed}" if failed else "passed"} | card.key_figures(result)
        for key, value in tags.items():
            self.client.set_model_version_tag(self.name, str(self.number), key, value)
        text = fitted_markdown(card.version_description(result), links, MAX_VALUE_LENGTH)
        self.client.update_model_version(self.name, str(self.number), text)
        if not self.client.get_registered_model(self.name).description:
            about = f"{card.prediction(result)} The version in use has the alias {CHAMPION}."
            self.client.update_registered_model(self.name, as_markdown([Section("", [[about]])]))

    def promote(self) -> None:
        with naming_mlflow():
            self.client.set_registered_model_alias(self.name, CHAMPION, str(self.number))


def _own_versions(client: MlflowClient, name: str) -> list[ModelVersion]:
    """The versions that runs have registered, with the latest first."""
    ours = f"name = '{name}' and tags.{_GATES} != ''"
    return client.search_model_versions(ours, 1000, ["version_number DESC"])


def require_registry(name: str) -> None:
    """Refuse, before any training, a registry in which runs cannot take turns to promote."""
    # Without an address of its own, the registry of Databricks is Unity Catalog.
    if (registry := registry_uri() or "databricks-uc").startswith(("databricks-uc", "uc:")):
        raise InputError(
            "registered_model: the registry is Unity Catalog, which cannot search a model's "
            "versions as promotion needs. Set MLFLOW_REGISTRY_URI to another registry, or leave "
            "`registered_model` out."
        )
    client = require_reachable()
    try:
        with naming_mlflow("Its answer was an error"), impatiently():
            _own_versions(client, name)
    except TrackingError as error:
        raise TrackingError(
            f"Cannot search the versions of {name} in the registry at "
            f"{without_credentials(registry)}, so it could not be promoted. {error}"
        ) from None


def register(
    run: TrackedRun,
    name: str,
    model_id: str,
    fingerprints: Iterator[pd.DataFrame],
    tested: Model | None = None,
) -> Version:
    """Register a version. Its fingerprints stay with the run, and do not travel with the model.
    So does the `tested` fit of a refitted model, which later candidates are compared with."""
    with (
        run.artifacts() as folder,
        pyarrow.parquet.ParquetWriter(folder / _FINGERPRINTS, _FINGERPRINT_TYPES) as writer,
    ):
        if tested:
            save_model(tested, folder / _TESTED)
        for each in fingerprints:
            writer.write_table(pa.table(each).cast(_FINGERPRINT_TYPES))
    with suppress(MlflowException):  # It exists. Any other fault comes up again below.
        run.client.create_registered_model(name)
    # A registry of its own cannot look a logged model up by its id.
    is_apart = registry_uri() not in (None, tracking_uri())
    stored = run.client.get_logged_model(model_id).artifact_location
    source, logged = (stored, None) if is_apart else (f"models:/{model_id}", model_id)
    with as_default_store():
        version = run.client.create_model_version(
            name, source, run.id, {_GATES: "undecided"}, model_id=logged
        )
    # The UI finds a logged model's versions only by this tag.
    versions = json.dumps([{"name": name, "version": version.version}])
    run.client.set_logged_model_tags(model_id, {"mlflow.modelVersions": versions})
    return Version(run.client, name, int(version.version), run.id)
