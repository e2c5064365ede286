"""The checks of a column, and the sentences for their findings."""

import numpy as np
import pytest

from fairsieve.checks.columns import ColumnSummary, diagnose
from fairsieve.checks.findings import Finding
from fairsieve.report.findings import cause, reason, sentence
from fairsieve.results import FindingRecord


def summary_of(values):
    return ColumnSummary(len(values), values.mean(), values.std())


@pytest.mark.parametrize("rows", [50, 5000])
@pytest.mark.parametrize("factor", [1 / 12, 1 / 2.2, 2.54, 1000])
def test_a_multiple_is_other_units_and_an_offset_is_not(rows, factor):
    random = np.random.default_rng(0)
    usual, now = random.normal(70, 10, 5000), random.normal(70, 10, rows)
    found = diagnose("weight", summary_of(now * factor), summary_of(usual))
    assert (found.kind, found.facts["factor"]) == ("units", pytest.approx(factor, rel=0.05))
    assert diagnose("weight", summary_of(now + 70 * (factor - 1)), summary_of(usual)) is None


def test_a_figure_that_a_stage_does_not_give_fails_no_check():
    full = ColumnSummary(100, 5, 1, missing=0.5, value="0", value_share=0.5, outside=0.5)
    assert diagnose("x", full, ColumnSummary()) is None
    assert diagnose("x", ColumnSummary(), full) is None


def test_names_and_values_are_never_read_as_templates():
    facts = {"value": "{0.__class__}", "share": 1, "usual": 0}
    found = Finding("constant", "{rule}: a; b (c)", facts)
    expected = "{rule}: a; b (c) is {0.__class__} in 100% of the rows, where 0% is usual"
    assert sentence(found) == cause(found) == expected
    assert reason([found] * 3) == f"{expected}; {expected}; and 1 more"


@pytest.mark.parametrize(
    "stored",
    [
        {"kind": "units", "column": "age", "rule": None, "rows": 9, "detail": "…"},
        {"kind": "score", "column": None, "group": "sex = F", "source": None, "detail": "…"},
    ],
)
def test_findings_and_alerts_keep_their_own_fields_in_the_record(stored):
    assert FindingRecord.model_validate(stored).model_dump() == stored
