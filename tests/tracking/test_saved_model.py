"""What a saved MLflow model holds, whose code it runs, and whether it scores as evaluated."""

import json
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
from mlflow.models import Model
from mlflow.pyfunc.backend import PyFuncBackend

from benchmarks.pipeline import FittedPool
from fairsieve import InputError
from fairsieve.io.options import ReadOptions
from fairsieve.learners.calibration import Calibration
from fairsieve.runtime.reload import require_same_once_loaded
from fairsieve.tracking import shipped_code
from fairsieve.tracking.models import save_mlflow_model
from tests.support import lenders, write


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = write(lenders(1, 1500), tmp_path_factory.mktemp("lenders"))
    settings = {"target": "repaid", "protected": "sex", "base": "linear", "learners": ["global"]}
    return FittedPool.of(sources=[str(folder)], max_strata=0, **settings).run(recall=0.8).selected


@pytest.fixture(scope="module")
def saved(trained, tmp_path_factory):
    save_mlflow_model(trained.model, folder := tmp_path_factory.mktemp("saved") / "model")
    return folder


def test_nothing_of_the_working_folder_or_the_environment_is_copied(trained, tmp_path, monkeypatch):
    for name in ("uv.lock", "pyproject.toml", ".python-version", "requirements.txt", ".env"):
        (tmp_path / name).write_text('# password = "hunter2"\n')
    monkeypatch.chdir(tmp_path)
    for name in ("MLFLOW_UV_AUTO_DETECT", "MLFLOW_LOG_UV_FILES", "MLFLOW_LOCK_MODEL_DEPENDENCIES"):
        monkeypatch.setenv(name, "true")
    monkeypatch.setenv("PARTNER_API_KEY", "hunter2")
    save_mlflow_model(trained.model, folder := tmp_path / "model")
    require_same_once_loaded(folder, trained.model, trained.evaluated, "global")
    content = b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
    for mark in ("hunter2", "PARTNER_API_KEY", tmp_path.parent.name, sys.prefix + "/lib"):
        assert mark.encode() not in content
    assert not list(folder.rglob("*.pyc"))


def test_mlflows_dockerfile_installs_openmp(saved, tmp_path):
    backend = PyFuncBackend(Model.load(saved).flavors["python_function"], env_manager="local")
    backend.generate_dockerfile(str(saved), str(tmp_path))
    steps = (tmp_path / "Dockerfile").read_text()
    assert steps.index("apt-get -y update") < steps.index("libgomp1") < steps.index("rm -rf /var")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda m: replace(m, ensemble=replace(m.ensemble, calibration=Calibration(2, (0, 0)))),
            r"scores \d+ of \d+ test rows otherwise",
        ),
        (lambda m: replace(m, decision=None), r"decides \d+ of \d+ test rows otherwise"),
        (lambda m: replace(m, reading=ReadOptions(scale={"age": 50})), "reads a raw row otherwise"),
    ],
    ids=["scores", "decisions", "reading"],
)
@pytest.mark.filterwarnings("ignore::fairsieve.errors.DataWarning")
def test_a_model_that_was_saved_wrongly_is_caught(trained, damage, message, tmp_path):
    save_mlflow_model(damage(trained.model), tmp_path / "model")
    with pytest.raises(InputError, match=message):
        require_same_once_loaded(tmp_path / "model", trained.model, trained.evaluated, "global")


def test_a_model_that_cannot_be_loaded_is_caught(trained, tmp_path):
    save_mlflow_model(trained.model, folder := tmp_path / "model")
    next(folder.rglob("array-*.npy")).write_bytes(b"")
    with pytest.raises(InputError, match=r"cannot be loaded.*nothing was published"):
        require_same_once_loaded(folder, trained.model, trained.evaluated, "global")


_LOAD_ALL = """
import json, sys
import mlflow.pyfunc, pandas
{first}
models = [(mlflow.pyfunc.load_model(f), pandas.read_csv(r)) for f, r in json.loads(sys.argv[1])]
print(json.dumps([
    [sys.modules[type(model._model_impl).__module__].__file__, model.predict(rows).tolist()]
    for model, rows in models
]))
"""


@pytest.mark.parametrize(
    ("order", "is_imported"),
    [
        (["now", "later", "format 1"], False),
        pytest.param(["format 1", "later", "now"], False, marks=pytest.mark.slow),
        pytest.param(["later", "now"], True, marks=pytest.mark.slow),
    ],
)
def test_models_of_different_releases_each_run_their_own_code(
    trained, saved, format_1, order, is_imported, tmp_path, monkeypatch
):
    sources = shipped_code._sources()
    sources["table/target.py"] += "\nTarget.decode = lambda self, codes: codes + 100\n"
    monkeypatch.setattr(shipped_code, "_sources", lambda: sources)
    save_mlflow_model(trained.model, tmp_path / "later")
    rows = write(lenders(1, 50), tmp_path) / "s0.csv"
    labels = trained.model.predict(pd.read_csv(rows)).tolist()
    old = format_1 / "models/champion"
    releases = {
        "now": (saved, rows, labels),
        "later": (tmp_path / "later", rows, [100 + (each == "yes") for each in labels]),
        "format 1": (old, format_1 / "applicants.csv", [*pd.read_csv(f"{old}.csv")["mlflow"]]),
    }
    script = _LOAD_ALL.format(first="import fairsieve.model" * is_imported)
    paths = json.dumps([list(map(str, releases[name][:2])) for name in order])
    output = subprocess.check_output([sys.executable, "-B", "-c", script, paths])
    for name, (code, predicted) in zip(order, json.loads(output), strict=True):
        assert code.startswith(f"{releases[name][0]}/code/")
        assert predicted == releases[name][2]


def test_a_model_imports_nothing_that_opens_files():
    """Those packages are not among a saved model's requirements."""
    script = "import sys, fairsieve.tracking.served; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"fairsieve.io.locations", "fairsieve.io.filesystems"} & set(imported)
