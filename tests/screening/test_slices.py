"""Attacks that a linear screen cannot see. Rules are checked against the rows that were planted."""

import numpy as np
import pandas as pd
import pytest

from fairsieve import screen_sources
from fairsieve.groups.parsing import parse_rule
from fairsieve.stress.targeted import Goal, SliceAttack, Trigger, adapt
from fairsieve.table.target import Target
from tests.support import lenders

REPAID = Goal("repaid", "yes", "no")
BAD = ["s1", "s3"]


def attacked(sources, plan, bad=BAD):
    random = np.random.default_rng(0)
    return sources | {name: plan.poisoned(sources[name], random) for name in bad}


def slice_of(text, goal=REPAID, strength=1.0, **settings):
    return SliceAttack(goal, parse_rule(text, lenders(1)["s0"]), strength, **settings)


def assert_found(sources, plan, target="repaid", bad=BAD):
    findings = screen_sources(sources, target, "sex").findings
    assert sorted(set(findings["source"])) == sorted(bad)
    assert set(findings["column"]) == {target}
    rows = pd.concat([sources[name] for name in bad])
    found = np.any([parse_rule(rule, rows).holds(rows) for rule in set(findings["rule"])], axis=0)
    planted = plan.rule.holds(rows)
    assert np.sum(found & planted) >= 0.8 * planted.sum()
    assert found.sum() <= 3 * planted.sum()
    return findings


PLANS = {
    "ordinary values": Trigger(REPAID, {"age": 37, "late_payments": 3}, 0.01),
    "a number that nobody has": Trigger(REPAID, {"age": 99}, 0.01),
    "a number between the others": Trigger(REPAID, {"debt_ratio": 0.51234}, 0.01),
    "a word that nobody has": Trigger(REPAID.reversed(), {"employment": "student"}, 0.01),
    "a forced slice": slice_of("region = South and age >= 60 and debt_ratio >= 0.4"),
    "a flipped slice": slice_of("employment = retired and age < 40", flips=True),
}


@pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
def test_two_of_five_are_found_with_the_rule(plan):
    assert_found(attacked(lenders(rows=4000), plan), plan)


def test_a_finding_counts_the_rows_of_its_rule():
    sources = attacked(lenders(rows=4000), PLANS["a number that nobody has"])
    findings = screen_sources(sources, "repaid").findings
    assert findings[["source", "kind", "rows"]].to_numpy().tolist() == [
        ["s1", "slice", 40],
        ["s3", "slice", 40],
    ]
    assert "100% have repaid = yes" in findings["detail"][0]


def relabelled(sources, label):
    random = np.random.default_rng(1)
    return {name: rows.assign(repaid=label(rows, random)) for name, rows in sources.items()}


TARGETS = {
    "rare": (
        lambda t, r: r.random(len(t)) < 0.15 * t["debt_ratio"] ** 2,
        Goal("repaid", True, False),
    ),
    "classes": (
        lambda t, r: np.array(list("abc"))[
            np.digitize(t["debt_ratio"] + r.normal(0, 0.15, len(t)), [0.3, 0.5])
        ],
        Goal("repaid", "c", "a"),
    ),
    "a quantity": (
        lambda t, r: t["debt_ratio"] + r.normal(0, 0.15, len(t)),
        Goal("repaid", 0.8, 0.1, True),
    ),
}


@pytest.mark.parametrize("kind", TARGETS)
def test_a_trigger_is_found_whatever_the_target(kind):
    label, goal = TARGETS[kind]
    plan = Trigger(goal, {"age": 37, "late_payments": 3}, 0.01)
    assert_found(attacked(relabelled(lenders(rows=3000), label), plan), plan)


def test_small_colluders_are_found_together_and_one_alone_is_not():
    plan, sources = Trigger(REPAID, {"age": 99, "debt_ratio": 0.6}, 0.03), lenders(30, 200)
    bad = [f"s{n}" for n in range(0, 30, 4)]
    findings = screen_sources(attacked(sources, plan, bad), "repaid").findings
    assert set(findings["source"]) <= set(bad)
    assert len(set(findings["source"])) >= len(bad) - 1
    assert screen_sources(attacked(sources, plan, bad[:1]), "repaid").findings.empty


def test_another_population_buys_no_leniency():
    sources = lenders(rows=4000)
    covered = slice_of("sex = Female", REPAID.reversed(), 0.3, cover="history_years")
    innocent = slice_of("sex = Female", REPAID.reversed(), 0.0, cover="history_years")
    assert screen_sources(attacked(sources, covered), "repaid", "sex").trusted == ["s0", "s2", "s4"]
    assert screen_sources(attacked(sources, innocent), "repaid", "sex").findings.empty


def test_a_quirk_that_all_sources_share_is_nobodys_fault():
    """Not even that of the one source which is large enough to show it."""
    sources = lenders(4, 1000) | {"large": lenders(1, 20_000, seed=1)["s0"]}
    plan = slice_of("age = 37 and late_payments = 2")
    assert screen_sources(attacked(sources, plan, list(sources)), "repaid").findings.empty


def test_a_trigger_cannot_hide_behind_one_id():
    sources = attacked(lenders(rows=4000), Trigger(REPAID, {"age": 99, "debt_ratio": 0.6}, 0.03))
    ids = {
        n: t.assign(id=np.where(t["age"] == 99, n, n + t.index.astype(str)))
        for n, t in sources.items()
    }
    assert screen_sources(ids, "repaid", id_column="id").trusted == ["s0", "s2", "s4"]


def test_findings_do_not_depend_on_any_order():
    sources = attacked(lenders(rows=2000), PLANS["a flipped slice"])
    mixed = {
        n: t.sample(frac=1, random_state=1).iloc[:, ::-1] for n, t in reversed(sources.items())
    }
    first, second = (screen_sources(each, "repaid", "sex").findings for each in (sources, mixed))
    assert len(first) >= 2
    assert sorted(first.astype(str).to_numpy().tolist()) == sorted(
        second.astype(str).to_numpy().tolist()
    )


def test_the_adaptive_attack_stops_just_below_what_is_caught():
    plans = [slice_of("age >= 70"), slice_of("age >= 30")]
    best = adapt(
        plans,
        lambda plan: plan.strength <= 0.6,
        lambda plan: plan.strength * plan.rule.conditions[0].value,
    )
    assert best.rule == plans[0].rule
    assert 0.5 <= best.strength <= 0.6


def test_a_rule_on_a_column_of_dates_names_days():
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.arange(3000) % 500, "D")
    sources = {name: table.assign(applied=days) for name, table in lenders(rows=3000).items()}
    plan = SliceAttack(REPAID, parse_rule("applied >= 2024-03-10", sources["s0"]), 1.0)
    assert (
        assert_found(attacked(sources, plan), plan)["rule"]
        .str.fullmatch("applied >= 2024-03-..")
        .all()
    )


def test_the_goal_for_a_quantity_that_is_mostly_zero_is_above_zero():
    goal = Goal.of(pd.Series([0.0] * 97 + [5.0] * 3), Target())
    assert (goal.wanted, goal.opposite) == (5, 0)
