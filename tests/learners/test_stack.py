import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss

from fairsieve import MultiGroupClassifier, MultiGroupRegressor
from fairsieve.groups.declared import declare_groups
from fairsieve.learners.crossfit import TrainingSet, fit_pool
from fairsieve.learners.glm import Glm, Link
from fairsieve.learners.multicalibration import fit_patches
from fairsieve.learners.stack.rates import Centring, RateSums
from fairsieve.model import Model, load_model, save_model
from fairsieve.table.agreement import agree_on_schema
from fairsieve.table.encoding import Encoder
from fairsieve.table.examples import Examples
from fairsieve.table.profiles import Profile
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling
from fairsieve.threads import allowing_threads


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_solver_agrees_with_scikit_learn(classes, form):
    random = np.random.default_rng(classes)
    X, weights = random.normal(size=(800, 6)), random.uniform(0.5, 2, 800)
    y = X @ np.arange(6) / 4 + random.normal(size=800)
    y = np.digitize(y, np.linspace(-2, 2, classes + 1)[1:-1]) if classes else y
    link = Link(classes)
    glm = Glm(link, form(X), link.targets(y), weights, np.zeros((800, link.width)))
    ours = link.scores(glm.margins(glm.fit(5.0)))
    peer = (LogisticRegression(C=1 / 5, tol=1e-8) if classes else Ridge(5)).fit(X, y, weights)
    theirs = peer.predict_proba(X) if classes else peer.predict(X)[:, None]
    np.testing.assert_allclose(ours, theirs, atol=0.005)


def test_a_rows_rate_holds_none_of_its_own_persons_outcomes():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"code": random.integers(40, size=600).astype(str)})
    encoder, people = Encoder.fit(frame), np.arange(600) // 3
    sampling, targets = Sampling.of(600, ids=people), random.random((600, 1))
    changed = targets.copy()
    changed[:3] += 100
    changed[-1] -= 300  # So that the overall mean stays.
    codes, centred = encoder.codes(frame), Centring.of(targets, sampling.weights)
    before, after = (
        RateSums.of(encoder, codes, centred(each), sampling).unseen(codes, sampling)[0]
        for each in (targets, changed)
    )
    np.testing.assert_allclose(before[:3], after[:3])
    assert not np.allclose(before, after)


def diagnoses(rows, seed):
    """Each of 600 codes has its own risk, and age has a curve."""
    random = np.random.default_rng(seed)
    code, age = random.integers(600, size=rows), random.uniform(-2, 2, rows)
    chances = expit(np.random.default_rng(99).normal(size=600)[code] + age**2 - 2)
    X = pd.DataFrame({"code": pd.Categorical(code, range(600)), "age": age})
    return X, random.random(rows) < chances, chances


def test_a_column_of_many_codes_is_used_better_than_by_lightgbm_or_the_mixed_base():
    (X, y, _), (new, truth, chances) = diagnoses(8000, 0), diagnoses(20_000, 1)
    models = MultiGroupClassifier(), MultiGroupClassifier("mixed"), LGBMClassifier(verbosity=-1)
    ours, *others = (
        log_loss(truth, each.fit(X, y).predict_proba(new)) - log_loss(truth, chances)
        for each in models
    )
    assert ours < 0.7 * min(others)


def with_own_rule(rows, seed):
    """In a tenth of the rows, each of twelve columns has another effect."""
    random = np.random.default_rng(seed)
    values, is_odd = random.normal(size=(rows, 12)), random.random(rows) < 0.1
    odds = 0.6 * np.where(is_odd, values @ np.cos(np.arange(12) * 2), values.sum(axis=1) / 2)
    X = pd.DataFrame(values).add_prefix("x").assign(team=np.where(is_odd, "odd", "usual"))
    return X, random.random(rows) < expit(odds), is_odd


def test_an_amount_that_is_really_a_code_is_used_as_well_as_if_it_were_declared_one():
    random = np.random.default_rng(0)
    fees, effects = random.gamma(2, 500, 150).round(2), random.normal(size=150)
    kinds = random.integers(150, size=9000)
    X, y = pd.DataFrame({"fee": fees[kinds]}), random.random(9000) < expit(effects[kinds])
    as_number, as_code = (
        log_loss(y[3000:], MultiGroupClassifier().fit(x[:3000], y[:3000]).predict_proba(x[3000:]))
        for x in (X, X.astype(str))
    )
    assert as_number < as_code + 0.002


def test_a_correction_wins_its_group_and_leaves_the_others_alone():
    (X, y, _), (new, truth, is_odd) = with_own_rule(6000, 0), with_own_rule(20_000, 1)
    alone, corrected = (MultiGroupClassifier(groups=g).fit(X, y) for g in (None, ["team"]))

    def loss(model, rows):
        return log_loss(truth[rows], model.predict_proba(new[rows]))

    assert loss(corrected, is_odd) < loss(alone, is_odd) - 0.03
    assert loss(corrected, ~is_odd) < loss(alone, ~is_odd) + 0.002
    assert "correction for team = odd" in corrected.explain(new[is_odd][:1])[0]
    assert "team = odd" not in corrected.explain(new[~is_odd][:1])[0]


def test_a_quantitys_unit_and_the_number_of_threads_change_nothing():
    X, y, _ = with_own_rule(1000, 0)
    y = y + X["x0"].round(1)
    plain = MultiGroupRegressor(groups=["team"]).fit(X, y).predict(X)
    with allowing_threads(2):
        scaled = MultiGroupRegressor(groups=["team"]).fit(X, 1024 * y).predict(X)
    np.testing.assert_allclose(scaled / 1024, plain, atol=1e-6)


def scored_by_site(seed, shift):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"site": random.choice(list("abcd"), 4000), "odds": random.normal(-2, 1, 4000)}
    )
    y = random.random(4000) < expit(X["odds"] + shift * (X["site"] == "d"))
    return X, y.to_numpy(int)


def test_calibrated_groups_are_seldom_patched():
    def patches(seed):
        X, y = scored_by_site(seed, shift=0)
        rows = Examples(X, y, Sampling.of(len(X)))
        training = TrainingSet.of(rows, Target((0, 1), 1), declare_groups(X, ["site"]), 0)
        return fit_patches(fit_pool(training, "linear"), expit(np.outer(X["odds"], [-1, 1])))

    assert sum(bool(patches(seed)) for seed in range(20)) <= 3


def test_a_group_that_a_fixed_model_underrates_is_recalibrated_and_stays_so_when_saved(tmp_path):
    (X, y), (new, _) = scored_by_site(0, shift=1), scored_by_site(1, shift=1)
    blind = LogisticRegression().fit(new[["odds"]], scored_by_site(1, shift=0)[1])
    model = MultiGroupClassifier(groups=["site"], pool=[blind]).fit(X, y)
    errors = logit(model.predict_proba(new)[:, 1]) - new["odds"] - (new["site"] == "d")
    assert errors.groupby(new["site"]).mean().abs().max() < 0.3
    assert "if site = d: recalibrate" in model.rules_
    assert "recalibrate" in model.explain(new[new["site"] == "d"])[0]

    save_model(Model(agree_on_schema([[Profile(X)]]), model._ensemble), tmp_path / "model")
    loaded = load_model(tmp_path / "model").ensemble
    assert loaded.patches == model._ensemble.patches
