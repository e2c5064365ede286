import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest

from benchmarks.plain import plain_hedge
from fairsieve import GroupVoteClassifier, MultiGroupTreeClassifier, SleepingExpertsClassifier
from fairsieve.learners.combiners.group_vote import group_vote
from fairsieve.learners.combiners.hedge import hedge
from fairsieve.learners.combiners.risks import Risks
from fairsieve.learners.combiners.tree import tree
from fairsieve.learners.ensemble import Ensemble
from tests.learners.worlds import THREE_POINTS, given_pool, three_point_pool
from tests.support import opposite_rule

ROUNDS, GROUPS, MEMBERS = 1500, 4, 3
KINDS = ["random", "fractional", "adversarial"]


def predictions(held_out, combiner):
    return Ensemble(held_out.pool, combiner).blend(held_out).argmax(axis=1)


def sequence(kind, seed):
    """Memberships, rates and each member's losses. The adversary punishes whoever leads."""
    random = np.random.default_rng(seed)
    awake = np.c_[np.ones(ROUNDS, bool), random.random((ROUNDS, GROUPS - 1)) < [0.5, 0.2, 0.05]]
    rates = np.minimum(1, np.sqrt(np.log(GROUPS * MEMBERS) / awake.sum(axis=0)))
    if kind == "fractional":
        return awake, rates, random.random((ROUNDS, MEMBERS)) * [0.5, 0.8, 1]
    if kind == "random":
        good = awake[:, 1:].argmax(axis=1)[:, None] == np.arange(MEMBERS)
        return awake, rates, (random.random((ROUNDS, MEMBERS)) < np.where(good, 0.05, 0.7)) * 1.0
    losses, weights = np.zeros((ROUNDS, MEMBERS)), np.ones((GROUPS, MEMBERS))
    for t in range(ROUNDS):
        chances = (awake[t] * (1 - np.exp(-rates))) @ weights
        losses[t, chances.argmax()] = 1
        mixed = chances.max() / chances.sum()
        weights *= np.exp(
            (rates * awake[t])[:, None] * (np.exp(-rates)[:, None] * mixed - losses[t])
        )
    return awake, rates, losses


def run_hedge(awake, rates, losses):
    rounds = [np.flatnonzero(column) for column in awake.T]
    return hedge(
        rounds, [losses[each] for each in rounds], rates, np.ones(ROUNDS), np.array([ROUNDS])
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", KINDS)
def test_sleeping_experts_meet_their_regret_bound(kind, seed):
    awake, rates, losses = sequence(kind, seed)
    mixed, _ = run_hedge(awake, rates, losses)
    for rounds, rate in zip(awake.T, rates, strict=True):
        theirs = losses[rounds].sum(axis=0)
        bound = (np.e - 1 + 1 / rate) * np.log(GROUPS * MEMBERS) + (np.e - 1) * rate * theirs
        assert (mixed[rounds].sum() - theirs <= bound).all()


@pytest.mark.parametrize("kind", KINDS)
def test_the_weights_are_those_of_the_papers_loop(kind):
    awake, rates, losses = sequence(kind, seed=0)
    _, log_weights = run_hedge(awake, rates, losses)
    np.testing.assert_allclose(np.exp(log_weights[0]), plain_hedge(awake, losses, rates).ravel())


@pytest.mark.parametrize("kind", KINDS)
def test_weighted_rounds_in_single_precision_give_those_weights_at_every_snapshot(kind):
    awake, rates, losses = sequence(kind, seed=0)
    importance, snapshots = np.random.default_rng(0).random(ROUNDS), np.array([0, 7, 7, 700, 1499])
    rounds = [np.flatnonzero(column) for column in awake.T]
    own = [losses[each].astype(np.float32) for each in rounds]
    _, log_weights = hedge(rounds, own, rates, importance, snapshots)
    for logs, seen in zip(log_weights, snapshots, strict=True):
        expected = plain_hedge(awake[:seen], (importance[:, None] * losses)[:seen], rates)
        np.testing.assert_allclose(np.exp(logs), expected.ravel(), rtol=1e-4)


def test_the_randomised_predictor_is_seeded_and_follows_the_votes():
    X, y = opposite_rule(400, seed=0, share=0.2)
    model = SleepingExpertsClassifier(groups=["team"], loss="error").fit(X, y)
    rows = pd.concat([X] * 50)
    draw = partial(model.predict_randomized, rows)
    np.testing.assert_array_equal(draw(1), draw(1))
    assert (draw(1) != draw(2)).any()
    rates = (draw(1) == "yes").reshape(50, -1).mean(axis=0)
    given = (pool := model._ensemble.pool).predict_members(X)
    votes = given.votes(model._ensemble.combiner.shares(given.cells.membership, pool))
    assert np.abs(rates - votes[:, 1]).mean() < 0.04
    np.testing.assert_array_equal(model.predict(X), model.classes_[votes.argmax(axis=1)])


@pytest.mark.parametrize("learner", [SleepingExpertsClassifier, GroupVoteClassifier])
def test_a_unanimous_vote_claims_no_certainty(learner):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=4000), "team": random.choice(["a", "b"], 4000)})
    chances = 1 / (1 + np.exp(-X["x"]))
    model = learner(groups=["team"]).fit(X, random.random(4000) < chances)
    assert np.abs(model.predict_proba(X)[:, 1] - chances).mean() < 0.05


def test_the_stored_size_does_not_grow_with_the_rows():
    models = (
        SleepingExpertsClassifier(groups=["team"]).fit(*opposite_rule(n, 0)) for n in (1000, 10_000)
    )
    small, large = (len(pickle.dumps(model)) for model in models)
    assert large < 1.02 * small


@pytest.mark.parametrize("seed", range(10))
def test_the_vote_errs_at_most_where_a_groups_own_predictor_does(seed):
    """Each group has a member that is perfect there and random elsewhere."""
    random = np.random.default_rng(seed)
    membership = random.random((500, 5)) < 0.4
    membership[np.arange(500), random.integers(0, 5, 500)] = True
    outcomes = random.integers(0, 2, 500)
    held_out = given_pool(
        membership, np.where(membership.T, outcomes, random.integers(0, 2, (5, 500))), outcomes
    )
    vote = group_vote(held_out, "error")
    np.testing.assert_array_equal(predictions(held_out, vote), outcomes)
    assert "the vote's guarantee holds" in vote.rules(held_out.pool)[0]


def test_the_vote_fails_one_world_of_the_three_point_case():
    excesses = []
    for world in THREE_POINTS:
        held_out, point = three_point_pool(world)
        vote, risks = group_vote(held_out, "error"), Risks.of(held_out, "error")
        wrong = predictions(held_out, vote) != held_out.outcomes
        ours = [wrong[point != 2].mean(), wrong[point != 1].mean()]
        excesses.append(max(ours - risks.of_members.min(axis=0)[1:]))
        assert "no guarantee" in vote.rules(held_out.pool)[0]
    assert sorted(excesses) == [0, 1 / 8]


def test_the_vote_says_which_groups_had_a_perfect_predictor():
    X, y = opposite_rule(1000, seed=0)
    model = GroupVoteClassifier(groups=["team"]).fit(X, np.where(X["team"] == "odd", "no", y))
    assert model.perfect_ == {"team = a": False, "team = b": False, "team = odd": True}


@pytest.mark.parametrize("seed", range(10))
def test_every_node_of_the_tree_ends_within_its_margin(seed):
    random = np.random.default_rng(seed)
    leaf, outcomes = random.integers(0, 8, 800), random.integers(0, 2, 800)
    nodes = np.hstack([leaf[:, None] // size == np.arange(8 // size) for size in (4, 2, 1)])
    wrong = random.random((4, 800)) < random.random((4, 8))[:, leaf]
    held_out = given_pool(nodes, outcomes ^ wrong, outcomes)
    errors = predictions(held_out, tree(range(1, 15), Risks.of(held_out, "error"), 0.5)) != outcomes
    for rows in nodes.T:
        assert errors[rows].mean() <= wrong[:, rows].mean(axis=1).min() + 0.5 / np.sqrt(rows.sum())


def test_the_tree_reads_groups_outermost_first():
    model = MultiGroupTreeClassifier(groups=["site", "team"]).fit(*opposite_rule(3000, seed=0))
    assert any(rule.startswith("if site = east and team = odd") for rule in model.rules_)
    assert not any(rule.startswith("if team") for rule in model.rules_)
