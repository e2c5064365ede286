from dataclasses import replace

import numpy as np

from fairsieve.io.unstructured import as_prose
from fairsieve.screening.admission.agree import Agreement
from fairsieve.screening.verdicts import Filter
from fairsieve.stress.settings import StressSettings
from fairsieve.stress.targeted import Goal, Trigger
from fairsieve.stress.trial import Trial
from fairsieve.stress.trials import _honest_discrepancy, plan_trials, run_trial
from fairsieve.table import blocks
from fairsieve.table.partitions import RowTable
from fairsieve.table.roles import Roles
from fairsieve.table.target import Target
from tests.support import deal, lenders, reviews

ROLES = Roles("repaid", Target(("no", "yes"), positive=1))
SETTINGS = StressSettings(sources=["unread.csv"], target="repaid")
HOLDOUT = lenders(1, seed=1)["s0"]


def test_a_trimmed_source_trains_without_its_trigger():
    plan = Trigger(Goal("repaid", "no", "yes"), {"age": 99}, 0.03)
    trial = Trial(lenders(rows=1500), HOLDOUT, ROLES, plan, bad=2, seed=0)
    kept = trial.kept(Filter())
    assert set(kept) == set(trial.clean)
    assert trial.mistakes(kept) == (0, 0)
    assert trial.examples(kept).features["age"].max() < 99
    assert set(trial.kept(Filter(salvage=False))) == set(trial.clean) - set(trial.victims)


def test_discrepancy_has_a_figure_on_sites_that_differ():
    bands = np.linspace(0.1, 0.6, 5)
    sites = {
        name: rows[rows["debt_ratio"].between(low, low + 0.15)]
        for (name, rows), low in zip(lenders(rows=3000).items(), bands, strict=True)
    }
    trial = Trial(sites, HOLDOUT, ROLES, "ID", bad=2, seed=0)
    assert not trial.kept(Filter("discrepancy"))
    trial = replace(trial, max_discrepancy=_honest_discrepancy(trial, SETTINGS))
    records = {each.filter: each for each in run_trial(0, [("ID", trial)], SETTINGS)}
    assert records["discrepancy"].accuracy == records["none"].accuracy > 0.6


def test_each_text_is_encoded_once_for_all_trials(monkeypatch):
    encoded, encode = [], blocks._hashed_terms
    monkeypatch.setattr(blocks, "_hashed_terms", lambda own: encoded.extend(own) or encode(own))
    rows, roles = reviews(400, seed=0), replace(ROLES, target_column="liked")
    table = RowTable.of_frames(deal(rows.assign(review=as_prose(rows["review"])), 3), roles, 0)
    trials = plan_trials(table, Agreement(None, roles), SETTINGS)
    records = run_trial(-1, trials, SETTINGS)
    assert sorted(encoded) == sorted(rows["review"])

    attack, trial = trials[-1]
    afresh = run_trial(0, [(attack, replace(trial, texts=blocks.CountedTexts()))], SETTINGS)
    assert len(encoded) > 10 * len(rows)
    assert [each.model_dump_json() for each in afresh] == [e.model_dump_json() for e in records]
