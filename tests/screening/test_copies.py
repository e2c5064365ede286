import numpy as np
import pandas as pd
import pytest

from fairsieve import screen_sources
from tests.support import deal, embeddings, lenders, reviews

CATEGORIES = ["sex", "region", "employment", "late_payments", "repaid"]


def used(sources, target="repaid", **settings):
    return screen_sources(sources, target, **settings).verdicts["rows_used"].to_dict()


def repeating(share, rows=1000):
    """The last source repeats this share of the first one's rows."""
    sources, shared = lenders(4, rows), int(share * rows)
    return sources | {"s3": pd.concat([sources["s0"][:shared], sources["s3"][shared:]])}


@pytest.mark.parametrize("method", ["auto", "none"])
@pytest.mark.parametrize("share", [0.05, 0.3, 0.6, 0.7, 1])
def test_shared_rows_count_once_and_the_rest_is_used(share, method):
    expected = {"s0": 1000, "s1": 1000, "s2": 1000, "s3": round(1000 * (1 - share))}
    assert used(repeating(share), method=method) == expected


def test_so_do_rows_that_are_numbered_anew():
    sources = {
        n: t.assign(row=np.arange(1000) + 1000 * int(n[1])) for n, t in repeating(0.6).items()
    }
    assert used(sources)["s3"] == used(sources, id_column="row")["s3"] == 400


def test_in_a_table_of_categories_about_the_shared_number_is_set_aside():
    sources = {name: table[CATEGORIES] for name, table in repeating(0.7, rows=4000).items()}
    assert used(sources)["s3"] == pytest.approx(1200, abs=400)


def test_ids_show_exactly_which_rows_are_shared_even_among_categories():
    sources = {n: t[CATEGORIES].assign(id=n + t.index.astype(str)) for n, t in lenders(4).items()}
    sources["s3"] = pd.concat([sources["s0"][:40], sources["s3"][40:]])
    assert used(sources, id_column="id")["s3"] == 560


@pytest.mark.parametrize("columns", [CATEGORIES, [*CATEGORIES, "age"], ["sex", "repaid"]], ids=len)
@pytest.mark.parametrize("numbered", [False, True])
def test_independent_sources_lose_nothing(columns, numbered):
    for seed in range(5):
        sizes = {"s0": 3000, "s1": 3000, "s2": 400, "s3": 40}
        sources = {n: t[columns][: sizes[n]] for n, t in lenders(4, 3000, seed).items()}
        if numbered:
            sources = {name: table.assign(id=table.index) for name, table in sources.items()}
        assert used(sources, method="none", id_column="id" if numbered else None) == sizes


@pytest.mark.parametrize(
    ("file", "target"),
    [("benchmark/adult.csv.gz", "target"), ("real/dutch_census.csv.gz", "occupation")],
)
def test_real_tables_full_of_equal_rows_lose_nothing(real_data, file, target):
    table = pd.read_csv(real_data / file)
    assert sum(used(deal(table, 12), target, method="none").values()) == len(table)


def test_rows_stay_in_use_when_their_larger_holder_is_rejected():
    sources = lenders(4, 500, seed=2)
    sources["big"] = pd.concat([sources["s0"], lenders(1, 3000, seed=1, flipped=["s0"])["s0"]])
    assert used(sources) == {"s0": 500, "s1": 500, "s2": 500, "s3": 500, "big": 0}


def test_a_pool_of_everyones_rows_takes_nobodys_vote():
    sources = lenders(4, 500, seed=2)
    poison = lenders(1, 2000, seed=1, flipped=["s0"])["s0"]
    screening = screen_sources(sources | {"pool": pd.concat([*sources.values(), poison])}, "repaid")
    assert screening.trusted == list(sources)


@pytest.mark.parametrize("kind", ["review", "image"])
def test_an_altered_copy_is_known_by_its_ids_in_a_table_with_prose_or_vectors(kind):
    table = (reviews if kind == "review" else embeddings)(1200, 0)
    sources = deal(table.assign(id=range(1200), age=np.arange(1200) % 50), 4)
    sources["copy"] = sources["s0"].assign(age=sources["s0"]["age"] + 1)
    text = [kind] if kind == "review" else []
    found = screen_sources(sources, "liked", id_column="id", text=text)
    assert {"s1", "s2", "s3"} <= set(found.trusted)
    voting = found.verdicts["notes"].str.contains("vote")
    assert list(voting.index[voting]) in (["s0"], ["copy"])  # The two are equally large.
