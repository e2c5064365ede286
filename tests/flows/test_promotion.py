import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from prefect import tags

from fairsieve.errors import InputError, ServiceError, TrackingError
from fairsieve.flows.screening import screen_flow
from fairsieve.runtime import publish
from fairsieve.tracking import liveness, registry
from fairsieve.tracking.models import model_data
from fairsieve.tracking.runs import tracked_run
from fairsieve.tracking.store import as_default_store, connect
from tests.flows.support import events, run
from tests.support import ROOT, champion, examples, lenders, write

QUICK = {"learners": "global", "base": "linear", "max_strata": 0}


@pytest.fixture
def night(tmp_path, request):
    """Runs the pipeline on tonight's tables, under a model and an experiment of this test's own."""

    def play(tables, **settings):
        for old in tmp_path.glob("partners/*"):
            old.unlink()
        names = {"experiment": request.node.name, "registered_model": play.model}
        return run(write(tables, tmp_path / "partners"), **QUICK | names | settings)

    play.model = request.node.name.replace("[", "-").strip("]")
    return play


def branches(rows, with_score):
    """A score that explains most rows well, and points the wrong way for a small team."""
    tables = {}
    for number in range(5):
        random = np.random.default_rng(number)
        income, score, team, noise = random.normal(size=(4000, 4))[:rows].T
        is_small = team > 1.2
        signal = income + np.where(is_small, -0.3, 2) * score + 0.3 * noise
        table = {
            "income": income,
            "team": np.where(is_small, "small", "main"),
            "repaid": signal > 0,
        }
        tables[f"s{number}"] = pd.DataFrame(table | ({"score": score} if with_score else {}))
    return tables


@pytest.mark.slow
def test_the_manuals_rollback(night):
    for _ in range(2):
        night(lenders(3), registered_model="loans", gates={"compare_with_champion": False})
    assert champion("loans") == 2
    ((_, rollback),) = examples(ROOT / "docs/production.md")
    with as_default_store():
        exec(rollback, {})
    assert champion("loans") == 1


def test_three_nights(night, tmp_path):
    settings = {"protected": "team", "card": {"intended_use": "Teams <b> lend"}}
    first = night(branches(1500, with_score=False), **settings)
    assert (first.status, first.changes, champion(night.model)) == ("completed", [], 1)

    poisoned = branches(2000, with_score=False)
    poisoned["s2"]["repaid"] = ~poisoned["s2"]["repaid"]
    second = night(poisoned, **settings)
    assert second.previous_run_id == first.mlflow_run_id
    assert [(each.kind, each.name) for each in second.changes] == [("changed verdict", "s2")]
    (event,) = events("fairsieve.source.rejected", second)
    assert (event["resource"]["prefect.resource.name"], event["payload"]["is_new"]) == ("s2", True)
    assert champion(night.model) == 2

    third = night(branches(4000, with_score=True), **settings)
    assert third.chosen.risk < second.chosen.risk - 0.1
    assert (third.status, third.promotion.version, champion(night.model)) == ("gate_failed", 3, 2)
    assert ("worse group", "team = small") in [(each.kind, each.name) for each in third.changes]
    (event,) = events("fairsieve.gate.failed", third)
    assert "worse: where team = small" in event["payload"]["reason"]
    assert "was not promoted, and version 2 stayed" in Path(third.out, "report.html").read_text()
    assert (
        f"from {next(g for g in second.groups if g.group == 'team = small').risk:.1%} in the run"
        in next(each.detail for each in third.changes if each.name == "team = small")
    )

    client = connect()
    promoted, refused = (client.get_model_version(night.model, each) for each in "23")
    assert "became the champion, after version 1" in promoted.description
    assert re.search(r"no&#95;worse&#95;than&#95;champion&emsp; \| failed", refused.description)
    assert refused.tags["recall"] == f"{third.chosen.decisions.recall:.1%}"
    assert "probability of repaid" in client.get_registered_model(night.model).description
    parent = client.get_run(third.mlflow_run_id)
    assert parent.info.run_name.startswith("REFUSED v3 run")
    (output,) = parent.outputs.model_outputs
    logged = client.get_logged_model(output.model_id)
    assert json.loads(logged.tags["mlflow.modelVersions"]) == [{"name": night.model, "version": 3}]
    assert {each.key: each.value for each in logged.metrics}["auc"] == third.chosen.auc
    with model_data(f"models:/{night.model}/3") as folder:
        card = (folder.parents[1] / "model_card.html").read_text()
    assert card == Path(third.out, "model_card.html").read_text()
    assert "Version 3 of test_three_nights was not promoted" in card
    assert ("Teams &lt;b&gt; lend" in card, card.count("Not given.")) == (True, 1)
    assert str(tmp_path) not in card


@pytest.mark.slow
def test_renamed_files_leave_few_rows_and_the_way_out_is_named(night):
    tables = lenders(3)
    night(tables)
    renamed = {f"{name}-tuesday": table for name, table in tables.items()}
    refused = night(renamed)
    detail = refused.promotion.gates[-1].detail
    # Each deal holds out a fifth, so both hold out about a twenty-fifth of the 1,800 rows.
    assert 50 < int(detail.split()[2]) < 100
    assert "compare_with_champion: false" in detail
    assert champion(night.model) == 1
    assert night(renamed, gates={"compare_with_champion": False}).promotion.promoted
    assert champion(night.model) == 3


@pytest.mark.slow
def test_a_champion_that_cannot_score_the_rows_stays(night):
    tables = {name: table.assign(day="2024-03-15") for name, table in lenders(2).items()}
    night(tables)
    assert "within 10.0%" in night(tables).promotion.gates[-1].detail
    assert "lacks 'income'" in night(tables, drop="income").promotion.gates[-1].detail
    assert champion(night.model) == 2


def test_a_full_disk_at_the_last_step_leaves_the_champion(night, tmp_path, monkeypatch):
    night(lenders(1))
    copy = publish.shutil.copytree

    def onto_full_disk(src, dst, *rest, **options):
        if tmp_path not in Path(dst).parents:
            return copy(src, dst, *rest, **options)
        return Path("/dev/full").write_text("results")

    monkeypatch.setattr(publish.shutil, "copytree", onto_full_disk)
    with pytest.raises(ServiceError, match="No space left"):
        night(lenders(1), out=str(tmp_path / "out"))
    assert [each.name for each in tmp_path.iterdir()] == ["partners"]
    assert champion(night.model) == 1


def test_a_later_version_waits_for_the_run_ahead_of_it():
    prints, turn = pd.DataFrame(), threading.Event()

    def register(tracked):
        model = tracked.client.create_logged_model(tracked.experiment_id).model_id
        return registry.register(tracked, "queued", model, prints)

    with tracked_run("queue", "second", "run") as second:
        with tracked_run("queue", "first", "run") as first:
            register(first).await_turn()
            later = register(second)
            threading.Thread(target=lambda: (later.await_turn(), turn.set()), daemon=True).start()
            assert not turn.wait(1)
        assert turn.wait(30)


def test_a_run_on_another_machine_is_ended_only_once_it_falls_silent(tmp_path):
    client = connect()
    experiment = client.create_experiment("elsewhere")
    beating = liveness.owner_tags(tmp_path) | {liveness.HOST: "elsewhere"}
    cases = [beating, beating | {liveness.HEARTBEAT: "0"}, {}]
    runs = [client.create_run(experiment, tags=each).info.run_id for each in cases]
    with tracked_run("elsewhere", "next", "run"):
        assert [client.get_run(each).info.status for each in runs] == [
            "RUNNING",
            "KILLED",
            "RUNNING",
        ]


def test_a_scheduled_run_works_only_when_something_changed(tmp_path):
    def status(**settings):
        return run(tmp_path, screen_flow, experiment="scheduled", **settings).status

    write(lenders(1), tmp_path)
    with tags("auto-scheduled"):
        assert [status(), status(), status()] == ["completed", "unchanged", "unchanged"]
        assert status(seed=1) == "completed"
        write(lenders(2), tmp_path)
        assert status(seed=1) == "completed"
    assert status(seed=1) == "completed"


@pytest.mark.slow
def test_a_registry_of_its_own_holds_the_champion(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", f"sqlite:///{tmp_path}/registry.db")
    folder = write(lenders(3), tmp_path / "partners")
    settings = {"registered_model": "apart", "learners": "global", "base": "linear"}
    first, second = (run(folder, **settings).promotion for _ in range(2))
    assert (first.promoted, second.promoted, second.previous_champion) == (True, True, 1)
    monkeypatch.delenv("MLFLOW_REGISTRY_URI")
    assert not connect().search_registered_models("name = 'apart'")


@pytest.mark.parametrize(
    ("registry", "error", "message"),
    [
        ("databricks-uc", InputError, "the registry is Unity Catalog"),
        ("uc:{mock}", InputError, "the registry is Unity Catalog"),
        ("{mock}", TrackingError, "Cannot search the versions.*order_by is unsupported"),
    ],
    ids=["databricks", "open source", "another"],
)
def test_a_registry_that_refuses_the_search_is_refused_before_the_run(
    night, monkeypatch, registry, error, message
):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(400)
            self.end_headers()
            answer = {"error_code": "INVALID_PARAMETER_VALUE", "message": "order_by is unsupported"}
            self.wfile.write(json.dumps(answer).encode())

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        mock = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("DATABRICKS_HOST", mock)
        monkeypatch.setenv("DATABRICKS_TOKEN", "dummy")
        monkeypatch.setenv("MLFLOW_REGISTRY_URI", registry.format(mock=mock))
        try:
            with pytest.raises(error, match=message):
                night(lenders(3), experiment="never begun")
        finally:
            server.shutdown()
    monkeypatch.delenv("MLFLOW_REGISTRY_URI")
    assert connect().get_experiment_by_name("never begun") is None
