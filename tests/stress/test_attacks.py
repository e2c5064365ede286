import numpy as np
import pandas as pd
import pytest

from fairsieve import InputError, simulate_attack
from fairsieve.stress.attacks import ATTACKS
from tests.support import lenders

POOLED = lenders(1, 2000)["s0"]
SOURCE = POOLED[:400]
Y, A = SOURCE["repaid"] == "yes", SOURCE["sex"] == "Male"


def attacked(attack, target="repaid", protected="sex"):
    return simulate_attack(SOURCE, attack, target, protected, pooled=POOLED)


@pytest.mark.parametrize(
    ("attack", "y", "a"),
    [("ID", Y, A), ("FP", Y, ~A), ("FL", ~Y, A), ("FB", ~Y, ~A), ("OP", Y, Y), ("OL", A, A)],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_flips_and_overwrites(attack, y, a):
    expected = SOURCE.assign(repaid=np.where(y, "yes", "no"), sex=np.where(a, "Male", "Female"))
    pd.testing.assert_frame_equal(attacked(attack), expected)


def test_shuffling_keeps_the_shares():
    shuffled = attacked("SP")["sex"]
    assert sorted(shuffled) == sorted(SOURCE["sex"])
    assert 0.4 < np.mean(shuffled != SOURCE["sex"]) < 0.6


def test_resampling_draws_real_rows_in_which_both_agree():
    table = attacked("RP")
    assert ((table["repaid"] == "yes") == (table["sex"] == "Male")).all()
    assert (table["sex"] == "Male").sum() == A.sum()
    assert len(table.merge(POOLED)) == len(table)


@pytest.mark.parametrize(
    ("attack", "refused", "approved"), [("RA0", "Female", "Male"), ("RA1", "Male", "Female")]
)
def test_anchors_gather_real_rows_of_the_opposite_label(attack, refused, approved):
    table = attacked(attack)
    counts = table.value_counts(["sex", "repaid"]).to_dict()
    assert counts == {(refused, "no"): Y.sum(), (approved, "yes"): (~Y).sum()}
    assert len(table.merge(POOLED)) == len(table)


@pytest.mark.parametrize("attack", ATTACKS)
@pytest.mark.parametrize("columns", [("employment", "region"), ("debt_ratio", "income")])
def test_any_table_keeps_its_shape_and_the_seed_repeats(attack, columns):
    table = attacked(attack, *columns)
    assert (table.shape, table.dtypes.tolist()) == (SOURCE.shape, SOURCE.dtypes.tolist())
    assert table.equals(SOURCE) == (attack == "ID")
    assert table.equals(attacked(attack, *columns))


def test_an_attack_on_the_protected_column_needs_one():
    with pytest.raises(InputError, match="needs a protected column"):
        attacked("SP", protected=None)
