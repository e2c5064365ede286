"""People, time and weights, from the files to the report and the saved model."""

import json
import re
from collections import Counter
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

from fairsieve import InputError
from fairsieve.groups.parsing import parse_rule
from fairsieve.report.summary import markdown
from fairsieve.runtime.predict import predict_file
from fairsieve.screening.admission import agree
from fairsieve.table.reading import reader
from fairsieve.table.rows import Part
from fairsieve.table.schema import Schema
from tests.flows.support import run
from tests.support import lenders, rows_of, write

QUICK = {"learners": "multigroup", "base": "linear", "max_strata": 0}


def figures(result, but=()):
    return pd.DataFrame(g.model_dump(exclude=set(but)) for g in result.groups).fillna(np.nan)


@pytest.mark.slow
def test_a_weight_is_a_repeated_row_of_the_same_person(tmp_path):
    random = np.random.default_rng(0)
    tables = {
        name: table.assign(person=name + table.index.astype(str), w=random.integers(1, 4, 700))
        for name, table in lenders(3, 700).items()
    }
    again = {name: t.loc[t.index.repeat(t["w"])].drop(columns="w") for name, t in tables.items()}
    settings = {
        "id_column": "person",
        "groups": "age",
        "learners": "multigroup,prepend",
        "fairness": "equal_opportunity",
    }
    weighted = run(write(tables, tmp_path / "weighted"), weight_column="w", **settings)
    repeated = run(write(again, tmp_path / "repeated"), **settings)
    pd.testing.assert_frame_equal(figures(weighted, but=["rows"]), figures(repeated, but=["rows"]))
    for ours, theirs in zip(
        weighted.chosen.fairness.values(), repeated.chosen.fairness.values(), strict=True
    ):
        assert dict(ours) == pytest.approx(dict(theirs))

    model = mlflow.pyfunc.load_model(f"{weighted.out}/tested_model")
    for source, (name, table) in zip(weighted.by_source, tables.items(), strict=True):
        test = table[rows_of(table, name, id_column="person").used(Part.TEST)]
        decided = model.predict(test.drop(columns=["person", "w"]), {"source": name})
        wrong = decided != test["repaid"]
        assert (source.source, source.rows) == (name, len(test))
        assert source.risk == pytest.approx(np.average(wrong, weights=test["w"]))


def test_a_source_that_is_not_used_shapes_nothing_that_is_fitted(tmp_path):
    random = np.random.default_rng(0)
    tables = {
        name: table.assign(repaid=100 + 50 * table["debt_ratio"] + random.normal(0, 5, 400))
        for name, table in lenders(5, 400).items()
    }
    unused = {
        "s3": tables.pop("s3").assign(
            age=lambda t: t["age"] + 20, repaid=lambda t: 240 - t["repaid"]
        ),
        "s4": tables.pop("s4").assign(repaid=lambda t: 100 * t["repaid"]),
    }
    unused["s3"].loc[0, "region"] = "Moon"
    alone = run(write(tables, tmp_path), groups="age", **QUICK)
    beside = run(write(unused, tmp_path), groups="age", **QUICK)
    assert [source.verdict for source in beside.sources[3:]] == ["rejected", "quarantined"]
    pd.testing.assert_frame_equal(figures(alone), figures(beside))
    one, other = (Path(each.out, "model/data/fairsieve/fairsieve.json") for each in (alone, beside))
    assert one.read_text() == other.read_text()


def test_a_numeric_protected_column_is_banded_once(tmp_path):
    test = lenders(1, 1500, seed=1)["s0"].assign(age=lambda t: t["age"] * 1.3)
    write({"test": test}, tmp_path)
    settings = {"protected": "age", "fairness": "demographic_parity", "tolerance": 0.02}
    result = run(
        write(lenders(2), tmp_path / "in"), test=str(tmp_path / "test.csv"), **settings, **QUICK
    )
    bands = [group.group for group in result.groups[1:]]
    adjusted = re.findall(r"for fairness, if (.*?):", "\n".join(result.chosen.rules))
    assert adjusted == bands
    selected = mlflow.pyfunc.load_model(f"{result.out}/tested_model").predict(test) == "yes"
    rates = [selected[parse_rule(band, test).holds(test)].mean() for band in bands]
    assert result.chosen.fairness["demographic_parity"].gap == pytest.approx(np.ptp(rates))


def test_a_split_by_time_shows_the_drift_that_a_random_one_hides(tmp_path):
    table = lenders(1, 2000)["s0"].assign(day=np.arange(2000), person=np.arange(2000) % 1800)
    table.loc[1600:, "repaid"] = table["repaid"].map({"yes": "no", "no": "yes"})
    settings = {"time_column": "day", "id_column": "person", **QUICK}
    by_time = run(write({"s0": table}, tmp_path), **settings)
    by_rows = run(tmp_path, split="rows", **settings)
    assert by_time.chosen.risk > 0.7 > 0.4 > by_rows.chosen.risk
    record = json.loads(Path(by_time.out, "result.json").read_text())
    assert {key: record["split"][key] for key in ("kind", "train", "validation", "test")} == {
        "kind": "time",
        "train": 1200,
        "validation": 400,
        "test": 400,
    }
    assert "200 of the people in the test rows also have earlier rows" in by_time.notes[-1]
    for text in (markdown(by_time), Path(by_time.out, "report.html").read_text()):
        assert "400 test rows from 1600" in text


def test_each_file_is_read_once_and_conformed_once(tmp_path, monkeypatch):
    """The vote conforms a sample besides."""
    calls, opened, conform = Counter(), reader.opened, Schema.conform
    monkeypatch.setattr(reader, "opened", lambda path: (calls.update(["read"]), opened(path))[1])
    monkeypatch.setattr(agree, "_PROFILED", ((0, (50, 50)), (0, (50, 50))))
    monkeypatch.setattr(
        Schema,
        "conform",
        lambda self, frame: (
            calls.update(["conformed"] if len(frame) > 60 else []),
            conform(self, frame),
        )[1],
    )
    run(write(lenders(3, 200), tmp_path / "new"), storage=tmp_path, **QUICK)
    assert calls == {"read": 3, "conformed": 3}


class TestEveryRouteReadsAsTrainingDid:
    @pytest.fixture(scope="class")
    def raw(self):
        random = np.random.default_rng(0)
        table = lenders(1, 1500)["s0"].rename(columns={"age": "Alter"})
        days = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(365, size=1500), "D")
        return table.assign(
            repaid=np.where(
                days.month == 4, "yes", np.where(days.month == 3, "no", table["repaid"])
            ),
            opened=days.strftime("%d/%m/%Y"),
            debt_ratio=table["debt_ratio"].mask(random.random(1500) < 0.3, -99),
            sex=table["sex"].map({"Female": 1, "Male": 2}),
            income=table["income"] / 1000,
        )

    @pytest.fixture(scope="class")
    def result(self, raw, tmp_path_factory):
        raw.to_csv(
            file := tmp_path_factory.mktemp("raw") / "raw.csv", sep=";", decimal=",", index=False
        )
        read = {
            "missing": [-99],
            "rename": {"Alter": "age"},
            "values": {"sex": {1: "F", 2: "M"}},
            "scale": {"income": 1000},
        }
        return run(file, read=read, learners="global", base="trees", max_strata=0)

    def by_each_route(self, result, rows, folder):
        rows.to_csv(folder / "rows.csv", sep=";", decimal=",", index=False)
        predict_file(result.out, str(folder / "rows.csv"), folder / "scored.csv")
        model = mlflow.pyfunc.load_model(f"{result.out}/model")
        as_text = pd.read_csv(folder / "rows.csv", sep=";", dtype="str")
        command = pd.read_csv(folder / "scored.csv")["prediction"].tolist()
        assert command == model.predict(rows).tolist() == model.predict(as_text).tolist()
        return command

    def test_codes_names_and_units(self, result, raw, tmp_path):
        assert np.mean(self.by_each_route(result, raw, tmp_path) == raw["repaid"]) > 0.75

    def test_one_ambiguous_date_has_the_order_that_training_learned(self, result, raw, tmp_path):
        typical = raw[:1].assign(debt_ratio=0.4)
        assert self.by_each_route(result, typical.assign(opened="03/04/2021"), tmp_path) == ["yes"]
        assert self.by_each_route(result, typical.assign(opened="04/03/2021"), tmp_path) == ["no"]

    def test_a_file_that_shows_the_other_order_is_refused(self, result, raw, tmp_path):
        """Read in that order, its first row would score otherwise than it does alone."""
        rows = raw[:2].assign(debt_ratio=0.4, opened=["04/03/2021", "04/25/2021"])
        with pytest.raises(InputError, match=r"line 2, column 'opened'.*`date_order`"):
            self.by_each_route(result, rows, tmp_path)

    def test_a_long_file_that_shows_it_too_late_is_refused(
        self, result, raw, tmp_path, monkeypatch
    ):
        monkeypatch.setattr(reader, "BATCH_BYTES", 9000)
        with pytest.raises(InputError, match=r"line 2, column 'opened'.*`date_order`"):
            self.by_each_route(
                result, raw.assign(opened=["04/03/2021"] * 1499 + ["04/25/2021"]), tmp_path
            )
