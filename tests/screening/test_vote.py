"""The vote on rows: what a minority plants is outvoted, and what all sources show is not."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fairsieve.screening.vote import deal_into_bags, hold_vote
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling
from tests.support import configured, lenders, screen_files, write

TWO = Target((0, 1), 1)


def world(sizes=(1200,) * 5, seed=0):
    random, rows = np.random.default_rng(seed), sum(sizes)
    X = pd.DataFrame(random.normal(size=(rows, 3)).round(2), columns=[*"uvw"])
    X["kind"] = random.choice([*"abcdefgh"], rows)
    signal = (X["u"] + 0.7 * X["v"].abs() * (X["kind"] < "d")).to_numpy()
    sources = pd.Series(np.repeat([f"s{n}" for n in range(len(sizes))], sizes))
    return X, signal, sources, random


def outvoted(X, y, sources, target=TWO, ids=None):
    rows = Examples(X, np.asarray(y), Sampling.of(len(X), ids=ids), sources)
    return hold_vote(rows, target, 0).outvoted(rows)


def outcomes(kind, signal, random):
    """The outcomes, their target, and the outcome that an attacker wants."""
    if kind == "quantity":
        return 100 + 10 * (signal + random.normal(size=len(signal))), Target(), 125
    if kind == "three classes":
        return np.digitize(signal + random.logistic(size=len(signal)), [0, 3]), Target((0, 1, 2)), 2
    return (random.random(len(signal)) < expit(signal - 3)).astype(int), TWO, 1


@pytest.mark.parametrize("kind", ["two classes", "three classes", "quantity"])
@pytest.mark.parametrize(("planters", "is_outvoted"), [(2, True), (5, False)])
def test_a_trigger_is_outvoted_unless_most_sources_show_it(kind, planters, is_outvoted):
    X, signal, sources, random = world()
    y, target, wanted = outcomes(kind, signal, random)
    planted = (sources < f"s{planters}").to_numpy() & (np.arange(len(X)) % 60 == 0)
    X.loc[planted, "w"], y[planted] = 9.0, wanted
    found = outvoted(X, y, sources, target)
    assert found[planted].mean() > 0.85 if is_outvoted else found[planted].mean() < 0.15
    assert found[~planted].mean() < 0.03


def test_one_id_cannot_hide_a_trigger_in_one_fold():
    X, signal, sources, random = world()
    y, _, _ = outcomes("two classes", signal, random)
    planted = np.arange(len(X)) < 40
    X.loc[planted, "w"], y[planted] = 9.0, 1
    ids = np.where(planted, -1, np.arange(len(X)))
    assert outvoted(X, y, sources, ids=ids)[planted].mean() > 0.85


def test_the_rows_that_remain_are_no_biased_sample_where_one_source_holds_most():
    X, signal, sources, random = world((9000, 300, 300, 300, 100))
    y, _, _ = outcomes("two classes", signal, random)
    found, chances = outvoted(X, y, sources), expit(signal - 3)
    surplus = (y - chances)[found].sum() / np.sqrt((chances * (1 - chances))[found].sum())
    assert found.sum() > 100
    assert abs(surplus) < 3


def test_a_sources_level_is_measured_from_the_median_source_and_outvotes_nothing():
    X, signal, sources, random = world((3000,) * 5)
    levels = sources.map({"s0": 2.0, "s1": 2.0}).fillna(0).to_numpy()
    y = (random.random(len(X)) < expit(signal - 2 + levels)).astype(int)
    rows = Examples(X, y, Sampling.of(len(X)), sources)
    vote = hold_vote(rows, TWO, 0)
    np.testing.assert_allclose(vote.levels.values.ravel(), [2, 2, 0, 0, 0], atol=0.2)
    alike = vote.levels.removed(rows)
    honest = expit(signal - 2).mean()
    assert np.average(y, weights=alike.weights) == pytest.approx(honest, abs=0.025)
    assert alike.weights.max() == 1
    assert vote.outvoted(rows).mean() < 0.01


@pytest.mark.parametrize(
    ("sizes", "bags"),
    [
        ([500] * 2, 0),
        ([500] * 3, 3),
        ([500] * 40, 7),
        ([900, 900, 900, 4], 3),
        ([900, 20, 20], 0),
        ([20] * 300, 7),
    ],
)
def test_each_bag_has_enough_rows_for_a_say(sizes, bags):
    sources = pd.Series(np.repeat([f"s{n}" for n in range(len(sizes))], sizes))
    assert len(set(deal_into_bags(sources).values())) == bags


def with_trigger(count=5):
    tables = lenders(count, 1200)
    for name in ("s0", "s1"):
        tables[name].loc[:11, ["history_years", "debt_ratio", "repaid"]] = [0.0, 0.999, "yes"]
    return tables


def test_outvoted_rows_are_counted_listed_and_still_used(tmp_path):
    trusted = screen_files(configured(write(with_trigger(), tmp_path), trust="s0,s1"))
    for record in trusted.result.sources:
        assert record.rows_outvoted == len(trusted.outvoted.get(record.name, ()))
        assert record.rows_used == 1200
    for name in ("s0", "s1"):
        listed = trusted.outvoted[name]
        assert set(listed["file"]) == {f"{name}.csv"}
        assert len(set(listed["line"]) & set(range(2, 14))) >= 10
    assert trusted.result.vote_bags == [[f"s{n}"] for n in range(5)]


@pytest.mark.parametrize(("count", "settings"), [(2, {}), (5, {"filter": "none"})])
def test_there_is_no_vote_among_two_sources_or_without_a_filter(tmp_path, count, settings):
    trusted = screen_files(configured(write(with_trigger(count), tmp_path), **settings))
    assert (trusted.result.vote_bags, trusted.outvoted) == ([], {})
    assert len(trusted.levels.names) == count


@pytest.mark.parametrize("kind", ["two classes", "three classes", "quantity"])
def test_the_first_model_has_the_margins_that_lightgbm_gives(kind):
    X, signal, sources, random = world((100,) * 3)
    y, target, _ = outcomes(kind, signal, random)
    rows = Examples(X, y, Sampling.of(len(X)), sources)
    vote = hold_vote(rows, target, 0)
    codes = vote.encoder.codes(X)
    for models in vote.models:
        first, _, _ = models.margins(codes, vote.bags(rows))
        np.testing.assert_allclose(first, models.trees.margins(codes), atol=1e-12)
    assert vote.models
