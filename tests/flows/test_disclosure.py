"""Marks that few people have are planted all over a table, and nothing may store them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import HashingVectorizer

from fairsieve import InputError
from fairsieve.config import Monitoring
from fairsieve.environment import home
from fairsieve.flows.stress import stress_flow
from fairsieve.model import load_model
from fairsieve.report.page import render
from fairsieve.runtime.audit import audit
from fairsieve.runtime.monitor import monitor
from tests.flows.support import run
from tests.support import configured, lenders, write

MARK = "zqxj"
ROWS = 500


def marked(name, table, random):
    """Every mark is that of nine people at most, and some are on many rows of one person."""
    people = np.array([f"{MARK}-{name}-{n // 2}" for n in table.index], object)
    people[:40] = f"{MARK}-{name}-regular"
    people[40] = f"{MARK}-everywhere"
    table = table.assign(
        person=people,
        email=[f"{MARK}.{name}.{n}@example.org" for n in table.index],
        note=[" ".join(random.choice(["paid", "rang", "moved"], 6)) for _ in table.index],
        town=random.choice(["Aston", "Barton"], ROWS),
    )
    table.loc[:39, ["region", "town", "sex", "repaid"]] = [*[f"{MARK}{name}often"] * 3, "no"]
    table.loc[:39, "note"] += f" {MARK}{name}often"
    table.loc[50:52, ["employment", "sex"]] = f"{MARK}{name}few"
    table.loc[50:52, "note"] += f" {MARK}{name}few"
    table.loc[53, "employment"] = f"{MARK}{name}few".upper()
    table.loc[100:219, "sex"] = [f"{MARK}{name}{n}" for n in range(120)]
    table.loc[100:219, "town"] = [f"{MARK}{name}{n // 4}" for n in range(120)]
    return table


@pytest.fixture(scope="module")
def tables():
    random = np.random.default_rng(0)
    return {name: marked(name, table, random) for name, table in lenders(9, ROWS).items()}


@pytest.fixture(scope="module")
def partners(tables, tmp_path_factory):
    """Five sound sources, and one for each way of failing that quotes a cell."""
    broken = {
        "s5": tables["s5"].assign(age=tables["s5"]["age"].where(lambda c: c.index > 39, MARK)),
        "s6": tables["s6"].assign(repaid=[MARK, *tables["s6"]["repaid"][1:]]),
    }
    folder = write(tables | broken, tmp_path_factory.mktemp("marked") / "partners")
    with (folder / "s7.csv").open("a") as file:
        file.write(",".join([MARK] * 20) + "\n")
    tables["s8"][100:].to_csv(folder / "s8.csv", index=False, header=False)
    return folder


SETTINGS = {
    "id_column": "person",
    "text": "note",
    "groups": "town",
    "depth": 1,
    "expectations": [
        {"type": "expect_column_values_to_be_unique", "column": "person", "severity": "soft"},
        {
            "type": "expect_column_distinct_values_to_be_in_set",
            "column": "employment",
            "value_set": ["salaried"],
            "severity": "soft",
        },
    ],
}


@pytest.fixture(scope="module")
def result(partners):
    decisions = {"fairness": "equalized_odds", "tolerance": 0.01}
    learners = "multigroup,sleeping_experts"
    return run(partners, **SETTINGS, **decisions, learners=learners, registered_model="marked")


def files_with_marks(*folders):
    """Beside these, the whole home is searched, but for where runs keep the partners' rows."""
    rows = home() / "fairsieve-store"
    files = [file for each in (*folders, home()) for file in Path(each).rglob("*")]
    searched = [file for file in files if file.is_file() and rows not in file.parents]
    assert any(file.name == "mlflow.db" for file in searched)
    return [file for file in searched if MARK.encode() in file.read_bytes().lower()]


def test_a_run_stores_no_mark(result):
    assert result.names_of("quarantined") == ["s5", "s6", "s7", "s8"]
    assert "'email' identifies people or rows" in " ".join(result.notes)
    assert {"sex = (rare)", "town = (rare)"} <= {each.group for each in result.groups}
    assert files_with_marks(result.out) == []


def test_the_model_holds_no_hash_of_a_marked_word(result):
    folder = Path(result.out, "model/data/fairsieve")
    features = json.loads((folder / "fairsieve.json").read_text())["features"]
    (terms,) = (np.load(folder / each["terms"]) for each in features if each["kind"] == "words")
    hashing = HashingVectorizer()
    words = [f"{MARK}s{n}{kind}" for n in range(5) for kind in ("often", "few")]
    assert not set(hashing.transform(words).indices) & set(terms)
    assert set(hashing.transform(["paid"]).indices) <= set(terms)


def test_a_rare_value_scores_as_any_other_does_and_no_identifier_is_asked_for(result, tables):
    model, rows = load_model(Path(result.out, "model/data/fairsieve")), tables["s0"][100:220]
    others = rows.drop(columns=["email", "person"]).assign(sex="unheard of", town="nowhere")
    with pytest.warns(UserWarning, match="far from what the model has seen"):
        scores = [model.predict(each, {"output": "scores"}) for each in (rows, others)]
    pd.testing.assert_frame_equal(*scores)


def test_monitoring_stores_no_mark(result, tables, tmp_path):
    new = {"a": tables["s6"], "b": tables["s7"].assign(age=tables["s7"]["email"])}
    settings = Monitoring(model=result.out, sources=[str(write(new, tmp_path / "new"))])
    checked = monitor(settings, str(tmp_path / "out"))
    assert "unreadable" in {each.kind for each in checked.alerts}
    with pytest.raises(InputError, match=MARK):
        monitor(settings.model_copy(update={"target": "email"}), None)
    assert files_with_marks(checked.out) == []


def test_a_failed_run_stores_no_mark(partners):
    with pytest.raises(InputError, match="has no value 'Paris'"):
        run(partners, groups="town = Paris")
    assert files_with_marks() == []


@pytest.mark.parametrize("target", ["repaid", "employment"])
def test_an_audit_shows_no_mark(tables, target, tmp_path):
    rows = pd.concat(tables.values())
    rows = rows.assign(guess=rows[target].where(rows["town"] == "Aston", rows[target].iloc[60]))
    file = write({"all": rows}, tmp_path) / "all.csv"
    found = audit(configured(file, target=target, prediction="guess", id_column="person"))
    assert "sex = (rare)" in {each.group for each in found.groups}
    assert found.chosen.risk == pytest.approx(
        np.mean(rows["guess"].str.lower() != rows[target].str.lower())
    )
    assert MARK not in (found.model_dump_json() + render(found)).lower()


def test_rare_classes_are_learned_as_one(tables, tmp_path):
    folder = write({"all": pd.concat(list(tables.values())[:3])}, tmp_path)
    result = run(folder, target="employment", id_column="person", learners="global", base="linear")
    model = load_model(Path(result.out, "model/data/fairsieve"))
    assert model.target.classes == ("(rare)", "retired", "salaried", "self-employed")
    settings = Monitoring(model=result.out, sources=[str(folder)], target="employment")
    assert monitor(settings, None).groups[0].rows == 3 * ROWS
    assert files_with_marks(result.out) == []


@pytest.mark.slow
def test_a_stress_test_stores_no_mark(partners):
    result = run(partners, stress_flow, id_column="person", drop="note", repeats=1)
    assert files_with_marks(result.out) == []
