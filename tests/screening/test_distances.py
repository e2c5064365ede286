from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from fairsieve import screen_sources
from fairsieve.screening import pairs


def plane_source(random, rows=25):
    points = random.normal(size=(rows, 2))
    labels = points @ random.normal(size=2) + random.normal(size=rows) > 0
    return pd.DataFrame({"u": points[:, 0], "v": points[:, 1], "y": labels.astype(int)})


def brute_force(first, second):
    """Every way to split points in a plane comes from a line through two of them."""
    both = pd.concat([first, second])
    points, labels = both[["u", "v"]].to_numpy(), both["y"].to_numpy()
    weights = np.repeat([1 / len(first), -1 / len(second)], [len(first), len(second)])
    best = 0
    for one, other in combinations(range(len(points)), 2):
        along = points[other] - points[one]
        side = (points - points[one]) @ [along[1], -along[0]] > 0
        for side[one], side[other] in [(0, 0), (0, 1), (1, 0), (1, 1)]:
            best = max(best, abs(weights @ (side != labels)))
    return best


def test_discrepancy_is_never_above_the_true_maximum_and_comes_close():
    random = np.random.default_rng(0)
    shortfalls = []
    for _ in range(6):
        sources = {name: plane_source(random) for name in "abcd"}
        table = screen_sources(sources, "y", method="flea").distances["discrepancy"]
        for one, other in combinations(sources, 2):
            shortfalls.append(brute_force(sources[one], sources[other]) - table.loc[one, other])
    assert min(shortfalls) >= -1e-6
    assert np.mean(shortfalls) < 0.06


def test_discrepancy_on_one_category_nears_the_maximum_over_all_labellings():
    random = np.random.default_rng(0)

    def source():
        kind = random.integers(0, 6, 400)
        return pd.DataFrame({"kind": kind, "y": random.random(400) < random.random(6)[kind]})

    sources = {name: source().astype({"kind": str}).replace(r"^", "k", regex=True) for name in "ab"}
    labellings = (np.arange(64)[:, None] >> np.arange(6) & 1).astype(bool)
    errors = [
        (labellings[:, table["kind"].str[1].astype(int)] != table["y"].to_numpy()).mean(axis=1)
        for table in sources.values()
    ]
    table = screen_sources(sources, "y", method="flea").distances["discrepancy"]
    assert table.loc["a", "b"] == pytest.approx(np.abs(errors[0] - errors[1]).max(), abs=1e-5)


def test_disparity_sees_a_shuffled_protected_column():
    random = np.random.default_rng(0)

    def source(strength):
        sex = random.integers(0, 2, 3000)
        height = random.normal(size=3000) + strength * sex
        return pd.DataFrame({"sex": sex, "height": height, "y": random.integers(0, 2, 3000)})

    sources = {"a": source(2), "b": source(2), "shuffled": source(0)}
    distances = screen_sources(sources, "y", "sex", method="flea").distances
    # Cutting height at 1 gives a gap of 2Φ(1) − 1 = 0.68 on an honest source, and none otherwise.
    assert 0.6 < distances["disparity"].loc["a", "shuffled"] < 0.75
    assert distances["disparity"].loc["a", "b"] < 0.08
    shares = {name: table["sex"].mean() for name, table in sources.items()}
    assert distances["disbalance"].loc["a", "b"] == pytest.approx(abs(shares["a"] - shares["b"]))


@pytest.mark.parametrize("only_with_first", [False, True])
@pytest.mark.parametrize("batch_floats", [10, 100, 10_000])
def test_each_pair_gets_its_own_answer_however_they_are_batched(
    monkeypatch, batch_floats, only_with_first
):
    monkeypatch.setattr(pairs, "_BATCH_FLOATS", batch_floats)
    sizes = 2.0 ** np.arange(11)
    grams = sizes[:, None, None] * np.eye(3)
    table = pairs.for_each_pair(lambda each: each.curvature[:, 0, 0], grams, only_with_first)
    expected = np.add.outer(sizes, sizes) * (1 - np.eye(11))
    if only_with_first:
        expected[1:, 1:] = 0
    np.testing.assert_allclose(table, expected, atol=1e-3)
