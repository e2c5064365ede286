from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from benchmarks.strata import PLANTED, errors, noise, recover, table
from fairsieve import InputError, find_strata
from fairsieve.evaluation.strata.search import propose
from fairsieve.groups.conditions import Conditions
from fairsieve.table.weights import Sampling


@pytest.mark.parametrize("rule", PLANTED)
def test_a_planted_stratum_is_recovered(rule):
    assert sum(recover(rule, seed)[0]["found"] for seed in range(100, 112)) >= 9


def test_noise_is_rarely_reported():
    assert sum(noise(seed)[0]["alarm"] for seed in range(1000, 1040)) <= 4


@pytest.mark.slow
def test_heavy_tailed_noise_is_rarely_reported():
    X, random = table(3000, seed=0), np.random.default_rng(0)
    assert sum(len(find_strata(X, random.pareto(1.5, 3000))) > 0 for _ in range(20)) <= 2


def test_near_duplicates_collapse_to_the_simplest_rule():
    X = table(20_000, seed=0).assign(twin=lambda t: t["c0"])
    found = find_strata(X, errors(X, "c0 = a", seed=0))
    assert found["rule"].tolist() in (["c0 = a"], ["twin = a"])
    assert found["rows"][0] == (X["c0"] == "a").sum()
    assert found["low"][0] < 0.35 < found["high"][0]


def test_a_worse_slice_inside_another_is_found_and_comes_first():
    X = table(30_000, seed=0)
    loss = np.maximum(errors(X, "c0 = a", seed=0), X.eval("c0 == 'a' and c1 == 'b' and c2 == 'c'"))
    assert find_strata(X, loss)["rule"].tolist() == ["c0 = a and c1 = b and c2 = c", "c0 = a"]


def test_sums_agree_with_each_conditions_own_rows():
    X = table(2000, seed=0).assign(
        count=np.arange(2000) % 4, id=np.arange(2000).astype(str), none=None
    )
    conditions, values = Conditions.of(X), np.random.default_rng(0).random(len(X))
    masks = np.array([each.holds(X[each.column]) for each in conditions.all])
    np.testing.assert_allclose(
        conditions.sums(np.arange(len(X)), values), [masks.sum(1), masks @ values]
    )


def test_the_search_finds_what_brute_force_finds():
    X = table(4000, seed=1)[["c0", "c1", "c2", "c3"]]
    loss, conditions = errors(X, "c1 = a and c3 = e", seed=1), Conditions.of(X)

    def deviate(pair):
        rows = pair[0].holds(X[pair[0].column]) & pair[1].holds(X[pair[1].column])
        return (loss[rows] - loss.mean()).sum() / np.sqrt(max(rows.sum() * (1 - rows.mean()), 1))

    rule, _ = next(
        propose(conditions, np.arange(len(X)), loss, Sampling.of(len(X)), depth=2, min_rows=10)
    )
    assert set(rule.conditions) == set(max(combinations(conditions.all, 2), key=deviate))


@pytest.mark.parametrize("rows", [1, 500])
def test_nothing_to_find_gives_an_empty_table(rows):
    found = find_strata(pd.DataFrame({"a": ["x"] * rows, "b": np.nan}), np.arange(rows) % 2)
    assert (len(found), list(found.columns[:5])) == (0, ["rule", "rows", "risk", "low", "high"])


@pytest.mark.parametrize(
    ("loss", "message"), [([0, 1], "one value for each row"), ([0, np.nan, 1], "missing")]
)
def test_a_bad_loss_is_refused(loss, message):
    with pytest.raises(InputError, match=message):
        find_strata(pd.DataFrame({"a": [1, 2, 3]}), loss)


@pytest.mark.parametrize("seed", range(5))
def test_most_of_the_table_is_not_trimmed_into_a_slice(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"age": random.integers(20, 90, 10_000), "mild": random.random(10_000) < 0.63})
    loss = random.random(10_000) < np.where(X["mild"], 0.35, 0.1)
    assert not find_strata(X, loss)["rule"].str.contains("age").any()


def test_noise_is_rarely_reported_when_each_person_has_eight_rows():
    def alarms(with_ids):
        for seed in range(12):
            X, person = table(600, seed), np.repeat(np.arange(600), 8)
            visits = X.iloc[person].assign(visit=np.tile(np.arange(8), 600))
            loss = errors(X, None, seed)[person]
            yield len(find_strata(visits, loss, ids=person if with_ids else None, max_strata=2)) > 0

    assert sum(alarms(with_ids=True)) <= 1
    assert all(alarms(with_ids=False))


@pytest.mark.parametrize("are_errors", [True, False])
def test_a_weight_is_a_repeated_row_of_the_same_person(are_errors):
    X, random = table(4000, seed=0), np.random.default_rng(0)
    loss = errors(X, "c0 = a", seed=0) * (1 if are_errors else random.uniform(0.5, 1, 4000))
    again = np.repeat(np.arange(4000), weights := random.integers(1, 4, 4000))
    weighted = find_strata(X, loss, sample_weight=weights, ids=np.arange(4000))
    repeated = find_strata(X.iloc[again], loss[again], ids=again)
    assert weighted["rule"].tolist() == ["c0 = a"]
    pd.testing.assert_frame_equal(weighted.drop(columns="rows"), repeated.drop(columns="rows"))


def test_a_slice_whose_rows_have_no_weight_is_no_stratum():
    X = table(4000, seed=0)
    loss = errors(X, "c0 = a", seed=0)
    assert find_strata(X, loss, sample_weight=X["c0"] != "a").empty
