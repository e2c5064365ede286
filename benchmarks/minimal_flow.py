"""The least that a flow on this stack can do: start, validate one table, and log one model."""

import sys

import great_expectations as gx
import mlflow.sklearn
import pandas as pd
from prefect import flow, task
from sklearn.dummy import DummyClassifier


@task
def validate(table: pd.DataFrame, target: str) -> None:
    context = gx.get_context(mode="ephemeral")
    batch = context.data_sources.pandas_default.read_dataframe(table)
    if not batch.validate(gx.expectations.ExpectColumnValuesToNotBeNull(column=target)).success:
        sys.exit(f"{target} has missing values")


@task
def log_model(table: pd.DataFrame, target: str) -> None:
    # With the requirements given, MLflow does not spend seconds on inferring them.
    with mlflow.start_run():
        model = DummyClassifier().fit(table, table[target])
        mlflow.sklearn.log_model(model, name="model", pip_requirements=["scikit-learn"])


@flow
def minimal(path: str, target: str) -> None:
    table = pd.read_csv(path)
    validate(table, target)
    log_model(table, target)


if __name__ == "__main__":
    minimal(*sys.argv[1:])
