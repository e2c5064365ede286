"""People repeat, their column is in the files, and the user has not named it."""

import numpy as np
import pandas as pd
import pytest
import yaml

from fairsieve import screen_sources
from fairsieve.runtime.audit import audit
from fairsieve.runtime.init import write_config
from tests.flows.support import run
from tests.support import configured, screen_files, write

PEOPLE, VISITS = 250, 6
TAKEN = "'patient', so it is taken as the ID column"


def visits(site):
    """Nothing predicts a patient's outcome, but a model can learn it by heart from their height
    and weight."""
    random = np.random.default_rng(site)
    people = pd.DataFrame(random.normal(size=(PEOPLE, 2)), columns=["height", "weight"]).assign(
        patient=[f"P{site}-{n}" for n in range(PEOPLE)],
        sex=random.choice(["F", "M"], PEOPLE),
        repaid=random.choice(["no", "yes"], PEOPLE),
    )
    rows = pd.concat([people] * VISITS, ignore_index=True)
    rows.insert(0, "visit_id", site * 10_000 + rows.index)
    return rows.assign(pulse=random.normal(size=len(rows)))


@pytest.fixture(scope="module")
def tables():
    return {f"s{site}": visits(site) for site in range(3)}


@pytest.fixture(scope="module")
def folder(tables, tmp_path_factory):
    return write(tables, tmp_path_factory.mktemp("visits") / "sites")


def test_a_run_is_not_tested_on_people_whom_it_learned_by_heart(folder):
    result = run(folder, learners="global", refit=False)
    assert TAKEN in " ".join(result.notes)
    assert result.settings["id_column"] == "patient"
    assert result.everyone.auc == pytest.approx(0.5, abs=0.12)


def test_screening_gives_what_it_does_when_the_column_is_named(folder):
    found, named = (screen_files(configured(folder, id_column=n)) for n in (None, "patient"))
    pd.testing.assert_frame_equal(found.table.gather().meta, named.table.gather().meta)
    assert found.result.sources == named.result.sources


def test_the_library_audit_and_init_take_the_same_column(tables, folder, tmp_path):
    assert TAKEN in screen_sources(tables, "repaid", method="none").notes[0]

    guesses = np.where(tables["s0"]["height"] > 0, "yes", "no")
    tables["s0"].assign(guess=guesses).to_csv(file := tmp_path / "scored.csv", index=False)
    audited = audit(configured(file, prediction="guess"))
    assert TAKEN in " ".join(audited.notes)
    assert audited.everyone.effective_rows == pytest.approx(PEOPLE)

    write_config({"sources": [str(folder)], "target": "repaid"}, path := tmp_path / "new.yaml")
    assert yaml.safe_load(path.read_text())["id_column"] == "patient"


def test_nobody_is_left_out_of_training_on_a_guess(folder):
    for settings in ({"split": "sources"}, {"test": str(folder / "s0.csv")}):
        result = screen_files(configured(folder, filter="none", **settings)).result
        assert result.settings["id_column"] is None
        assert "name it with --id-column" in " ".join(result.notes)
