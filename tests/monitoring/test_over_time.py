"""When a fault began, whose it is, what it costs, and when it is over."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from benchmarks.pipeline import FittedPool
from fairsieve import InputError
from fairsieve.config import load_monitoring
from fairsieve.model import load_model, save_model
from fairsieve.monitoring.outcomes import _doubt
from fairsieve.monitoring.standing import with_states
from fairsieve.report.page import render
from fairsieve.runtime.monitor import check, monitor
from fairsieve.runtime.predict import predict_file
from fairsieve.tracking.store import connect
from tests.support import ROOT, applicants, write

AGES = {"north": 45, "south": 60, "east": 70, "west": 55}


def visits(clinic, rows=1500, seed=0, start="2024-01-01", days=91):
    """Clinics differ in age. Weight goes with height and waist, and pulse with nothing."""
    random = np.random.default_rng([seed, *clinic.encode()])
    build, pulse = random.normal(size=(2, rows))
    table = pd.DataFrame(
        {
            "visit": [f"{clinic}-{seed}-{n}" for n in range(rows)],
            "seen": pd.Timestamp(start) + pd.to_timedelta(random.integers(days, size=rows), "D"),
            "sex": random.choice(["F", "M"], rows),
            "age": random.normal(AGES[clinic], 10, rows).round(),
            "weight": (78 + 12 * build + random.normal(0, 6, rows)).round(1),
            "height": (170 + 5 * build + random.normal(0, 7, rows)).round(),
            "waist": (90 + 8 * build + random.normal(0, 8, rows)).round(),
            "pulse": (75 + 10 * pulse).round(),
        }
    )
    odds = -1 + (table["weight"] - 78) / 12 + (table["age"] - 58) / 15 + pulse / 2
    return table.assign(ill=np.where(random.random(rows) < expit(odds), "yes", "no"))


def clinics(seed=1, **more):
    return {name: visits(name, seed=seed, **more) for name in AGES}


def in_pounds(table, since, until="2999"):
    is_hit = table["seen"].between(pd.Timestamp(since), pd.Timestamp(until))
    return table.assign(weight=table["weight"].mask(is_hit, table["weight"] * 2.2))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """West reports its height in metres."""
    folder, tables = tmp_path_factory.mktemp("clinics"), clinics(0, rows=3000, start="2023-06-01")
    write(tables | {"west": tables["west"].eval("height = height / 100")}, folder)
    sources = [{"path": str(folder / f"{name}.csv")} for name in AGES]
    sources[-1]["scale"] = {"height": 100}
    roles = {"target": "ill", "protected": "sex", "time_column": "seen", "id_column": "visit"}
    quick = {"base": "linear", "learners": ["global"], "max_strata": 0, "capacity": 0.4}
    model = FittedPool.of(sources=sources, **roles, **quick).run().selected.model
    save_model(model, folder / "model/data/fairsieve")
    return folder / "model"


@pytest.fixture(scope="module")
def model(folder):
    return load_model(folder / "data/fairsieve")


def three(**changed):
    return {name: visits(name, seed=1) for name in ("north", "south", "east")} | changed


def test_one_file_gives_the_figures_of_its_monthly_checks(checked):
    year = visits("north", 6000, 1, days=366)
    whole = checked({"north": year.sample(frac=1)}, target="ill")
    assert (whole.period, len(whole.periods), whole.alerts) == ("month", 12, [])
    march = checked({"north": year[year["seen"].dt.month == 3]}, target="ill").estimates
    for key in ("rows", "auc", "selection_rate", "expected_auc", "calibration_ratio"):
        assert whole.periods[2].figure(key) == pytest.approx(march.figure(key))
    assert whole.periods[2].start == "2024-03-01"
    assert "Over time" in render(whole)


@pytest.mark.parametrize(
    ("since", "until"), [("2024-02-15", None), ("2024-03-25", None), ("2024-01-20", "2024-02-02")]
)
def test_one_alert_says_whose_fault_it_is_and_when(checked, model, since, until):
    clean = visits("south", seed=1)
    faulty = in_pounds(clean, since, until or "2999")
    result = checked(three(south=faulty), target="ill")
    (alert,) = result.alerts
    assert (alert.kind, alert.column, alert.source) == ("units", "weight", "south")
    assert (alert.since, alert.until) == (since, until)
    before, after = (model.predict(each, {"source": "south"}) for each in (clean, faulty))
    assert alert.decisions_changed == pytest.approx(np.sum(before != after), rel=0.2)
    assert result.drift[0].column == "weight"
    assert result.drift[0].size_in_alert > 2
    doubted = [each.start for each in result.periods if each.doubt]
    assert doubted[0] <= since < str(pd.Timestamp(doubted[0]) + pd.Timedelta(days=7))


def test_rows_that_a_fault_moves_into_a_group_raise_no_second_alert(checked, tmp_path):
    def ageing(seed):
        return {n: t.eval("pulse = pulse + age") for n, t in clinics(seed, rows=3000).items()}

    sources = [str(write(ageing(0), tmp_path / "past"))]
    quick = {"base": "linear", "learners": ["global"], "max_strata": 0, "drop": ["seen"]}
    run = FittedPool.of(sources=sources, target="ill", groups=["age"], **quick).run()

    def alerted(tables):
        alerts = checked(tables, run.selected.model).alerts
        return [(each.column, each.source, bool(each.group)) for each in alerts if each.column]

    new = ageing(1)
    in_months = new | {"north": new["north"].eval("age = age * 12")}
    assert alerted(in_months) == [("age", "north", False)]
    in_the_old = {n: t.assign(pulse=t["pulse"].mask(t["age"] > 68, 0)) for n, t in new.items()}
    assert [column for column, *_ in alerted(in_the_old)] == ["pulse"]


def test_a_fault_that_was_there_from_the_start_has_no_date(checked):
    (alert,) = checked(three(south=in_pounds(visits("south"), "2000"))).alerts
    assert (alert.since, alert.until) == (None, None)
    assert "selection" in alert.symptoms


def test_alerts_are_ranked_by_the_decisions_that_they_change(checked):
    rows = visits("south")
    result = checked(three(south=rows.assign(waist=rows["waist"] * 1.6, age=rows["age"] / 2)))
    assert [each.column for each in result.alerts] == ["age", "waist"]


def test_estimates_hold_what_the_outcomes_show(checked, model):
    rows = visits("east", 20_000, 1, days=7 * 25)
    result = checked({"east": rows}, target="ill")
    pairs = {
        "auc": "auc",
        "recall": "true_positive_rate",
        "precision": "precision",
        "log_loss": "log_loss",
    }
    for key, measured in pairs.items():
        assert result.estimates.figure(f"expected_{key}") == pytest.approx(
            result.estimates.figure(measured), abs=0.025
        )
    scores = model.predict(rows[:400], {"output": "scores", "source": "east"})["probability_yes"]
    few, random = checked({"east": rows[:400]}).estimates, np.random.default_rng(0)
    drawn = [roc_auc_score(random.random(400) < scores, scores) for _ in range(300)]
    band = [few.figure(f"expected_auc_{end}") for end in ("low", "high")]
    np.testing.assert_allclose(band, np.quantile(drawn, [0.025, 0.975]), atol=0.01)


def test_outcomes_of_the_approved_alone_are_compared_like_with_like(checked, model):
    def approved(name, rows):
        return rows.assign(ill=rows["ill"].where(model.predict(rows, {"source": name}) == "no"))

    tables = {name: approved(name, visits(name, 4000, 1)) for name in ("north", "south")}
    result = checked(tables, target="ill")
    assert not result.alerts
    assert result.chosen.auc < model.summary.figures["auc"][0, 0] - 0.05
    assert result.chosen.decisions.recall is None
    assert set(result.chosen.fairness) == {"demographic_parity"}
    known = tables["south"]["ill"].dropna()
    tables["south"].loc[known.index, "ill"] = known.sample(frac=1, random_state=0).to_numpy()
    assert {each.source for each in checked(tables, target="ill").alerts} == {"south"}


def test_test_rows_say_as_little_about_the_approved_as_a_simulation_shows():
    random = np.random.default_rng(0)
    risks = expit(random.normal(-3, 1, 4000))
    is_approved, outcomes = risks < np.median(risks), random.random((2000, 4000)) < risks
    overall, approved = (
        (outcomes[:, rows].sum(axis=1) / risks[rows].sum()).std()
        for rows in (risks > 0, is_approved)
    )
    scores = np.column_stack([1 - risks, risks])
    predicted = SimpleNamespace(is_selective=True, scores=scores, has_outcome=is_approved)
    assert _doubt(predicted) == pytest.approx(approved / overall, rel=0.15)


def test_a_source_whose_outcomes_change_is_named_with_the_day(checked):
    rows = visits("south", 3000, 1)
    rows.loc[rows["seen"] >= "2024-02-20", "ill"] = "no"
    (alert,) = checked(three(south=rows), target="ill").alerts
    assert alert.source == "south"
    assert abs(pd.Timestamp(alert.since) - pd.Timestamp("2024-02-20")).days <= 3


def test_a_small_fault_does_not_hide_that_the_outcomes_have_changed(checked):
    rows = visits("south", 3000, 1)
    rows["pulse"] = rows["pulse"].mask(rows.index % 5 == 0)
    rows["ill"] = rows["ill"].mask(rows.index % 2 == 0, "yes")
    alerts = checked(three(south=rows), target="ill").alerts
    assert [(each.column, each.source) for each in alerts] == [("pulse", "south"), ("ill", "south")]
    assert "calibration" in {alerts[1].kind, *alerts[1].symptoms}


@pytest.mark.parametrize("has_changed", [False, True])
def test_a_fault_explains_only_as_much_of_a_quantity_s_error_as_it_causes(
    checked, tmp_path, has_changed
):
    sources = [str(write(clinics(0), tmp_path / "past"))]
    quick = {"base": "linear", "learners": ["global"], "max_strata": 0, "drop": ["seen", "ill"]}
    model = FittedPool.of(sources=sources, target="weight", **quick).run().selected.model
    rows = visits("south", seed=1).eval(
        f"waist = waist * 1.2\nweight = weight + {60 * has_changed}"
    )
    alerts = checked(three(south=rows), model, target="weight").alerts
    assert [each.column for each in alerts] == ["waist", *["weight"] * has_changed]
    assert ("loss" in alerts[0].symptoms) is not has_changed


def test_outcomes_may_come_in_a_file_of_their_own(checked, tmp_path):
    rows = visits("north")
    late = rows[["visit", "ill"]].sample(1000, random_state=0)
    late.to_csv(file := tmp_path / "late.csv", index=False)
    joined = checked({"north": rows.drop(columns="ill")}, outcomes=str(file))
    together = checked({"north": rows.assign(ill=late["ill"])}, target="ill")
    assert joined.chosen.auc == pytest.approx(together.chosen.auc)
    pd.concat([late, late.assign(ill="no")]).to_csv(file, index=False)
    with pytest.raises(InputError, match="another outcome to the same 'visit'"):
        checked({"north": rows}, outcomes=str(file))


def test_late_outcomes_go_to_the_visit_of_their_day(checked, tmp_path):
    first = visits("north", 500)
    second = first.assign(seen=first["seen"] + pd.Timedelta(days=100))
    rows = pd.concat([first, second]).drop(columns="ill")
    rows["seen"] += pd.Timedelta(hours=9.5)
    late = first[["visit", "seen", "ill"]].assign(seen=first["seen"][1:])
    late.to_csv(file := tmp_path / "late.csv", index=False)
    result = checked({"north": rows}, outcomes=str(file))
    assert result.groups[0].rows_with_outcome == 499
    assert "Left out 1 outcome without a time." in result.notes


def test_sources_that_differ_against_a_relation_may_be_pooled(checked, tmp_path):
    def sites(seed):
        tables = {name: visits(name, 700, seed).drop(columns="height") for name in AGES}
        steps = enumerate(tables.items())
        return {
            n: t.eval(f"weight = weight + 9 * {k}\nwaist = waist - 9 * {k}") for k, (n, t) in steps
        }

    quick = {"base": "linear", "learners": ["global"], "filter": "none", "drop": ["visit", "seen"]}
    sources = [str(write(sites(0), tmp_path / "old"))]
    model = FittedPool.of(sources=sources, target="ill", **quick).run().selected.model
    assert not checked(pd.concat(sites(1).values()), model).alerts


def test_a_source_with_few_test_rows_may_differ_as_the_others_do(checked, tmp_path):
    tables = {name: visits(name, 60 if name == "north" else 2000) for name in AGES}
    quick = {"base": "linear", "learners": ["global"], "filter": "none", "drop": ["visit", "seen"]}
    sources = [str(write(tables, tmp_path / "old"))]
    model = FittedPool.of(sources=sources, target="ill", **quick).run().selected.model
    assert not checked(clinics(), model, target="ill").alerts


def test_an_alert_on_a_gap_stands_while_the_gap_is_not_measured(checked):
    rows = visits("north", 6000)
    rows.loc[(rows["sex"] == "F") & (rows["weight"] < 75), "ill"] = "yes"
    first = checked({"north": rows}, target="ill")
    later = with_states(checked({"north": visits("north", start="2024-06-01")}), first, AGES)
    assert {each.state for each in later.earlier_alerts if each.kind == "fairness"} == {"standing"}


def test_a_shuffled_column_is_named_without_outcomes(checked):
    rows = visits("south", 2000, 1)
    shuffled = rows.assign(weight=np.random.default_rng(0).permutation(rows["weight"]))
    (alert,) = checked(three(south=shuffled)).alerts
    assert (alert.kind, alert.column, alert.source) == ("shuffled", "weight", "south")
    assert alert.decisions_changed > 200


def test_a_bad_cell_hides_no_other_fault(checked):
    rows = visits("west").eval("height = height / 100").astype({"height": object})
    rows.loc[7, "height"] = "#REF!"
    cell, units = checked({"west": rows.assign(age=rows["age"] * 12)}).alerts
    assert "1 cell of 'height'" in cell.detail
    assert "line 9" in cell.detail
    assert (units.kind, units.column) == ("units", "age")


def test_an_ignored_column_raises_nothing_and_is_listed(checked, model, tmp_path):
    rows = visits("north").eval("waist = waist * 1.6")
    result = checked({"north": rows}, ignore="Waist")
    assert (result.alerts, result.ignored) == ([], ["waist"])
    assert "ignored" in render(result)
    with pytest.raises(InputError, match=r"ignore: .*'wasit'"):
        checked(rows, ignore="wasit")
    settings = {"drop": ["waist", "notes"], "monitor": {"model": "m", "sources": "north.csv"}}
    (config := tmp_path / "c.yaml").write_text(yaml.safe_dump(settings))
    assert check(model, load_monitoring(config, {})).ignored == ["waist"]


def test_a_file_that_pools_known_sources_in_other_shares_is_no_shift(checked):
    pooled = pd.concat([visits("east", 4000), visits("south", 600)])
    assert not checked(pooled).alerts
    assert {each.column for each in checked(pooled.eval("age = age + 12")).alerts} == {"age"}


def test_a_sources_own_reading_settings_come_with_the_model(checked, folder, model, tmp_path):
    rows = visits("west")
    in_metres = rows.eval("height = height / 100")
    assert not checked({"west": in_metres}).alerts
    predict_file(str(folder), str(tmp_path / "west.csv"), tmp_path / "out.csv")
    asked = model.predict(in_metres, {"output": "scores", "source": "West"})["probability_yes"]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")["probability_yes"], asked)
    np.testing.assert_allclose(model.scores(rows, pd.Series("west", rows.index))[:, 1], asked)


def test_odd_times_get_a_result(checked):
    rows = visits("north").astype({"seen": object})
    rows.loc[:20, "seen"], rows.loc[30:34, "seen"] = None, pd.Timestamp("2999-01-01")
    result = checked({"north": rows})
    assert (result.alerts, result.period, sum(p.rows for p in result.periods)) == ([], "week", 1474)
    assert all(
        text in " ".join(result.notes) for text in ("5 rows lies in the future", "21 rows without")
    )
    assert len(checked({"north": visits("north", days=1)}).periods) == 1
    assert not checked({"north": visits("north", 130)}, target="ill").alerts
    assert "no periods" in " ".join(checked(visits("north").drop(columns="seen")).notes)
    numbered = visits("north").assign(day=np.arange(1500) // 100)
    assert len(checked({"north": numbered}, time_column="day").periods) == 15
    with pytest.raises(InputError, match=r"time_column: .*'when'"):
        checked(rows, time_column="when")
    with pytest.raises(InputError, match="longer period"):
        checked(visits("north", days=900), period="day")


def test_a_format_1_model_gets_periods(checked):
    rows = applicants(600, np.random.default_rng(0)).assign(day=visits("north")["seen"])
    old = load_model(ROOT / "tests/stored/format-1/prepend")
    assert len(checked(rows, old, time_column="day").periods) == 13


def test_an_alert_stands_until_its_source_is_found_sound(folder, tmp_path):
    def states(name, rows):
        file = write({name: rows}, tmp_path) / f"{name}.csv"
        given = {"model": str(folder), "sources": [str(file)], "experiment": "standing"}
        result = monitor(load_monitoring(None, given), None)
        series = connect().get_run(
            connect().get_run(result.mlflow_run_id).data.tags["mlflow.parentRunId"]
        )
        assert ("No alert" in series.data.tags["mlflow.note.content"]) == (not result.open_alerts)
        found = [[each.state for each in own] for own in (result.alerts, result.earlier_alerts)]
        return found, series

    april, may = ({"start": each, "days": 28} for each in ("2024-04-01", "2024-05-01"))
    assert states("south", in_pounds(visits("south"), "2024-03-01"))[0] == [["new"], []]
    assert states("north", visits("north", **april))[0] == [[], ["standing"]]
    assert states("south", visits("south", start="2023-01-01"))[0] == [[], ["standing"]]
    assert states("south", in_pounds(visits("south", **april), "2000"))[0] == [["standing"], []]
    found, series = states("south", visits("south", **may))
    assert found == [[], ["over"]]
    history = connect().get_metric_history(series.info.run_id, "by_week/selection_rate")
    assert pd.Timestamp("2024-05-06") in {
        pd.Timestamp(each.timestamp, unit="ms") for each in history
    }
