import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fairsieve import InputError
from fairsieve.evaluation.comparison import RowLosses, compare
from fairsieve.evaluation.losses import LogLoss
from fairsieve.groups.cells import Cells
from fairsieve.groups.declared import declare_groups
from fairsieve.groups.means import GroupMeans
from fairsieve.promotion import gates as gate
from fairsieve.promotion.candidate import PairedLosses
from fairsieve.promotion.evidence import Evidence
from fairsieve.report.changes import compared_with
from fairsieve.report.gates import gate_record
from fairsieve.results import GroupRecord, LearnerRecord, Result, SourceRecord
from fairsieve.table.weights import Sampling
from tests.support import configured


def paired(frame, candidate, champion, ids=None):
    groups = declare_groups(frame, list(frame.columns))
    means = GroupMeans(Cells.of(frame, groups), Sampling.of(len(frame), ids=ids))
    return PairedLosses(groups, RowLosses(candidate * 1.0, means), RowLosses(champion * 1.0, means))


def is_worse(losses, margin=0.0):
    comparison = compare(losses.candidate, losses.champion, margin)
    return comparison.is_higher(tests=len(losses.groups)).any()


def against_champion(losses=None, obstacle=None):
    evidence = Evidence(result(), configured("."), LogLoss(), None, losses, obstacle)
    (outcome,) = gate.no_worse_than_champion(evidence)
    return gate_record("no_worse_than_champion", outcome)


def result(verdicts=("trusted",), gaps=(), groups=()):
    fairness = {name: {"gap": gap, "low": 0, "high": 1} for name, gap in dict(gaps).items()}
    learner = {"risk": 0.1, "worst_group": "sex = F", "worst_group_risk": 0.3}
    return Result(
        task="classification",
        selected="m",
        protected=["sex"],
        learners=[LearnerRecord(name="m", fairness=fairness, **learner)],
        sources=[
            SourceRecord(name=f"s{n}", rows=1, sha256="", verdict=verdict, reason="why")
            for n, verdict in enumerate(verdicts)
        ],
        groups=[
            GroupRecord(learner="m", group=f"g{n}", rows=500, risk=risk, low=0, high=1)
            for n, risk in enumerate(groups)
        ],
    )


def failed(record, gates, **settings):
    config = configured(".", registered_model="m", gates=gates, **settings)
    limits = gate.min_trusted_share, gate.max_worst_group_risk, gate.max_fairness_gap
    evidence = Evidence(record, config, LogLoss())
    return [each.__name__ for each in limits for outcome in each(evidence) if not outcome.passed]


def test_equally_good_models_fail_the_comparison_at_most_one_time_in_twenty():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(4, size=(1500, 2)), columns=["a", "b"])
    pairs = (paired(frame, *random.random((2, 1500)) < 0.2) for _ in range(300))
    assert np.mean([is_worse(each) for each in pairs]) <= 0.07


def test_that_rate_holds_when_each_person_has_many_equal_rows():
    random, person = np.random.default_rng(0), np.repeat(np.arange(300), 8)
    nobody = pd.DataFrame(index=person)
    pairs = (
        paired(nobody, *(random.random((2, 300)) < 0.2)[:, person], person) for _ in range(300)
    )
    assert np.mean([is_worse(each) for each in pairs]) <= 0.08


@pytest.mark.parametrize(("worse", "better"), [(30, 10), (22, 18), (130, 70), (105, 95), (0, 0)])
def test_the_comparison_agrees_with_the_sign_test(worse, better):
    candidate, champion = (np.repeat(x, [worse, better, 500]) for x in ([1, 0, 0], [0, 1, 0]))
    exact = stats.binom.sf(worse - 1, worse + better, 0.5)
    nobody = pd.DataFrame(index=range(len(candidate)))
    assert is_worse(paired(nobody, candidate, champion)) == (exact <= 0.05)
    assert not is_worse(paired(nobody, candidate, champion), margin=0.1)


@pytest.mark.parametrize(("harmed", "passes"), [(0, True), (2, True), (20, False)])
def test_a_small_group_that_is_surely_worse_fails_a_model_that_is_better_overall(harmed, passes):
    rows = np.arange(5000)
    frame = pd.DataFrame({"team": np.where(rows < 20, "small", "large")})
    candidate = np.select([rows < harmed, rows < 20], [2.0, 0.5], 0.4)
    record = against_champion(paired(frame, candidate, np.full(5000, 0.5)))
    assert record.passed == passes
    assert passes or record.detail.startswith("worse: where team = small")


@pytest.mark.parametrize(("rows", "passes"), [(99, False), (100, True)])
def test_too_few_rows_fail_even_a_better_model(rows, passes):
    record = against_champion(
        paired(pd.DataFrame(index=range(rows)), np.zeros(rows), np.ones(rows))
    )
    assert record.passed == passes
    assert passes or (record.rows_needed == 100 and "compare_with_champion: false" in record.detail)


def test_losses_that_are_undefined_do_not_pass():
    losses = paired(pd.DataFrame(index=range(200)), np.full(200, np.nan), np.ones(200))
    assert not against_champion(losses).passed


def test_a_champion_that_cannot_be_compared_fails_the_gate():
    record = against_champion(obstacle=(3, InputError("it predicts another target.")))
    assert not record.passed
    assert record.detail.startswith("cannot compare with version 3: it predicts another target.")


def test_each_limit_is_a_gate():
    gaps = {"demographic_parity": 0.2, "equal_opportunity": 0.02}
    record = result(["trusted", "rejected", "quarantined"], gaps)
    assert failed(record, {}) == ["min_trusted_share"]
    assert failed(record, {}, exclude="s1") == []
    assert failed(result(["trimmed", "trimmed", "rejected"], gaps), {}) == []
    limits = {"min_trusted_share": 0, "max_worst_group_risk": 0.29, "max_fairness_gap": 0.1}
    assert failed(record, limits) == ["max_worst_group_risk", "max_fairness_gap"]
    assert (
        failed(record, limits | {"max_worst_group_risk": 0.3}, fairness="equal_opportunity") == []
    )


@pytest.mark.parametrize("gaps", [{}, {"demographic_parity": np.nan}])
def test_a_gap_that_is_undefined_does_not_pass(gaps):
    assert failed(result(gaps=gaps), {"max_fairness_gap": 1}) == ["max_fairness_gap"]


def test_changes_name_sources_and_only_the_groups_that_are_clearly_worse():
    before = result(["trusted", "trusted", "rejected"], groups=[0.2, 0.2, 0.2])
    after = result(["trusted", "rejected"], groups=[0.22, 0.35, 0.1])
    assert [(each.kind, each.name) for each in compared_with(before, after).changes] == [
        ("changed verdict", "s1"),
        ("missing source", "s2"),
        ("worse group", "g1"),
    ]
    by_recall = after.model_copy(update={"settings": after.settings | {"recall": 0.6}})
    assert "worse group" not in [each.kind for each in compared_with(before, by_recall).changes]
    assert ("new source", "s2") in [(c.kind, c.name) for c in compared_with(after, before).changes]


@pytest.mark.parametrize(("target", "changes"), [("Repaid", 1), ("income", 0)])
def test_only_runs_with_the_same_target_are_compared(target, changes):
    before = result(["trusted"] * 2).model_copy(update={"settings": {"target": "repaid"}})
    after = result(["trusted"]).model_copy(update={"settings": {"target": target}})
    assert len(compared_with(before, after).changes) == changes


def test_a_record_of_a_newer_format_is_refused():
    with pytest.raises(InputError, match=r"format 99.*Upgrade fairsieve"):
        Result.parse('{"format": 99}', "a run")
