"""Attributions of the score that ships, against Shapley values by brute force."""

import re
from itertools import product
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from benchmarks.pipeline import FittedPool
from fairsieve import InputError
from fairsieve.io.raw import RawTable
from fairsieve.model import load_model
from tests.support import ROOT, deal, embeddings, reviews, write

COLUMNS = ["dose", "noise", "team", "weight"]
KINDS = {
    "stack": {},
    "linear": {"base": "linear", "learners": ["global"]},
    "trees": {"base": "trees", "learners": ["prepend"]},
    "mixture": {"base": "mixed", "learners": ["sleeping_experts"]},
    "guard": {"base": "linear", "guard": 1},
    "penalty": {"fairness": "demographic_parity", "fairness_method": "penalty"},
    "other positive": {"positive": "no", "base": "linear"},
    "quantity": {"target": "amount", "drop": ["ill", "stage"]},
    "three classes": {"target": "stage", "drop": ["ill", "amount"], "positive": "late"},
}


def patients(rows, seed):
    random = np.random.default_rng(seed)
    dose, noise, weight = random.normal(size=(3, rows)).round(2)
    team = random.choice(["red", "blue"], rows)
    odds = 1.5 * dose + np.abs(weight) + (team == "red") * (0.8 + 0.6 * dose) - 1.5
    amount = odds + random.logistic(size=rows)
    outcomes = {
        "ill": np.where(random.random(rows) < expit(odds), "yes", "no"),
        "stage": pd.cut(amount, [-np.inf, -1, 1, np.inf], labels=["early", "middle", "late"]),
    }
    columns = {"dose": dose, "noise": noise, "team": team, "weight": weight, "amount": amount}
    return pd.DataFrame(columns | outcomes)


def trained(table, folder, **settings):
    usual = {"learners": ["multigroup"], "max_strata": 0, "filter": "none"}
    return FittedPool.of(sources=[str(write(deal(table, 3), folder))], **usual | settings).run()


def trained_on_patients(folder, **settings):
    usual = {
        "target": "ill",
        "drop": ["amount", "stage"],
        "protected": "team",
        "use_protected": "team",
    }
    return trained(patients(4000, 0), folder, **usual | settings)


def margin(model, rows):
    scores, target = model.scores(model.read(RawTable(rows)).frame), model.target
    if len(target.classes) > 2:
        return np.log(scores[:, target.positive]) - np.log(scores).mean(axis=1)
    return logit(scores[:, target.positive]) if target.classes else scores[:, 0]


def attributions(model, rows):
    features = model.features(model.read(RawTable(rows)).frame)
    return model.attributions(features)


def brute_force(model, rows, others):
    """Each subset of the columns is the row's own, and the rest are those of other patients."""
    own, count = rows.loc[rows.index.repeat(len(others))], len(COLUMNS)
    values = np.zeros((len(rows), count))
    for is_own in product([False, True], repeat=count):
        mixed = {
            name: own[name].to_numpy() if kept else np.tile(others[name], len(rows))
            for name, kept in zip(COLUMNS, is_own, strict=True)
        }
        worth, size = margin(model, pd.DataFrame(mixed)).reshape(len(rows), -1).mean(1), sum(is_own)
        for place, kept in enumerate(is_own):
            values[:, place] += (1 if kept else -1) * worth / (count * comb(count - 1, size - kept))
    return values


@pytest.mark.parametrize("kind", KINDS)
def test_terms_add_up_to_the_score_and_are_near_its_shapley_values(kind, tmp_path):
    run = trained_on_patients(tmp_path, **KINDS[kind])
    model, rows = run.selected.model, patients(40, 1)[COLUMNS]
    base, terms = attributions(model, rows)
    np.testing.assert_allclose(base + terms.sum(axis=1), margin(model, rows), atol=1e-6)

    exact = brute_force(model, rows, patients(400, 2))
    assert model.schema.names == COLUMNS
    assert not terms[:, -1].any()  # These rows name no source, so they have no own part.
    assert np.abs(terms[:, :-1] - exact).mean() < 0.15 * np.abs(exact).mean()
    assert next(iter(run.result.importance)) == "dose"
    assert run.result.importance["noise"] < 0.1 * run.result.importance["dose"]


def test_a_linear_models_terms_change_exactly_as_its_score_does(tmp_path):
    model = trained_on_patients(tmp_path, **KINDS["linear"]).selected.model
    rows = patients(20, 1)[COLUMNS]
    heavier = rows.assign(dose=rows["dose"] + 0.5)
    change = attributions(model, heavier)[1] - attributions(model, rows)[1]
    np.testing.assert_allclose(
        change[:, 0], margin(model, heavier) - margin(model, rows), atol=1e-6
    )
    np.testing.assert_allclose(change[:, 1:], 0, atol=1e-6)


def test_reasons_are_in_the_users_names_and_values_whatever_the_other_rows(tmp_path):
    read = {"rename": {"weight": "kg"}, "scale": {"dose": 1000}}
    model = trained_on_patients(tmp_path, read=read).selected.model
    rows = patients(30, 1)[COLUMNS].assign(weight=lambda table: table["weight"].shift())
    rows.loc[0, "dose"] = 2.5
    table = model.predict(rows, {"reasons": 6})

    assert re.fullmatch(r"dose = 2\.5 \(\+\d\.\d{3}\)", table["reason_1"][0])
    assert any(
        text.startswith("weight is missing (") for text in table.filter(like="reason_").iloc[0]
    )
    assert table[["reason_5", "reason_6"]].eq("").all().all()
    pd.testing.assert_frame_equal(model.predict(rows[7:8], {"reasons": 6}), table[7:8])
    assert model.predict(rows[:0], {"reasons": 2}).shape == (0, 6)
    assert abs(model.example()["dose"][0]) < 0.1
    with pytest.raises(InputError, match="reasons cannot be -1"):
        model.predict(rows, {"reasons": -1})


@pytest.mark.parametrize(("make", "column"), [(reviews, "review"), (embeddings, "image")])
def test_prose_or_a_vector_is_one_reason(make, column, tmp_path):
    days = pd.date_range("2024-01-01", periods=1500, freq="7h")
    (table := make(1500, 0).assign(seen=days)).to_parquet(tmp_path / "all.parquet")
    settings = {"target": "liked", "learners": ["global"], "text": [column] * (make is reviews)}
    run = FittedPool.of(sources=[str(tmp_path)], **settings).run()
    first = run.selected.model.predict(table[:200], {"reasons": 1})["reason_1"]
    assert first.str.startswith(column).mean() > 0.8
    assert list(run.result.importance) == [column, "seen"]


@pytest.mark.parametrize("folder", sorted(ROOT.glob("tests/stored/*/*/fairsieve.json")))
def test_stored_models_give_reasons(folder):
    model, rows = load_model(folder.parent), pd.read_csv(folder.parent.parent / "rows.csv")
    assert model.predict(rows[:20], {"reasons": 1})["reason_1"].str.endswith(")").all()
