"""Options that each work alone also work together, from the files to every route of scoring."""

import json
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from fairsieve.config import load_monitoring
from fairsieve.io.raw import RawTable
from fairsieve.model import load_model
from fairsieve.runtime.monitor import check
from fairsieve.runtime.predict import predict_file
from tests.flows.pairs import allowed_pairs, covering_cases, name_of, settings_for, table_for
from tests.flows.support import run, selected
from tests.support import deal

CASES = covering_cases(seed=0)
QUICK_CASES = 6
ASKED = {"output": "scores", "reasons": 2}


def test_the_cases_cover_every_allowed_pair():
    for pair in allowed_pairs():
        assert any(all(case[name] == value for name, value in pair) for case in CASES), pair


def save(table, path):
    if path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        vectors = table.filter(["vector"]).map(lambda each: json.dumps(each.tolist()), "ignore")
        table.assign(**vectors).to_csv(path, index=False)
    return str(path)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(
        found[expected.columns].reset_index(drop=True).replace("", None),
        expected.reset_index(drop=True).replace("", None),
        check_dtype=False,
        atol=1e-9,
    )


def assert_reasons_add_up(model, rows):
    features = model.features(model.read(RawTable(rows)).frame)
    scores = model.scores_of(features)
    bases, terms = model.attributions(features)
    if len(model.target.classes) > 2:
        logs = np.log(scores.clip(1e-300))
        favourable = model.target.favourable
        shown = logs[:, model.target.classes.index(favourable)] if favourable else logs.max(axis=1)
        margins = shown - logs.mean(axis=1)
    else:
        margins = logit(scores[:, model.target.positive]) if model.target.classes else scores[:, 0]
    is_unsure = (scores.min(axis=1) > 1e-4) | (not model.target.classes)
    assert is_unsure.any()
    np.testing.assert_allclose(
        (bases + terms.sum(axis=1))[is_unsure], margins[is_unsure], atol=1e-6
    )


def assert_monitor_agrees(model, file, rows, table, case):
    settings = load_monitoring(None, {"model": "m", "sources": [file], "target": "outcome"})
    everyone = check(model, settings).groups[0]
    truth, weights = rows["outcome"], rows.get("weight")
    if case["target"] == "rule":
        truth = np.where(truth > 0, "yes", "no")
    assert everyone.rows == len(rows)
    if model.target.classes:
        errors = np.average(table["prediction"] != truth, weights=weights)
        assert everyone.risk == pytest.approx(errors)
    else:
        squares = np.average((table["prediction"] - truth) ** 2, weights=weights)
        assert everyone.rmse == pytest.approx(np.sqrt(squares))


@pytest.mark.filterwarnings("error::UserWarning:lightgbm.basic")
@pytest.mark.filterwarnings("ignore::fairsieve.errors.DataWarning")
@pytest.mark.parametrize(
    "number",
    [
        pytest.param(n, id=name_of(case), marks=[pytest.mark.slow] if n >= QUICK_CASES else [])
        for n, case in enumerate(CASES)
    ],
)
def test_a_model_trains_and_scores_alike_by_every_route(number, tmp_path):
    case, random = CASES[number], np.random.default_rng(number)
    (folder := tmp_path / "partners").mkdir()
    for name, table in deal(table_for(case, 900, random), 3).items():
        save(table, folder / f"{name}.{'parquet' if name == 's0' else 'csv'}")
    result = run(folder, experiment=f"pairs-{number}", **settings_for(case))
    assert result.status == "completed"
    assert "quarantined" not in {each.verdict for each in result.sources}
    assert max(each.value for each in selected(result).skill.values()) > 0

    rows, model = table_for(case, 40, random), load_model(Path(result.out, "model/data/fairsieve"))
    expected = model.predict(rows, ASKED)
    assert expected["reason_1"].str.contains("debt").any()
    if case["target"] == "count":
        assert expected["prediction"].min() >= 0
    if case["protected"] != "used":
        others = model.predict(rows.assign(sex="M"), ASKED)
        assert_same(expected, others.filter(like="probability" if model.target.classes else "pred"))
    if case["monotone"]:
        low, high = (
            model.predict(rows.assign(debt=rows["debt"] + step), ASKED) for step in (0, 0.1)
        )
        score = next(n for n in ("probability_late", "probability_yes", "prediction") if n in low)
        assert (high[score] >= low[score] - 1e-9).all()
    assert_reasons_add_up(model, rows)
    assert_same(model.predict(rows[7:8], ASKED), expected[7:8])
    assert_same(mlflow.pyfunc.load_model(f"{result.out}/model").predict(rows, ASKED), expected)
    for kind in ("csv", "parquet"):
        file, out = save(rows, tmp_path / f"new.{kind}"), tmp_path / f"from-{kind}.parquet"
        predict_file(result.out, file, out, reasons=ASKED["reasons"])
        assert_same(pd.read_parquet(out), expected)
        assert_monitor_agrees(model, file, rows, expected, case)
