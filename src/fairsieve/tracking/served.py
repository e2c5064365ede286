"""What MLflow loads from a saved model. This module ships with the model.

MLflow's server changes a request before any model sees it, whatever the signature says. It reads
the CSV cell `NA` as missing, and where one of the `instances` leaves out a key, it moves the next
row's value up. It offers no hook, so a loaded model takes over the two functions that parse a
body. Requests for any other model pass through to MLflow's own.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any
from weakref import WeakSet

import pandas as pd
from mlflow.environment_variables import _MLFLOW_IS_IN_SERVING_ENVIRONMENT
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import BAD_REQUEST
from mlflow.pyfunc import scoring_server
from mlflow.types.schema import AnyType, Schema

from fairsieve.errors import InputError
from fairsieve.model import Model, load_model
from fairsieve.model.bodies import csv_table, json_table
from fairsieve.model.requests import input_names, matched


class RefusedInput(MlflowException, InputError):
    """Bad input, which the server answers with status 400 and no traceback."""


class ServedModel:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.predict = _refusing()(model.predict)
        self.inputs = input_names(model)
        # `mlflow models predict` sets this before it loads its model, and a server only afterwards.
        self.scores_a_file = bool(_MLFLOW_IS_IN_SERVING_ENVIRONMENT.get())

    def get_raw_model(self) -> Model:
        return self.model

    def is_meant_by(self, schema: Schema | None) -> bool:
        if schema is None:
            return self.scores_a_file
        is_untyped = all(isinstance(each, AnyType) for each in schema.input_types())
        return is_untyped and schema.input_names() == self.inputs

    def parse_csv(self, source: str | IO[str]) -> pd.DataFrame:
        body = Path(source).read_bytes().decode() if isinstance(source, str) else source.read()
        with _refusing():
            return matched(csv_table(body), self.model, may_omit_nulls=False)

    def parse_json(self, kind: str, content: Any) -> pd.DataFrame:
        schema = self.model.schema
        vectors = [each.name for each in schema.columns if each.kind == "vector"]
        with _refusing():
            table = json_table(kind, content, schema.names, vectors)
            return matched(table, self.model, may_omit_nulls=True)


_loaded: WeakSet[ServedModel] = WeakSet()


def _load_pyfunc(path: str) -> ServedModel:
    """MLflow's entry point."""
    _take_over_parsing()
    _loaded.add(served := ServedModel(load_model(Path(path))))
    return served


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise RefusedInput(str(error), BAD_REQUEST) from None


@cache
def _take_over_parsing() -> None:
    server: Any = scoring_server
    usual_csv, usual_json = server.parse_csv_input, server.infer_and_parse_data

    def model_for(schema: Schema | None) -> ServedModel | None:
        return next((each for each in _loaded if each.is_meant_by(schema)), None)

    def parse_csv_input(csv_input: str | IO[str], schema: Schema | None = None) -> Any:
        served = model_for(schema)
        return served.parse_csv(csv_input) if served else usual_csv(csv_input, schema)

    def infer_and_parse_data(data: dict[str, Any], schema: Schema | None = None) -> Any:
        kinds = data.keys() & server.SUPPORTED_FORMATS
        if schema is not None and len(kinds) == 1 and (served := model_for(schema)):
            return served.parse_json(kind := kinds.pop(), data[kind])
        return usual_json(data, schema)

    server.parse_csv_input, server.infer_and_parse_data = parse_csv_input, infer_and_parse_data
