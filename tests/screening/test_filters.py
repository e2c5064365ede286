import numpy as np
import pandas as pd
import pytest

from fairsieve import InputError, screen_sources
from tests.support import lenders

VOTING = ["auto", "flea", "discrepancy"]


@pytest.mark.parametrize("method", VOTING)
@pytest.mark.parametrize("protected", ["sex", None])
def test_flipped_sources_are_rejected(method, protected):
    screening = screen_sources(lenders(flipped=["s1", "s4"]), "repaid", protected, method=method)
    assert screening.trusted == ["s0", "s2", "s3"]


def test_flea_keeps_the_lowest_quantile_scores():
    screening = screen_sources(lenders(7), "repaid", "sex", method="flea", max_bad=2)
    total = sum(screening.distances[kind] for kind in ("discrepancy", "disparity", "disbalance"))
    scores = total.apply(lambda row: sorted(row)[4], axis=1)
    assert screening.trusted == sorted(scores.nsmallest(5).index)


def test_sources_with_nothing_but_a_target_are_refused():
    with pytest.raises(InputError, match="no column to predict"):
        screen_sources({name: table[["repaid"]] for name, table in lenders().items()}, "repaid")


def test_flea_without_a_protected_column_uses_discrepancy_alone():
    assert list(screen_sources(lenders(), "repaid", method="flea").distances) == ["discrepancy"]


def test_the_calibrated_threshold_keeps_clean_sources_of_any_size():
    for seed in range(5):
        sources = lenders(seed=seed, rows=2000)
        sources["s0"] = sources["s0"][:100]
        assert len(screen_sources(sources, "repaid", method="discrepancy").trusted) == 5


@pytest.mark.parametrize(("threshold", "kept"), [("theory", 5), (0.3, 4), (0.001, 0)])
def test_other_thresholds(threshold, kept):
    sources = lenders(flipped=["s1"])
    screening = screen_sources(sources, "repaid", method="discrepancy", max_discrepancy=threshold)
    assert len(screening.trusted) == kept


@pytest.mark.parametrize("method", VOTING)
@pytest.mark.parametrize("count", [1, 2])
def test_one_or_two_sources_go_on_unfiltered(method, count):
    screening = screen_sources(lenders(count, flipped=["s0"]), "repaid", method=method)
    assert len(screening.trusted) == count
    assert "too few sources" in screening.notes[0]


@pytest.mark.parametrize("method", VOTING)
def test_order_does_not_matter(method):
    sources = lenders()
    shuffled = {
        name: sources[name].sample(frac=1, random_state=1).iloc[:, ::-1] for name in sources
    }
    one, other = (
        screen_sources(each, "repaid", "sex", ["age"], method).verdicts.sort_index()
        for each in (sources, dict(reversed(shuffled.items())))
    )
    pd.testing.assert_frame_equal(one, other)


def test_a_source_without_one_protected_value_has_finite_distances_and_a_reason():
    sources = lenders()
    sources["s2"] = sources["s2"].query("sex == 'Male'")
    screening = screen_sources(sources, "repaid", "sex", method="flea", max_bad=1)
    assert all(np.isfinite(table.to_numpy()).all() for table in screening.distances.values())
    assert "no rows where sex = Female" in screening.verdicts.loc["s2", "reason"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "repayed"}, "Did you mean 'repaid'"),
        ({"protected": "gender"}, "protected: there is no column"),
        ({"groups": ["regoin"]}, "Did you mean 'region'"),
        ({"method": "flee"}, "Did you mean 'flea'"),
        ({"max_bad": 3}, "0 to 2"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        screen_sources(lenders(rows=50), **{"target": "repaid"} | arguments)
