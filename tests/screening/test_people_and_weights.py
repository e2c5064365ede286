import numpy as np
import pandas as pd
import pytest

from fairsieve import InputError, screen_sources
from tests.support import lenders


def screen(sources, **settings):
    return screen_sources(sources, "repaid", "sex", ["region"], **settings)


def with_people(sources, visits=1):
    """A person's rows differ in nothing that matters."""

    def expanded(name, table):
        rows = table.loc[table.index.repeat(visits)]
        return rows.assign(
            person=name + rows.index.astype(str), visit=rows.groupby(level=0).cumcount()
        )

    return {name: expanded(name, table) for name, table in sources.items()}


def test_repeated_people_raise_no_false_alarms():
    runs = [with_people(lenders(rows=200, seed=seed), visits=8) for seed in range(10)]
    assert sum(not screen(each, id_column="person").findings.empty for each in runs) <= 1
    as_strangers = ({n: t.drop(columns="person") for n, t in each.items()} for each in runs)
    assert sum(not screen(each).findings.empty for each in as_strangers) >= 5


@pytest.mark.slow
def test_weights_that_vary_a_hundredfold_raise_no_false_alarms():
    def weighted(seed):
        random = np.random.default_rng(seed)
        return {n: t.assign(w=100 ** random.random(400)) for n, t in lenders(5, 400, seed).items()}

    assert sum(len(screen(weighted(s), weight_column="w").trusted) < 5 for s in range(20)) <= 2


@pytest.mark.parametrize("method", ["auto", "flea", "discrepancy"])
@pytest.mark.slow
def test_a_weight_is_a_repeated_row_of_the_same_person(method):
    random = np.random.default_rng(0)
    sources = with_people(lenders(flipped=["s1"]))
    weighted = {name: table.assign(w=random.integers(1, 4, 600)) for name, table in sources.items()}
    repeated = {
        name: t.loc[t.index.repeat(t["w"])].drop(columns="w") for name, t in weighted.items()
    }
    one = screen(weighted, method=method, id_column="person", weight_column="w")
    other = screen(repeated, method=method, id_column="person")
    assert one.trusted == other.trusted
    assert "s1" not in one.trusted
    np.testing.assert_allclose(one.verdicts["weight"], other.verdicts["weight"])
    np.testing.assert_allclose(
        one.distances["discrepancy"], other.distances["discrepancy"], atol=0.01
    )


def test_a_fault_in_the_few_heavy_rows_is_seen():
    heavy = np.arange(2000) % 25 == 0
    sources = {n: t.assign(w=np.where(heavy, 100, 1)) for n, t in lenders(rows=2000).items()}
    sources["s2"].loc[heavy, "repaid"] = sources["s2"]["repaid"].map({"yes": "no", "no": "yes"})
    assert screen(sources, weight_column="w").trusted == ["s0", "s1", "s3", "s4"]


DISGUISES = {
    "huge weights": lambda t: t.assign(w=1e9),
    "a few huge weights": lambda t: t.assign(w=np.where(t.index < 3, 300.0, 1.0)),
    "one person": lambda t: t.assign(person="only one"),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_weights_and_ids_buy_neither_a_vote_nor_a_place_to_hide(disguise):
    sources = {n: t.assign(w=1.0) for n, t in with_people(lenders(flipped=["s1", "s3"])).items()}
    sources |= {name: DISGUISES[disguise](sources[name]) for name in ("s1", "s3")}
    assert screen(sources, id_column="person", weight_column="w").trusted == ["s0", "s2", "s4"]


def test_a_source_too_small_to_judge_cannot_outweigh_the_rest():
    sources = {name: table.assign(w=1.0) for name, table in lenders(4).items()}
    sources["tiny"] = lenders(1, 4, seed=1)["s0"].assign(w=1e6)
    tiny = screen(sources, weight_column="w").verdicts.loc["tiny"]
    assert tiny["weight"] == pytest.approx(40 / 2440)
    assert "1,000,000 times those of most sources" in tiny["notes"]
    assert screen(sources, weight_column="w", trust=["tiny"]).verdicts.loc["tiny", "weight"] > 0.99


def test_rows_without_a_weight_are_counted_and_a_negative_one_is_refused():
    sources = {name: table.assign(w=1.0) for name, table in lenders(3).items()}
    sources["s0"].loc[[4, 9], "w"] = [np.nan, 0]
    verdict = screen(sources, weight_column="w").verdicts.loc["s0"]
    assert verdict["notes"] == "set aside 2 rows without a weight above zero, first at row 4"
    assert verdict["rows_used"] == 598
    sources["s1"].loc[7, "w"] = -2
    with pytest.raises(InputError, match="'s1': column 'w' has the negative weight -2 at row 7"):
        screen(sources, weight_column="w")


def test_the_time_column_is_no_feature():
    sources = lenders()
    dated = {n: t.assign(when=pd.Timestamp(2000 + int(n[1]), 1, 1)) for n, t in sources.items()}
    pd.testing.assert_frame_equal(
        screen(dated, time_column="when").verdicts, screen(sources).verdicts
    )
