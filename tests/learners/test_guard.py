"""The guard's theorem, by brute force over what K bags could say, and with real poisoned
sources."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

from benchmarks.pipeline import FittedPool
from fairsieve import InputError
from fairsieve.config import load_config
from fairsieve.learners.decision.rule import DecisionRule
from fairsieve.learners.guard import Guard, deal_sources
from fairsieve.model import load_model, save_model
from fairsieve.stress.targeted import Goal, Trigger
from tests.support import lenders, write

TRIGGER = Trigger(Goal("repaid", "yes", "no"), {"age": 99, "employment": "student"}, 0.05)


def run(tables, folder, **settings):
    given = {"sources": str(write(tables, folder)), "target": "repaid", "filter": "none"}
    return FittedPool.of(**given | {"learners": "multigroup", "max_strata": 0} | settings).run()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    clean, random = lenders(rows=1500), np.random.default_rng(0)
    poisoned = clean | {name: TRIGGER.poisoned(clean[name], random) for name in ("s1", "s3")}
    cases = {"clean": (clean, 2), "guarded": (poisoned, 2), "open": (poisoned, 0)}
    return {n: run(t, tmp_path_factory.mktemp(n), guard=k) for n, (t, k) in cases.items()}


def every_attack(opinions, guard, classes):
    """Any K bags, and the learner, each back any class with certainty."""
    certain = np.eye(classes)[:, None, :] + np.zeros_like(opinions[:1])
    for touched in combinations(range(len(opinions)), guard.guarded):
        for *claims, learner in product(range(classes), repeat=guard.guarded + 1):
            changed = opinions.copy()
            changed[list(touched)] = certain[claims]
            yield (
                np.delete(opinions, touched, axis=0),
                guard.clipped(certain[learner], np.sort(changed, axis=0)),
            )


@pytest.mark.parametrize(("guarded", "bags"), [(1, 3), (1, 5), (2, 5), (2, 7)])
@pytest.mark.parametrize("threshold", [0.5, 0.2])
def test_the_bound_and_the_certificate_are_exact(runs, guarded, bags, threshold):
    random, guard = np.random.default_rng(0), Guard(guarded, [])
    chances = (random.random(300) + random.normal(0, 0.1, (bags, 300))).clip(0.01, 0.99)
    opinions, frame = np.stack([1 - chances, chances], axis=2), pd.DataFrame(index=range(300))
    model = replace(runs["clean"].selected.model, decision=DecisionRule(threshold))
    decisions = []
    for untouched, scores in every_attack(opinions, guard, 2):
        assert (untouched.min(axis=0) <= scores).all()
        assert (scores <= untouched.max(axis=0)).all()
        decisions.append(model.decide(scores, frame))
    unchangeable = np.ptp(decisions, axis=0) == 0
    assert 0.2 < unchangeable.mean() < 0.9
    assert (model.certified(np.sort(opinions, axis=0), frame) == unchangeable).all()


def test_among_three_classes_no_certified_decision_changes(tmp_path):
    tables = {
        n: t.assign(repaid=t["repaid"].mask(t["debt_ratio"] > 0.55, "late"))
        for n, t in lenders(3).items()
    }
    model = run(tables, tmp_path, guard=1).selected.model
    features = tables["s0"].drop(columns="repaid")
    opinions = np.array([bag.scores(features) for bag in model.guard.bags])
    certified = model.certified(np.sort(opinions, axis=0), features)
    decisions = [scores.argmax(axis=1) for _, scores in every_attack(opinions, model.guard, 3)]
    assert 0.3 < certified.mean() < 1
    assert (np.ptp(decisions, axis=0)[certified] == 0).all()
    assert model.scores(features).sum(axis=1) == pytest.approx(1)


def test_an_untouched_bag_is_the_same_whatever_the_others_hold(runs):
    victims = TRIGGER.victims(lenders(1, seed=9)["s0"]).drop(columns="repaid")
    clean, guarded = (runs[name].selected.model for name in ("clean", "guarded"))
    before, after = (
        np.array([bag.scores(victims) for bag in m.guard.bags]) for m in (clean, guarded)
    )
    assert (before[[0, 2, 4]] == after[[0, 2, 4]]).all()
    assert (guarded.scores(victims) <= before[[0, 2, 4]].max(axis=0)).all()
    selected = {n: np.mean(r.selected.model.predict(victims) == "yes") for n, r in runs.items()}
    assert selected["open"] > 0.7
    assert selected["guarded"] < 0.45


def test_the_record_gives_the_cost_and_the_certified_share(runs):
    guarded, plain = runs["guarded"].result, runs["open"].result
    assert guarded.guard.bags == [[f"s{n}"] for n in range(5)]
    assert guarded.guard.risk_without == pytest.approx(plain.chosen.risk)
    assert guarded.guard.log_loss_without == pytest.approx(plain.chosen.log_loss)
    assert guarded.chosen.log_loss != plain.chosen.log_loss
    assert 0.5 < guarded.guard.certified < 1
    assert plain.guard is None


def test_the_guard_is_saved_with_the_model(runs, tmp_path):
    model, rows = runs["guarded"].selected.model, lenders(1, seed=9)["s0"]
    save_model(model, tmp_path / "model")
    assert (load_model(tmp_path / "model").scores(rows) == model.scores(rows)).all()
    assert (replace(model, guard=None).scores(rows) != model.scores(rows)).any()


def test_a_quantity_is_guarded_and_a_fitted_cut_off_gets_a_warning(tmp_path):
    result = run(lenders(3), tmp_path / "a", guard=1, target="debt_ratio").result
    assert (result.guard.certified, result.guard.log_loss_without) == (None, None)
    result = run(lenders(3), tmp_path / "b", guard=1, recall=0.8).result
    assert any("takes the cut-off as given" in note for note in result.notes)


def test_bags_follow_the_names_alone():
    assert deal_sources(list("gfedcba"), 1) == [["a", "f"], ["b", "g"], ["c"], ["d"], ["e"]]


def test_too_few_sources_are_refused(tmp_path):
    with pytest.raises(
        InputError, match=r"takes 5 that train, and there are 4.*lower the guard to 1"
    ):
        run(lenders(4), tmp_path / "a", guard=2)
    with pytest.raises(InputError, match="takes 5 that train, and there are 4"):
        run(lenders(flipped=["s1"]), tmp_path / "b", guard=2, filter="auto")


@pytest.mark.parametrize(
    "settings",
    [
        {"filter": "weights", "reference": "r.csv"},
        {"protected": "sex", "fairness": "demographic_parity", "blind": True},
    ],
)
def test_what_would_void_the_bound_is_refused(settings):
    with pytest.raises(InputError, match="guard"):
        load_config(None, {"sources": "a.csv", "target": "y", "guard": 1} | settings)


def test_copying_a_bags_rows_does_not_take_them_out_of_it(runs, tmp_path):
    tables, rows = lenders(rows=1500), lenders(1, seed=9)["s0"].drop(columns="repaid")
    repaid = [tables[name].query("repaid == 'yes' and region == 'North'") for name in ("s1", "s2")]
    copying = run(tables | {"s0": pd.concat([tables["s0"], *repaid])}, tmp_path, guard=2)
    assert any("that other files also hold" in note for note in copying.result.notes)
    before, after = (each.selected.model.guard.bags for each in (runs["clean"], copying))
    assert all((before[bag].scores(rows) == after[bag].scores(rows)).all() for bag in range(1, 5))
