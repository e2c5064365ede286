import numpy as np
import pandas as pd
import pytest

from fairsieve import InputError
from fairsieve.groups.cells import Cells
from fairsieve.groups.declared import declare_groups
from fairsieve.groups.parsing import parse_rule
from fairsieve.table.frames import expand_dates
from tests.support import lenders

TABLE = lenders(1)["s0"]
AWKWARD = ["a and b = c", 'say "hi"', "=1+1", "<b>", "x is missing", "हिन्दी", "a", "R&D", "'q'"]


def test_groups_are_everyone_each_value_and_each_pair():
    names = list(map(str, declare_groups(TABLE, ["sex", "region"])))
    assert len(names) == 1 + 2 + 4 + 8
    assert {"all", "sex = Male", "sex = Female and region = City"} <= set(names)


def test_bands_and_missing_cover_each_row_once():
    groups = declare_groups(TABLE, ["income"])[1:]
    assert str(groups[-1]) == "income is missing"
    assert (sum(group.holds(TABLE).astype(int) for group in groups) == 1).all()
    assert all(condition.value % 1000 == 0 for g in groups[:-1] for condition in g.conditions)


def test_cells_agree_with_the_rules_row_by_row():
    groups = declare_groups(TABLE, ["sex", "income", "age", "debt_ratio > 0.5 and sex != Male"], 3)
    cells = Cells.of(TABLE, groups)
    expected = np.column_stack([group.holds(TABLE) for group in groups])
    np.testing.assert_array_equal(cells.membership[cells.of_row], expected)


def test_every_name_is_distinct_and_reads_back_as_its_rule():
    random = np.random.default_rng(0)
    table = TABLE.assign(**{name: random.choice(AWKWARD, len(TABLE)) for name in ("a", "b = c")})
    groups = declare_groups(table, ["a", "b = c", "income"])[1:]
    assert len(set(map(str, groups))) == len(groups)
    assert [parse_rule(str(group), table) for group in groups] == groups


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ("regoin", "Did you mean 'region'"),
        ("sex = Femal", "Did you mean 'Female'"),
        ("sex > 3", "column of numbers"),
        ("age >= ", "cannot read the rule"),
        ("age >= 3 and", "with a number"),
    ],
)
def test_a_bad_declaration_says_what_to_write(declared, message):
    with pytest.raises(InputError, match=message):
        declare_groups(TABLE, [declared])


def test_too_many_groups_name_the_column():
    table = pd.DataFrame({"zip": np.arange(5000).astype(str), "sex": ["F", "M"] * 2500})
    with pytest.raises(InputError, match="'zip' has 5,000 values"):
        declare_groups(table, ["sex", "zip"])


def test_rules_compare_days_alike_in_a_table_and_among_its_features():
    days = pd.DataFrame({"seen": pd.date_range("2023-12-25", "2025-01-05", freq="7h")})
    text = "2024-02-29 <= seen < 2025-01-01"
    expected = ((days["seen"] >= "2024-02-29") & (days["seen"] < "2025-01-01")).to_numpy()
    for frame in (days, expand_dates(days)):
        assert str(rule := parse_rule(text, frame)) == text
        assert (rule.holds(frame) == expected).all()
    with pytest.raises(InputError, match="year-month-day"):
        parse_rule("seen >= 03/04/2024", days)
    with pytest.raises(InputError, match="a column of dates with a day"):
        parse_rule("age >= 2024-01-01", pd.DataFrame({"age": [1.0]}))
