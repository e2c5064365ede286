"""A run among sources that differ: own parts by every route, gains, and a new site's interval."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from benchmarks.pipeline import FittedPool
from fairsieve.errors import DataWarning
from fairsieve.evaluation.evaluate import evaluate
from fairsieve.evaluation.predictions import Predictions, Scopes
from fairsieve.model import load_model
from fairsieve.runtime.predict import predict_file
from fairsieve.table.examples import Examples
from fairsieve.table.target import Target
from fairsieve.table.weights import Sampling
from fairsieve.tracking.models import loaded_by_mlflow, model_data, save_mlflow_model
from fairsieve.training.sites import new_site_records, try_sites
from tests.support import write

LEVELS = {"north": -1.0, "south": 0.0, "east": 0.2, "007": 1.2}
QUICK = {"target": "ill", "learners": "multigroup", "max_strata": 0, "refit": True}


def clinics(rows=900, seed=0):
    random = np.random.default_rng(seed)

    def clinic(level):
        table = pd.DataFrame(random.normal(size=(rows, 3)).round(2), columns=[*"uvw"])
        odds = 1.5 * table["u"] - table["v"] + level - 1
        return table.assign(ill=random.random(rows) < expit(odds))

    return {name: clinic(level) for name, level in LEVELS.items()}


def one_table(tables):
    return pd.concat(tables, names=["clinic"]).reset_index("clinic").reset_index(drop=True)


def fitted_on(table, folder, **settings):
    table.to_csv(folder / "all.csv", index=False)
    given = QUICK | {"source_column": "clinic"} | settings
    return FittedPool.of(sources=[str(folder / "all.csv")], **given)


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    return fitted_on(one_table(clinics()), tmp_path_factory.mktemp("clinics"))


@pytest.fixture(scope="module")
def run(pool):
    return pool.run(trials=try_sites(pool.scored.prepared))


@pytest.fixture(scope="module")
def saved(run, tmp_path_factory):
    save_mlflow_model(run.candidate.shipped.model, folder := tmp_path_factory.mktemp("m") / "model")
    return folder


def risks(table):
    return table.filter(like="probability").iloc[:, 1].to_numpy()


def scored(saved, path, **options):
    predict_file(str(saved), str(path), out := path.with_name("out.csv"), **options)
    return pd.read_csv(out, dtype={"own_part": str})


def test_every_route_finds_the_source_and_gives_the_same_scores(run, saved, tmp_path):
    rows = clinics(30, seed=1)["007"].drop(columns="ill")
    model, scores = run.candidate.shipped.model, {"output": "scores"}
    expected = risks(model.predict(rows, scores | {"source": "007"}))
    assert (logit(expected) - logit(risks(model.predict(rows, scores)))).mean() > 0.7

    write({"007": rows, "new": rows, "column": rows.assign(CLINIC="007")}, tmp_path)
    write({"march": rows}, tmp_path / "007")
    tables = [
        scored(saved, tmp_path / "007.csv"),
        scored(saved, tmp_path / "007" / "march.csv"),
        scored(saved, tmp_path / "column.csv"),
        scored(saved, tmp_path / "new.csv", source="007"),
    ]
    with loaded_by_mlflow(saved) as served:
        tables.append(served.predict(rows, scores | {"source": "007"}))
        tables.append(served.predict(rows.assign(clinic=7), scores))
    for table in tables:
        np.testing.assert_allclose(risks(table), expected)
        assert set(table["own_part"]) == {"007"}


def test_an_unknown_source_gets_the_shared_part_and_a_warning(run, saved, tmp_path):
    rows = clinics(30, seed=1)["north"].drop(columns="ill")
    with pytest.warns(DataWarning, match="no own part for the source 'nort'.*Did you mean 'north'"):
        table = scored(saved, write({"nort": rows}, tmp_path) / "nort.csv")
    shared = run.candidate.shipped.model.predict(rows, {"output": "scores"})
    np.testing.assert_allclose(risks(table), risks(shared))
    assert table["own_part"].isna().all()


def test_the_own_part_is_one_reason_and_the_terms_add_up(saved):
    with model_data(str(saved)) as folder:
        model = load_model(folder)
    rows = one_table(clinics(10, seed=2)).drop(columns="ill")
    bases, terms = model.attributions(features := model.features(rows), rows["clinic"])
    odds = logit(model.scores_of(features, rows["clinic"])[:, 1])
    np.testing.assert_allclose(bases + terms.sum(axis=1), odds, atol=1e-6)
    np.testing.assert_allclose(
        terms[:, -1], odds - logit(model.scores_of(features)[:, 1]), atol=1e-6
    )
    reasons = model.predict(rows[:1], {"reasons": 4}).filter(like="reason").iloc[0]
    assert sum(each.startswith("clinic = north (-") for each in reasons) == 1


def test_each_source_is_calibrated_and_set_beside_a_model_of_its_own(run):
    for each in run.result.by_source:
        assert each.calibration_ratio_low < 1 < each.calibration_ratio_high
        assert each.gain == pytest.approx(1 - each.log_loss / each.log_loss_alone, abs=1e-3)
        assert each.gain_low < each.gain < each.gain_high
    ratio = next(each for each in run.result.new_site if each.figure == "calibration_ratio")
    assert ratio.low < 0.6 < 1.6 < ratio.high


def test_scores_do_not_depend_on_the_order_of_rows_or_columns(run, tmp_path):
    table = one_table(clinics())
    other = fitted_on(table.sample(frac=1, random_state=0)[table.columns[::-1]], tmp_path).run()
    rows = one_table(clinics(20, seed=3))
    first, second = (
        each.candidate.shipped.model.predict(rows, {"output": "scores"}) for each in (run, other)
    )
    np.testing.assert_allclose(risks(first), risks(second), atol=1e-9)


def test_a_column_that_is_blanked_in_training_is_blanked_in_that_sources_new_rows(tmp_path):
    tables = clinics(1500)
    tables["east"]["u"] = 0.0
    run = fitted_on(one_table(tables), tmp_path, base="linear").run()
    model, rows = run.candidate.shipped.model, clinics(20, seed=4)["east"]
    assert model.blanked == {"east": ("u",)}
    with pytest.warns(DataWarning, match="'east' had a fault in 'u'"):
        given = model.predict(rows, {"output": "scores", "source": "east"})
    with warnings.catch_warnings(action="ignore"):
        missing = model.predict(rows.assign(u=np.nan), {"output": "scores", "source": "east"})
    assert given.equals(missing)


def test_hundreds_of_tiny_sources_get_a_model_that_is_no_worse_for_their_levels(tmp_path):
    table = one_table({"all": clinics(3000)["south"]}).assign(clinic=np.arange(3000) % 150)
    model = fitted_on(table, tmp_path, base="linear").run().candidate.shipped.model
    assert np.abs(model.own.coefficients[:, 0]).mean() < 0.1


def test_the_interval_holds_a_further_site_about_nineteen_times_in_twenty():
    random, held = np.random.default_rng(0), []

    def figures(sites, rows=400):
        site = np.repeat(np.arange(sites), rows)
        odds = random.normal(-1, 1, len(site))
        truth = random.normal(0, 0.3, sites)[site] + random.normal(1, 0.2, sites)[site] * odds
        y, names = (
            (random.random(len(site)) < expit(truth)).astype(int),
            pd.Series(site.astype(str)),
        )
        examples = Examples(pd.DataFrame(index=names.index), y, Sampling.of(len(y)))
        predictions = Predictions(examples, Target((0, 1), 1), expit(np.c_[-odds, odds]), odds > 0)
        return predictions, Scopes.of_sources(examples, names, sorted(set(names)))

    for _ in range(40):
        further = evaluate(*figures(5))
        held += [
            further[r.figure].between(r.low, r.high).mean() for r in new_site_records(*figures(10))
        ]
    assert len(held) == 120
    assert 0.9 < np.mean(held) < 0.99
