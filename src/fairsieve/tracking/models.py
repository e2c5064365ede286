"""Models in MLflow's format, which load anywhere without fairsieve installed."""

import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from fairsieve.environment import variables, workspace
from fairsieve.errors import InputError, without_credentials
from fairsieve.io.locations import is_model_uri
from fairsieve.model import Model, save_model
from fairsieve.model.estimators import further_requirements
from fairsieve.model.model import PARAMETERS
from fairsieve.model.requests import input_names, optional_names
from fairsieve.tracking.shipped_code import LOADER, write_package
from fairsieve.tracking.store import as_default_store, require_reachable, tracking_uri

_DATA = "fairsieve"
_REQUIREMENTS = (
    "cachetools",
    "lightgbm",
    "mlflow",
    "numpy",
    "pandas",
    "pyarrow",
    "pydantic",
    "scikit-learn",
    "scipy",
)
# MLflow would copy the working folder's uv.lock and pyproject.toml, or ask the machine's package
# index for a lock. Either can hold a password.
_NOTHING_OF_THE_MACHINE = {
    "MLFLOW_LOCK_MODEL_DEPENDENCIES": "false",
    "MLFLOW_LOG_UV_FILES": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",
}
_PROCESS_STATE = threading.Lock()
"""A lock on what threads share: saving sets variables, and loading extends `sys.path`."""


def save_mlflow_model(model: Model, folder: Path) -> None:
    import mlflow.pyfunc
    from mlflow.models import Model as Metadata
    from mlflow.models import ModelSignature, infer_signature
    from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

    example = model.example()
    # Typed columns would refuse missing integers, integers for decimals and categoricals.
    # The model converts and checks its input itself.
    optional = optional_names(model)
    inputs = Schema([ColSpec(AnyType(), name, name not in optional) for name in input_names(model)])
    outputs = infer_signature(model_output=model.predict(example)).outputs
    types = {str: "string", int: "long"}
    params = ParamSchema([ParamSpec(name, types[type(v)], v) for name, v in PARAMETERS.items()])
    pinned = [f"{name}=={version(name)}" for name in _REQUIREMENTS]
    # `mlflow models build-docker` installs OpenMP only for a model that lists this flavor.
    metadata = Metadata().add_flavor("lightgbm", lgb_version=version("lightgbm"))
    with workspace() as scratch, _PROCESS_STATE, variables(_NOTHING_OF_THE_MACHINE):
        save_model(model, data := scratch / "data" / _DATA)
        code = write_package(scratch)
        mlflow.pyfunc.save_model(
            str(folder),
            mlflow_model=metadata,
            loader_module=f"{code.name}.{LOADER}",
            data_path=str(data),
            code_paths=[str(code)],
            signature=ModelSignature(inputs, outputs, params),
            input_example=example,
            pip_requirements=sorted({*pinned, *further_requirements(model)}),
        )


@contextmanager
def loaded_by_mlflow(folder: Path) -> Iterator[Any]:
    """The model as its users will get it, running the code that it carries."""
    import mlflow.pyfunc

    with workspace() as scratch:
        # From a copy, since importing leaves bytecode beside the code.
        copy = shutil.copytree(folder, scratch / "model")
        with _PROCESS_STATE:
            try:
                loaded = mlflow.pyfunc.load_model(str(copy), suppress_warnings=True)
            finally:
                sys.path[:] = [each for each in sys.path if not each.startswith(str(copy))]
        yield loaded


@contextmanager
def model_data(location: str) -> Iterator[Path]:
    """The folder of our own files, given a model's folder, a run's folder or an MLflow URI."""
    if not is_model_uri(location):
        folder = Path(location)
        folder = folder / "model" if (folder / "model").is_dir() else folder
        if not (folder / "data" / _DATA).is_dir():
            raise InputError(
                f"{location} is not a fairsieve model. Give a run's `model` folder, or a "
                "models:/ URI."
            )
        yield folder / "data" / _DATA
        return

    import mlflow
    from mlflow.exceptions import MlflowException

    require_reachable()
    with workspace() as scratch:
        try:
            with as_default_store():
                fetched = mlflow.artifacts.download_artifacts(location, dst_path=str(scratch))
        except MlflowException as error:
            store = without_credentials(tracking_uri())
            raise InputError(f"cannot fetch {location} from {store}: {error.message}") from None
        yield Path(fetched, "data", _DATA)


def registered_version(data: Path) -> str | None:
    """The version of a model that `model_data` fetched from the registry."""
    note = data.parents[1] / "registered_model_meta"
    return str(yaml.safe_load(note.read_text())["model_version"]) if note.exists() else None
