"""Models in MLflow's format, which load anywhere without fairsieve installed."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import fairsieve
from fairsieve.config.monitoring import is_model_uri
from fairsieve.environment import workspace
from fairsieve.errors import InputError, without_credentials
from fairsieve.io.spelling import name_key
from fairsieve.model import Model, save_model
from fairsieve.model.estimators import further_requirements
from fairsieve.model.model import PARAMETERS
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
_NOT_SHIPPED = (
    "__pycache__",
    "cli",
    "commands",
    "conf",
    "flows",
    "report",
    "steps",
    "tasks",
    "tracking",
)


def save_mlflow_model(model: Model, folder: Path) -> None:
    import mlflow.pyfunc
    from mlflow.models import ModelSignature, infer_signature
    from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

    example = model.example()
    # Typed columns would refuse missing integers, integers for decimals and categoricals.
    # The model converts and checks its input itself.
    names = model.schema.names
    # A column that is renamed on reading may come under either name.
    former = {
        old: new
        for old, new in model.reading.rename.items()
        if name_key(new) in map(name_key, names)
    }
    optional = set(map(name_key, [*former, *former.values()]))
    inputs = Schema(
        [
            ColSpec(AnyType(), name, name_key(name) not in optional)
            for name in dict.fromkeys([*names, *former])
        ]
    )
    outputs = infer_signature(model_output=model.predict(example)).outputs
    params = ParamSchema(
        [
            ParamSpec(name, "string" if isinstance(usual, str) else "long", usual)
            for name, usual in PARAMETERS.items()
        ]
    )
    with workspace() as scratch:
        data, code = scratch / "data" / _DATA, scratch / "fairsieve"
        save_model(model, data)
        package = Path(fairsieve.__file__).parent
        shutil.copytree(package, code, ignore=shutil.ignore_patterns(*_NOT_SHIPPED))
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module="fairsieve.model",
            data_path=str(data),
            code_paths=[str(code)],
            signature=ModelSignature(inputs, outputs, params),
            input_example=example,
            pip_requirements=sorted(
                {
                    *(f"{name}=={version(name)}" for name in _REQUIREMENTS),
                    *further_requirements(model),
                }
            ),
        )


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
