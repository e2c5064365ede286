"""The product as users install it: outside the checkout, in an environment of its own."""

import json
import os
import re
import subprocess
import sys
import tomllib
import zipfile

import pandas as pd
import pytest

from fairsieve.model import load_model
from tests.support import FAIRSIEVE, ROOT, deal, lenders, write

pytestmark = pytest.mark.slow


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--outdir", folder, ROOT)  # By way of the sdist.
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    call(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, wheel, environment):
    source = wheel if request.param == "wheel" else f"git+{ROOT.as_uri()}"
    call(environment / "pip", "uninstall", "--yes", "fairsieve")
    call(environment / "pip", "install", "--constraint", ROOT / "constraints.txt", source)
    return environment / "fairsieve"


def test_the_wheel_installs_one_package(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"fairsieve"}
    assert {"fairsieve/conf/demo.yaml", "fairsieve/flows/training.py"} <= set(names)


def test_compas_with_two_flipped_sources(installed, real_data, tmp_path):
    tables = deal(pd.read_csv(real_data / "benchmark" / "compas.csv"))
    for name in ("s1", "s3"):
        tables[name]["target"] = 1 - tables[name]["target"]
    write(tables, tmp_path / "partners")
    line = "run partners --target target --protected protected --groups race,age --out out --json"
    result = json.loads(call(installed, *line.split(), cwd=tmp_path))
    assert [s["name"] for s in result["sources"] if s["verdict"] != "trusted"] == ["s1", "s3"]
    assert next(x["risk"] for x in result["learners"] if x["name"] == result["selected"]) < 0.39

    call(installed, "predict", "out/model", "partners/s0.csv", "--out", "scored.csv", cwd=tmp_path)
    scored = pd.read_csv(tmp_path / "scored.csv")
    assert (scored["prediction"] != scored["target"]).mean() < 0.39


def test_adult_in_five(installed, real_data, tmp_path):
    write(deal(pd.read_csv(real_data / "real" / "adult.csv.gz")), tmp_path)
    line = "--target income --protected sex --groups race,age --drop fnlwgt --json"
    result = json.loads(call(installed, "run", tmp_path, *line.split(), cwd=tmp_path))
    assert min(learner["risk"] for learner in result["learners"]) < 0.15


def test_the_stroke_trial_by_country(installed, real_data, tmp_path):
    file = real_data / "real" / "stroke_trial.csv.gz"
    line = "--target dead_or_dependent_6m --source-column COUNTRY --protected SEX --groups AGE"
    output = call(installed, "run", file, *line.split(), "--drop=HOSPNUM", "--json", cwd=tmp_path)
    sources = json.loads(output)["sources"]
    assert (len(sources), sum(source["rows"] for source in sources)) == (36, 19_285)
    assert "quarantined" not in {source["verdict"] for source in sources}


def test_a_model_loads_with_only_its_listed_requirements(tmp_path):
    write(lenders(3), tmp_path / "partners")
    line = "run partners --target repaid --protected sex --fairness demographic_parity --out out"
    call(*FAIRSIEVE, *line.split(), cwd=tmp_path)
    call(sys.executable, "-m", "venv", tmp_path / "bare")
    python = tmp_path / "bare" / "bin" / "python"
    call(python, "-m", "pip", "install", "-r", tmp_path / "out/model/requirements.txt")
    script = (
        "import mlflow.pyfunc, pandas;"
        "print(*mlflow.pyfunc.load_model('out/model').predict(pandas.read_csv('partners/s0.csv')))"
    )
    expected = load_model(tmp_path / "out/model/data/fairsieve").predict(lenders(1)["s0"])
    assert call(python, "-c", script, cwd=tmp_path).split() == expected.tolist()


def lowest_allowed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return [re.sub(r">=([^,]+).*", r"==\1", each) for each in project["dependencies"]]


@pytest.mark.parametrize("pins", [lowest_allowed(), []], ids=["lowest", "newest"])
def test_the_versions_that_are_allowed_work(wheel, tmp_path, pins):
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    call(tmp_path / "venv/bin/pip", "install", "--no-compile", wheel, *pins)
    tables = lenders(3, flipped=["s1"])
    tables.pop("s2").to_excel(write(tables, tmp_path / "partners") / "s2.xlsx", index=False)
    command, home = tmp_path / "venv/bin/fairsieve", {"FAIRSIEVE_HOME": str(tmp_path)}
    options = {"cwd": tmp_path, "env": os.environ | home | {"PREFECT_HOME": f"{tmp_path}/prefect"}}
    line = "run partners --target repaid --protected sex --registered-model loans --json"
    done = subprocess.run([command, *line.split()], capture_output=True, text=True, **options)
    verdicts = [each["verdict"] for each in json.loads(done.stdout or "{}").get("sources", [])]
    assert verdicts == ["trusted", "rejected", "trusted"], done.stderr
    call(command, "predict", "models:/loans/1", "partners/s2.xlsx", "--out=scored.csv", **options)
    assert len(pd.read_csv(tmp_path / "scored.csv")) == 600
