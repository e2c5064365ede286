"""The user's own expectations: their conditions, and what may reach Great Expectations."""

import numpy as np
import pandas as pd
import pytest

from fairsieve.errors import DataWarning, InputError
from fairsieve.groups.selections import parse_selection
from fairsieve.screening.admission.declared import ARGUMENTS, TYPES
from fairsieve.screening.admission.validation import _expectations
from tests.support import configured, lenders, screened, write

YOUNG = {"type": "expect_column_values_to_be_between", "column": "age", "max_value": 110}
SCHEMA = {"type": "expect_column_values_to_match_json_schema", "column": "region"}


@pytest.fixture(scope="module")
def people():
    table = lenders(1, 300)["s0"].rename(columns={"history_years": "years known"})
    table["sex"] = table["sex"].where(np.arange(300) % 7 > 0).astype(object)
    return table.assign(day=pd.date_range("2024-10-01", periods=300))


@pytest.mark.parametrize(
    ("condition", "in_pandas"),
    [
        ('sex == "Female"', None),
        ("sex != 'Female'", None),
        ('age > 60 and sex == "Male"', None),
        ('age > 60 & sex == "Male" | late_payments == 2.0', None),
        ('(age > 60) & ~(region == "North")', None),
        ("not age >= 30 or debt_ratio > 0.5", None),
        ("`years known` < 5", None),
        ("25 <= age < 45", None),
        ("60 < age and income > -1", None),
        ('region in ["North", "City"]', None),
        ('region not in ("North", "Mars")', None),
        ("late_payments.isin([0, 3])", None),
        ("income.notnull() and sex.isna()", None),
        ("age.between(30, 40)", None),
        ("`years known` > late_payments", None),
        ('day >= "2025-03-01"', None),
        ('day == "2025-03-01"', '"2025-02-28" < day < "2025-03-02"'),
        ('employment == "self-employed" or region == "a & b | c = `d`"', None),
        ('col("sex") == "Male"', 'sex == "Male"'),
        ('col("income").notNull()', "income.notnull()"),
        ('col("day") > date("2025-03-01")', 'day > "2025-03-01"'),
        ("Sex = female and years known above 8", 'sex == "Female" and `years known` > 8'),
        ("sex != Male and years known > 8", 'sex != "Male" and `years known` > 8'),
        ("employment = self-employed", 'employment == "self-employed"'),
        ("income is missing or day < 2024-11-15", 'income.isna() or day < "2024-11-15"'),
        ("day < 2025-01-05", 'day < "2025-01-05"'),
        ('"years known" > 8', "`years known` > 8"),
    ],
)
def test_a_condition_picks_the_rows_that_pandas_picks(people, condition, in_pandas):
    expected = people.query(in_pandas or condition)
    assert 0 < len(expected) < len(people)
    assert people[parse_selection(condition, people).holds(people)].equals(expected)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("agee > 60", "Did you mean 'age'"),
        ("sex == Femal", "Did you mean 'Female'"),
        ("age + 1 > 60", "no arithmetic"),
        ("age > income / 2", "no arithmetic"),
        ('region.str.startswith("N")', "no other functions"),
        ("age > @limit", "compares a column of numbers with a number"),
        ("sex > age", "two columns of numbers"),
        ("age > 3) or (sex", "cannot read"),
        ("not " * 2000 + "age > 3", "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_a_condition_that_cannot_be_read_says_how_to_write_it(people, condition, message):
    with pytest.raises(InputError, match=message):
        parse_selection(condition, people)


def test_an_expectation_judges_only_the_rows_of_its_condition(tmp_path):
    tables = lenders(4, 100)
    for name, sex in ("s1", "Female"), ("s2", "Male"):
        tables[name].loc[5, ["age", "sex"]] = 140, sex
    tables["s3"] = tables["s3"].drop(columns="sex")
    own = [
        YOUNG | {"row_condition": 'sex == "Female"', "condition_parser": "pandas"},
        YOUNG | {"severity": "soft", "notes": "Nobody is that old.", "meta": {"owner": "risk"}},
    ]
    records = screened(write(tables, tmp_path), filter="none", expectations=own)
    assert [each.verdict for each in records.values()] == ["trusted", "quarantined"] * 2
    assert "in 1 row" in records["s2"].warnings[0]
    assert "it lacks 'sex'" in records["s3"].reason


@pytest.mark.parametrize("parser", [None, "pandas", "great_expectations"])
def test_a_condition_is_never_run(tmp_path, parser):
    copy, folder = tmp_path / "copy.csv", write(lenders(3, 50), tmp_path / "partners")
    for condition in f"age.to_csv('{copy}') == 1", f"age == age.to_csv('{copy}')":
        own = YOUNG | {"row_condition": condition, "condition_parser": parser}
        with pytest.raises(InputError, match=r"row_condition of expect_column_values.*cannot read"):
            screened(folder, expectations=[own])
    assert not copy.exists()


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (YOUNG | {"row_condition": {"type": "pass_through"}}, "row_condition: write it as text"),
        (YOUNG | {"max_value": {"$PARAMETER": "1 + 1"}}, "max_value may not use"),
        (YOUNG | {"max_value": [["$PARAMETER", "1 + 1"]]}, "max_value may not use"),
        (YOUNG | {"windows": []}, "may not have the key 'windows'"),
        (YOUNG | {"batch_id": "other"}, "may not have the key 'batch_id'"),
        (YOUNG | {"max_valeu": 1}, "Did you mean 'max_value'"),
        ({"type": "unexpected_rows_expectation"}, "unexpected_rows_expectation is not allowed"),
        ({"type": "expect_query_results_to_match_comparison"}, "is not allowed"),
        (SCHEMA | {"json_schema": {"items": [{"$ref": "other.json"}]}}, "only to its own parts"),
        (SCHEMA | {"json_schema": {"not": {"$id": "other.json"}}}, "only to its own parts"),
        (SCHEMA | {"json_schema": [["$ref", "other.json"]]}, "the schema itself"),
    ],
)
def test_what_is_not_known_to_be_safe_is_refused_before_any_file_is_read(own, message):
    with pytest.raises(InputError, match=message):
        configured("absent", expectations=[own])


def test_a_schema_may_refer_to_its_own_parts(tmp_path):
    tables = {name: table.assign(region="[1]") for name, table in lenders(3, 50).items()}
    tables["s1"].loc[3, "region"] = "{}"
    schema = {"$defs": {"list": {"type": "array"}}, "$ref": "#/$defs/list"}
    own = SCHEMA | {"json_schema": schema, "result_format": "BOOLEAN_ONLY"}
    with pytest.warns(DataWarning, match="result_format has no effect"):
        records = screened(write(tables, tmp_path), filter="none", expectations=[own])
    assert [each.verdict for each in records.values()] == ["trusted", "quarantined", "trusted"]


def test_every_allowed_type_exists_and_can_be_given_all_that_it_requires():
    for name in TYPES:
        fields = _expectations()[name].__fields__
        assert {key for key, field in fields.items() if field.required} <= set(ARGUMENTS)
