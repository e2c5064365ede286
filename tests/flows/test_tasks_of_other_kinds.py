"""Many classes, and quantities, from the files to the served model."""

import mlflow
import numpy as np
import pytest

from fairsieve.report.summary import markdown
from tests.flows.support import run, selected
from tests.support import lenders, write

pytestmark = pytest.mark.slow


def with_outcome(tables, outcome):
    random = np.random.default_rng(0)
    return {
        name: table.assign(repaid=outcome(table["debt_ratio"] + random.normal(0, 0.03, len(table))))
        for name, table in tables.items()
    }


def test_three_classes(tmp_path):
    tables = with_outcome(
        lenders(3), lambda value: np.array([10, 20, 30])[np.digitize(value, [0.3, 0.5])]
    )
    result = run(write(tables, tmp_path), groups="region", learners="multigroup,sleeping_experts")
    assert result.task == "classification"
    assert selected(result).risk < 0.2
    assert set(mlflow.pyfunc.load_model(f"{result.out}/model").predict(tables["s0"])) == {
        10,
        20,
        30,
    }


def test_a_quantity(tmp_path):
    tables = with_outcome(lenders(3), lambda value: 1000 * value)
    result = run(write(tables, tmp_path), groups="region")
    assert "(regression)" in markdown(result)
    assert result.groups_of(result.selected)[0].rmse == pytest.approx(30, rel=0.2)
    predicted = mlflow.pyfunc.load_model(f"{result.out}/model").predict(tables["s0"])
    assert np.corrcoef(predicted, tables["s0"]["repaid"])[0, 1] > 0.97
