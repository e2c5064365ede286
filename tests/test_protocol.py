import pandas as pd

from benchmarks.auto_filter import states_run
from benchmarks.flea_table import PUBLISHED, play
from benchmarks.protocol import worst_case


def test_a_slice_of_the_published_table(real_data):
    cases = [(attack, seed) for attack in ("FL", "OP", "OL", "RA0") for seed in range(3)]
    outcomes = pd.DataFrame(row for case in cases for row in play("COMPAS", *case, False))
    ours = worst_case(outcomes).loc["COMPAS"]
    assert outcomes.query("defence == 'FLEA'")["bad_admitted"].sum() == 0
    assert abs(ours.loc["FLEA", "accuracy"] - PUBLISHED["FLEA"][1][0]) < 1.5
    assert abs(ours.loc["FLEA", "fairness"] - PUBLISHED["FLEA"][1][1]) < 4
    assert ours.loc["naive", "fairness"] < ours.loc["FLEA", "fairness"] - 5


def test_states_that_differ_in_a_slice_as_many_do_are_kept_beside_attacked_ones(real_data):
    auto, _ = states_run(5, "OP", seed=4)
    assert (auto["admitted"], auto["kept"]) == (0, 1)
