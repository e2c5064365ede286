import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.pipeline import FittedPool
from fairsieve import InputError
from fairsieve.config import load_monitoring, load_served
from fairsieve.errors import DataWarning
from fairsieve.model import load_model, save_model
from fairsieve.report.page import render
from fairsieve.runtime.monitor import check, monitor
from fairsieve.runtime.predict import predict_file
from fairsieve.table.reading import reader
from fairsieve.tracking.store import connect
from tests.support import ROOT, applicants, lenders, save_somehow, write


def new_rows(rows=2000, seed=1):
    return applicants(rows, np.random.default_rng(seed))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitored")
    settings = {"target": "repaid", "protected": "sex", "groups": ["employment"], "max_strata": 0}
    sources = [str(write(lenders(4, 3000), folder / "partners"))]
    run = FittedPool.of(sources=sources, learners=["multigroup"], **settings).run()
    save_model(run.selected.model, folder / "model/data/fairsieve")
    return folder / "model"


@pytest.fixture(scope="module")
def model(folder):
    return load_model(folder / "data/fairsieve")


def about_columns(result):
    return {
        (each.kind, each.column, each.group, each.source) for each in result.alerts if each.column
    }


@pytest.mark.parametrize(("rows", "batches"), [(10, 10), (200, 10), (2000, 10), (50_000, 1)])
def test_clean_batches_stay_quiet(checked, rows, batches):
    found = [
        checked(new_rows(rows, seed), target="repaid").alerts for seed in range(1, batches + 1)
    ]
    assert sum(map(bool, found)) <= batches // 10, found


def test_a_sure_change_that_is_too_small_to_matter_stays_quiet(checked):
    rows = new_rows(50_000)
    result = checked(rows.assign(history_years=rows["history_years"] + 0.3))
    moved = next(each for each in result.drift if each.column == "history_years")
    assert (result.alerts, moved.mean - moved.mean_before) == ([], pytest.approx(0.3, abs=0.15))


@pytest.mark.parametrize(
    ("change", "kind", "columns"),
    [
        ({"age": lambda t: t["age"] * 12}, "units", ["age"]),
        ({"debt_ratio": 0}, "constant", ["debt_ratio"]),
        ({"debt_ratio": lambda t: t["debt_ratio"][::2]}, "missing", ["debt_ratio"]),
        ({"region": lambda t: t["region"].replace("City", "Town")}, "new values", ["region"]),
        (
            {"age": new_rows()["history_years"], "history_years": new_rows()["age"]},
            "swapped",
            ["age", "history_years"],
        ),
    ],
)
def test_a_fault_is_named(checked, change, kind, columns):
    result = checked(new_rows().assign(**change))
    assert about_columns(result) == {(kind, column, None, None) for column in columns}
    assert not result.is_accepted
    assert f"{columns[0]}: " in render(result)


def test_a_fault_in_one_group_or_source_is_placed_there(checked):
    rows = new_rows()
    rows.loc[rows["employment"] == "retired", "debt_ratio"] *= 100
    assert about_columns(checked(rows)) == {("units", "debt_ratio", "employment = retired", None)}
    files = {
        "s0": new_rows(),
        "s1": new_rows(300, 2).assign(history_years=0),
        "s9": new_rows(seed=3),
    }
    assert about_columns(checked(files)) == {("constant", "history_years", None, "s1")}


def test_outcomes_give_the_figures_of_scikit_learn_on_the_rows_that_have_one(checked, model):
    rows = new_rows()
    result = checked(rows.assign(repaid=rows["repaid"][:800]), target="repaid")
    table, truth = model.predict(rows, {"output": "scores"}), rows["repaid"][:800] == "yes"
    assert result.chosen.auc == pytest.approx(roc_auc_score(truth, table["probability_yes"][:800]))
    assert result.chosen.log_loss == pytest.approx(log_loss(truth, table["probability_yes"][:800]))
    assert result.chosen.decisions.selection_rate == pytest.approx(
        table["prediction"].eq("yes").mean()
    )
    assert "800 of the 2,000 rows have an outcome" in " ".join(result.notes)


def test_only_outcomes_show_that_the_world_has_changed(checked):
    rows = new_rows(4000)
    rows.loc[(rows["sex"] == "Female") & (rows["debt_ratio"] < 0.4), "repaid"] = "no"
    assert not checked(rows).alerts
    kinds = {each.kind for each in checked(rows, target="repaid").alerts}
    assert kinds == {"loss", "ranking", "calibration", "fairness"}


def test_odd_rows_get_an_alert_or_a_note(checked):
    rows = new_rows(500)
    lacking = checked({"a": rows.drop(columns="age"), "b": rows})
    assert about_columns(lacking) == {("missing column", "age", None, None)}
    assert [source.rows_used for source in lacking.sources] == [0, 500]
    worded = checked(rows.assign(age="old"))
    assert (about_columns(worded), worded.learners) == ({("unreadable", "age", None, None)}, [])
    assert "age" in render(worded)

    rows = new_rows(3000)
    rows.loc[:9, "region"], rows.loc[10, "region"] = "Moon", "Mars"
    result = checked({"a": rows.assign(ticket=1), "b": rows[:0]})
    notes = " ".join(result.notes)
    assert not result.alerts
    assert all(
        text in notes for text in ("not use 'ticket'", "11 rows", "as 'Moon'.", "b.csv has no rows")
    )
    unknown = checked(rows.assign(repaid=None), target="repaid")
    assert "0 of the 3,000 rows" in " ".join(unknown.notes)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (new_rows()[:0], {}, "no rows in 'new.csv'"),
        (pd.DataFrame({"a": [1], "b": [2]}), {}, "new.csv: it has none of the model's columns"),
        (new_rows(50), {"target": "repayed"}, "Did you mean 'repaid'"),
        (
            new_rows(50).assign(repaid="maybe"),
            {"target": "repaid"},
            "new.csv: 'repaid' has 'maybe'",
        ),
        (new_rows(50), {"source_column": "branch"}, "source_column: there is no column 'branch'"),
    ],
)
def test_what_cannot_be_checked_is_refused(checked, table, settings, message):
    with pytest.raises(InputError, match=message):
        checked(table, **settings)


@pytest.mark.parametrize("seed", range(4))
def test_any_spelling_in_any_batches_gives_the_same(checked, model, seed, tmp_path, monkeypatch):
    rows = new_rows().assign(debt_ratio=lambda table: table["debt_ratio"] * 2)
    whole = checked(rows, target="repaid", sample_rows=1000)
    (folder := tmp_path / "saved").mkdir()
    save_somehow(rows, folder / "new", np.random.default_rng(seed), respell=seed % 2)
    monkeypatch.setattr(reader, "BATCH_BYTES", 9000)
    settings = {"model": "m", "sources": [str(folder)], "target": "repaid", "sample_rows": 1000}
    parts = check(model, load_monitoring(None, settings))
    assert (parts.alerts, parts.samples) == (whole.alerts, whole.samples)
    assert (parts.groups[0].rows, parts.chosen.auc) == (1000, pytest.approx(whole.chosen.auc))


def test_a_format_1_model_gets_the_checks_that_it_can_support(checked):
    old = load_model(ROOT / "tests/stored/format-1/prepend")
    assert not checked(new_rows(), old).alerts
    result = checked(new_rows().assign(income=lambda t: t["income"] / 12), old, target="repaid")
    assert "income" in {each.column for each in result.alerts}
    assert "holds no summary" in " ".join(result.notes)


def test_the_summary_holds_no_row_and_does_not_grow_with_them(folder, model):
    assert model.summary.columns.rows.min() >= 20
    assert model.summary.columns.sums.size < 5000 < model.summary.columns.rows[0]
    stored = json.loads((folder / "data/fairsieve/fairsieve.json").read_text())["summary"]
    assert len(json.dumps(stored)) < 5000


@pytest.mark.parametrize("rows", [1, 10, 2000])
def test_predict_warns_of_age_in_months_by_each_route(folder, model, rows, tmp_path):
    table = new_rows(rows).assign(age=lambda table: table["age"] * 12)
    with pytest.warns(DataWarning, match="column 'age' is far") as caught:
        model.predict(table)
    assert len(caught) == 1
    with pytest.warns(DataWarning, match="rows.csv: column 'age' is far"):
        predict_file(
            str(folder), str(write({"rows": table}, tmp_path) / "rows.csv"), tmp_path / "o"
        )


def test_predict_does_not_warn_of_ordinary_rows(model):
    rows = new_rows(3000)
    with warnings.catch_warnings(action="error"):
        for part in (rows, rows[rows["sex"] == "Male"], *(rows[n : n + 1] for n in range(100))):
            model.predict(part)


def test_checks_form_a_series_in_mlflow_and_a_repeat_can_be_skipped(folder, tmp_path):
    write({"may": new_rows(), "june": new_rows().assign(debt_ratio=0)}, tmp_path)

    def monitored(name):
        given = {"model": str(folder), "sources": [str(tmp_path / name)], "experiment": "series"}
        return monitor(load_monitoring(None, given), None, skips_repeats=True)

    results = list(map(monitored, ("may.csv", "june.csv", "june.csv")))
    assert [each.status for each in results] == ["completed", "alert", "unchanged"]
    assert [each.detail for each in results[2].alerts] == [results[1].alerts[0].detail]
    assert (results[2].alerts[0].state, results[2].is_accepted) == ("standing", False)
    client = connect()
    tags = client.get_run(results[1].mlflow_run_id).data.tags
    history = client.get_metric_history(tags["mlflow.parentRunId"], "alerts")
    assert [(each.step, each.value) for each in history] == [(0, 0), (1, len(results[1].alerts))]
    assert (
        "debt_ratio: its values are all 0"
        in Path(tags["fairsieve.folder"], "report.html").read_text()
    )


def test_a_configuration_lends_its_model_and_schedule(tmp_path):
    def served(**settings):
        (path := tmp_path / "c.yaml").write_text(yaml.safe_dump(settings))
        return load_served(path)

    training = {"sources": "old", "target": "y", "registered_model": "loans"}
    own = {"sources": "new"}
    _, monitoring = served(**training, monitor=own, schedule=60)
    assert (monitoring.model, monitoring.schedule) == ("models:/loans@champion", None)
    assert monitoring.sources[0].path == str(tmp_path / "new")
    config, monitoring = served(monitor=own | {"model": "first"}, schedule=60)
    assert (config, monitoring.model, monitoring.schedule.interval) == (
        None,
        f"{tmp_path}/first",
        60,
    )
    with pytest.raises(InputError, match=r"under `monitor`: unknown key 'tagret'.*'target'"):
        served(**training, monitor=own | {"tagret": "y"})
    with pytest.raises(InputError, match="to schedule monitor"):
        served(**training, schedule={"interval": 60, "flows": ["monitor"]})


def test_a_few_absurd_rows_among_many_are_counted(checked, model):
    rows = new_rows()
    rows.loc[:2, "age"] = 999
    with pytest.warns(DataWarning, match="'age' is far .* in 3 rows it is outside"):
        model.predict(rows)
    assert "age: in 3 rows it is outside" in " ".join(checked(rows).notes)


def test_one_id_on_every_row_does_not_silence_it(checked):
    result = checked(new_rows().assign(customer=0), id_column="customer")
    assert about_columns(result) == {("constant", "customer", None, None)}


def test_a_handful_of_outcomes_gives_no_figures_by_group(checked):
    rows = new_rows()
    result = checked(rows.assign(repaid=rows["repaid"][:12]), target="repaid")
    everyone, *groups = result.groups
    assert (everyone.rows, everyone.rows_with_outcome, result.alerts) == (2000, 12, [])
    assert all(np.isnan(each.risk) and each.selection_rate >= 0 for each in groups)
    assert "On the 12 rows with an outcome" in render(result)


def test_a_class_that_vanishes_from_the_outcomes_is_named(checked, tmp_path):
    sources = [str(write(lenders(3, 2000), tmp_path / "partners"))]
    quick = {"base": "linear", "learners": ["global"], "max_strata": 0}
    model = FittedPool.of(sources=sources, target="employment", **quick).run().selected.model
    rows = new_rows()
    assert not checked(rows, model, target="employment").alerts
    merged = rows.replace({"employment": {"retired": "salaried"}})
    (alert,) = checked(merged, model, target="employment").alerts
    assert alert.detail.startswith("Observed over expected outcomes of retired: it is 0 ")


def test_rows_that_are_usual_for_their_own_source_give_no_warning(tmp_path):
    tables = lenders(6, 600)
    tables["s0"]["history_years"] += 60
    settings = {"target": "repaid", "filter": "none", "learners": ["global"], "base": "linear"}
    model = FittedPool.of(sources=[str(write(tables, tmp_path))], **settings).run().selected.model
    rows = new_rows(300)
    rows["history_years"] += 60
    with warnings.catch_warnings(action="error"):
        model.predict(rows, {"source": "S0"})
    for source in ("s1", ""):
        with pytest.warns(DataWarning, match="'history_years' is far from"):
            model.predict(rows, {"source": source})
