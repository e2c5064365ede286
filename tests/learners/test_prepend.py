import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from fairsieve import PrependClassifier
from fairsieve.groups.declared import declare_groups
from fairsieve.learners.combiners.prepend import prepend, prepend_rounds
from fairsieve.learners.combiners.risks import Risks
from fairsieve.learners.crossfit import TrainingSet, fit_pool
from fairsieve.learners.ensemble import Ensemble
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling
from tests.learners.worlds import random_pool, three_point_pool
from tests.support import opposite_rule


def predictions(held_out, combiner):
    return Ensemble(held_out.pool, combiner).blend(held_out).argmax(axis=1)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("slack", [0.05, 0.5, 2])
def test_every_group_ends_within_its_margin_in_few_rounds(seed, slack):
    held_out, membership, wrong = random_pool(seed)
    risks = Risks.of(held_out, "error")
    errors = predictions(held_out, prepend(risks, slack)) != held_out.outcomes
    margins = slack / np.sqrt(membership.sum(axis=0))
    for group, margin in zip(membership.T, margins, strict=True):
        assert errors[group].mean() <= wrong[:, group].mean(axis=1).min() + margin + 1e-9
    most_rounds = wrong.mean(axis=1).min() / (membership.mean(axis=0) * margins).min()
    assert len(prepend_rounds(risks, slack).steps) <= most_rounds


@pytest.mark.parametrize("seed", range(20))
def test_dropping_shadowed_rules_changes_no_prediction(seed):
    held_out, _, _ = random_pool(seed)
    full, short = (learn(Risks.of(held_out, "error"), 0) for learn in (prepend_rounds, prepend))
    np.testing.assert_array_equal(predictions(held_out, full), predictions(held_out, short))


@pytest.mark.parametrize(("world", "expected"), [("A", [0, 0, 1]), ("B", [1, 0, 1])])
def test_both_worlds_of_the_three_point_case_are_solved(world, expected):
    held_out, point = three_point_pool(world)
    predicted = predictions(held_out, prepend(Risks.of(held_out, "error"), 0.01))
    np.testing.assert_array_equal(predicted, np.array(expected)[point])


def test_the_pool_is_judged_on_rows_that_it_did_not_see():
    X, _ = opposite_rule(3000, seed=0, share=0.3)
    noise = np.random.default_rng(1).integers(0, 2, len(X))
    groups = declare_groups(X, ["team"])
    training = TrainingSet.of(Examples(X, noise, Sampling.of(len(X))), Target((0, 1)), groups, 0)
    # A full tree makes no error on its own rows, and can only guess on others.
    assert Risks.of(fit_pool(training, DecisionTreeClassifier()), "error").of_members.min() > 0.4


def test_prepend_can_search_for_its_own_groups():
    (X, y), (X_new, y_new) = (opposite_rule(8000, seed, share=0.05) for seed in (0, 1))
    model, odd = PrependClassifier(search_strata=True).fit(X, y), X_new["team"] == "odd"
    assert "if team = odd: use the linear model for team = odd" in model.rules_
    assert model.score(X_new[odd], y_new[odd]) > 0.8


@pytest.mark.parametrize(("loss", "bound"), [("error", 1), ("log", np.log(1e4))])
def test_the_slack_of_theory_is_used_when_asked_for(loss, bound):
    model = PrependClassifier(groups=["team"], slack="theory", loss=loss)
    assert model.fit(*opposite_rule(1000, seed=0)).slack_ == pytest.approx(
        bound * np.sqrt(np.log(4 * 4 / 0.05))
    )
