"""Prose, vectors and a user's estimator, from the files to the served model."""

import json
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml

from fairsieve import InputError
from fairsieve.runtime.init import write_config
from fairsieve.runtime.predict import predict_file
from tests.flows.support import run, selected
from tests.support import deal, embeddings, lenders, reviews, screened, write

SETTINGS = {"target": "liked", "protected": "shop"}


def shops(folder):
    """Half of the rows have only a text, and half only a vector."""
    table = pd.concat([reviews(1500, 0), embeddings(1500, 0)]).assign(shop=["a", "b"] * 1500)
    folder.mkdir()
    for name, rows in (sources := deal(table)).items():
        if name == "s1":
            rows["liked"] = rows["liked"].map({"yes": "no", "no": "yes"})
        if name == "s4":
            written = rows["image"].map(lambda each: json.dumps(each.tolist()), "ignore")
            rows.assign(image=written).to_csv(folder / "s4.csv", index=False)
        else:
            rows.to_parquet(folder / f"{name}.parquet")
    return sources


def test_texts_and_vectors_are_screened_learned_from_and_served_alike_on_every_route(tmp_path):
    rows = shops(folder := tmp_path / "shops")["s0"]
    result = run(folder, **SETTINGS, text="Review", learners="multigroup")
    assert [s.name for s in result.sources if s.verdict != "trusted"] == ["s1"]
    assert selected(result).risk < 0.22
    stored = Path(result.out, "model/data/fairsieve/fairsieve.json").read_text()
    assert "good1" not in stored

    served = mlflow.pyfunc.load_model(f"{result.out}/model")
    scores = served.predict(rows, params := {"output": "scores", "source": "s0"})["probability_yes"]
    for out in (tmp_path / "scored.csv", tmp_path / "scored.parquet"):
        predict_file(result.out, str(folder / "s0.parquet"), out)
        written = (pd.read_csv if out.suffix == ".csv" else pd.read_parquet)(out)
        np.testing.assert_allclose(written["probability_yes"], scores)
    written_again = served.predict(pd.read_csv(tmp_path / "scored.csv"), params)
    np.testing.assert_allclose(written_again["probability_yes"], scores)
    for place in (rows["image"].isna().argmax(), rows["image"].isna().argmin()):
        alone = served.predict(rows.iloc[[place]], params)
        assert alone["probability_yes"].item() == pytest.approx(scores[place])


def test_a_source_whose_vectors_have_another_length_is_quarantined(tmp_path):
    rows = shops(folder := tmp_path / "shops")["s0"]
    rows.assign(image=rows["image"].str[:5]).to_parquet(folder / "s0.parquet")
    source = screened(folder, **SETTINGS, text="review")["s0"]
    assert source.verdict == "quarantined"
    assert "s0.parquet: column 'image' should hold vectors of 48 numbers" in source.reason


def test_init_recognises_prose_and_names_the_flag(tmp_path):
    folder = write(deal(reviews(500, 0)), tmp_path / "shops")
    warnings = write_config({"sources": [str(folder)], "target": "liked"}, tmp_path / "c.yaml")
    assert any("'review' looks like free text" in w and "--text" in w for w in warnings)
    settings = yaml.safe_load((tmp_path / "c.yaml").read_text())
    assert settings["text"] == ["review"]
    assert "id_column" not in settings


def test_the_users_estimator_ships_with_its_package(tmp_path):
    folder, rows = write(tables := lenders(3), tmp_path), tables["s0"]
    estimator = {"class": "xgboost.XGBClassifier", "params": {"n_estimators": 20, "max_depth": 2}}
    result = run(folder, estimator=estimator, learners="global", guard=1)
    assert result.settings["estimator"] == estimator
    assert "global XGBClassifier" in selected(result).rules[0]
    assert "xgboost" in Path(result.out, "model/requirements.txt").read_text()
    predicted = mlflow.pyfunc.load_model(f"{result.out}/model").predict(rows)
    assert np.mean(predicted == rows["repaid"]) > 0.7
    with pytest.raises(InputError, match="is in none of"):
        screened(folder, estimator={"class": "os.system"})
