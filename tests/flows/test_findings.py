"""Findings, from a partner's files to the record, the report, MLflow and the gates."""

import numpy as np
import pandas as pd
import pytest

from fairsieve.checks.columns import CHECKS
from fairsieve.flows.screening import screen_flow
from fairsieve.report.findings import SENTENCES
from fairsieve.report.summary import sections
from fairsieve.results import Result
from fairsieve.runtime.output import file_names
from fairsieve.tracking.store import connect
from tests.flows.support import run
from tests.screening.test_faults import MAY, dated, flipped, in_months
from tests.support import lenders, write


@pytest.fixture(scope="module")
def salvaged(tmp_path_factory):
    tables, folder = dated(rows=2400), tmp_path_factory.mktemp("findings")
    tables["s2"] = flipped(tables["s2"], in_months(tables["s2"], 5))
    tables["s3"] = tables["s3"].assign(debt_ratio=tables["s3"]["debt_ratio"] * 5)
    tables["s4"] = tables["s4"].assign(income=tables["s4"]["income"] * 100)
    settings = {"time_column": "day", "guard": 1, "learners": "global"}
    gates = {"registered_model": "salvaged", "gates": {"min_trusted_share": 0.7}}
    return (
        tables,
        folder,
        run(write(tables, folder / "in"), out=str(folder / "out"), **settings | gates),
    )


def test_the_record_places_each_fault(salvaged):
    tables, _, result = salvaged
    rows, sources = int(in_months(tables["s2"], 5).sum()), {s.name: s for s in result.sources}
    assert (sources["s2"].verdict, sources["s2"].rows_used) == ("trimmed", 2400 - rows)
    assert {
        n: [(f.kind, f.column, f.rule, f.rows, f.action) for f in s.findings]
        for n, s in sources.items()
        if s.findings
    } == {
        "s2": [("slice", "repaid", MAY, rows, "set_aside")],
        "s3": [("units", "debt_ratio", None, 2400, "blank")],
        "s4": [("validation", "income", None, 2400, "reject")],
    }
    assert result.split.train + result.split.validation + result.split.test == 4 * 2400 - rows


def test_the_listed_lines_are_the_broken_ones(salvaged):
    _, folder, _ = salvaged
    listed = pd.read_csv(folder / "out" / "findings" / "s2.csv")
    assert set(listed["file"]) == {"s2.csv"}
    lines = (folder / "in" / "s2.csv").read_text().splitlines()
    assert (
        listed["line"].tolist()
        == (np.flatnonzero([",2023-05-" in line for line in lines]) + 1).tolist()
    )


def test_every_output_names_the_trimmed_sources_and_they_block_no_promotion(salvaged):
    _, folder, result = salvaged
    gate = next(each for each in result.promotion.gates if each.name == "min_trusted_share")
    assert gate.passed
    assert gate.detail.startswith("4 of 5")
    logged = connect().get_run(result.mlflow_run_id).data
    assert (logged.tags["trimmed_sources"], logged.metrics["sources_trusted"]) == ("s2, s3", 2)
    assert logged.metrics["guard_certified"] == result.guard.certified
    page = (folder / "out" / "report.html").read_text()
    assert "Used in part, without what is at fault: s2, s3" in page
    assert f"For {result.guard.certified:.1%} of the test rows" in page


def test_any_name_of_a_source_gets_a_file_of_its_own_inside_the_folder(tmp_path):
    names = ["../up", "a/b", "a_b", "North", "north", "x" * 400, "東京", ".."]
    for n, name in enumerate(file_names(names).values()):
        (tmp_path / f"{name}.csv").write_text(f"line\n{n}\n")
    files = list(tmp_path.iterdir())
    assert sorted(pd.read_csv(file)["line"][0] for file in files) == list(range(len(names)))
    assert len({file.name.casefold() for file in files}) == len(names)
    assert {"a_b.csv", "東京.csv"} <= {file.name for file in files}


def test_a_new_check_reaches_every_output(monkeypatch, tmp_path):
    def narrowed(now, usual):
        return {"ratio": now.spread / usual.spread} if now.spread < usual.spread / 4 else None

    monkeypatch.setitem(CHECKS, "narrowed", narrowed)
    monkeypatch.setitem(SENTENCES, "narrowed", "{column} has {ratio:.0%} of its usual spread")

    tables = lenders()
    tables["s2"]["debt_ratio"] = 0.45 + tables["s2"]["debt_ratio"] / 10
    result = run(write(tables, tmp_path / "in"), screen_flow, out=str(out := tmp_path / "out"))

    source = Result.parse((out / "result.json").read_text(), "the run").sources[2]
    (found,) = source.findings
    assert (source.verdict, found.kind, found.column) == ("trimmed", "narrowed", "debt_ratio")
    assert found.detail.endswith("of its usual spread")
    assert [each.expectation for each in source.checks if not each.passed] == ["narrowed"]
    assert found.detail in {cell for each in sections(result) for row in each.rows for cell in row}
    assert found.detail in (out / "report.html").read_text()
    logged = connect().download_artifacts(result.mlflow_run_id, "findings.csv", str(tmp_path))
    assert pd.read_csv(logged)["detail"].tolist() == [found.detail]
