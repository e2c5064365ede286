import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fairsieve.checks.hazards import find_hazards
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.target import Target


def leaks(table, target="ill"):
    table = table.astype(dict.fromkeys(table.select_dtypes(["str", "object"]), "category"))
    roles = Roles(target, Target.of(table[target]))
    found = find_hazards(RowTable.of_frames({"all": table}, roles, 0), roles)
    return [each.column for each in found if each.kind == "leak"]


def patients(random, strength=1.5, rows=3000):
    u = random.normal(size=rows)
    return pd.DataFrame({"u": u, "ill": (random.random(rows) < expit(strength * (u - 1.8))) * 1})


def filled_in(form, after, random):
    rows = len(after)
    day = pd.Series(
        pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(700, size=rows), "D")
    )
    return {
        "amount": np.where(after, random.gamma(2, 500, rows).round(2), 0),
        "shifted": random.normal(size=rows) + 8 * after,
        "category": np.where(after, "written off", random.choice(["open", "closed"], rows)),
        "date": day.where(after),
        "present": np.where(after, random.normal(size=rows), np.nan),
        "absent": np.where(after, np.nan, random.normal(size=rows)),
    }[form]


@pytest.mark.parametrize("share", [1, 1 / 3], ids=["all", "a third"])
@pytest.mark.parametrize("form", ["amount", "shifted", "category", "date", "present", "absent"])
def test_a_column_that_is_filled_in_after_the_outcome_is_named(form, share):
    def is_named(seed):
        table = patients(random := np.random.default_rng(seed))
        after = (table["ill"] == 1) & (random.random(len(table)) < share)
        return leaks(table.assign(later=filled_in(form, after, random))) == ["later"]

    assert sum(map(is_named, range(10))) >= 9


@pytest.mark.parametrize("strength", [0, 1.5, 3, 5])
def test_an_honest_predictor_is_no_leak(strength):
    assert not any(leaks(patients(np.random.default_rng(seed), strength)) for seed in range(10))


@pytest.mark.parametrize(
    ("file", "target", "expected"),
    [
        ("adult.csv.gz", "income", False),
        ("bank.csv.gz", "y", False),
        ("dutch_census.csv.gz", "occupation", False),
        ("gusto.csv.gz", "day30", False),
        ("mortgages.csv.gz", "Low-Priced", False),
        ("stroke_trial.csv.gz", "dead_or_dependent_6m", False),
        ("heloc.csv.gz", "RiskPerformance", True),
    ],
)
def test_of_the_real_tables_only_heloc_has_leaks(real_data, file, target, expected):
    """Its missing cells were filled with each class's mean, which is no whole number."""
    table = pd.read_csv(real_data / "real" / file)
    found = leaks(table, target)
    assert bool(found) == expected
    assert all((table[name] % 1 > 0).any() for name in found)
