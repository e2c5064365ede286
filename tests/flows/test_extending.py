"""A metric or a gate takes one function, one line that registers it, and its words in `report/`."""

from pathlib import Path

import pytest

from fairsieve.evaluation.evaluate import METRICS, Metric
from fairsieve.promotion.gates import GATES, Outcome
from fairsieve.report.columns import HEADLINES, Figure
from fairsieve.report.gates import SENTENCES
from fairsieve.report.summary import sections
from fairsieve.report.wording import percent
from fairsieve.results import Result
from fairsieve.tracking.store import connect
from tests.flows.support import run
from tests.support import lenders, write


def accuracy(predictions, scopes, alpha):
    return {"accuracy": scopes.means.mean(predictions.decisions == predictions.outcomes)}


def enough_sources(evidence):
    sources = len(evidence.result.sources)
    yield Outcome(sources >= 4, {"sources": sources})


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """The stored record of a run with one more metric and one more gate."""
    METRICS.append(Metric(accuracy, ["accuracy"]))
    HEADLINES.append(Figure("accuracy", "share right", percent))
    GATES.append(enough_sources)
    SENTENCES["enough_sources"] = lambda sources: f"it learned from {sources} of 4 partners"
    try:
        folder = write(lenders(3), tmp_path_factory.mktemp("partners"))
        names = {"experiment": "extended", "registered_model": "extended"}
        out = run(folder, learners="global", base="linear", max_strata=0, **names).out
        yield Result.parse(Path(out, "result.json").read_text(), "a run")
    finally:
        del METRICS[-1], HEADLINES[-1], GATES[-1], SENTENCES["enough_sources"]


def test_a_new_metric_is_in_the_record_the_terminal_the_report_and_mlflow(result):
    for record in (result.chosen, *result.groups, *result.by_source):
        assert record.accuracy == pytest.approx(1 - record.risk)
    shown = percent(result.chosen.accuracy)
    (table,) = (each for each in sections(result) if "share right" in each.columns)
    assert table.rows[0][table.columns.index("share right")] == shown
    cell = f'data-heading="share right" data-value="{result.chosen.accuracy}">{shown}'
    assert cell in Path(result.out, "report.html").read_text()
    logged = connect().get_run(result.mlflow_run_id).data.metrics
    assert logged["accuracy"] == pytest.approx(result.chosen.accuracy)


def test_a_new_gate_is_in_the_record_the_terminal_the_report_and_mlflow(result):
    sentence = "it learned from 3 of 4 partners"
    failed = [(gate.name, gate.detail) for gate in result.promotion.gates if not gate.passed]
    assert (result.status, failed) == ("gate_failed", [("enough_sources", sentence)])
    assert any(["enough_sources", "FAILED", sentence] in each.rows for each in sections(result))
    assert sentence in Path(result.out, "report.html").read_text()
    assert sentence in connect().get_run(result.mlflow_run_id).data.tags["mlflow.note.content"]
    assert connect().get_model_version("extended", "1").tags["gates"] == "failed: enough_sources"
