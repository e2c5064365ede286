import numpy as np

from fairsieve.evaluation.losses import ErrorLoss
from fairsieve.learners.assessment import Holdout
from fairsieve.table.examples import Examples
from tests.learners.worlds import given_pool


def scores(tiny_rows):
    """Of a model that is a little worse overall, and of one that is wrong on one whole group."""
    rows = np.arange(5000)
    outcomes, in_group = np.zeros(5000, int), rows < tiny_rows
    held_out = given_pool(in_group[:, None], outcomes[None], outcomes)
    examples = Examples(held_out.frame, outcomes, held_out.sampling)
    holdout = Holdout.of(held_out.pool, examples, held_out.pool.groups, held_out.known)
    wrong = [rows >= 5000 - tiny_rows - 5, in_group]
    benchmark = holdout.benchmark(ErrorLoss(held_out.pool.target))
    return [holdout.selection_score(each * 1.0, benchmark) for each in wrong]


def test_a_tiny_groups_noise_cannot_choose_the_model_but_a_real_failure_does():
    worse_overall, fails_group = scores(tiny_rows=2)
    assert fails_group < worse_overall
    worse_overall, fails_group = scores(tiny_rows=60)
    assert worse_overall < fails_group
