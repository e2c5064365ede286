import numpy as np
import pandas as pd
import pytest

from tests.support import lenders, rows_of

TABLE = lenders(1, rows=5000)["s0"]


def parts(table, source="a", seed=0, id_column=None):
    return rows_of(table, source, seed, id_column=id_column).parts


@pytest.mark.parametrize("table", [TABLE, TABLE[["sex", "repaid"]]], ids=["distinct", "repeated"])
def test_parts_have_their_shares(table):
    np.testing.assert_allclose(np.bincount(parts(table)) / len(table), [0.6, 0.2, 0.2], atol=0.02)


@pytest.mark.parametrize("table", [TABLE, TABLE[["sex", "repaid"]]], ids=["distinct", "repeated"])
def test_rows_keep_their_part_when_a_file_grows(table):
    np.testing.assert_array_equal(parts(table[:3000]), parts(table)[:3000])


def test_order_and_spelling_do_not_move_a_row():
    saved = TABLE[::-1].iloc[:, ::-1].rename(columns=str.upper).rename(columns={"REPAID": "repaid"})
    saved = saved.assign(SEX=saved["SEX"].str.lower(), AGE=saved["AGE"].astype(float))
    np.testing.assert_array_equal(parts(saved)[::-1], parts(TABLE))


def test_the_seed_deals_anew():
    assert np.mean(parts(TABLE, seed=1) == parts(TABLE)) < 0.5


def test_one_id_stays_in_one_part_across_sources():
    table = TABLE.assign(person=(np.arange(len(TABLE)) % 700).astype(str))
    both = np.r_[parts(table[:2500], "a", 0, "person"), parts(table[2500:], "b", 0, "person")]
    assert pd.Series(both).groupby(table["person"]).nunique().max() == 1
