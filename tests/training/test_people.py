"""Protected columns, adverse impact, blind alternatives and the reasons for a refusal."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_ratio
from scipy.special import expit

from benchmarks.pipeline import FittedPool
from fairsieve import InputError
from fairsieve.config import load_monitoring
from fairsieve.evaluation.losses import LogLoss
from fairsieve.model import load_model, save_model
from fairsieve.promotion.evidence import Evidence
from fairsieve.promotion.gates import max_fairness_gap
from fairsieve.report.alternatives import flags
from fairsieve.report.page import render
from fairsieve.report.summary import markdown
from fairsieve.runtime.monitor import check
from tests.support import deal, write

PROTECTED = ["race", "sex", "age"]
SCORES = {"output": "scores"}


def borrowers(rows, seed):
    """Race and sex bear on the outcome themselves, and the district gives race away."""
    random = np.random.default_rng(seed)
    race = random.choice(["Blue", "Green", "Red"], rows, p=[0.55, 0.3, 0.15])
    sex, (debt, history) = random.choice(["F", "M"], rows), random.normal(size=(2, rows))
    income = random.normal(-0.8 * (race == "Red"), 1)
    odds = 0.8 + 1.2 * income - debt + np.sin(2 * history) - (race == "Red") + 0.5 * (sex == "M")
    return pd.DataFrame(
        {
            "race": race,
            "sex": sex,
            "age": random.integers(20, 80, rows),
            "district": random.normal(2.0 * (race == "Red"), 1).round(2),
            "income": income.round(2),
            "debt": debt.round(2),
            "history": history.round(2),
            "product": random.choice(["card", "car", "home"], rows),
            "repaid": np.where(random.random(rows) < expit(odds), "yes", "no"),
        }
    )


NEW = borrowers(300, seed=1)
BY_PERSON = deal(borrowers(4500, 0).reset_index(names="person"), 3)
"""With an ID, dropping a column does not change the split."""


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    def fit(tables=None, **settings):
        folder = write(tables or deal(borrowers(4500, 0), 3), tmp_path_factory.mktemp("loans"))
        usual = {"target": "repaid", "protected": ",".join(PROTECTED), "base": "linear"}
        usual |= {"filter": "none", "learners": "multigroup", "max_strata": 0}
        return FittedPool.of(sources=[str(folder)], **usual | settings)

    return fit


@pytest.fixture(scope="module")
def pool(fitted):
    return fitted(favourable="Yes", groups=["race", "product"], search_alternatives=False)


@pytest.fixture(scope="module")
def searched(fitted):
    pool = fitted(BY_PERSON, favourable="yes", id_column="person")
    return pool, pool.run(learners="multigroup,global").result


@pytest.mark.parametrize(
    "learner", ["global", "multigroup", "prepend", "tree", "sleeping_experts", "group_vote"]
)
def test_no_score_depends_on_a_protected_column(pool, learner):
    run = pool.run(learners=learner, capacity=0.6)
    expected = run.selected.model.predict(NEW, {"reasons": 3})
    for rows in (NEW.drop(columns=PROTECTED), NEW.assign(race="Red", sex="F", age=99)):
        pd.testing.assert_frame_equal(run.selected.model.predict(rows, {"reasons": 3}), expected)
    assert "race = Red and sex = F" in {each.group for each in run.result.groups}
    assert "No score or decision reads race, sex, age" in markdown(run.result)


def test_a_score_uses_a_protected_column_only_by_consent(fitted):
    run = fitted(use_protected="Sex").run()
    model = run.selected.model
    scores = [model.predict(NEW.assign(sex=each), SCORES)["probability_yes"] for each in "FM"]
    assert (scores[1] > scores[0]).all()
    assert "race" not in model.schema.names
    assert "its scores use sex" in render(run.result)


def test_cutoffs_by_a_protected_value_change_decisions_and_no_score(fitted, tmp_path):
    pool = fitted(
        fairness="equalized_odds", equalise="race", favourable="yes", search_alternatives=False
    )
    run = pool.run()
    save_model(run.selected.model, tmp_path / "model")
    model = load_model(tmp_path / "model")
    red, blue = (
        model.predict(NEW.drop(columns=["sex", "age"]).assign(race=each), {"reasons": 9})
        for each in ("Red", "Blue")
    )
    assert red["probability_yes"].equals(blue["probability_yes"])
    assert (red["prediction"] == "yes").sum() > (blue["prediction"] == "yes").sum()
    assert not (red.filter(like="_column") == "race").any(axis=None)
    assert len(model.predict(model.example())) == 1
    assert "decisions depend on race" in render(run.result).partition("</dl>")[0]


def test_adverse_impact_is_fairlearns_ratio_on_the_favourable_decision(fitted):
    pool = fitted(favourable="no", search_alternatives=False)
    run = pool.run()
    gets = run.selected.model.target.decode(run.selected.decisions) == "no"
    rows = run.selected.as_it_stood.rows.features
    found = {each.column: each for each in run.result.adverse_impact}
    for columns in (["race"], ["sex"], ["race", "sex"]):
        impact = found[" and ".join(columns)]
        ratio = demographic_parity_ratio(gets, gets, sensitive_features=rows[columns])
        assert impact.ratio == pytest.approx(ratio)
        assert impact.low < ratio < impact.high
    assert found["race"].highest == "race = Red"
    assert "age = " not in found["age"].lowest  # It is a band.


def test_without_a_favourable_decision_both_sides_are_shown_and_the_worse_leads(fitted):
    result = fitted(protected="race").run(capacity=0.9).result
    worse, better = result.adverse_impact
    assert (worse.decision, better.decision) == ("no", "yes")
    assert worse.ratio < better.ratio
    assert not result.alternatives
    assert "It was not told which decision is the good one" in markdown(result)


def test_the_limit_on_gaps_covers_every_protected_column(fitted):
    gates = {"gates": {"max_fairness_gap": 0.25}, "registered_model": "loans"}
    run = fitted(fairness="demographic_parity", equalise="sex", **gates).run()
    outcomes = max_fairness_gap(Evidence(run.result, run.config, LogLoss()))
    assert {each.facts["column"]: each.passed for each in outcomes} == {
        "sex": True,
        "race": False,
        "age": True,
    }


def test_a_stronger_penalty_narrows_the_gap_and_the_proxy_is_named(searched):
    _, result = searched
    own, *penalties = (each for each in result.alternatives if each.kind in ("selected", "penalty"))
    ratios = [each.ratios["race"] for each in (own, *penalties)]
    assert ratios[0] < 0.8 < 0.9 < ratios[-1]
    assert ratios[:4] == sorted(ratios[:4])
    assert (result.proxies[0].value, next(iter(result.proxies[0].shares))) == (
        "race = Red",
        "district",
    )
    assert not any(each.shares for each in result.proxies[1:])
    assert "--gap-penalty 3" in render(result)


@pytest.mark.parametrize("kind", ["learner", "cut-off", "penalty", "without proxies"])
def test_an_alternative_ships_with_its_setting(searched, fitted, kind, tmp_path):
    point = [each for each in searched[1].alternatives if each.kind == kind][-1]
    learner = {"learners": "global" if kind == "without proxies" else searched[1].selected}
    usual = {"favourable": "yes", "id_column": "person", "search_alternatives": False}
    run = fitted(BY_PERSON, **usual | learner | point.setting).run()
    assert flags(point).startswith("--")
    assert run.result.chosen.risk == pytest.approx(point.risk, abs=0.002)
    ratios = {each.column: each.ratio for each in run.result.adverse_impact}
    assert ratios["race"] == pytest.approx(point.ratios["race"], abs=0.01)
    save_model(run.selected.model, tmp_path / "model")
    pd.testing.assert_frame_equal(
        load_model(tmp_path / "model").predict(NEW.drop(columns=PROTECTED), {"reasons": 2}),
        run.selected.model.predict(NEW, {"reasons": 2}),
    )


@pytest.mark.parametrize(("favourable", "capacity"), [("yes", 0.6), ("yes", 0.02), ("no", 0.5)])
def test_a_refusal_lists_only_what_counted_against_the_person(fitted, favourable, capacity):
    model = (
        fitted(favourable=favourable, search_alternatives=False)
        .run(capacity=capacity)
        .selected.model
    )
    scored = model.predict(NEW, {"reasons": 4})
    refused = scored[scored["prediction"] != favourable]
    against = refused.filter(like="_effect") * (-1 if favourable == "yes" else 1)
    assert (against.iloc[:, 0] > 0).all()
    assert not (refused["reason_1_column"] == "product").any()  # It has no true effect.
    assert not (against <= 0).any(axis=None)
    assert not (against.diff(axis=1) > 0).any(axis=None)
    assert (refused["reason_4"] == "").any()
    assert all(
        text.startswith(name) for text, name in refused[["reason_1", "reason_1_column"]].values
    )


def test_columns_with_one_wording_are_one_reason(pool):
    wording = {"Income": "Ability to pay", "debt": "Ability to pay"}
    model = pool.run(reason_wording=wording).selected.model
    scored = model.predict(NEW, {"reasons": 1})
    _, terms = model.attributions(model.features(NEW.drop(columns=PROTECTED)))
    summed = pd.DataFrame(terms, columns=model.term_names)[["income", "debt"]].sum(axis=1)
    is_first = scored["reason_1_column"] == "Ability to pay"
    assert is_first.mean() > 0.5
    np.testing.assert_allclose(scored["reason_1_effect"][is_first], summed[is_first])


@pytest.mark.parametrize(
    "settings",
    [
        {"base": "stack", "groups": ["product", "history"], "max_strata": 4, "filter": "auto"},
        {"base": "mixed", "guard": 1, "groups": ["product"], "positive": "no"},
        {"base": "stack", "estimator": {"class": "xgboost.XGBClassifier"}},
        {"base": "trees", "target": "district"},
    ],
    ids=["stack", "guard", "estimator", "quantity"],
)
def test_the_score_that_ships_is_monotone_for_every_learner(fitted, settings):
    pool = fitted(monotone="history=up,debt=down", **settings)
    for learner in ("multigroup", "prepend", "tree", "sleeping_experts", "group_vote"):
        model = pool.run(learners=learner, refit=True).candidate.shipped.model
        for name, sign in {"history": 1, "debt": -1}.items():
            grid = pd.concat(NEW[:40].assign(**{name: each}) for each in np.linspace(-4, 4, 30))
            sources = pd.Series("s1", grid.reset_index().index)
            scores = model.scores(grid.reset_index(drop=True), sources)
            scores = scores[:, model.target.positive or 0].reshape(30, -1)
            assert (sign * np.diff(scores, axis=0) >= -1e-12).all(), (learner, name)


def test_a_source_without_a_protected_column_has_it_unknown(fitted):
    tables = deal(borrowers(4500, 0), 3)
    tables["s2"] = tables["s2"].drop(columns="race")
    result = fitted(tables, filter="auto").run().result
    assert [each.rows_used for each in result.sources] == [1500] * 3
    assert "race is missing" in {each.group for each in result.groups}


def test_a_protected_column_may_have_a_comma_in_its_name(fitted):
    tables = deal(borrowers(1500, 0).rename(columns={"race": "race, reported"}), 3)
    assert fitted(tables, protected="race, reported").run().result.protected == ["race, reported"]


def test_monitoring_measures_every_protected_column(pool, tmp_path):
    (rows := borrowers(3000, 2)).assign(faith=rows["district"] > 1).to_csv(
        tmp_path / "new.csv", index=False
    )
    settings = {"model": "m", "sources": [str(tmp_path / "new.csv")], "protected": "Faith,product"}
    result = check(pool.run().selected.model, load_monitoring(None, settings))
    columns = {each.column for each in result.adverse_impact if not each.is_intersection}
    assert columns == {*PROTECTED, "faith", "product"}
    assert result.scores_use == ["product"]
    assert not result.alerts


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protected": "race,colour"}, "colour"),
        ({"protected": "repaid"}, "repaid"),
        ({"protected": "product", "source_column": "product"}, "product"),
        ({"use_protected": "income"}, "'income' is no protected column"),
        ({"favourable": "maybe"}, "no value 'maybe'"),
        ({"favourable": "1", "target": "income"}, "quantity"),
        ({"fairness": "demographic_parity"}, "equalise"),
        ({"monotone": "product=up"}, "does not hold numbers"),
        ({"monotone": "age=up"}, "'age' is protected"),
        ({"monotone": "debt"}, "no direction"),
        ({"monotone": "debt=up", "gap_penalty": 1}, "cannot keep decisions monotone"),
        (
            {
                "monotone": "debt=up",
                "base": "stack",
                "estimator": {"class": "sklearn.naive_bayes.GaussianNB"},
            },
            "GaussianNB cannot keep",
        ),
        ({"reason_wording": {"dept": "Debt"}}, "dept"),
    ],
)
def test_what_cannot_work_is_refused_by_name(fitted, settings, message):
    with pytest.raises(InputError, match=message):
        fitted({"all": borrowers(600, 0)}, **settings)
